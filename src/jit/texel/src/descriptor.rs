//! Reads image and sampler descriptors in generated code.

use std::mem::offset_of;

use bytemuck::Zeroable;
use cranepipe_abi::{ImageDescriptor, MAX_LEVELS, SamplerDescriptor, ViewKey};
use cranepipe_format::Format;
use cranepipe_host::sync::Lazy;
use cranepipe_ir::{Builder, Float, Int, Memory, Sharing, Typed};

static ZEROS: [u64; 16] = [0; 16];

/// Stands in for a null or unexpected view. It has no texels to write, and its pitches are zero, so
/// every texel that sampling computes is the first.
static EMPTY_VIEW: Lazy<ImageDescriptor> = Lazy::new(|| ImageDescriptor {
    planes: [ZEROS.as_ptr() as u64; 3],
    ..ImageDescriptor::zeroed()
});

pub(crate) fn host_address<T>(builder: &Builder, pointer: *const T) -> Int<'_> {
    Int(builder, builder.host_address(pointer.expose_provenance() as u64))
}

fn empty_view(builder: &Builder) -> Int<'_> {
    host_address::<ImageDescriptor>(builder, &*EMPTY_VIEW)
}

/// `image` is the address of a descriptor, or zero.
pub fn first_texel_address(image: Int<'_>) -> Int<'_> {
    let level = View::new(image).first_level();
    level.base + level.offset.resize(cranepipe_ir::Type::I64)
}

/// An image descriptor that can be read, whatever was bound.
#[derive(Clone, Copy)]
pub(crate) struct View<'b>(Memory<'b>);

/// Where the texels of one level or plane lie. Each lane may have its own level.
#[derive(Clone, Copy)]
pub(crate) struct Level<'b> {
    pub base: Int<'b>,
    /// The bytes from `base` on, padding included. Only the first plane's is right.
    pub size: Int<'b>,
    pub offset: Int<'b>,
    /// Never zero.
    pub extent: [Int<'b>; 3],
    pub row_pitch: Int<'b>,
    pub slice_pitch: Int<'b>,
}

impl<'b> View<'b> {
    /// `address` is that of a descriptor, or zero.
    pub fn new(address: Int<'b>) -> Self {
        Self::at(address.ne(0).select(address, empty_view(address.builder())))
    }

    /// `address` is that of a descriptor.
    pub fn at(address: Int<'b>) -> Self {
        Self(Memory::trusted(address, Sharing::Constant))
    }

    /// This view if it has `key`, and else an empty one.
    pub fn expecting(self, key: ViewKey) -> Self {
        let matches = self.key().eq(bytemuck::cast::<_, u64>(key));
        Self::at(matches.select(self.address(), empty_view(self.address().builder())))
    }

    pub fn address(self) -> Int<'b> {
        self.0.base
    }

    pub fn key(self) -> Int<'b> {
        self.0.load_u64(offset_of!(ImageDescriptor, key))
    }

    pub fn extent(self) -> [Int<'b>; 3] {
        let start = offset_of!(ImageDescriptor, extent);
        [0, 1, 2].map(|axis| self.0.load_u32(start + axis * size_of::<u32>()))
    }

    pub fn layers(self) -> Int<'b> {
        self.0.load_u32(offset_of!(ImageDescriptor, layers))
    }

    pub fn levels(self) -> Int<'b> {
        self.0.load_u32(offset_of!(ImageDescriptor, levels))
    }

    pub fn last_level(self) -> Int<'b> {
        self.levels().max(1) - 1
    }

    pub fn min_lod(self) -> Float<'b> {
        self.0.load_f32(offset_of!(ImageDescriptor, min_lod))
    }

    pub fn samples(self) -> Int<'b> {
        self.0.load_u32(offset_of!(ImageDescriptor, samples))
    }

    pub fn sample_pitch(self) -> Int<'b> {
        self.0.load_u32(offset_of!(ImageDescriptor, sample_pitch))
    }

    pub fn first_level(self) -> Level<'b> {
        self.plane(0)
    }

    /// Its extent is that of the whole image.
    pub fn plane(self, plane: usize) -> Level<'b> {
        self.entry(plane, self.0.base.0.u32(plane as u32), self.extent())
    }

    /// The level `index`, or the last one.
    pub fn level(self, index: Int<'b>) -> Level<'b> {
        let index = index.min(self.last_level());
        self.entry(0, index, self.extent().map(|size| size >> index))
    }

    fn entry(self, plane: usize, index: Int<'b>, extent: [Int<'b>; 3]) -> Level<'b> {
        // With its size known, a table is read by a permute and not a gather.
        let size = index.0.u32(size_of::<[u32; MAX_LEVELS]>() as u32);
        let look_up = |table: usize| {
            Memory { base: self.0.base + table, size, ..self.0 }.load_u32(index << 2)
        };
        Level {
            base: self.0.load_u64(offset_of!(ImageDescriptor, planes) + plane * size_of::<u64>()),
            size: self.0.load_u32(offset_of!(ImageDescriptor, size)),
            offset: look_up(offset_of!(ImageDescriptor, level_offsets)),
            extent: extent.map(|size| size.max(1)),
            row_pitch: look_up(offset_of!(ImageDescriptor, row_pitches)),
            slice_pitch: look_up(offset_of!(ImageDescriptor, slice_pitches)),
        }
    }
}

impl<'b> Level<'b> {
    /// For offsets that are in range in every lane.
    pub fn memory(&self) -> Memory<'b> {
        Memory::trusted(self.base, Sharing::Constant)
    }

    /// The offset from `base` of a row. Lower dimensions leave out `y` and `slice`.
    pub fn row(&self, y: Option<Int<'b>>, slice: Option<Int<'b>>) -> Int<'b> {
        let start = slice.map_or(self.offset, |slice| self.offset + slice * self.slice_pitch);
        y.map_or(start, |y| start + y * self.row_pitch)
    }
}

/// The offset of texel `x` in a row.
pub(crate) fn column<'b>(x: Int<'b>, format: &Format) -> Int<'b> {
    if format.bytes.is_power_of_two() { x << format.bytes.ilog2() } else { x * format.bytes }
}

/// A sampler descriptor that can be read, whatever was bound. No value in it can make an address wrong.
#[derive(Clone, Copy)]
pub(crate) struct Sampler<'b>(Memory<'b>);

impl<'b> Sampler<'b> {
    /// `address` is that of a descriptor, or zero.
    pub fn new(address: Int<'b>) -> Self {
        const { assert!(size_of::<SamplerDescriptor>() <= size_of_val(&ZEROS)) };
        Self::at(address.ne(0).select(address, host_address(address.builder(), &ZEROS)))
    }

    pub fn at(address: Int<'b>) -> Self {
        Self(Memory::trusted(address, Sharing::Constant))
    }

    pub fn address(self) -> Int<'b> {
        self.0.base
    }

    pub fn key(self) -> Int<'b> {
        self.0.load_u64(offset_of!(SamplerDescriptor, key))
    }

    pub fn border(self, channel: usize) -> Int<'b> {
        self.0.load_u32(offset_of!(SamplerDescriptor, border) + channel * size_of::<u32>())
    }

    pub fn lod_bias(self) -> Float<'b> {
        self.0.load_f32(offset_of!(SamplerDescriptor, lod_bias))
    }

    pub fn min_lod(self) -> Float<'b> {
        self.0.load_f32(offset_of!(SamplerDescriptor, min_lod))
    }

    pub fn max_lod(self) -> Float<'b> {
        self.0.load_f32(offset_of!(SamplerDescriptor, max_lod))
    }

    pub fn max_anisotropy(self) -> Float<'b> {
        self.0.load_f32(offset_of!(SamplerDescriptor, max_anisotropy))
    }
}

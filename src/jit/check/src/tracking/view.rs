//! Where the texels of an image view lie, for the host and for generated code.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Zeroable;
use cranepipe_abi::{ImageDescriptor, MAX_LEVELS, ViewKey};
use cranepipe_format::Format;
use cranepipe_host::sync::Lazy;
use cranepipe_ir::{Bool, ImageOperands, Int, Memory, Sharing, Type};

use super::stamp::WORD_BYTES;
use super::{Region, Spot};
use crate::checker::Checker;
use crate::fresh::UNWRITTEN;

/// Fewer bytes could equal the pattern by chance.
const SMALLEST_UNWRITTEN_VIEW: u64 = 8;

/// A view, which may outlive its image.
#[derive(Clone)]
pub(super) struct View {
    descriptor: Box<ImageDescriptor>,
    texel_bytes: u32,
}

impl PartialEq for View {
    fn eq(&self, other: &Self) -> bool {
        let start = |view: &Self| (view.descriptor.planes[0], view.descriptor.level_offsets[0]);
        start(self) == start(other)
    }
}

/// Zero for a view whose texels are not simply in rows.
fn texel_bytes(descriptor: &ImageDescriptor) -> u32 {
    let format = Format::from_index(descriptor.key.format);
    let is_in_rows = |format: &&Format| format.is_plain() && !descriptor.key.has(ViewKey::SPARSE);
    format.filter(is_in_rows).map_or(0, |format| format.bytes)
}

impl View {
    pub fn of(descriptor: &ImageDescriptor) -> Option<Self> {
        let texel_bytes = texel_bytes(descriptor);
        (texel_bytes > 0).then(|| Self { descriptor: Box::new(*descriptor), texel_bytes })
    }

    /// The addresses of each row of each level, in its first sample.
    fn rows(&self) -> impl Iterator<Item = Range<u64>> {
        let view = &*self.descriptor;
        (0..view.levels as usize).flat_map(move |level| {
            let [width, height, depth] = view.extent.map(|side| u64::from(side >> level).max(1));
            let start = view.planes[0] + u64::from(view.level_offsets[level]);
            (0..depth * u64::from(view.layers) * height).map(move |row| {
                let start = start
                    + row / height * u64::from(view.slice_pitches[level])
                    + row % height * u64::from(view.row_pitches[level]);
                start..start + width * u64::from(self.texel_bytes)
            })
        })
    }

    /// The stamp of the write of the first texel, if that of every texel passes `test`.
    pub fn first_write_if_all(&self, test: impl Fn(u32) -> bool) -> Option<u32> {
        let region = Region::at(self.descriptor.planes[0])?;
        // A shader stamps only the first word of a texel.
        let step = (self.texel_bytes / WORD_BYTES).max(1) as usize;
        let stamps_of = |row| region.stamps(row)[0].iter().step_by(step);
        let mut stamps = self.rows().flat_map(stamps_of).map(|stamp| stamp.load(Relaxed));
        stamps.next().filter(|&first| test(first) && stamps.all(&test))
    }

    /// # Safety
    /// The view's memory is alive.
    pub unsafe fn is_unwritten(&self) -> bool {
        let pattern = UNWRITTEN.to_ne_bytes();
        // SAFETY: a descriptor describes only texels of its memory.
        let holds_pattern = |address: u64| unsafe {
            (address as *const u8).read_volatile() == pattern[address as usize % pattern.len()]
        };
        let mut bytes = 0;
        self.rows().flatten().inspect(|_| bytes += 1).all(holds_pattern)
            && bytes >= SMALLEST_UNWRITTEN_VIEW
    }
}

cranepipe_abi::shader_abi! {
    /// Called by generated code.
    fn texel_bytes_at(descriptor: &ImageDescriptor) -> u64 {
        texel_bytes(descriptor).into()
    }
}

/// The first word of the texel that each lane names. `descriptor` is uniform.
pub(crate) fn texel_spot<'b>(
    checker: &Checker<'b>,
    descriptor: Int<'b>,
    operands: &ImageOperands,
    [x, y, slice]: [Int<'b>; 3],
    is_inside: Bool<'b>,
) -> Spot<'b> {
    static NULL_VIEW: Lazy<ImageDescriptor> = Lazy::new(ImageDescriptor::zeroed);
    let builder = checker.builder;
    let null_view = Int(builder, builder.host_address(&raw const *NULL_VIEW as u64));
    let descriptor = descriptor.ne(0).select(descriptor, null_view);
    let view = Memory::trusted(descriptor, Sharing::Constant);
    let bytes = checker.ask_host(texel_bytes_at as *const (), &[descriptor]).resize(Type::I32);
    let or_zero = |value: Option<_>| value.map_or(builder.u32(0), |value| Int(builder, value));
    let level = or_zero(operands.level.first().copied()).min(MAX_LEVELS - 1);
    let of_level = |table: usize| view.load_u32(level * WORD_BYTES + table);
    let offset = of_level(offset_of!(ImageDescriptor, level_offsets))
        + slice * of_level(offset_of!(ImageDescriptor, slice_pitches))
        + y * of_level(offset_of!(ImageDescriptor, row_pitches))
        + or_zero(operands.sample) * view.load_u32(offset_of!(ImageDescriptor, sample_pitch))
        + x * bytes;
    let plane = view.load_u64(offset_of!(ImageDescriptor, planes));
    Spot::of_texel(checker, plane, offset, bytes, is_inside & bytes.ne(0))
}

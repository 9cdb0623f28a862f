//! Reads the triangles and the boxes that a build is given.

use ash::vk;
use cranepipe_format::{Features, Format};
use cranepipe_ir::ray::slot::{GEOMETRY_SHIFT, IS_BOX, IS_OPAQUE};
use cranepipe_memory::MemoryRange;

use crate::bounds::{Bounds, Point};
use crate::{Access, Context, Error, Slot};

pub type BuildRange = vk::AccelerationStructureBuildRangeInfoKHR;
pub type Matrix = [[f32; 4]; 3];

pub struct Geometry {
    pub is_opaque: bool,
    pub shape: Shape,
}

/// The numbers are device addresses, but for strides.
pub enum Shape {
    Triangles(Triangles),
    Boxes { address: u64, stride: u64 },
    Instances { address: u64, are_pointers: bool },
}

pub struct Triangles {
    pub format: vk::Format,
    pub vertices: u64,
    pub stride: u64,
    pub index_type: vk::IndexType,
    pub indices: u64,
    /// Zero for none.
    pub transform: u64,
}

/// One geometry of a bottom-level structure, with its memory found.
pub struct Source {
    /// The first word of its slots.
    flags: u32,
    elements: MemoryRange,
    stride: u64,
    /// `None` for three floats.
    format: Option<&'static Format>,
    indices: MemoryRange,
    index_type: vk::IndexType,
    transform: Option<Matrix>,
}

impl Source {
    pub fn open(
        context: Context<'_>,
        number: u32,
        geometry: &Geometry,
        range: BuildRange,
    ) -> Result<Self, Error> {
        let find = |what, address: u64, offset: u32| {
            context.memory_at(what, address.wrapping_add(offset.into()))
        };
        let mut source = Self {
            flags: number << GEOMETRY_SHIFT | if geometry.is_opaque { IS_OPAQUE } else { 0 },
            elements: MemoryRange::EMPTY,
            stride: 0,
            format: None,
            indices: MemoryRange::EMPTY,
            index_type: vk::IndexType::NONE_KHR,
            transform: None,
        };
        match geometry.shape {
            _ if range.primitive_count == 0 => {}
            Shape::Instances { .. } => {
                return Err(Error::WrongSource("has instances at the bottom level"));
            }
            Shape::Boxes { address, stride } => {
                source.flags |= IS_BOX;
                source.elements = find("boxes", address, range.primitive_offset)?;
                source.stride = stride;
            }
            Shape::Triangles(Triangles {
                format,
                vertices,
                stride,
                index_type,
                indices,
                transform,
            }) => {
                let feature = vk::FormatFeatureFlags2::ACCELERATION_STRUCTURE_VERTEX_BUFFER_KHR;
                if !Features::of(format).buffer.contains(feature) {
                    return Err(Error::VertexFormat(format));
                }
                let mut vertex_offset = range.primitive_offset;
                if index_type != vk::IndexType::NONE_KHR {
                    source.indices = find("indices", indices, std::mem::take(&mut vertex_offset))?;
                }
                if transform != 0 {
                    let matrix = find("a transform", transform, range.transform_offset)?;
                    source.transform = Some(context.read(&matrix, 0));
                }
                let first_vertex =
                    vertices.wrapping_add(stride.wrapping_mul(range.first_vertex.into()));
                source.elements = find("vertices", first_vertex, vertex_offset)?;
                source.format =
                    Format::of(format).filter(|_| format != vk::Format::R32G32B32_SFLOAT);
                (source.stride, source.index_type) = (stride, index_type);
            }
        }
        Ok(source)
    }

    /// A primitive that is inactive, or not finite, has an empty box and no corners. An update may mend it.
    #[inline(always)]
    pub fn leaf(&self, context: Context<'_>, index: u32) -> (Slot, Bounds) {
        let (corners, bounds) = if self.flags & IS_BOX == 0 {
            let [a, b, c] = self.vertex_numbers(context, index.into());
            let corners =
                [self.vertex(context, a), self.vertex(context, b), self.vertex(context, c)];
            (corners, Bounds::around(corners))
        } else {
            self.read_box(context, index)
        };
        let Some(bounds) = bounds else {
            return ([[self.flags & !IS_BOX, index, 0, 0], [0; 4], [0; 4], [0; 4]], Bounds::EMPTY);
        };
        let [a, b, c]: [[u32; 4]; 3] = bytemuck::cast(corners);
        ([[self.flags, index, 0, 0], a, b, c], bounds)
    }

    fn read_box(&self, context: Context<'_>, index: u32) -> ([Point; 3], Option<Bounds>) {
        let corners: [[f32; 3]; 2] =
            context.read(&self.elements, self.stride.saturating_mul(index.into()));
        let [low, high] = corners.map(|[x, y, z]| [x, y, z, 0.0]);
        let is_ordered = (0..3).all(|axis| low[axis] <= high[axis]);
        // An endless box is as large as any can be.
        let finite = [low, high].map(|corner| corner.map(|it| it.clamp(f32::MIN, f32::MAX)));
        let bounds = Bounds::around(finite).filter(|_| is_ordered);
        let Bounds { low, high } = bounds.unwrap_or(Bounds::EMPTY);
        ([low, high, [0.0; 4]], bounds)
    }

    #[inline(always)]
    fn vertex_numbers(&self, context: Context<'_>, triangle: u64) -> [u64; 3] {
        let first = 3 * triangle;
        match self.index_type {
            vk::IndexType::UINT32 => {
                context.read::<[u32; 3]>(&self.indices, 4 * first).map(u64::from)
            }
            vk::IndexType::UINT16 => {
                context.read::<[u16; 3]>(&self.indices, 2 * first).map(u64::from)
            }
            vk::IndexType::UINT8_KHR => {
                context.read::<[u8; 3]>(&self.indices, first).map(u64::from)
            }
            _ => [first, first + 1, first + 2],
        }
    }

    #[inline(always)]
    fn vertex(&self, context: Context<'_>, number: u64) -> Point {
        let offset = self.stride.saturating_mul(number);
        let [x, y, z] = match self.format {
            None => context.read::<[f32; 3]>(&self.elements, offset),
            Some(format) => self.decode(context, format, offset),
        };
        let Some(matrix) = &self.transform else { return [x, y, z, 0.0] };
        let [x, y, z] = matrix.map(|row| row[0] * x + row[1] * y + row[2] * z + row[3]);
        [x, y, z, 0.0]
    }

    fn decode(&self, context: Context<'_>, format: &Format, offset: u64) -> [f32; 3] {
        let bytes = &mut [0; 16][..format.bytes as usize];
        context.note(Access::Read, &self.elements, offset, bytes.len() as u64);
        self.elements.read_bytes(offset, bytes);
        let [x, y, z, _] = format.decode(bytes).map(f32::from_bits);
        [x, y, z]
    }
}

//! Where an image's texels lie in memory.
//!
//! An image is a list of planes, a plane a list of levels, a level a list of slices (array layers
//! or depth), a slice a list of samples, and a sample a list of rows.
//! An image that can be partly resident is in [tiles](crate::Tiling) instead.

use ash::vk;

use crate::{Compression, Format, Kind, MAX_IMAGE_BYTES, MAX_IMAGE_DIMENSION, MipTail, Tiling};

/// The alignment of an image's memory, and of each level in it.
pub const IMAGE_ALIGNMENT: u64 = 64;
/// Attachments have room for whole squares of this many texels a side.
pub const ATTACHMENT_PADDING: u32 = 8;
/// Bytes that follow each plane, so that a wide load at the last texel stays inside the image.
pub const PLANE_PADDING: u64 = 64;
pub const CACHE_LINE: u64 = 64;
/// Pitches that are a multiple of this map the rows of a tile to a few cache sets.
const ALIASING_PITCH: u64 = 512;

/// The parameters that decide an image's layout.
#[derive(Clone, Copy, Debug)]
pub struct ImageShape {
    pub format: &'static Format,
    pub extent: [u32; 3],
    pub levels: u32,
    pub layers: u32,
    pub samples: u32,
    pub usage: vk::ImageUsageFlags,
    pub flags: vk::ImageCreateFlags,
    pub is_volume: bool,
}

/// One mip level of one plane. Sizes count texels, or blocks if the plane's format has them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LevelLayout {
    /// From the start of the plane.
    pub offset: usize,
    pub width: u32,
    pub height: u32,
    /// Depth times array layers.
    pub slices: u32,
    pub samples: u32,
    pub texel_bytes: usize,
    pub row_pitch: usize,
    pub sample_pitch: usize,
    pub slice_pitch: usize,
    /// With tiles, the row and slice pitches are from one tile to the next.
    pub tiling: Option<Tiling>,
}

impl LevelLayout {
    /// The offset of a texel from the start of its plane.
    pub fn texel_offset(&self, x: u32, y: u32, slice: u32, sample: u32) -> usize {
        if let Some(tiling) = self.tiling {
            return tiling.offset_in(self, x as usize * self.texel_bytes, y, slice, sample);
        }
        self.offset
            + slice as usize * self.slice_pitch
            + sample as usize * self.sample_pitch
            + y as usize * self.row_pitch
            + x as usize * self.texel_bytes
    }

    /// Makes slice `count` the first.
    pub fn skip_slices(&mut self, count: u32) {
        match &mut self.tiling {
            Some(tiling) => tiling.first_slice += count,
            None => self.offset += count as usize * self.slice_pitch,
        }
    }

    /// The width, height and depth of a tile, if there are tiles.
    pub fn tile_extent(&self) -> Option<[u32; 3]> {
        let [row_bytes, height, depth] = self.tiling?.shifts.map(|shift| 1 << shift);
        Some([row_bytes / self.texel_bytes as u32, height, depth])
    }
}

#[derive(Clone, Debug)]
pub struct PlaneLayout {
    pub format: &'static Format,
    /// The scheme whose decoded texels this plane holds, if it is the copy that is sampled.
    pub decodes: Option<Compression>,
    /// From the start of the image, when all planes share one binding.
    pub offset: usize,
    pub size: usize,
    pub levels: Vec<LevelLayout>,
    /// Every plane in tiles has one, though it may be empty.
    pub mip_tail: Option<MipTail>,
}

impl PlaneLayout {
    /// Whether the plane lies outside the image's memory, because no bind could name its parts.
    pub fn is_private(&self) -> bool {
        self.decodes.is_some() && self.mip_tail.is_some()
    }
}

#[derive(Clone, Debug)]
pub struct ImageLayout {
    /// The format's planes, then the decoded copies of a compressed image.
    pub planes: Vec<PlaneLayout>,
    pub size: usize,
}

impl ImageShape {
    /// The size of mip level `level`, in texels.
    pub fn level_extent(&self, level: u32) -> [u32; 3] {
        self.extent.map(|size| size.checked_shr(level).unwrap_or(0).max(1))
    }

    /// Lays the image out, unless it is empty or larger than the driver's limits.
    pub fn layout(&self) -> Option<ImageLayout> {
        let counts = [self.layers, self.samples];
        let is_in_range = |size: &u32| (1..=MAX_IMAGE_DIMENSION).contains(size);
        if !self.extent.iter().chain(&counts).all(is_in_range)
            || !(1..=MAX_IMAGE_DIMENSION.ilog2() + 1).contains(&self.levels)
        {
            return None;
        }
        let stored = (0..self.format.plane_count())
            .map(|plane| (self.format.plane_format(plane), self.format.plane_shift(plane), None));
        let decoded = self.decoded_formats().map(|(scheme, format)| (format, [0, 0], Some(scheme)));
        let mut planes = Vec::new();
        let mut offset = 0;
        for (format, shift, decodes) in stored.chain(decoded) {
            let (levels, size, mip_tail) =
                if self.flags.contains(vk::ImageCreateFlags::SPARSE_RESIDENCY) {
                    let (levels, size, tail) = self.lay_out_tiles(format, decodes.is_some())?;
                    (levels, size, Some(tail))
                } else {
                    let (levels, size) = self.lay_out_plane(format, shift)?;
                    (levels, size, None)
                };
            planes.push(PlaneLayout { format, decodes, offset, size, levels, mip_tail });
            offset += size;
        }
        let size = planes.iter().filter(|plane| !plane.is_private()).map(|plane| plane.size).sum();
        (offset as u64 <= MAX_IMAGE_BYTES).then_some(ImageLayout { planes, size })
    }

    /// The decoded copies that views may need: a view may change the sign of some schemes.
    fn decoded_formats(&self) -> impl Iterator<Item = (Compression, &'static Format)> {
        let twin = match self.format.kind {
            Kind::Compressed { scheme, .. }
                if self.flags.contains(vk::ImageCreateFlags::MUTABLE_FORMAT) =>
            {
                scheme.with_other_sign()
            }
            _ => None,
        };
        let has_twin_scheme = move |format: &&Format| match format.kind {
            Kind::Compressed { scheme, .. } => Some(scheme) == twin,
            _ => false,
        };
        let twin = twin.and_then(|_| Format::all().iter().find(has_twin_scheme));
        [Some(self.format), twin].into_iter().flatten().filter_map(|format| match format.kind {
            Kind::Compressed { scheme, .. } => Some((scheme, format.decoded())),
            _ => None,
        })
    }

    fn lay_out_plane(&self, format: &Format, shift: [u32; 2]) -> Option<(Vec<LevelLayout>, usize)> {
        let attachment =
            vk::ImageUsageFlags::COLOR_ATTACHMENT | vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT;
        let padding = if self.usage.intersects(attachment) { ATTACHMENT_PADDING } else { 1 };
        let mut levels = Vec::with_capacity(self.levels as usize);
        let mut size = 0u64;
        for level in 0..self.levels {
            let extent = self.level_extent(level);
            let [width, height] =
                [0, 1].map(|axis| extent[axis].div_ceil(format.block[axis] << shift[axis]));
            let slices = extent[2] * self.layers;
            let row_bytes = u64::from(width.next_multiple_of(padding) * format.bytes);
            let row_pitch = if row_bytes < CACHE_LINE {
                row_bytes.next_multiple_of(4)
            } else {
                spread(row_bytes.next_multiple_of(CACHE_LINE))
            };
            let sample_pitch = spread(row_pitch * u64::from(height.next_multiple_of(padding)));
            let slice_pitch = sample_pitch * u64::from(self.samples);
            levels.push(LevelLayout {
                offset: size as usize,
                width,
                height,
                slices,
                samples: self.samples,
                texel_bytes: format.bytes as usize,
                row_pitch: row_pitch as usize,
                sample_pitch: sample_pitch as usize,
                slice_pitch: slice_pitch as usize,
                tiling: None,
            });
            size = size.checked_add(slice_pitch.checked_mul(u64::from(slices))?)?;
            if size + IMAGE_ALIGNMENT + PLANE_PADDING >= MAX_IMAGE_BYTES {
                return None;
            }
            size = size.next_multiple_of(IMAGE_ALIGNMENT);
        }
        Some((levels, (size + PLANE_PADDING) as usize))
    }
}

/// Lengthens a pitch that would make rows compete for the same cache sets. Those just above it grow
/// to the same length, because Vulkan never lets a larger image need less memory.
fn spread(pitch: u64) -> u64 {
    let aliasing = pitch / ALIASING_PITCH * ALIASING_PITCH;
    if aliasing == 0 { pitch } else { pitch.max(aliasing + CACHE_LINE) }
}

impl Compression {
    fn with_other_sign(self) -> Option<Self> {
        Some(match self {
            Self::Bc4 { signed } => Self::Bc4 { signed: !signed },
            Self::Bc5 { signed } => Self::Bc5 { signed: !signed },
            Self::Bc6h { signed } => Self::Bc6h { signed: !signed },
            Self::EacR { signed } => Self::EacR { signed: !signed },
            Self::EacRg { signed } => Self::EacRg { signed: !signed },
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(format: &'static Format, extent: [u32; 3], layers: u32) -> ImageShape {
        let usage = vk::ImageUsageFlags::SAMPLED;
        ImageShape {
            format,
            extent,
            levels: 1,
            layers,
            samples: 1,
            usage,
            flags: Default::default(),
            is_volume: false,
        }
    }

    fn size_of(shape: ImageShape) -> usize {
        shape.layout().map_or(usize::MAX, |layout| layout.size)
    }

    #[test]
    fn a_larger_image_never_needs_less_memory() {
        let rgba = Format::of(vk::Format::R8G8B8A8_UNORM).unwrap();
        assert!(size_of(shape(rgba, [1, 128, 1], 6)) <= size_of(shape(rgba, [1, 129, 1], 6)));

        let mut random = fastrand::Rng::with_seed(1);
        let formats: Vec<_> =
            Format::all().iter().filter_map(|format| Format::of(format.vk)).collect();
        for _ in 0..30_000 {
            // Padding changes at powers of two, so half of the sizes lie just below one.
            let mut side = |largest_power: u32| {
                let power = 1u32 << random.u32(0..=largest_power);
                if random.bool() {
                    power - random.u32(0..power.min(3))
                } else {
                    random.u32(1..=power)
                }
            };
            let extent = [side(12), side(12), side(3)];
            let smaller = ImageShape {
                levels: random.u32(1..=4),
                samples: 1 << random.u32(0..=3),
                usage: [vk::ImageUsageFlags::SAMPLED, vk::ImageUsageFlags::COLOR_ATTACHMENT]
                    [random.usize(0..2)],
                ..shape(random.choice(&formats).unwrap(), extent, random.u32(1..=8))
            };
            for axis in 0..3 {
                let mut larger = smaller;
                larger.extent[axis] += 1;
                assert!(size_of(smaller) <= size_of(larger), "{smaller:?} along axis {axis}");
            }
        }
    }

    #[test]
    fn the_size_limit_is_for_all_planes_together() {
        for format in [vk::Format::D32_SFLOAT_S8_UINT, vk::Format::BC7_UNORM_BLOCK] {
            // Five bytes a texel, of which the largest plane has four.
            let with_layers = |layers| shape(Format::of(format).unwrap(), [4096, 4096, 1], layers);
            assert!(size_of(with_layers(25)) as u64 <= MAX_IMAGE_BYTES);
            assert!(with_layers(26).layout().is_none(), "{format:?}");
        }
    }
}

//! Pixels as window systems describe them, by masks, and conversion from one kind to another.

use ash::vk;
use cranepipe_format::{Channel, Format};
use cranepipe_memory::MemoryRange;

/// The widest channel that can be converted.
const MAX_CHANNEL_BITS: u32 = 10;
/// Enough for every channel to round to nearest, and few enough for products to fit in 32 bits.
const FRACTION_BITS: u32 = 21;
/// A row of this many pixels is whole 32-bit words, as window systems want, whatever their size.
const PIXELS_TO_ALIGN: u32 = 4;

/// A pixel that is one integer, with a run of bits for each channel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PixelLayout {
    bytes: usize,
    /// The masks of red, green and blue.
    colors: [u32; 3],
    /// Zero if there is no alpha, or it is ignored.
    alpha: u32,
    is_big_endian: bool,
}

impl PixelLayout {
    /// `None` unless the pixel has 2 to 4 bytes, and each mask is a run of at most 10 of its bits.
    pub fn new(bytes: usize, colors: [u32; 3], alpha: u32, is_big_endian: bool) -> Option<Self> {
        let is_run = |mask: u32| {
            let bits = mask.count_ones();
            (1..=MAX_CHANNEL_BITS).contains(&bits)
                && mask >> mask.trailing_zeros() == (1 << bits) - 1
                && mask.ilog2() < bytes as u32 * u8::BITS
        };
        let has_runs = colors.into_iter().all(is_run) && (alpha == 0 || is_run(alpha));
        let layout = Self { bytes, colors, alpha, is_big_endian };
        ((2..=4).contains(&bytes) && has_runs).then_some(layout)
    }

    pub fn of_format(format: vk::Format) -> Option<Self> {
        let format = Format::of(format).filter(|format| matches!(format.bytes, 2 | 4))?;
        let mask = |channel: Channel| channel.mask() << channel.offset;
        let [red, green, blue, alpha] = format.channels.map(|channel| channel.map_or(0, mask));
        Self::new(format.bytes as usize, [red, green, blue], alpha, false)
    }

    /// The same pixels, with their alpha ignored.
    pub fn opaque(self) -> Self {
        Self { alpha: 0, ..self }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn has_alpha(&self) -> bool {
        self.alpha != 0
    }

    pub fn has_colors_of(&self, other: &Self) -> bool {
        self.opaque() == other.opaque()
    }

    /// Whether pixels of `source` need no conversion to be read as these.
    pub fn can_read(&self, source: &Self) -> bool {
        self == source || *self == source.opaque()
    }
}

/// How a picture lies in memory.
#[derive(Clone, Copy)]
pub struct Shape {
    pub layout: PixelLayout,
    pub extent: vk::Extent2D,
    /// The bytes from one row to the next: whole pixels, and whole 32-bit words.
    pub pitch: usize,
}

impl Shape {
    pub fn compact(layout: PixelLayout, extent: vk::Extent2D) -> Self {
        let pitch = extent.width.next_multiple_of(PIXELS_TO_ALIGN) as usize * layout.bytes;
        Self { layout, extent, pitch }
    }

    pub fn size(&self) -> u64 {
        self.pitch as u64 * u64::from(self.extent.height)
    }
}

/// Reads a swapchain's image, and hands each row with its number to `take`, as `target` pixels.
pub fn convert(
    memory: &MemoryRange,
    shape: &Shape,
    target: &PixelLayout,
    mut take: impl FnMut(usize, &[u8]),
) {
    let conversion = Conversion::new(&shape.layout, target);
    let width = shape.extent.width as usize;
    let mut words = vec![0u32; width];
    let mut halves = vec![0u16; width];
    let mut packed = vec![0u8; width * target.bytes];
    for y in 0..shape.extent.height as usize {
        let offset = (y * shape.pitch) as u64;
        if shape.layout.bytes == size_of::<u32>() {
            memory.read_bytes(offset, bytemuck::cast_slice_mut(&mut words));
        } else {
            memory.read_bytes(offset, bytemuck::cast_slice_mut(&mut halves));
            for (word, &half) in words.iter_mut().zip(&halves) {
                *word = half.into();
            }
        }
        conversion.apply(&mut words);
        match target.bytes {
            2 => take(y, pack::<2>(&words, &mut packed)),
            3 => take(y, pack::<3>(&words, &mut packed)),
            _ => take(y, bytemuck::cast_slice(&words)),
        }
    }
}

/// Keeps the low bytes of each word.
fn pack<'a, const BYTES: usize>(words: &[u32], packed: &'a mut [u8]) -> &'a [u8] {
    for (pixel, word) in packed.as_chunks_mut::<BYTES>().0.iter_mut().zip(words) {
        pixel.copy_from_slice(&word.to_le_bytes()[..BYTES]);
    }
    packed
}

/// Takes one channel from its place in one pixel to its place in another. The default gives zero.
#[derive(Clone, Copy, Default)]
struct Route {
    from: u32,
    to: u32,
    /// The source's largest value.
    largest: u32,
    /// The target's largest value over the source's, in fixed point.
    scale: u32,
}

impl Route {
    fn new(source_mask: u32, target_mask: u32) -> Self {
        if source_mask == 0 || target_mask == 0 {
            return Self::default();
        }
        let from = source_mask.trailing_zeros();
        let to = target_mask.trailing_zeros();
        let largest = source_mask >> from;
        let scale = (((target_mask >> to) << FRACTION_BITS) + largest / 2) / largest;
        Self { from, to, largest, scale }
    }

    fn keeps_width(&self) -> bool {
        self.largest == 0 || self.scale == 1 << FRACTION_BITS
    }

    fn moved(self, pixel: u32) -> u32 {
        (pixel >> self.from & self.largest) << self.to
    }

    fn scaled(self, pixel: u32) -> u32 {
        let half = 1 << (FRACTION_BITS - 1);
        let value = pixel >> self.from & self.largest;
        (value * self.scale + half) >> FRACTION_BITS << self.to
    }
}

struct Conversion {
    routes: [Route; 4],
    /// The target's alpha, where the source has none to give it.
    opacity: u32,
    target: PixelLayout,
}

impl Conversion {
    fn new(source: &PixelLayout, target: &PixelLayout) -> Self {
        let [red, green, blue] =
            std::array::from_fn(|index| Route::new(source.colors[index], target.colors[index]));
        let routes = [red, green, blue, Route::new(source.alpha, target.alpha)];
        let opacity = if source.has_alpha() { 0 } else { target.alpha };
        Self { routes, opacity, target: *target }
    }

    fn apply(&self, pixels: &mut [u32]) {
        // Multiplying would take several times as long as the rest.
        if self.routes.iter().all(Route::keeps_width) {
            self.route(pixels, Route::moved);
        } else {
            self.route(pixels, Route::scaled);
        }
        if self.target.is_big_endian {
            let unused_bits = u32::BITS - self.target.bytes as u32 * u8::BITS;
            for pixel in pixels {
                *pixel = pixel.swap_bytes() >> unused_bits;
            }
        }
    }

    fn route(&self, pixels: &mut [u32], channel: impl Fn(Route, u32) -> u32) {
        let [red, green, blue, alpha] = self.routes;
        for pixel in pixels {
            let colors = channel(red, *pixel) | channel(green, *pixel) | channel(blue, *pixel);
            *pixel = colors | channel(alpha, *pixel) | self.opacity;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_rounds_to_the_nearest_at_every_width() {
        let largest_values = || (1..=MAX_CHANNEL_BITS).map(|bits| (1u32 << bits) - 1);
        for source in largest_values() {
            for target in largest_values() {
                let route = Route::new(source << 3, target << 20);
                for value in 0..=source {
                    let nearest = (f64::from(value * target) / f64::from(source)).round() as u32;
                    assert_eq!(route.scaled(value << 3), nearest << 20, "{value} of {source}");
                }
            }
        }
    }

    fn converted(pixel: [u8; 4], target: PixelLayout) -> Vec<u8> {
        let memory = MemoryRange::allocate(4).unwrap();
        memory.write(0, pixel);
        let source = PixelLayout::of_format(vk::Format::R8G8B8A8_UNORM).unwrap();
        let shape = Shape::compact(source, vk::Extent2D { width: 1, height: 1 });
        let mut bytes = Vec::new();
        convert(&memory, &shape, &target, |_, row| bytes.extend_from_slice(row));
        bytes
    }

    #[test]
    fn pixels_of_any_size_are_written_in_either_byte_order() {
        let long = |bytes, is_big_endian| {
            PixelLayout::new(bytes, [0xff_0000, 0xff00, 0xff], 0, is_big_endian).unwrap()
        };
        assert_eq!(converted([1, 2, 3, 4], long(3, false)), [3, 2, 1]);
        assert_eq!(converted([1, 2, 3, 4], long(3, true)), [1, 2, 3]);
        assert_eq!(converted([1, 2, 3, 4], long(4, true)), [0, 1, 2, 3]);
        let short = PixelLayout::new(2, [0xf800, 0x07e0, 0x001f], 0, true).unwrap();
        assert_eq!(converted([255, 0, 8, 0], short), [0xf8, 0x01]);
    }

    #[test]
    fn masks_that_are_empty_broken_or_too_wide_are_refused() {
        for red in [0, 0x5000, 0x1_f000, 0x7ff] {
            assert_eq!(PixelLayout::new(2, [red, 0x00f0, 0x000f], 0, false), None, "{red:#x}");
        }
    }
}

//! Moves texels between an image and a tile's planes, and clears and resolves the planes.

use ash::vk;
use bytemuck::{Pod, Zeroable};
use cranepipe_abi::{PLANE_WORDS, TILE_SIZE};
use cranepipe_format::{Format, Numeric, Texel};
use cranepipe_memory::Surface;
use cranepipe_raster::Rect;

use crate::framebuffer::bounds_of;

const TILE_PIXELS: usize = (TILE_SIZE * TILE_SIZE) as usize;
/// Where in a block the pixels of its first row are.
const ROW_IN_BLOCK: [usize; 4] = [0, 1, 4, 5];
/// Pixels that are decoded at a time when resolving.
const RESOLVE_RUN: usize = 64;

#[repr(C, align(64))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Plane([u32; PLANE_WORDS]);

/// The part of a tile that lies in the render area.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub origin: [i32; 2],
    pub layer: u32,
    pub rect: Rect,
}

fn row_start(y: usize) -> usize {
    (y & !3) * TILE_SIZE as usize + (y & 2) * 4 + (y & 1) * 2
}

fn column_offset(x: usize) -> usize {
    (x & !3) * 4 + ROW_IN_BLOCK[x & 3]
}

pub(crate) fn words_of(format: &Format) -> usize {
    format.bytes.div_ceil(4) as usize
}

/// Fills the planes of one or more samples, or only `rect` of them, which is relative to the tile.
pub(crate) fn fill(planes: &mut [Plane], format: &Format, value: Texel, rect: Option<Rect>) {
    let packed = format.pack(value);
    for (index, plane) in planes.iter_mut().enumerate() {
        let word = (packed >> (32 * (index % words_of(format)))) as u32;
        let Some(Rect { start, end }) = rect else {
            plane.0[..TILE_PIXELS].fill(word);
            continue;
        };
        for y in start[1]..end[1] {
            (start[0]..end[0])
                .for_each(|x| plane.0[row_start(y as usize) + column_offset(x as usize)] = word);
        }
    }
}

/// Reads the surface's samples into the planes.
pub(crate) fn load(planes: &mut [Plane], surface: &Surface, place: Place) {
    transfer::<true>(planes, surface, place);
}

/// Writes as many samples as the surface has.
pub(crate) fn store(planes: &mut [Plane], surface: &Surface, place: Place) {
    transfer::<false>(planes, surface, place);
}

fn transfer<const LOADS: bool>(planes: &mut [Plane], surface: &Surface, mut place: Place) {
    place.rect = place.rect.intersection(bounds_of(surface));
    if place.rect.is_empty() || place.layer >= surface.layout.slices {
        return;
    }
    let transfer_sample = match surface.format.bytes {
        1 => transfer_sample::<1, LOADS>,
        2 => transfer_sample::<2, LOADS>,
        4 => transfer_sample::<4, LOADS>,
        8 => transfer_sample::<8, LOADS>,
        _ => transfer_sample::<16, LOADS>,
    };
    for (sample, planes) in
        (0..surface.layout.samples).zip(planes.chunks_exact_mut(words_of(surface.format)))
    {
        let first =
            surface.texel(place.origin[0] as u32, place.origin[1] as u32, place.layer, sample);
        // SAFETY: the rectangle, the layer and the sample lie within the surface.
        unsafe {
            transfer_sample(
                planes,
                first,
                surface.layout.row_pitch,
                place.rect.relative_to(place.origin),
            )
        };
    }
}

/// # Safety
/// The texels of `rect`, counted from `first`, may be read and written.
unsafe fn transfer_sample<const BYTES: usize, const LOADS: bool>(
    planes: &mut [Plane],
    first: *mut u8,
    row_pitch: usize,
    rect: Rect,
) {
    let planes = &mut planes[..BYTES.div_ceil(4)];
    let [left, right] = [rect.start[0], rect.end[0]].map(|x| (x as usize).min(TILE_SIZE as usize));
    let blocks_start = left.next_multiple_of(4).min(right);
    let blocks_end = (right & !3).max(blocks_start);
    for y in rect.start[1] as usize..rect.end[1] as usize {
        let (row, start) = (first.wrapping_add(y * row_pitch), row_start(y % TILE_SIZE as usize));
        // SAFETY: these are texels of the rectangle.
        unsafe {
            for x in (left..blocks_start).chain(blocks_end..right) {
                transfer_texels::<BYTES, LOADS, 1>(
                    planes,
                    start + column_offset(x),
                    row.add(x * BYTES),
                );
            }
            for block in blocks_start / 4..blocks_end / 4 {
                transfer_texels::<BYTES, LOADS, 4>(
                    planes,
                    start + 16 * block,
                    row.add(4 * block * BYTES),
                );
            }
        }
    }
}

/// # Safety
/// `COUNT` texels at `address` may be read and written.
#[inline(always)]
unsafe fn transfer_texels<const BYTES: usize, const LOADS: bool, const COUNT: usize>(
    planes: &mut [Plane],
    index: usize,
    address: *mut u8,
) {
    let (address, size) = (address.cast::<[[u8; BYTES]; COUNT]>(), BYTES.min(4));
    // SAFETY: the caller vouches for the address.
    let mut texels = if LOADS { unsafe { address.read() } } else { [[0; BYTES]; COUNT] };
    for word in 0..BYTES.div_ceil(4) {
        let words = &mut planes[word].0[index..][..=ROW_IN_BLOCK[COUNT - 1]];
        for texel in 0..COUNT {
            let (part, word) =
                (&mut texels[texel][4 * word..][..size], &mut words[ROW_IN_BLOCK[texel]]);
            if LOADS {
                let mut bytes = [0; 4];
                bytes[..size].copy_from_slice(part);
                *word = u32::from_le_bytes(bytes);
            } else {
                part.copy_from_slice(&word.to_le_bytes()[..size]);
            }
        }
    }
    if !LOADS {
        // SAFETY: the caller vouches for the address.
        unsafe { address.write(texels) };
    }
}

/// Combines the samples into the first one's planes.
pub(crate) fn resolve(planes: &mut [Plane], format: &Format, mode: vk::ResolveModeFlags) {
    let (first, others) = planes.split_at_mut(words_of(format));
    if others.is_empty() {
        return;
    }
    // Depth and stencil are never negative, so their bits order as their values do.
    let mut keep = |choose: fn(u32, u32) -> u32| {
        let mask = format.channels[0].map_or(u32::MAX, |channel| channel.mask());
        for other in &*others {
            first[0]
                .0
                .iter_mut()
                .zip(other.0)
                .for_each(|(kept, word)| *kept = choose(*kept & mask, word & mask));
        }
    };
    match mode {
        vk::ResolveModeFlags::MIN => keep(u32::min),
        vk::ResolveModeFlags::MAX => keep(u32::max),
        vk::ResolveModeFlags::AVERAGE
            if format.has_byte_channels() && format.numeric == Numeric::Unorm =>
        {
            average_bytes(&mut first[0], others);
        }
        vk::ResolveModeFlags::AVERAGE if !format.is_integer() => average_texels(planes, format),
        _ => {}
    }
}

fn average_bytes(first: &mut Plane, others: &[Plane]) {
    const EVEN_BYTES: u32 = 0x00ff_00ff;
    const ROUNDING: u32 = 0x0002_0002;
    let [second, third, fourth] = others else { return };
    for pixel in 0..TILE_PIXELS {
        let words = [first.0[pixel], second.0[pixel], third.0[pixel], fourth.0[pixel]];
        let average = |shift: u32| {
            let sum =
                words.into_iter().fold(ROUNDING, |sum, word| sum + (word >> shift & EVEN_BYTES));
            (sum >> 2 & EVEN_BYTES) << shift
        };
        first.0[pixel] = average(0) | average(8);
    }
}

/// Only the pixels whose samples differ are decoded.
fn average_texels(planes: &mut [Plane], format: &Format) {
    let (words, mut edges) = (words_of(format), Vec::new());
    for start in (0..TILE_PIXELS).step_by(RESOLVE_RUN) {
        let mut differences = [0; RESOLVE_RUN];
        for (index, plane) in planes.iter().enumerate().skip(words) {
            let pairs =
                plane.0[start..][..RESOLVE_RUN].iter().zip(&planes[index % words].0[start..]);
            differences.iter_mut().zip(pairs).for_each(|(difference, (a, b))| *difference |= a ^ b);
        }
        if differences != [0; RESOLVE_RUN] {
            edges.extend(
                (start..).zip(differences).filter(|&(_, bits)| bits != 0).map(|(pixel, _)| pixel),
            );
        }
    }
    let (size, share) = (format.bytes as usize, words as f32 / planes.len() as f32);
    let mut bytes = [0; RESOLVE_RUN * size_of::<Texel>()];
    for pixels in edges.chunks(RESOLVE_RUN) {
        let bytes = &mut bytes[..pixels.len() * size];
        let (mut totals, mut texels) = ([[0.0; 4]; RESOLVE_RUN], [[0; 4]; RESOLVE_RUN]);
        for sample in planes.chunks(words) {
            for (texel, &pixel) in bytes.chunks_mut(size).zip(pixels) {
                for (part, plane) in texel.chunks_mut(4).zip(sample) {
                    part.copy_from_slice(&plane.0[pixel].to_le_bytes()[..part.len()]);
                }
            }
            format.decode_row(bytes, &mut texels[..pixels.len()]);
            let pairs = totals.as_flattened_mut().iter_mut().zip(texels.as_flattened());
            pairs.for_each(|(total, &bits)| *total += f32::from_bits(bits) * share);
        }
        format.encode_row(bytemuck::cast_slice(&totals[..pixels.len()]), bytes);
        for (texel, &pixel) in bytes.chunks(size).zip(pixels) {
            for (part, plane) in texel.chunks(4).zip(&mut *planes) {
                plane.0[pixel] = part.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
            }
        }
    }
}

//! Moves texels between an image and a tile's planes.
//!
//! This is compiled for the baseline's vectors alone. For wider ones the compiler chooses gathers,
//! which are far slower than the 128-bit shuffles that it finds here.

use cranepipe_abi::TILE_SIZE;
use cranepipe_format::CACHE_LINE;
use cranepipe_memory::Surface;
use cranepipe_raster::Rect;
use cranepipe_transfer::Stores;

use super::{Place, Plane, column_offset, row_start, words_of};
use crate::framebuffer::bounds_of;

/// Texels of a row that are moved at a time.
const RUN: usize = 16;
/// A layer this large is past the cores' own caches, where fetching each line only to overwrite it
/// takes longer than the stores.
const STREAMED_BYTES: usize = 4 << 20;

/// How best to write a tile of the surface that has not just been read.
pub(crate) fn stores_for(surface: &Surface) -> Stores {
    if surface.layout().slice_pitch < STREAMED_BYTES { Stores::Cached } else { Stores::Streamed }
}

/// Reads the surface's samples into the planes.
pub(crate) fn load(planes: &mut [Plane], surface: &Surface, place: Place) {
    transfer::<true>(planes, surface, place, Stores::Cached);
}

/// Writes as many samples as the surface has.
pub(crate) fn store(planes: &mut [Plane], surface: &Surface, place: Place, stores: Stores) {
    transfer::<false>(planes, surface, place, stores);
    stores.finish();
}

fn transfer<const LOADS: bool>(
    planes: &mut [Plane],
    surface: &Surface,
    mut place: Place,
    stores: Stores,
) {
    place.rect = place.rect.intersection(bounds_of(surface));
    if place.rect.is_empty() || place.layer >= surface.layout().slices {
        return;
    }
    match surface.layout().tile_extent() {
        None => transfer_rows::<LOADS>(planes, surface, place, stores),
        Some(extent) => transfer_sparse::<LOADS>(planes, surface, place, extent),
    }
}

/// Takes one of a sparse surface's own tiles at a time. Those without memory are not written.
#[cold]
fn transfer_sparse<const LOADS: bool>(
    planes: &mut [Plane],
    surface: &Surface,
    place: Place,
    extent: [u32; 3],
) {
    let sides = [extent[0] as i32, extent[1] as i32];
    let starts = |axis: usize| {
        let first = place.rect.start[axis] / sides[axis] * sides[axis];
        (first..place.rect.end[axis]).step_by(sides[axis] as usize)
    };
    for (x, y) in starts(1).flat_map(|y| starts(0).map(move |x| (x, y))) {
        let offset = surface.layout().texel_offset(x as u32, y as u32, place.layer, 0);
        if LOADS || surface.has_memory_at(offset as u64) {
            let rect =
                Rect { start: [x, y], end: [x + sides[0], y + sides[1]] }.intersection(place.rect);
            transfer_rows::<LOADS>(planes, surface, Place { rect, ..place }, Stores::Cached);
        }
    }
}

/// The place lies within the surface, and within one of its tiles if it has them.
fn transfer_rows<const LOADS: bool>(
    planes: &mut [Plane],
    surface: &Surface,
    place: Place,
    stores: Stores,
) {
    let layout = surface.layout();
    let row_pitch = layout.tiling.map_or(layout.row_pitch, |tiling| 1 << tiling.shifts[0]);
    let rect = place.rect.relative_to(place.origin);
    let from_origin =
        rect.start[1] as usize * row_pitch + rect.start[0] as usize * layout.texel_bytes;
    let [left, top] = place.rect.start.map(|edge| edge as u32);
    let transfer_sample = match surface.format().bytes {
        1 => transfer_sample::<1, LOADS>,
        2 => transfer_sample::<2, LOADS>,
        4 => transfer_sample::<4, LOADS>,
        8 => transfer_sample::<8, LOADS>,
        12 => transfer_sample::<12, LOADS>,
        _ => transfer_sample::<16, LOADS>,
    };
    for (sample, planes) in
        (0..surface.layout().samples).zip(planes.chunks_exact_mut(words_of(surface.format())))
    {
        let first = surface.texel(left, top, place.layer, sample).wrapping_sub(from_origin);
        // SAFETY: the rectangle, the layer and the sample lie within the surface.
        unsafe { transfer_sample(planes, first, row_pitch, rect, stores) };
    }
}

/// # Safety
/// The texels of `rect`, counted from `first`, may be read and written.
unsafe fn transfer_sample<const BYTES: usize, const LOADS: bool>(
    planes: &mut [Plane],
    first: *mut u8,
    row_pitch: usize,
    rect: Rect,
    stores: Stores,
) {
    let planes = &mut planes[..BYTES.div_ceil(4)];
    let [left, right] = [rect.start[0], rect.end[0]].map(|x| (x as usize).min(TILE_SIZE as usize));
    let runs_start = left.next_multiple_of(RUN).min(right);
    let runs_end = (right / RUN * RUN).max(runs_start);
    let fills_lines =
        (first.addr() | row_pitch | (RUN * BYTES)).is_multiple_of(CACHE_LINE as usize);
    let stores = if fills_lines { stores } else { Stores::Cached };
    for y in rect.start[1] as usize..rect.end[1] as usize {
        let row = first.wrapping_add(y * row_pitch);
        let start = row_start(y % TILE_SIZE as usize);
        // SAFETY: these are texels of the rectangle, and a run is streamed only if it fills lines.
        unsafe {
            for x in (left..runs_start).chain(runs_end..right) {
                let (index, address) = (start + column_offset(x), row.add(x * BYTES));
                transfer_texels::<BYTES, LOADS, 1>(planes, index, address, Stores::Cached);
            }
            for x in (runs_start / RUN..runs_end / RUN).map(|run| run * RUN) {
                let (index, address) = (start + column_offset(x), row.add(x * BYTES));
                transfer_texels::<BYTES, LOADS, RUN>(planes, index, address, stores);
            }
        }
    }
}

/// # Safety
/// `COUNT` texels at `address` may be read and written, as [`Stores::write`] requires.
#[inline(always)]
unsafe fn transfer_texels<const BYTES: usize, const LOADS: bool, const COUNT: usize>(
    planes: &mut [Plane],
    index: usize,
    address: *mut u8,
    stores: Stores,
) {
    let address = address.cast::<[[u8; BYTES]; COUNT]>();
    let size = BYTES.min(4);
    // SAFETY: the caller vouches for the address.
    let mut texels = if LOADS { unsafe { address.read() } } else { [[0; BYTES]; COUNT] };
    for word in 0..BYTES.div_ceil(4) {
        let words = &mut planes[word].0[index..][..=column_offset(COUNT - 1)];
        for texel in 0..COUNT {
            let part = &mut texels[texel][4 * word..][..size];
            let word = &mut words[column_offset(texel)];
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
        unsafe { stores.write(address.cast(), texels.as_flattened()) };
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::Zeroable;
    use cranepipe_abi::pixel_in_block;

    use super::*;

    const UNTOUCHED: u8 = 0xee;

    /// Stores a tile in an image whose rows start `skew` bytes into a cache line, and loads it again.
    fn store_and_load<const BYTES: usize>(rect: Rect, stores: Stores, skew: usize) {
        let mut planes = vec![Plane::zeroed(); BYTES.div_ceil(4)];
        for (index, word) in planes.iter_mut().flat_map(|plane| &mut plane.0).enumerate() {
            *word = (index as u32).wrapping_mul(0x9e37_79b9) >> (32 - 8 * BYTES.min(4));
        }
        let row_pitch = 64 * BYTES + CACHE_LINE as usize;
        let mut buffer = vec![UNTOUCHED; 65 * row_pitch];
        let start = buffer.as_ptr().align_offset(CACHE_LINE as usize) + skew;
        let mut expected_buffer = buffer.clone();
        let mut expected_planes = vec![Plane::zeroed(); planes.len()];
        for index in 0..64 * 64 {
            let [right, down] = pixel_in_block(index as u32 % 16).map(|step| step as usize);
            let [x, y] = [index / 16 % 16 * 4 + right, index / 256 * 4 + down];
            let pixel = Rect { start: [x as i32, y as i32], end: [x as i32 + 1, y as i32 + 1] };
            if !pixel.intersection(rect).is_empty() {
                let texel = planes.iter().flat_map(|plane| plane.0[index].to_le_bytes());
                let place = &mut expected_buffer[start + y * row_pitch + x * BYTES..][..BYTES];
                place.iter_mut().zip(texel).for_each(|(byte, value)| *byte = value);
                for (expected, plane) in expected_planes.iter_mut().zip(&planes) {
                    expected.0[index] = plane.0[index];
                }
            }
        }
        let mut loaded = vec![Plane::zeroed(); planes.len()];
        let first = buffer[start..].as_mut_ptr();
        // SAFETY: the buffer holds the whole tile.
        unsafe {
            transfer_sample::<BYTES, false>(&mut planes, first, row_pitch, rect, stores);
            stores.finish();
            transfer_sample::<BYTES, true>(&mut loaded, first, row_pitch, rect, Stores::Cached);
        }
        assert!(buffer == expected_buffer, "{BYTES} bytes, {rect:?}, skew {skew}");
        let same = |(loaded, expected): (&Plane, &Plane)| loaded.0 == expected.0;
        assert!(loaded.iter().zip(&expected_planes).all(same), "{BYTES} bytes, {rect:?}");
    }

    #[test]
    fn a_transfer_moves_the_texels_of_its_rectangle_and_no_others() {
        for (start, end) in [([0, 0], [64, 64]), ([3, 5], [61, 58]), ([17, 1], [30, 2])] {
            for stores in [Stores::Cached, Stores::Streamed] {
                for skew in [0, 4, 16] {
                    let rect = Rect { start, end };
                    store_and_load::<1>(rect, stores, skew);
                    store_and_load::<2>(rect, stores, skew);
                    store_and_load::<4>(rect, stores, skew);
                    store_and_load::<8>(rect, stores, skew);
                    store_and_load::<12>(rect, stores, skew);
                    store_and_load::<16>(rect, stores, skew);
                }
            }
        }
    }
}

//! Moves texels between an image and a tile's planes, and clears and resolves the planes.

use ash::vk;
use bytemuck::{Pod, Zeroable};
use cranepipe_abi::{PLANE_WORDS, TILE_SIZE};
use cranepipe_format::{Format, Texel};
use cranepipe_memory::Surface;
use cranepipe_raster::{InstructionSet, Rect};
use cranepipe_transfer::{SamplePlanes, resolve_planes};

use crate::framebuffer::bounds_of;

const TILE_PIXELS: usize = (TILE_SIZE * TILE_SIZE) as usize;
/// Where in a block the pixels of its first row are.
const ROW_IN_BLOCK: [usize; 4] = [0, 1, 4, 5];
/// Texels of a row that are moved at a time.
const RUN: usize = 16;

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

/// The word of a plane that holds the first pixel of a row. With [`column_offset`], this undoes the
/// order of blocks and quads.
#[inline(always)]
fn row_start(y: usize) -> usize {
    (y & !3) * TILE_SIZE as usize + (y & 2) * 4 + (y & 1) * 2
}

#[inline(always)]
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
            InstructionSet::host().vectorise(
                #[inline(always)]
                || plane.0[..TILE_PIXELS].fill(word),
            );
            continue;
        };
        for y in start[1]..end[1] {
            for x in start[0]..end[0] {
                plane.0[row_start(y as usize) + column_offset(x as usize)] = word;
            }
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
    if place.rect.is_empty() || place.layer >= surface.layout().slices {
        return;
    }
    match surface.layout().tile_extent() {
        None => transfer_rows::<LOADS>(planes, surface, place),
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
            transfer_rows::<LOADS>(planes, surface, Place { rect, ..place });
        }
    }
}

/// The place lies within the surface, and within one of its tiles if it has them.
fn transfer_rows<const LOADS: bool>(planes: &mut [Plane], surface: &Surface, place: Place) {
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
        unsafe { transfer_sample(planes, first, row_pitch, rect) };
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
    let runs_start = left.next_multiple_of(RUN).min(right);
    let runs_end = (right / RUN * RUN).max(runs_start);
    InstructionSet::host().vectorise(
        #[inline(always)]
        || {
            for y in rect.start[1] as usize..rect.end[1] as usize {
                let row = first.wrapping_add(y * row_pitch);
                let start = row_start(y % TILE_SIZE as usize);
                // SAFETY: these are texels of the rectangle.
                unsafe {
                    for x in (left..runs_start).chain(runs_end..right) {
                        transfer_texels::<BYTES, LOADS, 1>(
                            planes,
                            start + column_offset(x),
                            row.add(x * BYTES),
                        );
                    }
                    for x in (runs_start / RUN..runs_end / RUN).map(|run| run * RUN) {
                        transfer_texels::<BYTES, LOADS, RUN>(
                            planes,
                            start + column_offset(x),
                            row.add(x * BYTES),
                        );
                    }
                }
            }
        },
    );
}

/// # Safety
/// `COUNT` texels at `address` may be read and written.
#[inline(always)]
unsafe fn transfer_texels<const BYTES: usize, const LOADS: bool, const COUNT: usize>(
    planes: &mut [Plane],
    index: usize,
    address: *mut u8,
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
        unsafe { address.write(texels) };
    }
}

/// Combines the samples into the first one's planes.
pub(crate) fn resolve(planes: &mut [Plane], format: &Format, mode: vk::ResolveModeFlags) {
    let samples = (planes.len() / words_of(format)) as u32;
    let words = bytemuck::cast_slice_mut(planes);
    resolve_planes(
        SamplePlanes { words, pitch: PLANE_WORDS, pixels: TILE_PIXELS, samples },
        format,
        mode,
    );
}

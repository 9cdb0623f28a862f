//! A tile's planes, which hold one word of each pixel: their order, and clearing and resolving them.

mod transfer;

use ash::vk;
use bytemuck::{Pod, Zeroable};
use cranepipe_abi::{PLANE_WORDS, TILE_SIZE};
use cranepipe_format::{Format, Texel};
use cranepipe_raster::{InstructionSet, Rect};
use cranepipe_transfer::{SamplePlanes, resolve_planes};

pub(crate) use transfer::{load, store, stores_for};

const TILE_PIXELS: usize = (TILE_SIZE * TILE_SIZE) as usize;
/// Where in a block the pixels of its first row are.
const ROW_IN_BLOCK: [usize; 4] = [0, 1, 4, 5];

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

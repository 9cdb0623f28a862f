//! Where a view's texels lie: in rows, or in the tiles of a sparse image, which may not be resident.

use std::mem::offset_of;

use cranepipe_abi::{ImageDescriptor, RESIDENT, ViewKey};
use cranepipe_format::Format;
use cranepipe_ir::{Int, Memory, Sharing, Typed};

use crate::descriptor::{Level, View, column, host_address};

/// The residency of an empty view, all of whose offsets are zero.
static EMPTY_RESIDENCY: u32 = RESIDENT;

#[derive(Clone, Copy, Default)]
pub(crate) struct Addressing<'b> {
    /// Only for a sparse image.
    tiles: Option<Tiles<'b>>,
    /// For a sparse image or buffer.
    pub residency: Option<Residency<'b>>,
}

#[derive(Clone, Copy)]
struct Tiles<'b> {
    shifts: [Int<'b>; 3],
    tile_shift: Int<'b>,
    first_slice: Int<'b>,
}

#[derive(Clone, Copy)]
pub(crate) struct Residency<'b> {
    /// A word for each tile.
    codes: Memory<'b>,
    tile_shift: Int<'b>,
}

/// Which tile an index lies in, and where in it.
fn split<'b>(index: Int<'b>, shift: Int<'b>) -> (Int<'b>, Int<'b>) {
    let tile = index >> shift;
    (tile, index - (tile << shift))
}

impl<'b> Addressing<'b> {
    /// `view` has `key`, or is empty.
    pub fn of(view: View<'b>, key: ViewKey) -> Self {
        if !key.has(ViewKey::SPARSE) {
            return Self::default();
        }
        let descriptor = Memory::trusted(view.address(), Sharing::Constant);
        let tile_shift = descriptor.load_u32(offset_of!(ImageDescriptor, tile_shift));
        let shifts = offset_of!(ImageDescriptor, tile_shifts);
        let tiles = (key.view_type != ViewKey::BUFFER).then(|| Tiles {
            shifts: [0, 1, 2].map(|axis| descriptor.load_u32(shifts + axis * size_of::<u32>())),
            tile_shift,
            first_slice: descriptor.load_u32(offset_of!(ImageDescriptor, first_slice)),
        });
        let codes = descriptor.load_u64(offset_of!(ImageDescriptor, residency));
        let codes = codes.ne(0).select(codes, host_address(codes.builder(), &EMPTY_RESIDENCY));
        let codes = Memory::active_lanes(codes, Sharing::Constant);
        Self { tiles, residency: Some(Residency { codes, tile_shift }) }
    }

    pub fn has_tiles(&self) -> bool {
        self.tiles.is_some()
    }

    /// The offset of a row from the level's base. Lower dimensions leave out `y` and `slice`.
    pub fn row(&self, level: &Level<'b>, y: Option<Int<'b>>, slice: Option<Int<'b>>) -> Int<'b> {
        let Some(Tiles { shifts: [across, down, deep], first_slice, .. }) = self.tiles else {
            return level.row(y, slice);
        };
        let (tile_y, y) = split(y.unwrap_or(down.0.u32(0)), down);
        let (tile_z, z) = split(slice.map_or(first_slice, |slice| slice + first_slice), deep);
        level.row(Some(tile_y), Some(tile_z)) + (((z << down) + y) << across)
    }

    /// The offset of texel `x` from its row's.
    pub fn column(&self, x: Int<'b>, format: &Format) -> Int<'b> {
        let bytes = column(x, format);
        self.tiles.map_or(bytes, |tiles| {
            let (tile, within) = split(bytes, tiles.shifts[0]);
            (tile << tiles.tile_shift) + within
        })
    }
}

impl<'b> Residency<'b> {
    /// The code of the byte at `offset`, which must lie in the view in every active lane.
    pub fn code_at(&self, offset: Int<'b>) -> Int<'b> {
        self.codes.load_u32((offset >> self.tile_shift) << size_of::<u32>().ilog2())
    }
}

//! Reads texels without gathers when all lanes want them from a few short rows, as the pixels of a
//! block do unless the image is minified. Each row is loaded whole, and permuted into the lanes.

use cranepipe_codegen::{Width, host_width};
use cranepipe_format::{Format, PLANE_PADDING};
use cranepipe_ir::{Bool, Int, LanePattern, Memory, Type, Typed};

use crate::codec::Words;
use crate::descriptor::{Level, column};

/// One register, and no more than may be read from an image's last texel on.
const ROW_BYTES: u32 = PLANE_PADDING as u32;
/// The rows in which a lane's first texel may lie: the height of a block of pixels.
const ROWS: u32 = 4;
const LAST_LANE_OF_BLOCK: u32 = ROWS * ROWS - 1;

/// The squares of texels, one or two a side, that the lanes read.
pub(crate) struct Window<'b> {
    /// Uniform: whether every active lane's square lies in the window.
    pub holds_all: Bool<'b>,
    level: Level<'b>,
    format: Format,
    /// The window's first texel and its layer, which each run of 16 lanes shares.
    origin: [Int<'b>; 2],
    layer: Option<Int<'b>>,
    /// Where each lane's square starts: in bytes along a row, and in rows.
    across: Int<'b>,
    down: Int<'b>,
    side: u32,
}

impl<'b> Window<'b> {
    /// All lanes have the same `level`. `corner` is each square's first texel, in range in every
    /// lane, and `is_square` says whether the others follow it. `None` if gathers are as quick.
    pub fn new(
        level: &Level<'b>,
        format: &Format,
        layer: Option<Int<'b>>,
        corner: [Int<'b>; 2],
        side: u32,
        is_square: Bool<'b>,
    ) -> Option<Self> {
        let bytes = format.bytes;
        if host_width() != Width::Bits512
            || !bytes.is_power_of_two()
            || bytes * (ROWS + side - 1) > ROW_BYTES
        {
            return None;
        }
        // The block's first and last pixels are opposite corners, whichever way the image is flipped.
        let opposite = LanePattern::from_fn(|lane| LAST_LANE_OF_BLOCK - lane);
        let origin = corner.map(|at| at.min(at.permute(opposite)).permute(LanePattern::FIRST));
        let across = column(corner[0] - origin[0], format);
        let down = corner[1] - origin[1];
        // Narrow texels may straddle two words, both of which are read.
        let record_bytes = if bytes < 4 { 8 } else { bytes * side };
        let mut fits = across.le(ROW_BYTES - record_bytes) & down.lt(ROWS) & is_square;
        let layer = layer.map(|layer| {
            let first = layer.permute(LanePattern::FIRST);
            fits = fits & layer.eq(first);
            first
        });
        Some(Self {
            holds_all: fits.all(),
            level: *level,
            format: *format,
            origin,
            layer,
            across,
            down,
            side,
        })
    }

    fn rows(&self) -> Vec<Memory<'b>> {
        let level = &self.level;
        let [left, top] = self.origin;
        let start = level.row(Some(top), self.layer) + column(left, &self.format);
        // Rows past the image's end have no weight, but must be readable.
        let last_start = level.size.max(ROW_BYTES) - ROW_BYTES;
        let row = |index: u32| {
            let offset = (start + level.row_pitch * index).min(last_start);
            let base = level.base + offset.resize(Type::I64);
            Memory { base, size: base.0.u32(ROW_BYTES), ..level.memory() }
        };
        (0..ROWS + self.side - 1).map(row).collect()
    }

    /// For each row of the squares, the words that hold its texels.
    pub fn load(&self) -> Vec<Words<'b>> {
        let builder = self.down.0;
        let rows = self.rows();
        let record_bytes = self.format.bytes * self.side;
        let straddles = self.format.bytes < 4 && self.side > 1;
        let words = record_bytes.div_ceil(4) + u32::from(straddles);
        let is_below: Vec<_> = (1..ROWS).map(|row| self.down.ge(row)).collect();
        let mut records = vec![Words::new(); self.side as usize];
        for word in 0..words {
            // The mask proves the offset to be within the row, so the load needs no check.
            let index_in_row = ((self.across >> 2) + word) & (ROW_BYTES / 4 - 1);
            let offset = index_in_row << 2;
            let candidates: Vec<_> = rows.iter().map(|row| row.load_u32(offset)).collect();
            for (record, candidates) in records.iter_mut().zip(candidates.windows(ROWS as usize)) {
                let mut chosen = candidates[0];
                for (is_below, &lower) in is_below.iter().zip(&candidates[1..]) {
                    chosen = is_below.select(lower, chosen);
                }
                record.push(chosen);
            }
        }
        if self.format.bytes < 4 {
            // Brings the first texel down to bit 0.
            let shift = (self.across & 3) << 3;
            for record in &mut records {
                // In two steps, because a shift by 32 would not give zero.
                let carried =
                    record.get(1).map_or(builder.u32(0), |&next| (next << 1) << (31 - shift));
                *record = Words::from_slice(&[record[0] >> shift | carried]);
            }
        }
        records
    }
}

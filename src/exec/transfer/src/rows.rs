//! A box of bytes in memory, as rows, and how work on one is shared among the workers.

use std::ops::Range;

use ash::vk;
use cranepipe_format::Tiling;
use cranepipe_host::Pool;
use cranepipe_memory::{MemoryRange, Surface};

use crate::bytes::{Stores, copy_runs};

/// Large enough to be worth waking a worker for, and small enough to share out.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;

/// Some memory, and where in it a row starts.
pub(crate) type Row<'a> = (&'a MemoryRange, u64);

/// Layers of rows. Every access is clamped to `memory`.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub memory: &'a MemoryRange,
    pub offset: u64,
    pub row_pitch: u64,
    pub layer_pitch: u64,
    /// Takes the place of the offset and the pitches, if the rows are cut into tiles.
    pub tiles: Option<Tiles<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Tiles<'a> {
    surface: &'a Surface,
    tiling: Tiling,
    origin: [u32; 3],
    /// How many samples of each slice are layers.
    samples: u32,
}

/// The size of a box of rows.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub row_bytes: usize,
    pub rows: u32,
    pub layers: u32,
}

impl<'a> Rows<'a> {
    /// From a texel of `surface` on. Each sample of each slice is a layer.
    pub fn of(surface: &'a Surface, [x, y, slice]: [u32; 3]) -> Self {
        Self {
            memory: surface.memory(),
            offset: surface.layout().texel_offset(x, y, slice, 0) as u64,
            row_pitch: surface.layout().row_pitch as u64,
            layer_pitch: surface.layout().sample_pitch as u64,
            tiles: surface.layout().tiling.map(|tiling| Tiles {
                surface,
                tiling,
                origin: [x, y, slice],
                samples: surface.layout().samples,
            }),
        }
    }

    /// As [`Self::of`], with only the first sample of each slice.
    pub fn of_first_samples(surface: &'a Surface, origin: [u32; 3]) -> Self {
        let all = Self::of(surface, origin);
        let tiles = all.tiles.map(|tiles| Tiles { samples: 1, ..tiles });
        Self { layer_pitch: surface.layout().slice_pitch as u64, tiles, ..all }
    }

    fn start(&self, row: u32, layer: u32) -> u64 {
        let within = u64::from(row).saturating_mul(self.row_pitch);
        self.offset
            .saturating_add(within)
            .saturating_add(u64::from(layer).saturating_mul(self.layer_pitch))
    }

    /// Only for rows without tiles.
    pub fn row(&self, row: u32, layer: u32) -> Row<'a> {
        (self.memory, self.start(row, layer))
    }

    /// Calls `task(offset, part)` for each part of `length` bytes, from byte `column` of a row on, that
    /// lies side by side in resident memory.
    #[inline]
    pub fn for_each_run(
        &self,
        [row, layer]: [u32; 2],
        column: usize,
        length: usize,
        mut task: impl FnMut(u64, Range<usize>),
    ) {
        let Some(Tiles { surface, tiling, origin: [x, y, slice], samples }) = self.tiles else {
            return task(self.start(row, layer).saturating_add(column as u64), 0..length);
        };
        let level = surface.layout();
        let mut done = 0;
        while done < length {
            let column = x as usize * level.texel_bytes + column + done;
            let end = length.min(done + tiling.run_from(column));
            let slice = slice + layer / samples;
            let offset = tiling.offset_in(level, column, y + row, slice, layer % samples) as u64;
            if surface.has_memory_at(offset) {
                task(offset, done..end);
            }
            done = end;
        }
    }

    pub fn read(&self, row: u32, layer: u32, bytes: &mut [u8]) {
        self.read_from(0, row, layer, bytes);
    }

    pub fn write(&self, row: u32, layer: u32, bytes: &[u8]) {
        self.write_from(0, row, layer, bytes);
    }

    /// Reads a row from byte `column` on.
    pub fn read_from(&self, column: usize, row: u32, layer: u32, bytes: &mut [u8]) {
        if self.tiles.is_some() {
            bytes.fill(0);
        }
        self.for_each_run([row, layer], column, bytes.len(), |offset, part| {
            self.memory.read_bytes(offset, &mut bytes[part]);
        });
    }

    pub fn write_from(&self, column: usize, row: u32, layer: u32, bytes: &[u8]) {
        self.for_each_run([row, layer], column, bytes.len(), |offset, part| {
            self.memory.write_bytes(offset, &bytes[part]);
        });
    }
}

/// Calls `task(rows, layer)` until the box is covered.
pub(crate) fn for_each_band(pool: &Pool, size: Size, task: impl Fn(Range<u32>, u32) + Sync) {
    if size.row_bytes == 0 || size.rows == 0 {
        return;
    }
    let rows_per_chunk = (CHUNK_BYTES / size.row_bytes).max(1) as u32;
    let layers_per_chunk = (rows_per_chunk / size.rows).max(1);
    let bands = size.rows.div_ceil(rows_per_chunk) as usize;
    pool.for_each(bands * size.layers.div_ceil(layers_per_chunk) as usize, |_, chunk| {
        let first_row = (chunk % bands) as u32 * rows_per_chunk;
        let first_layer = (chunk / bands) as u32 * layers_per_chunk;
        for layer in first_layer..size.layers.min(first_layer + layers_per_chunk) {
            task(first_row..size.rows.min(first_row + rows_per_chunk), layer);
        }
    });
}

pub(crate) fn copy_rows(pool: &Pool, source: Rows<'_>, destination: Rows<'_>, size: Size) {
    if source.tiles.is_some() || destination.tiles.is_some() {
        return for_each_band(pool, size, |rows, layer| {
            let mut bytes = vec![0; size.row_bytes];
            for row in rows {
                source.read(row, layer, &mut bytes);
                destination.write(row, layer, &bytes);
            }
        });
    }
    let row_bytes = size.row_bytes as u64;
    let is_contiguous = source.row_pitch == row_bytes && destination.row_pitch == row_bytes;
    let stores = Stores::for_copy_of(row_bytes * u64::from(size.rows) * u64::from(size.layers));
    for_each_band(pool, size, |rows, layer| {
        let run = if is_contiguous { rows.len() } else { 1 };
        let ends = |row| (source.row(row, layer), destination.row(row, layer));
        copy_runs(rows.step_by(run).map(ends), row_bytes * run as u64, stores);
    });
}

/// How much of `extent` from `origin` lies in `surface`.
pub(crate) fn clip(surface: &Surface, origin: [u32; 3], extent: [u32; 3]) -> [u32; 3] {
    let limits = [surface.layout().width, surface.layout().height, surface.layout().slices];
    std::array::from_fn(|axis| extent[axis].min(limits[axis].saturating_sub(origin[axis])))
}

/// The origin and extent of the part of a rectangle of one slice that lies in `surface`.
pub(crate) fn clip_rect(surface: &Surface, rect: vk::Rect2D, slice: u32) -> ([u32; 3], [u32; 3]) {
    let origin = [rect.offset.x as u32, rect.offset.y as u32, slice];
    (origin, clip(surface, origin, [rect.extent.width, rect.extent.height, 1]))
}

/// The size of `extent` of `surface`, with all its samples.
pub(crate) fn size_of(surface: &Surface, [width, rows, slices]: [u32; 3]) -> Size {
    Size {
        row_bytes: width as usize * surface.layout().texel_bytes,
        rows,
        layers: slices * surface.layout().samples,
    }
}

//! Blits: copies that scale, mirror, filter and convert.

use std::ops::Range;

use ash::vk;
use cranepipe_format::{Numeric, Texel};
use cranepipe_host::Pool;
use cranepipe_memory::{Image, Surface};

use crate::halve::halve_rows;
use crate::place::{aspect_pairs, layers_of};
use crate::rows::{Rows, Size, copy_rows, for_each_band};

// How many times as long as a copy each kind of blit takes for a byte that it writes. These rough
// figures only size the workers' chunks.
const PICKING_COST: usize = 2;
const HALVING_COST: usize = 4;
const FILTERING_COST: usize = 8;

/// The two source texels, along one axis, that a destination texel lies between.
#[derive(Clone, Copy)]
struct Tap {
    first: u32,
    second: u32,
    /// Of the second. Zero when the first stands alone.
    weight: f32,
}

/// How one axis of the destination maps to the source.
struct Axis {
    start: u32,
    taps: Vec<Tap>,
}

impl Axis {
    fn new(
        source: [i32; 2],
        source_size: u32,
        destination: [i32; 2],
        destination_size: u32,
        is_linear: bool,
    ) -> Self {
        let [start, end] = [destination[0].min(destination[1]), destination[0].max(destination[1])]
            .map(|edge| edge.clamp(0, destination_size as i32) as u32);
        let [source, destination] = [source, destination].map(|edges| edges.map(f64::from));
        let clamp = |texel: f64| texel.clamp(0.0, f64::from(source_size - 1)) as u32;
        let tap = |texel: u32| {
            let distance = (f64::from(texel) + 0.5 - destination[0]) * (source[1] - source[0]);
            let center = source[0] + distance / (destination[1] - destination[0]);
            // A linear filter weighs the texels whose own centres lie on either side.
            let position = center - if is_linear { 0.5 } else { 0.0 };
            let floor = position.floor();
            let first = clamp(floor);
            let second = if is_linear && position > floor { clamp(floor + 1.0) } else { first };
            let weight = if second == first { 0.0 } else { (position - floor) as f32 };
            Tap { first, second, weight }
        };
        Self { start, taps: (start..end).map(tap).collect() }
    }

    /// The source texels that are read.
    fn span(&self) -> Range<u32> {
        // A mirrored axis reads backwards, so either end may be the lower.
        let head = self.taps[0];
        let tail = self.taps[self.taps.len() - 1];
        head.first.min(tail.first)..head.second.max(tail.second) + 1
    }

    /// Whether the taps start `step` texels apart and all have this weight.
    fn is_regular(&self, step: u32, weight: f32) -> bool {
        let starts = (self.taps[0].first..).step_by(step as usize);
        self.taps.iter().zip(starts).all(|(tap, start)| tap.first == start && tap.weight == weight)
    }

    fn is_unfiltered(&self) -> bool {
        self.taps.iter().all(|tap| tap.weight == 0.0)
    }
}

impl Tap {
    /// The texels that contribute, with their weights.
    fn weighted(self) -> impl Iterator<Item = (u32, f32)> {
        [(self.first, 1.0 - self.weight), (self.second, self.weight)]
            .into_iter()
            .filter(|&(_, weight)| weight > 0.0)
    }
}

struct Blit<'a> {
    source: &'a Surface,
    destination: &'a Surface,
    axes: [Axis; 3],
    /// From the first column that is read.
    from: Rows<'a>,
    to: Rows<'a>,
    columns: Range<u32>,
}

impl Blit<'_> {
    fn row_buffers(&self) -> (Vec<u8>, Vec<u8>) {
        let read = self.columns.len() * self.source.layout().texel_bytes;
        (vec![0; read], vec![0; self.axes[0].taps.len() * self.destination.layout().texel_bytes])
    }

    fn run(&self, pool: &Pool) {
        let [x, y, z] = &self.axes;
        let format = self.source.format();
        let width = x.taps.len();
        let size = Size {
            row_bytes: width * self.destination.layout().texel_bytes,
            rows: y.taps.len() as u32,
            layers: z.taps.len() as u32,
        };
        let keeps_format = format == self.destination.format();
        let is_bytes =
            keeps_format && format.has_byte_channels() && format.numeric == Numeric::Unorm;
        let has_tiles = self.from.tiles.is_some() || self.to.tiles.is_some();
        let costing = |cost: usize| Size { row_bytes: size.row_bytes * cost, ..size };
        if keeps_format && self.axes.iter().all(|axis| axis.is_regular(1, 0.0)) {
            let corner = self.axes.each_ref().map(|axis| axis.taps[0].first);
            copy_rows(pool, Rows::of(self.source, corner), self.to, size);
        } else if keeps_format && self.axes.iter().all(Axis::is_unfiltered) {
            for_each_band(pool, costing(PICKING_COST), |rows, layer| self.pick(rows, layer));
        } else if is_bytes
            && !has_tiles
            && x.is_regular(2, 0.5)
            && y.is_regular(2, 0.5)
            && z.is_unfiltered()
        {
            for_each_band(pool, costing(HALVING_COST), |rows, layer| self.halve(rows, layer));
        } else {
            for_each_band(pool, costing(FILTERING_COST), |rows, layer| self.filter(rows, layer));
        }
    }

    /// Copies the nearest texel's bytes.
    fn pick(&self, rows: Range<u32>, layer: u32) {
        let [x, y, z] = &self.axes;
        let (mut read, mut written) = self.row_buffers();
        let size = self.source.layout().texel_bytes;
        for row in rows {
            self.from.read(y.taps[row as usize].first, z.taps[layer as usize].first, &mut read);
            let columns = x.taps.iter().map(|tap| (tap.first - self.columns.start) as usize);
            // The commonest size gets a loop of whole words.
            if size == 4 {
                let words = read.as_chunks::<4>().0;
                for (word, column) in written.as_chunks_mut().0.iter_mut().zip(columns) {
                    *word = words[column];
                }
            } else {
                for (texel, column) in written.chunks_exact_mut(size).zip(columns) {
                    texel.copy_from_slice(&read[column * size..][..size]);
                }
            }
            self.to.write(row, layer, &written);
        }
    }

    fn halve(&self, rows: Range<u32>, layer: u32) {
        let [x, y, z] = &self.axes;
        let source = |row: u32| self.from.row(row, z.taps[layer as usize].first);
        for row in rows {
            let Tap { first, second, .. } = y.taps[row as usize];
            let halved = self.to.row(row, layer);
            let size = self.source.layout().texel_bytes;
            halve_rows(source(first), source(second), halved, x.taps.len(), size);
        }
    }

    /// Decodes, blends rows and then columns, and encodes.
    fn filter(&self, rows: Range<u32>, layer: u32) {
        let [x, y, z] = &self.axes;
        let (mut read, mut written) = self.row_buffers();
        let mut blended: Vec<Texel> = vec![[0; 4]; self.columns.len()];
        let mut decoded = blended.clone();
        let mut texels: Vec<Texel> = vec![[0; 4]; x.taps.len()];
        for row in rows {
            let mut total = 0.0;
            for (slice, slice_weight) in z.taps[layer as usize].weighted() {
                for (source_row, row_weight) in y.taps[row as usize].weighted() {
                    self.from.read(source_row, slice, &mut read);
                    let weight = slice_weight * row_weight;
                    if total == 0.0 {
                        self.source.format().decode_row(&read, &mut blended);
                    } else {
                        self.source.format().decode_row(&read, &mut decoded);
                        let share = weight / (total + weight);
                        for (old, &new) in blended.iter_mut().zip(&decoded) {
                            *old = mix(*old, new, share);
                        }
                    }
                    total += weight;
                }
            }
            for (texel, tap) in texels.iter_mut().zip(&x.taps) {
                let at = |column: u32| blended[(column - self.columns.start) as usize];
                *texel = if tap.weight == 0.0 {
                    at(tap.first)
                } else {
                    mix(at(tap.first), at(tap.second), tap.weight)
                };
            }
            self.destination.format().encode_row(&texels, &mut written);
            self.to.write(row, layer, &written);
        }
    }
}

#[inline]
fn mix(first: Texel, second: Texel, weight: f32) -> Texel {
    std::array::from_fn(|index| {
        (f32::from_bits(first[index]) * (1.0 - weight) + f32::from_bits(second[index]) * weight)
            .to_bits()
    })
}

/// The surface that a blit reads or writes, and the edges of its box along each axis.
fn locate(
    image: &Image,
    aspect: vk::ImageAspectFlags,
    layers: &vk::ImageSubresourceLayers,
    [first, second]: [vk::Offset3D; 2],
) -> Option<(Surface, [[i32; 2]; 3])> {
    let format = image.shape().format;
    let plane = image.decoded_plane(format).unwrap_or(format.plane_of(aspect));
    let surface = layers_of(
        image,
        image.plane_surface(plane, layers.mip_level)?,
        layers.base_array_layer,
        layers.layer_count,
    )?;
    let slices = match image.image_type {
        vk::ImageType::TYPE_3D => [first.z, second.z],
        _ => [0, surface.layout().slices as i32],
    };
    let is_blittable = surface.format().is_plain() && surface.layout().samples == 1;
    is_blittable.then_some((surface, [[first.x, second.x], [first.y, second.y], slices]))
}

pub fn blit_image(
    pool: &Pool,
    source: &Image,
    destination: &Image,
    region: &vk::ImageBlit,
    filter: vk::Filter,
) {
    for (from, to) in aspect_pairs(&region.src_subresource, &region.dst_subresource) {
        let from = locate(source, from, &region.src_subresource, region.src_offsets);
        let to = locate(destination, to, &region.dst_subresource, region.dst_offsets);
        let Some(((source, read), (destination, written))) = from.zip(to) else { continue };
        let is_linear = filter == vk::Filter::LINEAR && !source.format().is_integer();
        let [source_size, destination_size] = [source.layout(), destination.layout()]
            .map(|layout| [layout.width, layout.height, layout.slices]);
        let axes: [Axis; 3] = std::array::from_fn(|axis| {
            Axis::new(
                read[axis],
                source_size[axis],
                written[axis],
                destination_size[axis],
                is_linear,
            )
        });
        if axes.iter().all(|axis| !axis.taps.is_empty()) {
            let columns = axes[0].span();
            let blit = Blit {
                source: &source,
                destination: &destination,
                from: Rows::of(&source, [columns.start, 0, 0]),
                to: Rows::of(&destination, axes.each_ref().map(|axis| axis.start)),
                axes,
                columns,
            };
            blit.run(pool);
        }
    }
}

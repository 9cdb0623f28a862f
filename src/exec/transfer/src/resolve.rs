//! Resolves one image into another, by bringing runs of its texels into planes.

use std::ops::Range;

use ash::vk;
use cranepipe_format::Format;
use cranepipe_host::Pool;
use cranepipe_memory::Image;

use crate::place::{Place, aspect_pairs};
use crate::resolve_planes::{PIXEL_GROUP, SamplePlanes, averages_bytes, resolve_planes};
use crate::rows::{Rows, Size, copy_rows, for_each_band};

/// The bytes of one sample that are resolved at a time. All samples fit the first-level cache.
const RUN_BYTES: usize = 2048;
const WORD_BYTES: usize = size_of::<u32>();
const RUN_WORDS: usize = RUN_BYTES / WORD_BYTES;

struct Resolve<'a> {
    source: Rows<'a>,
    destination: Rows<'a>,
    format: &'static Format,
    samples: u32,
    row_bytes: usize,
}

impl Resolve<'_> {
    fn run(&self, rows: Range<u32>, slice: u32) {
        // Each sample's run of texels, as they lie in the image.
        let mut runs = vec![[0u32; RUN_WORDS]; self.samples as usize];
        let mut planes = Vec::new();
        let group_bytes = PIXEL_GROUP * self.format.bytes as usize;
        let run_bytes = RUN_BYTES / group_bytes * group_bytes;
        for row in rows {
            for done in (0..self.row_bytes).step_by(run_bytes) {
                let length = run_bytes.min(self.row_bytes - done);
                for (sample, run) in (0..).zip(&mut runs) {
                    let bytes = &mut bytemuck::bytes_of_mut(run)[..length];
                    self.source.read_from(done, row, slice * self.samples + sample, bytes);
                }
                self.resolve_runs(&mut runs, length, &mut planes);
                self.destination.write_from(
                    done,
                    row,
                    slice,
                    &bytemuck::bytes_of(&runs[0])[..length],
                );
            }
        }
    }

    /// Resolves the first `length` bytes of the runs into the first run.
    fn resolve_runs(&self, runs: &mut [[u32; RUN_WORDS]], length: usize, planes: &mut Vec<u32>) {
        let words = length.div_ceil(WORD_BYTES);
        if self.format.bytes as usize == WORD_BYTES || averages_bytes(self.format, self.samples) {
            // The runs serve as planes just as they are.
            let planes = SamplePlanes {
                words: runs.as_flattened_mut(),
                pitch: RUN_WORDS,
                pixels: words.next_multiple_of(PIXEL_GROUP),
                samples: self.samples,
            };
            resolve_planes(planes, self.format, vk::ResolveModeFlags::AVERAGE);
        } else if runs[1..].iter().any(|run| run[..words] != runs[0][..words]) {
            match self.format.bytes {
                1 => self.resolve_through_planes::<1>(runs, length, planes),
                2 => self.resolve_through_planes::<2>(runs, length, planes),
                8 => self.resolve_through_planes::<8>(runs, length, planes),
                12 => self.resolve_through_planes::<12>(runs, length, planes),
                16 => self.resolve_through_planes::<16>(runs, length, planes),
                // No format of another size can be multisampled.
                _ => {}
            }
        }
    }

    fn resolve_through_planes<const BYTES: usize>(
        &self,
        runs: &mut [[u32; RUN_WORDS]],
        length: usize,
        words: &mut Vec<u32>,
    ) {
        let pixels = (length / BYTES).next_multiple_of(PIXEL_GROUP);
        words.resize(pixels * BYTES.div_ceil(WORD_BYTES) * runs.len(), 0);
        let mut planes = SamplePlanes { words, pitch: pixels, pixels, samples: self.samples };
        for (sample, run) in runs.iter().enumerate() {
            let texels = &bytemuck::bytes_of(run).as_chunks::<BYTES>().0[..pixels];
            for (pixel, &texel) in texels.iter().enumerate() {
                planes.set_texel(sample, pixel, texel);
            }
        }
        let lent = SamplePlanes { words: &mut *planes.words, ..planes };
        resolve_planes(lent, self.format, vk::ResolveModeFlags::AVERAGE);
        let texels = &mut bytemuck::bytes_of_mut(&mut runs[0]).as_chunks_mut::<BYTES>().0[..pixels];
        for (pixel, texel) in texels.iter_mut().enumerate() {
            *texel = planes.texel(0, pixel);
        }
    }
}

pub fn resolve_image(pool: &Pool, source: &Image, destination: &Image, region: &vk::ImageResolve) {
    for (from, to) in aspect_pairs(&region.src_subresource, &region.dst_subresource) {
        let from = Place::new(source, from, &region.src_subresource, region.src_offset);
        let to = Place::new(destination, to, &region.dst_subresource, region.dst_offset);
        let Some((from, to)) = from.zip(to) else { continue };
        let format = from.surface.format();
        if !format.is_plain() || format.bytes != to.surface.format().bytes {
            continue;
        }
        let [width, rows, layers] = to.clip(from.clip(from.blocks(source, region.extent)));
        let row_bytes = (width * format.bytes) as usize;
        let samples = from.surface.layout().samples;
        if format.is_integer() {
            let first_samples = Rows::of_first_samples(&from.surface, from.origin);
            copy_rows(pool, first_samples, to.rows(), Size { row_bytes, rows, layers });
        } else {
            let resolve =
                Resolve { source: from.rows(), destination: to.rows(), format, samples, row_bytes };
            let read = Size { row_bytes: row_bytes * samples as usize, rows, layers };
            for_each_band(pool, read, |rows, slice| resolve.run(rows, slice));
        }
    }
}

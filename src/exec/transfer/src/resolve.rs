//! Resolves the samples of each texel into one value.

use std::ops::Range;

use ash::vk;
use cranepipe_format::{Format, Numeric, Texel};
use cranepipe_host::Pool;
use cranepipe_memory::{Image, Surface};

use crate::bytes::{Stores, copy_runs};
use crate::place::{Place, aspect_pairs};
use crate::rows::{Rows, Size, clip, clip_rect, for_each_band};

/// Texels resolved at a time, in buffers on the stack.
const RUN: usize = 64;
const RUN_BYTES: usize = RUN * size_of::<Texel>();

struct Resolve<'a> {
    source: Rows<'a>,
    destination: Rows<'a>,
    format: &'static Format,
    samples: u32,
    width: usize,
    mode: vk::ResolveModeFlags,
}

impl<'a> Resolve<'a> {
    fn new(
        (source, from): (&'a Surface, [u32; 3]),
        (destination, to): (&'a Surface, [u32; 3]),
        width: u32,
        mode: vk::ResolveModeFlags,
    ) -> Option<Self> {
        let format = source.format;
        let cannot_average = format.is_integer() && mode == vk::ResolveModeFlags::AVERAGE;
        (format.is_plain() && format.bytes == destination.format.bytes).then(|| Self {
            source: Rows::of(source, from),
            destination: Rows::of(destination, to),
            format,
            samples: source.layout.samples,
            width: width as usize,
            mode: if cannot_average { vk::ResolveModeFlags::SAMPLE_ZERO } else { mode },
        })
    }

    fn run(&self, rows: Range<u32>, slice: u32) {
        let format = self.format;
        let row_bytes = self.width * format.bytes as usize;
        let averages_bytes = self.mode == vk::ResolveModeFlags::AVERAGE
            && format.has_byte_channels()
            && format.numeric == Numeric::Unorm
            && self.samples == 4;
        let run_bytes = RUN * format.bytes as usize;
        let mut buffers = [[0; RUN_BYTES]; 4];
        for row in rows {
            let from = self.source.start(row, slice * self.samples);
            let to = self.destination.start(row, slice);
            if self.mode == vk::ResolveModeFlags::SAMPLE_ZERO {
                let run = ((self.source.memory, from), (self.destination.memory, to));
                copy_runs([run], row_bytes as u64, Stores::Cached);
                continue;
            }
            for done in (0..row_bytes).step_by(run_bytes) {
                let length = run_bytes.min(row_bytes - done);
                let read = |sample: u32, bytes: &mut [u8]| {
                    let offset = from + u64::from(sample) * self.source.layer_pitch + done as u64;
                    self.source.memory.read_bytes(offset, bytes);
                };
                let mut samples = buffers.each_mut().map(|buffer| &mut buffer[..length]);
                if averages_bytes {
                    (0..).zip(&mut samples).for_each(|(sample, bytes)| read(sample, bytes));
                    average_bytes(&mut samples);
                } else {
                    self.combine(read, &mut samples);
                }
                self.destination.memory.write_bytes(to + done as u64, samples[0]);
            }
        }
    }

    /// Leaves the result in the first buffer.
    fn combine(&self, read: impl Fn(u32, &mut [u8]), [first, other, ..]: &mut [&mut [u8]; 4]) {
        read(0, first);
        // Inside a triangle all samples agree, and need no decoding.
        let all_agree = (1..self.samples).all(|sample| {
            read(sample, other);
            first == other
        });
        if all_agree {
            return;
        }
        let count = first.len() / self.format.bytes as usize;
        let (mut totals, mut texels) = ([[0; 4]; RUN], [[0; 4]; RUN]);
        let (totals, texels) = (&mut totals[..count], &mut texels[..count]);
        self.format.decode_row(first, totals);
        for sample in 1..self.samples {
            read(sample, other);
            self.format.decode_row(other, texels);
            let pairs = totals.as_flattened_mut().iter_mut().zip(texels.as_flattened());
            // Depth and stencil are never negative, so their bits order as their values do.
            match self.mode {
                vk::ResolveModeFlags::MIN => {
                    pairs.for_each(|(total, &word)| *total = word.min(*total))
                }
                vk::ResolveModeFlags::MAX => {
                    pairs.for_each(|(total, &word)| *total = word.max(*total))
                }
                _ => pairs.for_each(|(total, &word)| {
                    *total = (f32::from_bits(*total) + f32::from_bits(word)).to_bits()
                }),
            }
        }
        if self.mode == vk::ResolveModeFlags::AVERAGE {
            let share = 1.0 / self.samples as f32;
            for total in totals.as_flattened_mut() {
                *total = (f32::from_bits(*total) * share).to_bits();
            }
        }
        self.format.encode_row(totals, first);
    }
}

/// Leaves the result in the first buffer.
fn average_bytes([first, second, third, fourth]: &mut [&mut [u8]; 4]) {
    for (((a, &b), &c), &d) in first.iter_mut().zip(&**second).zip(&**third).zip(&**fourth) {
        *a = ((u16::from(*a) + u16::from(b) + u16::from(c) + u16::from(d) + 2) >> 2) as u8;
    }
}

/// Resolves a rectangle of one slice, on the calling thread.
pub fn resolve_rect(
    source: &Surface,
    destination: &Surface,
    rect: vk::Rect2D,
    slice: u32,
    mode: vk::ResolveModeFlags,
) {
    let (origin, extent) = clip_rect(source, rect, slice);
    let [width, height, slices] = clip(destination, origin, extent);
    if slices > 0
        && !mode.is_empty()
        && let Some(resolve) = Resolve::new((source, origin), (destination, origin), width, mode)
    {
        resolve.run(0..height, 0);
    }
}

pub fn resolve_image(pool: &Pool, source: &Image, destination: &Image, region: &vk::ImageResolve) {
    for (from, to) in aspect_pairs(&region.src_subresource, &region.dst_subresource) {
        let from = Place::new(source, from, &region.src_subresource, region.src_offset);
        let to = Place::new(destination, to, &region.dst_subresource, region.dst_offset);
        let Some((from, to)) = from.zip(to) else { continue };
        let [width, rows, layers] = to.clip(from.clip(from.blocks(source, region.extent)));
        let mode = vk::ResolveModeFlags::AVERAGE;
        if let Some(resolve) =
            Resolve::new((&from.surface, from.origin), (&to.surface, to.origin), width, mode)
        {
            let row_bytes = (width * resolve.format.bytes * resolve.samples) as usize;
            for_each_band(pool, Size { row_bytes, rows, layers }, |rows, slice| {
                resolve.run(rows, slice)
            });
        }
    }
}

//! Compute workloads that are bound by memory access, and their references.

use anyhow::Result;
use cranepipe_harness::{Binding, Gpu, ImageDescription, vk};
use glam::Vec3;

use super::Job;
use super::kernel::{Kernel, expect, expect_near, line, random_floats, random_words};
use crate::shader;

const SAXPY_COUNT: usize = 1 << 23;
const SAXPY_FACTOR: f32 = 1.5;
/// The bytes that one step of `saxpy` reads and writes.
pub const SAXPY_BYTES: usize = SAXPY_COUNT * 3 * size_of::<f32>();

pub fn saxpy(gpu: &Gpu) -> Result<Job> {
    let input = |seed| gpu.buffer_with(&random_floats(seed, SAXPY_COUNT));
    Kernel {
        shader: shader!("compute/saxpy.comp")?,
        inputs: &[input(1)?, input(2)?],
        output_words: SAXPY_COUNT,
        parameters: &[SAXPY_COUNT as u32, SAXPY_FACTOR.to_bits()],
        groups: line(SAXPY_COUNT, 256),
    }
    .job(gpu)
}

pub fn check_saxpy(output: &[u8]) -> Result<()> {
    let pairs = random_floats(1, SAXPY_COUNT).into_iter().zip(random_floats(2, SAXPY_COUNT));
    expect_near(output, &pairs.map(|(x, y)| SAXPY_FACTOR * x + y).collect::<Vec<_>>(), 1e-6)
}

const PARTICLES: usize = 1_000_000;
/// A position, an age, a velocity and a drag coefficient.
const PARTICLE_WORDS: usize = 8;
const TIME_STEP: f32 = 1.0 / 60.0;

pub fn particles(gpu: &Gpu) -> Result<Job> {
    Kernel {
        shader: shader!("compute/particles.comp")?,
        inputs: &[gpu.buffer_with(&random_floats(3, PARTICLES * PARTICLE_WORDS))?],
        output_words: PARTICLES * PARTICLE_WORDS,
        parameters: &[PARTICLES as u32, TIME_STEP.to_bits()],
        groups: line(PARTICLES, 128),
    }
    .job(gpu)
}

pub fn check_particles(output: &[u8]) -> Result<()> {
    let mut particles = random_floats(3, PARTICLES * PARTICLE_WORDS);
    for particle in particles.chunks_mut(PARTICLE_WORDS) {
        let mut position = Vec3::from_slice(particle);
        let mut velocity = Vec3::from_slice(&particle[4..]);
        velocity += (Vec3::NEG_Y * 9.81 - particle[7] * velocity.length() * velocity) * TIME_STEP;
        if position.y < 0.0 {
            position.y = -position.y;
            velocity *= Vec3::new(0.8, -0.8, 0.8);
        }
        (position + velocity * TIME_STEP).write_to_slice(particle);
        particle[3] += TIME_STEP;
        velocity.write_to_slice(&mut particle[4..]);
    }
    expect_near(output, &particles, 1e-5)
}

const SPARSE_ROWS: usize = 1 << 18;
const SPARSE_COLUMNS: usize = 1 << 20;

struct SparseProduct {
    row_starts: Vec<u32>,
    columns: Vec<u32>,
    entries: Vec<f32>,
    vector: Vec<f32>,
}

fn sparse_product() -> SparseProduct {
    let mut row_starts = vec![0];
    let mut count = 0;
    for word in random_words(4, SPARSE_ROWS) {
        // Rows have from 4 to 20 entries.
        count += 4 + word % 17;
        row_starts.push(count);
    }
    SparseProduct {
        row_starts,
        columns: random_words(5, count as usize)
            .into_iter()
            .map(|word| word % SPARSE_COLUMNS as u32)
            .collect(),
        entries: random_floats(6, count as usize),
        vector: random_floats(7, SPARSE_COLUMNS),
    }
}

pub fn spmv(gpu: &Gpu) -> Result<Job> {
    let SparseProduct { row_starts, columns, entries, vector } = sparse_product();
    let inputs = [
        gpu.buffer_with(&row_starts)?,
        gpu.buffer_with(&columns)?,
        gpu.buffer_with(&entries)?,
        gpu.buffer_with(&vector)?,
    ];
    Kernel {
        shader: shader!("compute/spmv.comp")?,
        inputs: &inputs,
        output_words: SPARSE_ROWS,
        parameters: &[],
        groups: line(SPARSE_ROWS, 128),
    }
    .job(gpu)
}

pub fn check_spmv(output: &[u8]) -> Result<()> {
    let SparseProduct { row_starts, columns, entries, vector } = sparse_product();
    let term = |index: u32| entries[index as usize] * vector[columns[index as usize] as usize];
    let rows: Vec<f32> =
        row_starts.windows(2).map(|row| (row[0]..row[1]).map(term).sum()).collect();
    expect_near(output, &rows, 1e-5)
}

const BLUR_WIDTH: usize = 1280;
const BLUR_HEIGHT: usize = 720;

pub fn blur(gpu: &Gpu) -> Result<Job> {
    let width = BLUR_WIDTH as u32;
    let height = BLUR_HEIGHT as u32;
    let description = ImageDescription {
        usage: vk::ImageUsageFlags::STORAGE,
        ..ImageDescription::new(vk::Format::R8G8B8A8_UNORM, width, height)
    };
    let source = gpu.image_with(&description, &random_words(8, BLUR_WIDTH * BLUR_HEIGHT))?;
    let destination = gpu.image(&description)?;
    let set = gpu.descriptor_set(&[
        Binding::storage_image(0, &source.view()?),
        Binding::storage_image(1, &destination.view()?),
    ])?;
    let pipeline = gpu.compute_pipeline(&shader!("compute/blur.comp")?, &[&set])?;
    Job::frame(gpu, &destination, move |commands| {
        commands.bind(&pipeline, &[&set]);
        commands.dispatch([width.div_ceil(16), height.div_ceil(16), 1]);
    })
}

pub fn check_blur(output: &[u8]) -> Result<()> {
    const WEIGHTS: [u32; 5] = [1, 4, 6, 4, 1];
    let source = random_words(8, BLUR_WIDTH * BLUR_HEIGHT);
    let tap =
        |centre: usize, index: usize, size: usize| (centre + index).saturating_sub(2).min(size - 1);
    let mut expected = Vec::new();
    for pixel in 0..source.len() {
        let mut sums = [0; 4];
        for index in 0..25 {
            let x = tap(pixel % BLUR_WIDTH, index % 5, BLUR_WIDTH);
            let y = tap(pixel / BLUR_WIDTH, index / 5, BLUR_HEIGHT);
            for (sum, channel) in sums.iter_mut().zip(source[y * BLUR_WIDTH + x].to_le_bytes()) {
                *sum += u32::from(channel) * WEIGHTS[index % 5] * WEIGHTS[index / 5];
            }
        }
        // The 25 weights add up to 256.
        expected.extend(sums.map(|sum| ((sum + 128) / 256) as u8));
    }
    expect(output, &expected, |actual, expected| actual.abs_diff(expected) <= 1)
}

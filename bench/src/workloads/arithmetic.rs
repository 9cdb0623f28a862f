//! Compute workloads that are bound by arithmetic, and their references.

use anyhow::{Result, ensure};
use cranepipe_harness::Gpu;
use glam::Vec3;

use super::Job;
use super::kernel::{Kernel, expect_equal, expect_near, line, random_floats};
use crate::shader;

const FRACTAL_SIDE: u32 = 1024;
const FRACTAL_LIMIT: u32 = 256;
const FRACTAL_CORNER: [f32; 2] = [-2.0, -1.25];
const FRACTAL_PITCH: f32 = 2.5 / FRACTAL_SIDE as f32;

pub fn mandelbrot(gpu: &Gpu) -> Result<Job> {
    let [left, top] = FRACTAL_CORNER.map(f32::to_bits);
    Kernel {
        shader: shader!("compute/mandelbrot.comp")?,
        inputs: &[],
        output_words: FRACTAL_SIDE.pow(2) as usize,
        parameters: &[FRACTAL_SIDE, FRACTAL_LIMIT, left, top, FRACTAL_PITCH.to_bits()],
        groups: [FRACTAL_SIDE / 8, FRACTAL_SIDE / 8, 1],
    }
    .job(gpu)
}

pub fn check_mandelbrot(output: &[u8]) -> Result<()> {
    let steps = |index: u32| {
        let real = FRACTAL_CORNER[0] + (index % FRACTAL_SIDE) as f32 * FRACTAL_PITCH;
        let imaginary = FRACTAL_CORNER[1] + (index / FRACTAL_SIDE) as f32 * FRACTAL_PITCH;
        let mut x = 0.0f32;
        let mut y = 0.0f32;
        for step in 0..FRACTAL_LIMIT {
            let next_x = x * x - y * y + real;
            y = 2.0 * x * y + imaginary;
            x = next_x;
            if x * x + y * y > 4.0 {
                return step;
            }
        }
        FRACTAL_LIMIT
    };
    let actual = bytemuck::pod_collect_to_vec::<u8, u32>(output);
    let count = FRACTAL_SIDE.pow(2);
    let wrong =
        (0..count).filter(|&index| actual.get(index as usize) != Some(&steps(index))).count();
    // Orbits near the boundary are chaotic, and Vulkan lets a driver fuse or not.
    ensure!(wrong < count as usize / 200, "{wrong} of {count} points differ");
    Ok(())
}

const HASH_KEYS: usize = 1 << 20;
const HASH_ROUNDS: u32 = 32;
const HASH_BUCKETS: u32 = 1_000_003;

pub fn hash(gpu: &Gpu) -> Result<Job> {
    Kernel {
        shader: shader!("compute/hash.comp")?,
        inputs: &[],
        output_words: HASH_KEYS,
        parameters: &[HASH_ROUNDS, HASH_BUCKETS],
        groups: line(HASH_KEYS, 64),
    }
    .job(gpu)
}

pub fn check_hash(output: &[u8]) -> Result<()> {
    // Each round draws a word from the PCG generator, and mixes it in as MurmurHash3 does. The
    // numbers are those two algorithms' own.
    let bucket = |mut key: u32| {
        let mut hash = 0x9747_b28c_u32;
        for _ in 0..HASH_ROUNDS {
            key = key.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
            let word = ((key >> ((key >> 28) + 4)) ^ key).wrapping_mul(277_803_737);
            hash ^= ((word >> 22) ^ word)
                .wrapping_mul(0xcc9e_2d51)
                .rotate_left(15)
                .wrapping_mul(0x1b87_3593);
            hash = hash.rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64);
        }
        hash % HASH_BUCKETS
    };
    expect_equal(output, &(0..HASH_KEYS as u32).map(bucket).collect::<Vec<_>>())
}

const HARMONIC_POINTS: usize = 1 << 19;
const HARMONIC_TERMS: u32 = 8;

fn harmonic_inputs() -> Vec<f32> {
    random_floats(9, HARMONIC_POINTS).into_iter().map(f32::abs).collect()
}

pub fn transcendental(gpu: &Gpu) -> Result<Job> {
    Kernel {
        shader: shader!("compute/transcendental.comp")?,
        inputs: &[gpu.buffer_with(&harmonic_inputs())?],
        output_words: HARMONIC_POINTS,
        parameters: &[HARMONIC_TERMS],
        groups: line(HARMONIC_POINTS, 128),
    }
    .job(gpu)
}

pub fn check_transcendental(output: &[u8]) -> Result<()> {
    let term = |t: f32| {
        t.sin() * (-0.5 * t).exp()
            + (0.7 * t).cos() * (2.0 + t).ln()
            + (1.0 + t).powf(0.3)
            + t.atan()
    };
    let sum = |x: f32| (1..=HARMONIC_TERMS).map(|k| term(x * k as f32 * 0.375)).sum();
    expect_near(output, &harmonic_inputs().into_iter().map(sum).collect::<Vec<f32>>(), 1e-3)
}

const BODIES: usize = 4096;
const SOFTENING: f32 = 0.01;

/// A position and a mass for each body.
fn bodies() -> Vec<[f32; 4]> {
    let numbers = random_floats(10, BODIES * 4);
    numbers.as_chunks().0.iter().map(|&[x, y, z, mass]| [x, y, z, mass.abs() / 256.0]).collect()
}

pub fn nbody(gpu: &Gpu) -> Result<Job> {
    Kernel {
        shader: shader!("compute/nbody.comp")?,
        inputs: &[gpu.buffer_with(&bodies())?],
        output_words: BODIES * 4,
        parameters: &[BODIES as u32, SOFTENING.to_bits()],
        groups: line(BODIES, 256),
    }
    .job(gpu)
}

pub fn check_nbody(output: &[u8]) -> Result<()> {
    let bodies = bodies();
    let acceleration = |body: &[f32; 4]| {
        let pull = |other: &[f32; 4]| {
            let offset = Vec3::from_slice(other) - Vec3::from_slice(body);
            let squared = offset.length_squared() + SOFTENING;
            offset * (other[3] / (squared * squared.sqrt()))
        };
        bodies.iter().map(pull).sum::<Vec3>().extend(0.0).to_array()
    };
    expect_near(output, &bodies.iter().flat_map(acceleration).collect::<Vec<_>>(), 1e-3)
}

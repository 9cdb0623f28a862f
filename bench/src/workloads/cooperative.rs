//! Compute workloads whose invocations work together through shared memory, and their references.

use anyhow::Result;
use cranepipe_harness::{Gpu, Shader};

use super::Job;
use super::kernel::{Kernel, expect_equal, expect_near, line, random_floats, random_words};
use crate::shader;

const WORKGROUP: usize = 256;
const SIDE: usize = 384;
/// The floating-point operations in one step of each matrix product.
pub const MATRIX_OPERATIONS: usize = 2 * SIDE * SIDE * SIDE;

pub fn matmul(gpu: &Gpu) -> Result<Job> {
    matrix_product(gpu, shader!("compute/matmul.comp")?, 16)
}

pub fn matmul_blocked(gpu: &Gpu) -> Result<Job> {
    matrix_product(gpu, shader!("compute/matmul_blocked.comp")?, 64)
}

pub fn matmul_cooperative(gpu: &Gpu) -> Result<Job> {
    matrix_product(gpu, shader!("compute/matmul_cooperative.spvasm")?, 64)
}

fn matrix_product(gpu: &Gpu, shader: Shader, tile: u32) -> Result<Job> {
    let matrix = |seed| gpu.buffer_with(&random_floats(seed, SIDE * SIDE));
    let tiles = SIDE as u32 / tile;
    Kernel {
        shader,
        inputs: &[matrix(11)?, matrix(12)?],
        output_words: SIDE * SIDE,
        parameters: &[SIDE as u32],
        groups: [tiles, tiles, 1],
    }
    .job(gpu)
}

pub fn check_matmul(output: &[u8]) -> Result<()> {
    let [left, right] = [11, 12].map(|seed| random_floats(seed, SIDE * SIDE));
    let mut product = vec![0.0; SIDE * SIDE];
    for (sums, factors) in product.chunks_mut(SIDE).zip(left.chunks(SIDE)) {
        for (factor, row) in factors.iter().zip(right.chunks(SIDE)) {
            for (sum, value) in sums.iter_mut().zip(row) {
                *sum += factor * value;
            }
        }
    }
    expect_near(output, &product, 1e-4)
}

const SCAN_COUNT: usize = 1 << 20;
const SORT_COUNT: usize = 1 << 18;

/// A kernel that turns each workgroup's random words into as many others.
fn per_workgroup(gpu: &Gpu, shader: Shader, count: usize) -> Result<Job> {
    let inputs = &[gpu.buffer_with(&random_words(13, count))?];
    Kernel { shader, inputs, output_words: count, parameters: &[], groups: line(count, WORKGROUP) }
        .job(gpu)
}

fn check_per_workgroup(output: &[u8], count: usize, transform: fn(&mut [u32])) -> Result<()> {
    let mut words = random_words(13, count);
    for workgroup in words.chunks_mut(WORKGROUP) {
        transform(workgroup);
    }
    expect_equal(output, &words)
}

pub fn scan(gpu: &Gpu) -> Result<Job> {
    per_workgroup(gpu, shader!("compute/scan.comp")?, SCAN_COUNT)
}

pub fn check_scan(output: &[u8]) -> Result<()> {
    check_per_workgroup(output, SCAN_COUNT, |words| {
        for index in 1..words.len() {
            words[index] = words[index].wrapping_add(words[index - 1]);
        }
    })
}

pub fn sort(gpu: &Gpu) -> Result<Job> {
    per_workgroup(gpu, shader!("compute/sort.comp")?, SORT_COUNT)
}

pub fn check_sort(output: &[u8]) -> Result<()> {
    check_per_workgroup(output, SORT_COUNT, <[u32]>::sort_unstable)
}

const REDUCE_COUNT: usize = 4_000_000;
const TERMS_PER_INVOCATION: usize = 8;

pub fn reduce(gpu: &Gpu) -> Result<Job> {
    Kernel {
        shader: shader!("compute/reduce.comp")?,
        inputs: &[gpu.buffer_with(&random_words(14, REDUCE_COUNT))?],
        output_words: 1,
        parameters: &[REDUCE_COUNT as u32],
        groups: line(REDUCE_COUNT, WORKGROUP * TERMS_PER_INVOCATION),
    }
    .accumulating_job(gpu)
}

pub fn check_reduce(output: &[u8]) -> Result<()> {
    expect_equal(output, &[random_words(14, REDUCE_COUNT).into_iter().fold(0, u32::wrapping_add)])
}

const HISTOGRAM_WORDS: usize = 1 << 20;
const WORDS_PER_INVOCATION: usize = 16;

pub fn histogram(gpu: &Gpu) -> Result<Job> {
    Kernel {
        shader: shader!("compute/histogram.comp")?,
        inputs: &[gpu.buffer_with(&random_words(15, HISTOGRAM_WORDS))?],
        output_words: 256,
        parameters: &[WORDS_PER_INVOCATION as u32],
        groups: line(HISTOGRAM_WORDS, WORKGROUP * WORDS_PER_INVOCATION),
    }
    .accumulating_job(gpu)
}

pub fn check_histogram(output: &[u8]) -> Result<()> {
    let mut bins = [0; 256];
    for byte in random_words(15, HISTOGRAM_WORDS).into_iter().flat_map(u32::to_le_bytes) {
        bins[usize::from(byte)] += 1;
    }
    expect_equal(output, &bins)
}

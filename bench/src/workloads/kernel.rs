//! What compute workloads share: seeded inputs, one dispatch, and comparison with a reference.

use std::fmt::Debug;

use anyhow::{Result, ensure};
use bytemuck::Pod;
use cranepipe_harness::{Binding, Buffer, Gpu, Shader};

use super::Job;

/// One dispatch, whose inputs and then output are the storage buffers 0, 1, 2...
pub struct Kernel<'a> {
    pub shader: Shader,
    pub inputs: &'a [Buffer],
    pub output_words: usize,
    pub parameters: &'a [u32],
    pub groups: [u32; 3],
}

impl Kernel<'_> {
    pub fn job(self, gpu: &Gpu) -> Result<Job> {
        self.record(gpu, false)
    }

    /// For a shader that adds to its output, which is zeroed before each dispatch.
    pub fn accumulating_job(self, gpu: &Gpu) -> Result<Job> {
        self.record(gpu, true)
    }

    fn record(self, gpu: &Gpu, zero_first: bool) -> Result<Job> {
        let output = gpu.buffer(self.output_words * 4)?;
        let bindings: Vec<_> = (0..)
            .zip(self.inputs.iter().chain([&output]))
            .map(|(number, buffer)| Binding::storage_buffer(number, buffer))
            .collect();
        let set = gpu.descriptor_set(&bindings)?;
        let pipeline = gpu.compute_pipeline(&self.shader, &[&set])?;
        let recording = gpu.record(|commands| {
            if zero_first {
                commands.fill_buffer(&output, 0);
            }
            commands.bind(&pipeline, &[&set]);
            if !self.parameters.is_empty() {
                commands.push_constants(self.parameters);
            }
            commands.dispatch(self.groups);
        })?;
        Ok(Job {
            step: Box::new(move || recording.submit()),
            output: Box::new(move || Ok(output.read())),
        })
    }
}

/// A line of workgroups of `size` that covers `count` invocations.
pub fn line(count: usize, size: usize) -> [u32; 3] {
    [count.div_ceil(size) as u32, 1, 1]
}

pub fn random_words(seed: u64, count: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.u32(..)).collect()
}

/// Numbers between -1 and 1.
pub fn random_floats(seed: u64, count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.f32() * 2.0 - 1.0).collect()
}

/// Checks each element of `output` against `expected` with `agree`.
pub fn expect<T: Pod + Debug>(
    output: &[u8],
    expected: &[T],
    agree: impl Fn(T, T) -> bool,
) -> Result<()> {
    ensure!(output.len() == size_of_val(expected), "the output has {} bytes", output.len());
    let actual = bytemuck::pod_collect_to_vec::<u8, T>(output);
    for (index, (&actual, &expected)) in actual.iter().zip(expected).enumerate() {
        ensure!(agree(actual, expected), "element {index} is {actual:?}, not {expected:?}");
    }
    Ok(())
}

pub fn expect_equal(output: &[u8], expected: &[u32]) -> Result<()> {
    expect(output, expected, |actual, expected| actual == expected)
}

/// The tolerance is relative for large values and absolute for small ones.
pub fn expect_near(output: &[u8], expected: &[f32], tolerance: f32) -> Result<()> {
    expect(output, expected, |actual, expected| {
        (actual - expected).abs() <= tolerance * expected.abs().max(1.0)
    })
}

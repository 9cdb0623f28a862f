//! Kernels of the kinds that real programs spend their time in, and their references.

use anyhow::Result;
use cranepipe_harness::{Binding, Buffer, Gpu, ImageDescription, Shader, vk};
use half::f16;

use super::Job;
use super::assets::{self, RGBA8};
use super::kernel::{Kernel, expect_equal, expect_near, line, random_floats, random_words};
use super::screen::ScreenPass;
use crate::shader;

const IMAGE_SIDE: usize = 64;
const PADDED_SIDE: usize = IMAGE_SIDE + 2;
/// Of four channels each, in the input and in the result.
const PACKS: usize = 16;
const TAPS: usize = 9;

/// The image and the weights. Both are exact as halves, and the weights keep the sums near one.
fn convolution_inputs() -> [Vec<f32>; 2] {
    [(PACKS * PADDED_SIDE.pow(2) * 4, 1.0), (PACKS * PACKS * TAPS * 16, 1.0 / 16.0)].map(
        |(count, scale)| {
            let numbers = random_floats(count as u64, count).into_iter();
            numbers.map(|number| f16::from_f32(number * scale).to_f32()).collect()
        },
    )
}

fn convolve(gpu: &Gpu, shader: Shader, inputs: [Result<Buffer>; 2]) -> Result<Job> {
    let [image, weights] = inputs;
    let groups = IMAGE_SIDE as u32 / 16;
    Kernel {
        shader,
        inputs: &[image?, weights?],
        output_words: PACKS * IMAGE_SIDE.pow(2) * 4,
        parameters: &[IMAGE_SIDE as u32, PACKS as u32],
        groups: [groups, groups, PACKS as u32],
    }
    .job(gpu)
}

pub fn convolution(gpu: &Gpu) -> Result<Job> {
    let inputs = convolution_inputs().map(|numbers| gpu.buffer_with(&numbers));
    convolve(gpu, shader!("programs/convolution.comp")?, inputs)
}

pub fn halves(gpu: &Gpu) -> Result<Job> {
    let to_half = |number| f16::from_f32(number).to_bits();
    let inputs = convolution_inputs()
        .map(|numbers| gpu.buffer_with(&numbers.into_iter().map(to_half).collect::<Vec<_>>()));
    convolve(gpu, shader!("programs/halves.comp")?, inputs)
}

fn convolved() -> Vec<f32> {
    let [image, weights] = convolution_inputs();
    let result = |index: usize| {
        let channel = index % 4;
        let x = index / 4 % IMAGE_SIDE;
        let y = index / 4 / IMAGE_SIDE % IMAGE_SIDE;
        let own_weights = &weights[index / 4 / IMAGE_SIDE.pow(2) * PACKS * TAPS * 16..];
        let mut sum = 0.0;
        for (pack, tap) in (0..PACKS).flat_map(|pack| (0..TAPS).map(move |tap| (pack, tap))) {
            let pixel = (pack * PADDED_SIDE + y + tap / 3) * PADDED_SIDE + x + tap % 3;
            for from in 0..4 {
                sum += image[pixel * 4 + from]
                    * own_weights[(pack * TAPS + tap) * 16 + from * 4 + channel];
            }
        }
        sum
    };
    (0..PACKS * IMAGE_SIDE.pow(2) * 4).map(result).collect()
}

pub fn check_convolution(output: &[u8]) -> Result<()> {
    expect_near(output, &convolved(), 1e-4)
}

/// A driver may round each of the 576 steps of a sum to a half.
pub fn check_halves(output: &[u8]) -> Result<()> {
    expect_near(output, &convolved(), 3e-2)
}

const MATRIX_SIDE: usize = 512;
const ROW_WORDS: usize = MATRIX_SIDE / 4;

pub fn quantised(gpu: &Gpu) -> Result<Job> {
    let matrix = |seed| gpu.buffer_with(&random_words(seed, MATRIX_SIDE * ROW_WORDS));
    Kernel {
        shader: shader!("programs/quantised.comp")?,
        inputs: &[matrix(31)?, matrix(32)?],
        output_words: MATRIX_SIDE.pow(2),
        parameters: &[MATRIX_SIDE as u32, ROW_WORDS as u32],
        groups: [MATRIX_SIDE as u32 / 64, MATRIX_SIDE as u32 / 4, 1],
    }
    .job(gpu)
}

pub fn check_quantised(output: &[u8]) -> Result<()> {
    let [left, right] = [31, 32].map(|seed| random_words(seed, MATRIX_SIDE * ROW_WORDS));
    let bytes = |word: u32| word.to_le_bytes().map(|byte| i32::from(byte.cast_signed()));
    let element = |index: usize| {
        let row = &left[index / MATRIX_SIDE * ROW_WORDS..][..ROW_WORDS];
        let column = right[index % MATRIX_SIDE..].iter().step_by(MATRIX_SIDE);
        let pairs = row.iter().zip(column).flat_map(|(&a, &b)| bytes(a).into_iter().zip(bytes(b)));
        pairs.map(|(a, b)| a * b).sum::<i32>().cast_unsigned()
    };
    expect_equal(output, &(0..MATRIX_SIDE.pow(2)).map(element).collect::<Vec<_>>())
}

const PARTICLES: usize = 1 << 18;
const GRID_SIDE: usize = 128;

pub fn scatter(gpu: &Gpu) -> Result<Job> {
    // On a coarse lattice every sum is exact, and so the same in any order.
    Kernel {
        shader: shader!("programs/scatter.comp")?,
        inputs: &[gpu.buffer_with(&particle_coordinates())?],
        output_words: GRID_SIDE.pow(2) + 1,
        parameters: &[GRID_SIDE as u32, (PARTICLES as f32).recip().to_bits()],
        groups: line(PARTICLES, 128),
    }
    .accumulating_job(gpu)
}

fn particle_coordinates() -> Vec<f32> {
    const STEPS: u32 = 256;
    random_words(33, 2 * PARTICLES)
        .iter()
        .map(|word| (word % STEPS) as f32 / STEPS as f32)
        .collect()
}

pub fn check_scatter(output: &[u8]) -> Result<()> {
    let mut nodes = vec![0.0; GRID_SIDE.pow(2)];
    for position in particle_coordinates().as_chunks().0 {
        let [x, y] = position.map(|coordinate| coordinate * (GRID_SIDE - 2) as f32);
        for (row, row_weight) in [(y as usize, 1.0 - y.fract()), (y as usize + 1, y.fract())] {
            nodes[row * GRID_SIDE + x as usize] += (1.0 - x.fract()) * row_weight;
            nodes[row * GRID_SIDE + x as usize + 1] += x.fract() * row_weight;
        }
    }
    nodes.push(1.0);
    expect_near(output, &nodes, 0.0)
}

const LINKS: usize = 1 << 22;
const CHAINS: usize = 1 << 16;
const CHAIN_STEPS: u32 = 32;

pub fn chase(gpu: &Gpu) -> Result<Job> {
    Kernel {
        shader: shader!("programs/chase.comp")?,
        inputs: &[gpu.buffer_with(&random_words(34, LINKS))?],
        output_words: CHAINS,
        parameters: &[LINKS as u32 - 1, CHAIN_STEPS],
        groups: line(CHAINS, 128),
    }
    .job(gpu)
}

pub fn check_chase(output: &[u8]) -> Result<()> {
    let links = random_words(34, LINKS);
    let follow = |at: u32, step| links[at as usize].wrapping_add(step) % LINKS as u32;
    let ends = (0..CHAINS as u32).map(|start| (0..CHAIN_STEPS).fold(start, follow));
    expect_equal(output, &ends.collect::<Vec<_>>())
}

pub const PROBE: [u32; 2] = [256, 128];

pub fn prefilter(gpu: &Gpu) -> Result<Job> {
    const SIDE: u32 = 128;
    const FACES: u32 = 6;
    let face = |face: u32| assets::paint(SIDE, |at| assets::tiles(at, face as f32));
    let description = ImageDescription {
        view_type: vk::ImageViewType::CUBE,
        layers: FACES,
        ..assets::sampled(RGBA8, SIDE).mipmapped()
    };
    let sky = gpu.image_with(&description, &(0..FACES).flat_map(face).collect::<Vec<_>>())?;
    gpu.run(|commands| commands.generate_mipmaps(&sky))?;
    let sampler = assets::linear_sampler(gpu, vk::SamplerAddressMode::CLAMP_TO_EDGE)?;
    let set = gpu.descriptor_set(&[Binding::texture(0, &sky.view()?, &sampler)])?;
    let output = assets::target(gpu, RGBA8, PROBE)?;
    let pass = ScreenPass::new(gpu, &output, shader!("programs/prefilter.frag")?, vec![set])?;
    Job::frame(gpu, output.image(), move |commands| pass.draw(commands, &[]))
}

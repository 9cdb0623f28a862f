//! A landscape of tessellated patches, which are displaced by a height map and divided by distance.

use anyhow::Result;
use cranepipe_harness::{Binding, DescriptorSet, Gpu, GraphicsState, vk};
use glam::{Vec2, Vec3};
use libm::{cosf, sinf};

use super::assets::{self, FIELD_OF_VIEW, RGBA8, SRGB8};
use super::{FULL_HD, Job, scene};
use crate::shader;

const PATCHES_PER_SIDE: u16 = 64;
const MAP_SIDE: u32 = 1024;
/// The land's width and greatest height, in metres.
const SIDE: f32 = 200.0;
const PEAK: f32 = 22.0;
/// How long the edge of a triangle should be on the screen. At 4, lavapipe 26.2 loses patches.
const EDGE_PIXELS: f32 = 8.0;
/// The finest relief is only in the normal map. Vulkan lets a driver choose the diagonal of each
/// tessellated quad, and on a smooth surface that choice hardly shows.
const HEIGHT_OCTAVES: u32 = 4;
const NORMAL_OCTAVES: u32 = 6;

pub fn terrain(gpu: &Gpu) -> Result<Job> {
    let frame = scene::frame_set(gpu, Vec3::new(0.0, 36.0, 62.0), Vec3::new(0.0, 8.0, 12.0), 0)?;
    let maps = maps(gpu)?;
    let (corners, indices) = patches();
    let index_count = indices.len() as u32;
    let corners = gpu.buffer_with(&corners)?;
    let indices = gpu.buffer_with(&indices)?;

    let (output, pass) = assets::depth_tested_pass(gpu, SRGB8)?;
    let state = GraphicsState::new(&pass)
        .vertex_buffer(vk::VertexInputRate::VERTEX, &[vk::Format::R32G32_SFLOAT])
        .patches(4)
        .cull(vk::CullModeFlags::BACK);
    let shaders = [
        shader!("stages/terrain.vert")?,
        shader!("stages/terrain.tesc")?,
        shader!("stages/terrain.tese")?,
        shader!("stages/terrain.frag")?,
    ];
    let pipeline = gpu.graphics_pipeline(&pass, &shaders, &[&frame, &maps], &state)?;
    let focal_pixels = FULL_HD[1] as f32 / 2.0 / libm::tanf(FIELD_OF_VIEW / 2.0);
    Job::frame(gpu, output.image(), move |commands| {
        commands.render(&pass, |commands| {
            commands.bind(&pipeline, &[&frame, &maps]);
            commands.push_constants(&[SIDE, PEAK, focal_pixels, EDGE_PIXELS]);
            commands.bind_vertex_buffers(&[&corners]);
            commands.bind_index_buffer(&indices, vk::IndexType::UINT16);
            commands.draw_indexed(0..index_count, 0, 0..1);
        });
    })
}

/// The grid's points on the maps, and four indices for each patch, with the nearest rows first.
fn patches() -> (Vec<[f32; 2]>, Vec<u16>) {
    let points = PATCHES_PER_SIDE + 1;
    let place = |index: u16| f32::from(index) / f32::from(PATCHES_PER_SIDE);
    let corners = (0..points * points).map(|index| [place(index % points), place(index / points)]);
    let mut indices = Vec::new();
    for row in (0..PATCHES_PER_SIDE).rev() {
        for column in 0..PATCHES_PER_SIDE {
            let first = row * points + column;
            indices.extend([first, first + 1, first + points, first + points + 1]);
        }
    }
    (corners.collect(), indices)
}

/// From 0 to 1. Each octave has waves of about half the length and height of the last, turned
/// another way so that no pattern shows.
fn height(at: Vec2, octaves: u32) -> f32 {
    let turn = Vec2::from_angle(1.1) * 2.1;
    let mut phase = at * 17.0;
    let mut amplitude = 0.27;
    let mut sum = 0.5;
    for _ in 0..octaves {
        sum += amplitude * sinf(phase.x + cosf(phase.y)) * sinf(phase.y);
        phase = turn.rotate(phase);
        amplitude *= 0.42;
    }
    sum
}

/// The height map and the normal map.
fn maps(gpu: &Gpu) -> Result<DescriptorSet> {
    let texel = 1.0 / MAP_SIDE as f32;
    let heights: Vec<u16> = assets::texel_centres(MAP_SIDE)
        .map(|at| (height(at, HEIGHT_OCTAVES) * f32::from(u16::MAX)) as u16)
        .collect();
    let heights = gpu.image_with(&assets::sampled(vk::Format::R16_UNORM, MAP_SIDE), &heights)?;
    let normals = assets::paint(MAP_SIDE, |at| {
        let slope = |axis: Vec2| {
            let [ahead, behind] =
                [at + axis * texel, at - axis * texel].map(|at| height(at, NORMAL_OCTAVES));
            let rise = PEAK * (ahead - behind);
            rise / (2.0 * texel * SIDE)
        };
        let normal = Vec3::new(-slope(Vec2::X), 1.0, -slope(Vec2::Y)).normalize();
        (normal * 0.5 + 0.5).extend(1.0).to_array()
    });
    let normals = assets::mipmapped_texture(gpu, RGBA8, MAP_SIDE, &normals)?;
    let sampler = assets::linear_sampler(gpu, vk::SamplerAddressMode::CLAMP_TO_EDGE)?;
    gpu.descriptor_set(&[
        Binding::texture(0, &heights.view()?, &sampler),
        Binding::texture(1, &normals, &sampler),
    ])
}

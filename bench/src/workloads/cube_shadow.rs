//! The scene under a point light. A geometry shader draws all six faces of its shadow cube in one pass.

use anyhow::Result;
use cranepipe_harness::{Attachment, Binding, Gpu, ImageDescription, vk};
use glam::{Mat4, Vec3, Vec4};

use super::Job;
use super::assets::{self, DEPTH, SRGB8};
use super::scene::Scene;
use crate::shader;

const FACE_SIDE: u32 = 1024;
const LAMP: Vec3 = Vec3::new(0.0, 4.5, 2.0);
const NEAR: f32 = 0.5;
const FAR: f32 = 60.0;

/// For each face of a cube in Vulkan's order: its axis, and the directions of its columns and rows.
const FACES: [[Vec3; 3]; 6] = [
    [Vec3::X, Vec3::NEG_Z, Vec3::NEG_Y],
    [Vec3::NEG_X, Vec3::Z, Vec3::NEG_Y],
    [Vec3::Y, Vec3::X, Vec3::Z],
    [Vec3::NEG_Y, Vec3::X, Vec3::NEG_Z],
    [Vec3::Z, Vec3::X, Vec3::NEG_Y],
    [Vec3::NEG_Z, Vec3::NEG_X, Vec3::NEG_Y],
];

pub fn cube_shadow(gpu: &Gpu) -> Result<Job> {
    let scene = Scene::new(gpu, 0)?;
    let lamp =
        gpu.descriptor_set(&[Binding::uniform_buffer(0, &gpu.buffer_with(&lamp_uniforms())?)])?;
    let cube = gpu.image(&ImageDescription {
        view_type: vk::ImageViewType::CUBE,
        layers: FACES.len() as u32,
        usage: vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT,
        ..ImageDescription::new(DEPTH, FACE_SIDE, FACE_SIDE)
    })?;
    let layers = cube.view_with(|info| info.view_type(vk::ImageViewType::TYPE_2D_ARRAY))?;
    let shadow_pass = gpu.pass(&[], Some(Attachment::clear_depth(&layers, 1.0, 0)))?;
    let mut state = Scene::shadow_state(&shadow_pass);
    // A cube's faces are mirror images of what a camera at its centre would see.
    state.rasterization.front_face = vk::FrontFace::CLOCKWISE;
    let shaders = [shader!("stages/cube.vert")?, shader!("stages/cube.geom")?];
    let shadow_pipeline =
        gpu.graphics_pipeline(&shadow_pass, &shaders, &[&scene.set, &lamp], &state)?;

    let comparison = gpu.sampler(
        &vk::SamplerCreateInfo::default()
            .mag_filter(vk::Filter::LINEAR)
            .min_filter(vk::Filter::LINEAR)
            .compare_enable(true)
            .compare_op(vk::CompareOp::LESS_OR_EQUAL),
    )?;
    let shadows = gpu.descriptor_set(&[Binding::texture(0, &cube.view()?, &comparison)])?;
    let (output, pass) = assets::depth_tested_pass(gpu, SRGB8)?;
    let fragment = shader!("stages/lamplit.frag")?;
    let pipeline = Scene::pipeline(gpu, &pass, fragment, &[&scene.set, &lamp, &shadows])?;
    Job::frame(gpu, output.image(), move |commands| {
        scene.draw(commands, &shadow_pass, &shadow_pipeline, &[&scene.set, &lamp]);
        scene.draw(commands, &pass, &pipeline, &[&scene.set, &lamp, &shadows]);
    })
}

/// The `Lamp` block of `lamp.glsl`.
fn lamp_uniforms() -> Vec<f32> {
    // These make the depth 0 at the near plane and 1 at the far one.
    let depth_scale = FAR / (FAR - NEAR);
    let depth_offset = -NEAR * depth_scale;
    let mut words = Vec::new();
    for face in FACES {
        let [axis, across, down] = face.map(|direction| direction.extend(-direction.dot(LAMP)));
        let depth = axis * depth_scale + Vec4::W * depth_offset;
        words.extend(Mat4::from_cols(across, down, depth, axis).transpose().to_cols_array());
    }
    words.extend(LAMP.extend(1.0).to_array());
    words.extend([depth_scale, depth_offset, 0.0, 0.0]);
    words
}

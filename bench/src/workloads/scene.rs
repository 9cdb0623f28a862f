//! One lit, textured scene of 145 objects, rendered in the four ways that engines do.

use std::ops::Range;

use anyhow::Result;
use cranepipe_harness::{
    Attachment, Binding, Buffer, Commands, DescriptorSet, Gpu, GraphicsState, Pass, Pipeline,
    Shader, vk,
};
use glam::camera::rh::{proj::vulkan, view};
use glam::{Mat4, Quat, Vec2, Vec3};
use libm::{cosf, sinf};

use super::assets::{self, DEPTH, Mesh, RGBA16F, SKY, SRGB8, depth_buffer, target};
use super::screen::ScreenPass;
use super::{FULL_HD, Job};
use crate::shader;

const ONE_SAMPLE: vk::SampleCountFlags = vk::SampleCountFlags::TYPE_1;
const OBJECTS_PER_SIDE: u32 = 12;
const OBJECTS: u32 = OBJECTS_PER_SIDE * OBJECTS_PER_SIDE;
const SPACING: f32 = 2.4;
/// From the middle of the grid of objects to its outermost row.
const HALF_SPAN: f32 = 13.2;
/// The length of the array in `frame.glsl`.
const MAX_LIGHTS: u32 = 8;

pub struct Scene {
    /// Each mesh, and its range of `instances`.
    meshes: [(Mesh, Range<u32>); 3],
    instances: Buffer,
    pub set: DescriptorSet,
}

impl Scene {
    pub fn new(gpu: &Gpu, light_count: u32) -> Result<Self> {
        let ground = Mesh::new(gpu, [16, 16], Vec2::splat(10.0), |at| {
            Vec3::new(at.x - 0.5, 0.0, at.y - 0.5) * 60.0
        })?;

        Ok(Self {
            meshes: [
                (Mesh::sphere(gpu, [32, 16])?, 0..OBJECTS / 2),
                (Mesh::torus(gpu, [32, 16])?, OBJECTS / 2..OBJECTS),
                (ground, OBJECTS..OBJECTS + 1),
            ],
            instances: gpu.buffer_with(&instances())?,
            set: frame_set(gpu, Vec3::new(5.0, 8.0, 16.0), Vec3::new(0.0, 0.0, 3.0), light_count)?,
        })
    }

    fn state(pass: &Pass) -> GraphicsState<'static> {
        Mesh::state(pass)
            .vertex_buffer(vk::VertexInputRate::INSTANCE, &[vk::Format::R32G32B32A32_SFLOAT; 5])
    }

    /// The state that draws only depth, pushed back so that a surface does not shadow itself.
    pub fn shadow_state(pass: &Pass) -> GraphicsState<'static> {
        let mut state = Self::state(pass);
        // Depth needs only the position and the four columns of the model matrix.
        state.vertex_attributes.retain(|attribute| matches!(attribute.location, 0 | 3..=6));
        state.rasterization =
            state.rasterization.depth_bias_enable(true).depth_bias_slope_factor(1.5);
        state
    }

    pub fn pipeline(
        gpu: &Gpu,
        pass: &Pass,
        fragment: Shader,
        sets: &[&DescriptorSet],
    ) -> Result<Pipeline> {
        gpu.graphics_pipeline(
            pass,
            &[shader!("render/mesh.vert")?, fragment],
            sets,
            &Self::state(pass),
        )
    }

    pub fn draw(
        &self,
        commands: &mut Commands,
        pass: &Pass,
        pipeline: &Pipeline,
        sets: &[&DescriptorSet],
    ) {
        commands.render(pass, |commands| {
            commands.bind(pipeline, sets);
            for (mesh, instances) in &self.meshes {
                mesh.bind(commands, Some(&self.instances));
                mesh.draw(commands, instances.clone());
            }
        });
    }
}

/// The objects, then the ground.
fn instances() -> Vec<f32> {
    let mut words = scatter(OBJECTS_PER_SIDE, HALF_SPAN);
    words.extend(Mat4::IDENTITY.to_cols_array());
    words.extend([0.7, 0.7, 0.7, 0.8]);
    words
}

/// A model matrix, a tint and a roughness for each object of a square grid, in no order of depth.
/// The first row and column are `half_span` before the origin.
pub fn scatter(per_side: u32, half_span: f32) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(20);
    let mut places: Vec<u32> = (0..per_side * per_side).collect();
    random.shuffle(&mut places);
    let mut words = Vec::new();
    for place in places {
        let cell =
            Vec2::new((place % per_side) as f32, (place / per_side) as f32) * SPACING - half_span;
        let size = 0.7 + 0.4 * random.f32();
        let turn =
            Quat::from_rotation_y(random.f32() * 6.0) * Quat::from_rotation_x(random.f32() * 1.5);
        let model = Mat4::from_scale_rotation_translation(
            Vec3::splat(size),
            turn,
            Vec3::new(cell.x, size, cell.y),
        );
        words.extend(model.to_cols_array());
        words.extend([0.3, 0.3, 0.3, 0.4].map(|least| least + 0.6 * random.f32()));
    }
    words
}

/// The set of `frame.glsl` and `surface.glsl`, for a camera at `eye` that looks at `centre`.
pub fn frame_set(gpu: &Gpu, eye: Vec3, centre: Vec3, light_count: u32) -> Result<DescriptorSet> {
    let sampler = assets::linear_sampler(gpu, vk::SamplerAddressMode::REPEAT)?;
    gpu.descriptor_set(&[
        Binding::uniform_buffer(0, &gpu.buffer_with(&frame_uniforms(eye, centre, light_count))?),
        Binding::texture(1, &assets::tiled_texture(gpu, SRGB8, 512, 0.0)?, &sampler),
    ])
}

/// The `Frame` block of `frame.glsl`.
fn frame_uniforms(eye: Vec3, centre: Vec3, light_count: u32) -> Vec<f32> {
    let sun = Vec3::new(0.6, 0.7, 0.3).normalize();
    let sun_projection = vulkan::orthographic(-24.0, 24.0, -24.0, 24.0, 1.0, 100.0)
        * view::look_at_mat4(sun * 50.0, Vec3::ZERO, Vec3::Y);
    let mut words = assets::camera(eye, centre).to_cols_array().to_vec();
    words.extend(sun_projection.to_cols_array());
    words.extend([eye, sun].iter().flat_map(|vector| vector.extend(0.0).to_array()));
    for light in 0..MAX_LIGHTS {
        // Steps of the golden angle spread any number of lights evenly.
        let angle = light as f32 * 2.4;
        words.extend([cosf(angle) * 7.0, 4.0, sinf(angle) * 7.0 + 2.0, 1.0]);
        words.extend([0.0, 2.0, 4.0, 0.0].map(|phase: f32| 25.0 + 20.0 * cosf(angle + phase)));
    }
    words.extend([f32::from_bits(light_count), 0.0, 0.0, 0.0]);
    words
}

pub fn forward(gpu: &Gpu) -> Result<Job> {
    forward_with(gpu, ONE_SAMPLE)
}

pub fn multisampled(gpu: &Gpu) -> Result<Job> {
    forward_with(gpu, vk::SampleCountFlags::TYPE_4)
}

pub fn forward_with(gpu: &Gpu, samples: vk::SampleCountFlags) -> Result<Job> {
    let scene = Scene::new(gpu, 2)?;
    let output = target(gpu, SRGB8, FULL_HD)?;
    let color = match samples {
        ONE_SAMPLE => Attachment::clear(&output, SKY),
        _ => Attachment::clear(&assets::multisampled_target(gpu, SRGB8, FULL_HD, samples)?, SKY)
            .transient()
            .resolved_to(&output),
    };
    let pass = gpu.pass(&[color], Some(depth_buffer(gpu, FULL_HD, samples)?))?;
    let pipeline = Scene::pipeline(gpu, &pass, shader!("render/forward.frag")?, &[&scene.set])?;
    Job::frame(gpu, output.image(), move |commands| {
        scene.draw(commands, &pass, &pipeline, &[&scene.set])
    })
}

pub fn shadowed(gpu: &Gpu) -> Result<Job> {
    let scene = Scene::new(gpu, 0)?;
    let shadow_map = target(gpu, DEPTH, [2048, 2048])?;
    let shadow_pass = gpu.pass(&[], Some(Attachment::clear_depth(&shadow_map, 1.0, 0)))?;
    let state = Scene::shadow_state(&shadow_pass);
    let shadow_pipeline = gpu.graphics_pipeline(
        &shadow_pass,
        &[shader!("render/shadow.vert")?],
        &[&scene.set],
        &state,
    )?;

    let comparison = gpu.sampler(
        &vk::SamplerCreateInfo::default()
            .mag_filter(vk::Filter::LINEAR)
            .min_filter(vk::Filter::LINEAR)
            .address_mode_u(vk::SamplerAddressMode::CLAMP_TO_BORDER)
            .address_mode_v(vk::SamplerAddressMode::CLAMP_TO_BORDER)
            .border_color(vk::BorderColor::FLOAT_OPAQUE_WHITE)
            .compare_enable(true)
            .compare_op(vk::CompareOp::LESS_OR_EQUAL),
    )?;
    let shadow_set = gpu.descriptor_set(&[Binding::texture(0, &shadow_map, &comparison)])?;
    let (output, pass) = assets::depth_tested_pass(gpu, SRGB8)?;
    let pipeline =
        Scene::pipeline(gpu, &pass, shader!("render/shadowed.frag")?, &[&scene.set, &shadow_set])?;
    Job::frame(gpu, output.image(), move |commands| {
        scene.draw(commands, &shadow_pass, &shadow_pipeline, &[&scene.set]);
        scene.draw(commands, &pass, &pipeline, &[&scene.set, &shadow_set]);
    })
}

pub fn deferred(gpu: &Gpu) -> Result<Job> {
    let scene = Scene::new(gpu, MAX_LIGHTS)?;
    let nearest = gpu.simple_sampler(vk::Filter::NEAREST, vk::SamplerAddressMode::CLAMP_TO_EDGE)?;
    let mut attachments = Vec::new();
    let mut bindings = Vec::new();
    for (number, format) in (0..).zip([vk::Format::R32G32B32A32_SFLOAT, RGBA16F, RGBA16F]) {
        let view = target(gpu, format, FULL_HD)?;
        attachments.push(Attachment::clear(&view, [0.0; 4]));
        bindings.push(Binding::texture(number, &view, &nearest));
    }
    let pass = gpu.pass(&attachments, Some(depth_buffer(gpu, FULL_HD, ONE_SAMPLE)?))?;
    let pipeline = Scene::pipeline(gpu, &pass, shader!("render/gbuffer.frag")?, &[&scene.set])?;
    let output = target(gpu, SRGB8, FULL_HD)?;
    let sets = vec![scene.set.clone(), gpu.descriptor_set(&bindings)?];
    let lighting = ScreenPass::new(gpu, &output, shader!("render/deferred.frag")?, sets)?;
    Job::frame(gpu, output.image(), move |commands| {
        scene.draw(commands, &pass, &pipeline, &[&scene.set]);
        lighting.draw(commands, &[]);
    })
}

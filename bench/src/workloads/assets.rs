//! Targets, textures and meshes for the rendering workloads, all made from formulas.

use std::f32::consts::{PI, TAU};

use anyhow::Result;
use cranepipe_harness::{
    Attachment, Buffer, Commands, Gpu, GraphicsState, ImageDescription, ImageView, Pass, Sampler,
    vk,
};
use glam::camera::rh::{proj::vulkan, view};
use glam::{Mat4, Vec2, Vec3};

pub const RGBA8: vk::Format = vk::Format::R8G8B8A8_UNORM;
pub const SRGB8: vk::Format = vk::Format::R8G8B8A8_SRGB;
pub const RGBA16F: vk::Format = vk::Format::R16G16B16A16_SFLOAT;
pub const DEPTH: vk::Format = vk::Format::D32_SFLOAT;
pub const SKY: [f32; 4] = [0.3, 0.45, 0.7, 1.0];

/// An image to draw to and sample.
pub fn target(gpu: &Gpu, format: vk::Format, size: [u32; 2]) -> Result<ImageView> {
    multisampled_target(gpu, format, size, vk::SampleCountFlags::TYPE_1)
}

pub fn multisampled_target(
    gpu: &Gpu,
    format: vk::Format,
    [width, height]: [u32; 2],
    samples: vk::SampleCountFlags,
) -> Result<ImageView> {
    use vk::ImageUsageFlags as Usage;
    let usage = Usage::SAMPLED
        | if format == DEPTH { Usage::DEPTH_STENCIL_ATTACHMENT } else { Usage::COLOR_ATTACHMENT };
    gpu.image(&ImageDescription { usage, samples, ..ImageDescription::new(format, width, height) })?
        .view()
}

/// A cleared depth attachment that is not needed after its pass.
pub fn depth_buffer(
    gpu: &Gpu,
    size: [u32; 2],
    samples: vk::SampleCountFlags,
) -> Result<Attachment> {
    Ok(Attachment::clear_depth(&multisampled_target(gpu, DEPTH, size, samples)?, 1.0, 0)
        .transient())
}

pub fn linear_sampler(gpu: &Gpu, address: vk::SamplerAddressMode) -> Result<Sampler> {
    gpu.simple_sampler(vk::Filter::LINEAR, address)
}

pub fn sampled(format: vk::Format, side: u32) -> ImageDescription {
    ImageDescription {
        usage: vk::ImageUsageFlags::SAMPLED,
        ..ImageDescription::new(format, side, side)
    }
}

/// The texels of a square, from a function of each one's centre in 0..1.
pub fn paint<const N: usize>(side: u32, color: impl Fn(Vec2) -> [f32; N]) -> Vec<u8> {
    let centre =
        |index: u32| (Vec2::new((index % side) as f32, (index / side) as f32) + 0.5) / side as f32;
    (0..side * side)
        .flat_map(|index| color(centre(index)).map(|value| (value * 255.0 + 0.5) as u8))
        .collect()
}

/// Soft-edged tiles with veins, which repeat seamlessly. The `hue` tells textures apart.
pub fn tiles(at: Vec2, hue: f32) -> [f32; 4] {
    let angle = at * TAU;
    let vein = (angle.x * 3.0 + (angle.y * 5.0).sin() * 1.5).sin();
    let joint = ((angle.x * 2.0).sin() * (angle.y * 2.0).sin()).abs().min(0.3);
    let channel = |phase: f32| (0.55 + joint) * (0.8 + 0.2 * (vein * 1.5 + hue + phase).cos());
    [channel(0.0), channel(1.0), channel(2.0), 1.0]
}

/// A mipmapped texture of [`tiles`].
pub fn tiled_texture(gpu: &Gpu, format: vk::Format, side: u32, hue: f32) -> Result<ImageView> {
    let image =
        gpu.image_with(&sampled(format, side).mipmapped(), &paint(side, |at| tiles(at, hue)))?;
    gpu.run(|commands| commands.generate_mipmaps(&image))?;
    image.view()
}

pub fn camera(eye: Vec3, centre: Vec3) -> Mat4 {
    vulkan::perspective(0.8, 16.0 / 9.0, 0.5, 200.0) * view::look_at_mat4(eye, centre, Vec3::Y)
}

/// Indexed triangles whose vertices have a position, a normal and a texture coordinate.
pub struct Mesh {
    vertices: Buffer,
    indices: Buffer,
}

impl Mesh {
    /// A grid of quads on `surface`, a function of two coordinates in 0..1.
    pub fn new(
        gpu: &Gpu,
        [columns, rows]: [u32; 2],
        repeats: Vec2,
        surface: impl Fn(Vec2) -> Vec3,
    ) -> Result<Self> {
        let mut vertices = Vec::new();
        for index in 0..(columns + 1) * (rows + 1) {
            let at = Vec2::new(
                (index % (columns + 1)) as f32 / columns as f32,
                (index / (columns + 1)) as f32 / rows as f32,
            );
            let [along, across] = [Vec2::X, Vec2::Y]
                .map(|axis| surface(at + axis * 1e-3) - surface(at - axis * 1e-3));
            vertices.extend(surface(at).to_array());
            vertices.extend(across.cross(along).normalize_or(Vec3::Y).to_array());
            vertices.extend((at * repeats).to_array());
        }
        let indices: Vec<u32> = (0..columns * rows)
            .flat_map(|quad| {
                let top = quad + quad / columns;
                let bottom = quad + quad / columns + columns + 1;
                [top, bottom, top + 1, top + 1, bottom, bottom + 1]
            })
            .collect();
        Ok(Self { vertices: gpu.buffer_with(&vertices)?, indices: gpu.buffer_with(&indices)? })
    }

    pub fn sphere(gpu: &Gpu, quads: [u32; 2]) -> Result<Self> {
        Self::new(gpu, quads, Vec2::new(2.0, 1.0), |at| {
            // Short of the poles, where a normal cannot be had from differences.
            let around = Vec2::from_angle(at.x * TAU);
            let up = Vec2::from_angle((0.001 + at.y * 0.998) * PI);
            Vec3::new(around.x * up.y, -up.x, around.y * up.y)
        })
    }

    pub fn torus(gpu: &Gpu, quads: [u32; 2]) -> Result<Self> {
        Self::new(gpu, quads, Vec2::new(3.0, 1.0), |at| {
            let around = Vec2::from_angle(at.x * TAU);
            let tube = Vec2::from_angle(at.y * TAU) * 0.3;
            Vec3::new(around.x * (0.75 + tube.x), tube.y, around.y * (0.75 + tube.x))
        })
    }

    /// The state that draws meshes' front faces from vertex binding 0.
    pub fn state(pass: &Pass) -> GraphicsState<'static> {
        let formats =
            [vk::Format::R32G32B32_SFLOAT, vk::Format::R32G32B32_SFLOAT, vk::Format::R32G32_SFLOAT];
        GraphicsState::new(pass)
            .vertex_buffer(vk::VertexInputRate::VERTEX, &formats)
            .cull(vk::CullModeFlags::BACK)
    }

    /// Binds the mesh, with any buffer of instances as vertex binding 1.
    pub fn bind(&self, commands: &mut Commands, instances: Option<&Buffer>) {
        commands.bind_vertex_buffers(
            &[&self.vertices].into_iter().chain(instances).collect::<Vec<_>>(),
        );
        commands.bind_index_buffer(&self.indices, vk::IndexType::UINT32);
    }

    pub fn draw(&self, commands: &mut Commands, instances: std::ops::Range<u32>) {
        commands.draw_indexed(0..(self.indices.size() / 4) as u32, 0, instances);
    }
}

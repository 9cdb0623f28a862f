//! Targets, textures and meshes for the rendering workloads, all made from formulas.

use std::f32::consts::{PI, TAU};

use anyhow::Result;
use cranepipe_harness::{
    Attachment, Buffer, Commands, Gpu, GraphicsState, ImageDescription, ImageView, Pass, Sampler,
    vk,
};
use glam::camera::rh::{proj::vulkan, view};
use glam::{Mat4, Vec2, Vec3};
use libm::{cosf, sinf};

use super::FULL_HD;

pub const RGBA8: vk::Format = vk::Format::R8G8B8A8_UNORM;
pub const SRGB8: vk::Format = vk::Format::R8G8B8A8_SRGB;
pub const RGBA16F: vk::Format = vk::Format::R16G16B16A16_SFLOAT;
pub const DEPTH: vk::Format = vk::Format::D32_SFLOAT;
pub const SKY: [f32; 4] = [0.3, 0.45, 0.7, 1.0];

/// From the top of the frame to the bottom, in radians.
pub const FIELD_OF_VIEW: f32 = 0.8;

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

/// A frame, and a pass that clears it to the sky and tests depth.
pub fn depth_tested_pass(gpu: &Gpu, format: vk::Format) -> Result<(ImageView, Pass)> {
    let output = target(gpu, format, FULL_HD)?;
    let depth = depth_buffer(gpu, FULL_HD, vk::SampleCountFlags::TYPE_1)?;
    let pass = gpu.pass(&[Attachment::clear(&output, SKY)], Some(depth))?;
    Ok((output, pass))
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

/// The centre of each texel of a square in 0..1, in rows.
pub fn texel_centres(side: u32) -> impl Iterator<Item = Vec2> {
    (0..side * side).map(move |index| {
        (Vec2::new((index % side) as f32, (index / side) as f32) + 0.5) / side as f32
    })
}

/// The texels of a square, from a function of each one's centre.
pub fn paint<const N: usize>(side: u32, color: impl Fn(Vec2) -> [f32; N]) -> Vec<u8> {
    texel_centres(side).flat_map(|at| color(at).map(|value| (value * 255.0 + 0.5) as u8)).collect()
}

/// Soft-edged tiles with veins, which repeat seamlessly. The `hue` tells textures apart.
pub fn tiles(at: Vec2, hue: f32) -> [f32; 4] {
    let angle = at * TAU;
    let vein = sinf(angle.x * 3.0 + sinf(angle.y * 5.0) * 1.5);
    let joint = (sinf(angle.x * 2.0) * sinf(angle.y * 2.0)).abs().min(0.3);
    let channel = |phase: f32| (0.55 + joint) * (0.8 + 0.2 * cosf(vein * 1.5 + hue + phase));
    [channel(0.0), channel(1.0), channel(2.0), 1.0]
}

/// A mipmapped texture of [`tiles`].
pub fn tiled_texture(gpu: &Gpu, format: vk::Format, side: u32, hue: f32) -> Result<ImageView> {
    mipmapped_texture(gpu, format, side, &paint(side, |at| tiles(at, hue)))
}

pub fn mipmapped_texture(
    gpu: &Gpu,
    format: vk::Format,
    side: u32,
    texels: &[u8],
) -> Result<ImageView> {
    let image = gpu.image_with(&sampled(format, side).mipmapped(), texels)?;
    gpu.run(|commands| commands.generate_mipmaps(&image))?;
    image.view()
}

pub fn camera(eye: Vec3, centre: Vec3) -> Mat4 {
    vulkan::perspective(FIELD_OF_VIEW, 16.0 / 9.0, 0.5, 200.0)
        * view::look_at_mat4(eye, centre, Vec3::Y)
}

/// The corners of a grid of quads on `surface`, a function of two coordinates in 0..1, in rows. Each
/// has a position, a normal and a texture coordinate.
pub fn grid_vertices(
    [columns, rows]: [u32; 2],
    repeats: Vec2,
    surface: impl Fn(Vec2) -> Vec3,
) -> Vec<[f32; 8]> {
    let mut vertices = Vec::new();
    for row in 0..=rows {
        for column in 0..=columns {
            let at = Vec2::new(column as f32 / columns as f32, row as f32 / rows as f32);
            let [along, across] = [Vec2::X, Vec2::Y]
                .map(|axis| surface(at + axis * 1e-3) - surface(at - axis * 1e-3));
            let position = surface(at);
            let normal = across.cross(along).normalize_or(Vec3::Y);
            let uv = at * repeats;
            vertices.push([
                position.x, position.y, position.z, normal.x, normal.y, normal.z, uv.x, uv.y,
            ]);
        }
    }
    vertices
}

/// Two triangles for each quad of such a grid.
pub fn grid_triangles([columns, rows]: [u32; 2]) -> Vec<[u32; 3]> {
    let mut triangles = Vec::new();
    for row in 0..rows {
        for column in 0..columns {
            let top = row * (columns + 1) + column;
            let bottom = top + columns + 1;
            triangles.extend([[top, bottom, top + 1], [top + 1, bottom, bottom + 1]]);
        }
    }
    triangles
}

/// A point of the unit sphere. It stops short of the poles, where a normal cannot be had from differences.
pub fn on_sphere(at: Vec2) -> Vec3 {
    let around = Vec2::from_angle(at.x * TAU);
    let up = Vec2::from_angle((0.001 + at.y * 0.998) * PI);
    Vec3::new(around.x * up.y, -up.x, around.y * up.y)
}

/// Indexed triangles whose vertices have a position, a normal and a texture coordinate.
pub struct Mesh {
    vertices: Buffer,
    indices: Buffer,
}

impl Mesh {
    /// The mesh of [`grid_vertices`].
    pub fn new(
        gpu: &Gpu,
        quads: [u32; 2],
        repeats: Vec2,
        surface: impl Fn(Vec2) -> Vec3,
    ) -> Result<Self> {
        Ok(Self {
            vertices: gpu.buffer_with(&grid_vertices(quads, repeats, surface))?,
            indices: gpu.buffer_with(&grid_triangles(quads))?,
        })
    }

    pub fn sphere(gpu: &Gpu, quads: [u32; 2]) -> Result<Self> {
        Self::new(gpu, quads, Vec2::new(2.0, 1.0), on_sphere)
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

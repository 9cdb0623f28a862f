//! Renders the demo: paper cranes fly over arches of copper pipe over a lake at sunset.
//!
//! A compute pass prints the paper, one render pass draws the reflection, a multisampled one draws
//! the scene, and another compute pass develops the picture.

mod flock;
pub mod shaders;

use anyhow::Result;
use cranepipe_harness::{
    Attachment, Binding, Buffer, Commands, DescriptorSet, Gpu, GraphicsState, ImageDescription,
    ImageView, Pass, Pipeline, vk,
};

const RADIANCE: vk::Format = vk::Format::R16G16B16A16_SFLOAT;
const RGBA8: vk::Format = vk::Format::R8G8B8A8_UNORM;
const WORKGROUP_SIDE: u32 = 8;
const PAPER_SIDE: u32 = 256;
const PAPER_DYES: u32 = 4;
const ARCHES: u32 = 3;
const PIPES_PER_ARCH: u32 = 8;
const VERTICES_PER_QUAD: u32 = 6;
/// How many quads a pipe has along its length and around it.
const PIPE_QUADS: [u32; 2] = [192, 12];

/// The picture's RGBA8 pixels, in rows from the top.
pub fn render(gpu: &Gpu, [width, height]: [u32; 2]) -> Result<Vec<u8>> {
    let flat = |format| ImageDescription::new(format, width, height);
    let target = |description: ImageDescription| gpu.image(&description)?.view();
    let multisampled =
        |format| target(ImageDescription { samples: vk::SampleCountFlags::TYPE_4, ..flat(format) });
    let clamped = gpu.simple_sampler(vk::Filter::LINEAR, vk::SamplerAddressMode::CLAMP_TO_EDGE)?;
    let aspect = width as f32 / height as f32;

    let reflection = target(flat(RADIANCE))?;
    let radiance = target(flat(RADIANCE).mipmapped())?;
    let samples = Attachment::clear(&multisampled(RADIANCE)?, [0.0; 4]).transient();
    let depth = Attachment::clear_depth(&multisampled(vk::Format::D32_SFLOAT)?, 1.0, 0).transient();
    let pass_into = |view: &ImageView| {
        gpu.pass(&[samples.clone().resolved_to(&first_level(view)?)], Some(depth.clone()))
    };
    let reflection_pass = pass_into(&reflection)?;
    let main_pass = pass_into(&radiance)?;
    let objects = Objects::new(gpu, &main_pass)?;

    let backdrop_set = gpu.descriptor_set(&[Binding::texture(0, &reflection, &clamped)])?;
    let mut state = GraphicsState::new(&main_pass);
    state.depth_stencil.depth_compare_op = vk::CompareOp::LESS_OR_EQUAL;
    let stages = [shaders::BACKDROP_VERTEX.shader()?, shaders::BACKDROP_FRAGMENT.shader()?];
    let backdrop = gpu.graphics_pipeline(&main_pass, &stages, &[&backdrop_set], &state)?;

    let picture = target(flat(RGBA8))?;
    let develop_set = gpu.descriptor_set(&[
        Binding::texture(0, &radiance, &clamped),
        Binding::storage_image(1, &picture),
    ])?;
    let develop = gpu.compute_pipeline(&shaders::DEVELOP.shader()?, &[&develop_set])?;

    gpu.run(|commands| {
        commands.render(&reflection_pass, |commands| objects.draw(commands, [aspect, -1.0]));
        commands.render(&main_pass, |commands| {
            objects.draw(commands, [aspect, 1.0]);
            commands.bind(&backdrop, &[&backdrop_set]);
            commands.push_constants(&[aspect, 1.0]);
            commands.draw(0..3, 0..1);
        });
        commands.generate_mipmaps(radiance.image());
        commands.bind(&develop, &[&develop_set]);
        commands.dispatch([width.div_ceil(WORKGROUP_SIDE), height.div_ceil(WORKGROUP_SIDE), 1]);
    })?;
    picture.image().read()
}

fn first_level(view: &ImageView) -> Result<ImageView> {
    view.image().view_with(|info| info.subresource_range(info.subresource_range.level_count(1)))
}

fn print_paper(gpu: &Gpu) -> Result<ImageView> {
    let description = ImageDescription {
        view_type: vk::ImageViewType::TYPE_2D_ARRAY,
        layers: PAPER_DYES,
        ..ImageDescription::new(RGBA8, PAPER_SIDE, PAPER_SIDE).mipmapped()
    };
    let paper = gpu.image(&description)?.view()?;
    let set = gpu.descriptor_set(&[Binding::storage_image(0, &first_level(&paper)?)])?;
    let pipeline = gpu.compute_pipeline(&shaders::PAPER.shader()?, &[&set])?;
    gpu.run(|commands| {
        commands.bind(&pipeline, &[&set]);
        commands.dispatch([PAPER_SIDE / WORKGROUP_SIDE, PAPER_SIDE / WORKGROUP_SIDE, PAPER_DYES]);
        commands.generate_mipmaps(paper.image());
    })?;
    Ok(paper)
}

/// The cranes and the pipes, which are drawn once upright and once mirrored.
struct Objects {
    cranes: Pipeline,
    paper: DescriptorSet,
    corners: Buffer,
    flock: Buffer,
    pipes: Pipeline,
}

impl Objects {
    fn new(gpu: &Gpu, pass: &Pass) -> Result<Self> {
        let repeating = gpu.simple_sampler(vk::Filter::LINEAR, vk::SamplerAddressMode::REPEAT)?;
        let paper = gpu.descriptor_set(&[Binding::texture(0, &print_paper(gpu)?, &repeating)])?;
        let crane_state = GraphicsState::new(pass)
            .vertex_buffer(vk::VertexInputRate::VERTEX, &[vk::Format::R32G32B32_SFLOAT])
            .vertex_buffer(vk::VertexInputRate::INSTANCE, &[vk::Format::R32G32B32A32_SFLOAT; 2]);
        let crane_stages = [shaders::CRANE_VERTEX.shader()?, shaders::CRANE_FRAGMENT.shader()?];
        let pipe_vertex = (shaders::PIPE_VERTEX.shader()?)
            .with_constant(0, PIPE_QUADS[0])
            .with_constant(1, PIPE_QUADS[1])
            .with_constant(2, PIPES_PER_ARCH);
        let pipe_stages = [pipe_vertex, shaders::PIPE_FRAGMENT.shader()?];
        Ok(Self {
            cranes: gpu.graphics_pipeline(pass, &crane_stages, &[&paper], &crane_state)?,
            paper,
            corners: gpu.buffer_with(&flock::folded_crane())?,
            flock: gpu.buffer_with(&flock::flock())?,
            pipes: gpu.graphics_pipeline(pass, &pipe_stages, &[], &GraphicsState::new(pass))?,
        })
    }

    /// `view` is the shaders' block of that name.
    fn draw(&self, commands: &mut Commands, view: [f32; 2]) {
        let corners = self.corners.size() / size_of::<[f32; 3]>();
        let cranes = self.flock.size() / size_of::<flock::Crane>();
        commands.bind(&self.cranes, &[&self.paper]);
        commands.push_constants(&view);
        commands.bind_vertex_buffers(&[&self.corners, &self.flock]);
        commands.draw(0..corners as u32, 0..cranes as u32);
        commands.bind(&self.pipes, &[]);
        let [along, around] = PIPE_QUADS;
        commands.draw(0..along * around * VERTICES_PER_QUAD, 0..ARCHES * PIPES_PER_ARCH);
    }
}

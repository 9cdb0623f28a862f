//! Workloads that shade every pixel of the screen.

use anyhow::Result;
use cranepipe_harness::{
    Attachment, Binding, Commands, DescriptorSet, Gpu, GraphicsState, ImageView, Pass, Pipeline,
    Shader, vk,
};

use super::assets::{self, RGBA8, RGBA16F, target};
use super::{FULL_HD, Job};
use crate::shader;

/// A pass that runs one fragment shader over its whole target.
pub struct ScreenPass {
    pass: Pass,
    pipeline: Pipeline,
    sets: Vec<DescriptorSet>,
}

impl ScreenPass {
    pub fn new(
        gpu: &Gpu,
        output: &ImageView,
        fragment: Shader,
        sets: Vec<DescriptorSet>,
    ) -> Result<Self> {
        let pass = gpu.pass(&[Attachment::clear(output, [0.0; 4])], None)?;
        let shaders = [shader!("render/fullscreen.vert")?, fragment];
        let pipeline = gpu.graphics_pipeline(
            &pass,
            &shaders,
            &sets.iter().collect::<Vec<_>>(),
            &GraphicsState::new(&pass),
        )?;
        Ok(Self { pass, pipeline, sets })
    }

    pub fn draw(&self, commands: &mut Commands, parameters: &[f32]) {
        commands.render(&self.pass, |commands| {
            commands.bind(&self.pipeline, &self.sets.iter().collect::<Vec<_>>());
            if !parameters.is_empty() {
                commands.push_constants(parameters);
            }
            commands.draw(0..3, 0..1);
        });
    }
}

pub fn raymarch(gpu: &Gpu, size: [u32; 2]) -> Result<Job> {
    let output = target(gpu, RGBA8, size)?;
    let pass = ScreenPass::new(gpu, &output, shader!("render/raymarch.frag")?, Vec::new())?;
    Job::frame(gpu, output.image(), move |commands| pass.draw(commands, &[]))
}

/// Blurs a half-float frame at half size in two passes, then tone-maps the two together.
pub fn post_process(gpu: &Gpu) -> Result<Job> {
    let filter = |address, inputs: &[&ImageView], fragment, output: &ImageView| {
        let sampler = assets::linear_sampler(gpu, address)?;
        let bindings: Vec<_> = (0..)
            .zip(inputs)
            .map(|(number, view)| Binding::texture(number, view, &sampler))
            .collect();
        ScreenPass::new(gpu, output, fragment, vec![gpu.descriptor_set(&bindings)?])
    };
    let frame = target(gpu, RGBA16F, FULL_HD)?;
    let pattern = assets::tiled_texture(gpu, RGBA8, 512, 1.0)?;
    let source = filter(
        vk::SamplerAddressMode::REPEAT,
        &[&pattern],
        shader!("render/radiance.frag")?,
        &frame,
    )?;
    gpu.run(|commands| source.draw(commands, &[]))?;

    let half = FULL_HD.map(|side| side / 2);
    let streaks = target(gpu, RGBA16F, half)?;
    let bloom = target(gpu, RGBA16F, half)?;
    let output = target(gpu, RGBA8, FULL_HD)?;
    let clamp = vk::SamplerAddressMode::CLAMP_TO_EDGE;
    let across = filter(clamp, &[&frame], shader!("render/bloom.frag")?, &streaks)?;
    let down = filter(clamp, &[&streaks], shader!("render/bloom.frag")?, &bloom)?;
    let tonemap = filter(clamp, &[&frame, &bloom], shader!("render/tonemap.frag")?, &output)?;
    Job::frame(gpu, output.image(), move |commands| {
        across.draw(commands, &[1.0 / half[0] as f32, 0.0]);
        down.draw(commands, &[0.0, 1.0 / half[1] as f32]);
        tonemap.draw(commands, &[]);
    })
}

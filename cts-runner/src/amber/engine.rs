//! The state of a running script: its device, buffers, shaders and pipelines.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use ash::vk;
use cranepipe_harness::{self as harness, Gpu};

use super::layout::Kind;
use super::memory::Memory;
use super::requirements;
use super::script::{ClearValue, Script, Stage};
use super::settings::Settings;
use super::shaders::{self, Compiler};

pub struct Engine<'a> {
    pub(super) gpu: Gpu,
    pub(super) script: &'a Script,
    pub(super) memory: Vec<Memory<'a>>,
    /// The shaders of each pipeline.
    pub(super) stages: Vec<Vec<harness::Shader>>,
    pub(super) clear_values: Vec<ClearValues>,
    /// By the script's pipeline and what a draw adds to it.
    pub(super) pipelines: HashMap<(usize, Option<Variant>), harness::Pipeline>,
    pub(super) log: &'a dyn Fn(&str),
}

impl<'a> Engine<'a> {
    pub fn new(
        gpu: Gpu,
        script: &'a Script,
        folder: &Path,
        settings: &Settings,
        log: &'a dyn Fn(&str),
    ) -> Result<Self> {
        let memory = (script.buffers.iter())
            .map(|buffer| Memory::new(buffer, folder).context(buffer.line))
            .collect::<Result<_>>()?;
        let compiler = Compiler { gpu: &gpu, script, folder, settings };
        let modules = (script.shaders.iter())
            .map(|shader| compiler.compile(shader).context(shader.line))
            .collect::<Result<Vec<_>>>()?;
        let prepare = |stage: &Stage| {
            let size = |size| requirements::subgroup_size(&gpu, stage.stage, size);
            let spirv = shaders::optimize(&modules[stage.shader], &stage.optimizations);
            Ok(harness::Shader {
                stage: stage.stage,
                spirv: spirv.context(script.shaders[stage.shader].line)?,
                entry_point: stage.entry_point.clone(),
                constants: stage.constants.clone(),
                flags: stage.flags,
                required_subgroup_size: stage.subgroup_size.map(size).transpose()?,
            })
        };
        let stages = (script.pipelines.iter())
            .map(|pipeline| pipeline.stages.iter().map(prepare).collect())
            .collect::<Result<_>>()?;
        let clear_values = vec![ClearValues::default(); script.pipelines.len()];
        Ok(Self { gpu, script, memory, stages, clear_values, pipelines: HashMap::new(), log })
    }
}

#[derive(Clone, Copy)]
pub struct ClearValues {
    color: [u8; 4],
    pub depth: f32,
    pub stencil: u8,
}

impl Default for ClearValues {
    fn default() -> Self {
        Self { color: [0; 4], depth: 1.0, stencil: 0 }
    }
}

impl ClearValues {
    pub fn set(&mut self, value: ClearValue) {
        match value {
            ClearValue::Color(color) => self.color = color,
            ClearValue::Depth(depth) => self.depth = depth,
            ClearValue::Stencil(stencil) => self.stencil = stencil,
        }
    }

    /// An integer attachment takes the numbers as they are, and any other takes them over 255.
    pub fn color(self, kind: Kind) -> vk::ClearValue {
        let color = match kind {
            Kind::Unsigned | Kind::Signed => {
                vk::ClearColorValue { uint32: self.color.map(u32::from) }
            }
            _ => vk::ClearColorValue { float32: self.color.map(|value| f32::from(value) / 255.0) },
        };
        vk::ClearValue { color }
    }
}

/// The state of a Vulkan pipeline that Amber leaves to the draw.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variant {
    pub topology: vk::PrimitiveTopology,
    pub uses_vertex_data: bool,
}

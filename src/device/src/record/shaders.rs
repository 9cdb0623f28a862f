//! Tracks the shader objects that are bound, and finds the pipeline that they make.

use std::sync::Arc;

use ash::vk::{self, ShaderStageFlags as Stages};

use super::CommandBuffer;
use crate::shader_object::{ChainOf, GraphicsShader, ObjectCode};
use crate::{GraphicsPipeline, PipelineError, ShaderObject};

const VERTEX_CHAIN: &[Stages] = &[
    Stages::VERTEX,
    Stages::TESSELLATION_CONTROL,
    Stages::TESSELLATION_EVALUATION,
    Stages::GEOMETRY,
    Stages::FRAGMENT,
];
const MESH_CHAIN: &[Stages] = &[Stages::TASK_EXT, Stages::MESH_EXT, Stages::FRAGMENT];

/// At most one for each stage, in no order.
#[derive(Default)]
pub(super) struct BoundShaders(Vec<Arc<GraphicsShader>>);

impl BoundShaders {
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    fn get(&self, stage: Stages) -> Option<&Arc<GraphicsShader>> {
        self.0.iter().find(|shader| shader.stage() == stage)
    }

    fn bind(&mut self, stage: Stages, shader: Option<&Arc<GraphicsShader>>) {
        self.0.retain(|bound| bound.stage() != stage);
        self.0.extend(shader.cloned());
    }

    /// Shaders that belong only to the other kind of chain may stay bound, and take no part.
    fn link(&self) -> Result<Arc<GraphicsPipeline>, PipelineError> {
        let draws_meshes = self.get(Stages::VERTEX).is_none();
        let stages = if draws_meshes { MESH_CHAIN } else { VERTEX_CHAIN };
        let chain: ChainOf<_> = stages.iter().filter_map(|&stage| self.get(stage)).collect();
        GraphicsShader::link(&chain)
    }
}

impl CommandBuffer {
    /// Unbinds the pipeline of the stage's bind point, even if there is no shader.
    pub fn bind_shader(&mut self, stage: Stages, shader: Option<&ShaderObject>) {
        if let Some(shader) = shader.filter(|shader| shader.stage() != stage) {
            let own = shader.stage();
            return self.refuse(&format!("cannot bind a {own:?} shader to the {stage:?} stage"));
        }
        match shader.map(|shader| &shader.code) {
            Some(ObjectCode::Compute(pipeline)) => self.compute_pipeline = Some(pipeline.clone()),
            None if stage == Stages::COMPUTE => self.compute_pipeline = None,
            Some(ObjectCode::Graphics(shader)) => self.bind_graphics_shader(stage, Some(shader)),
            None => self.bind_graphics_shader(stage, None),
        }
    }

    fn bind_graphics_shader(&mut self, stage: Stages, shader: Option<&Arc<GraphicsShader>>) {
        let graphics = self.graphics();
        graphics.shaders.bind(stage, shader);
        graphics.pipeline = None;
    }

    /// Lets the bound shaders stand in for a pipeline, until another is bound.
    #[inline(never)]
    pub(super) fn link_shaders(&mut self) {
        if self.error.is_some() || self.graphics().shaders.0.is_empty() {
            return;
        }
        let graphics = self.graphics();
        match graphics.shaders.link() {
            Ok(pipeline) => graphics.use_pipeline(pipeline),
            Err(error) => self.refuse(&format!("cannot draw with the bound shaders: {error}")),
        }
    }

    /// Reports only the first fault, since a loop of draws would repeat it.
    fn refuse(&mut self, reason: &str) {
        if self.error.is_none() {
            cranepipe_host::print_message(reason);
        }
        self.fail(vk::Result::ERROR_UNKNOWN);
    }
}

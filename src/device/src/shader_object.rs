//! Shader objects: single stages, which become pipelines whose state is all dynamic.
//!
//! A compute shader is a pipeline from the start. Graphics shaders are linked when they are first
//! drawn together, whether or not they were created so, and get the code of a whole pipeline.

mod binary;

use std::sync::{Arc, Weak};

use ash::vk::ShaderStageFlags as Stages;
use cranepipe_codegen::{Archive, Request};
use cranepipe_draw::{GraphicsProgram, Shaders};
use cranepipe_host::Pool;
use cranepipe_host::sync::Mutex;
use cranepipe_queue::{Checking, Named};
use cranepipe_shader::Shader;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{
    ComputePipeline, GraphicsPipeline, PipelineError, PipelineLayout, ShaderCode, StageDescription,
};
pub use binary::{BINARY_UUID, BINARY_VERSION, ShaderSource};

/// Of one shader. Making a link again compiles nothing, so long as its code is still cached.
const MOST_LINKS: usize = 256;

/// Room for the longest chain, from vertex to fragment shader.
pub(crate) type ChainOf<T> = SmallVec<[T; 5]>;

pub struct ShaderObject {
    stage: Stages,
    binary: Box<[u8]>,
    pub(crate) code: ObjectCode,
}

pub(crate) enum ObjectCode {
    Compute(Arc<ComputePipeline>),
    Graphics(Arc<GraphicsShader>),
}

pub(crate) struct GraphicsShader {
    description: StageDescription,
    layout: Arc<PipelineLayout>,
    translated: Arc<Shader>,
    checking: Option<Checking>,
    name: Mutex<String>,
    /// The chains that end in this shader, by the addresses of their shaders.
    links: Mutex<FxHashMap<ChainOf<usize>, Link>>,
}

struct Link {
    /// These keep their addresses from being used again, though not the shaders from being freed.
    shaders: ChainOf<Weak<GraphicsShader>>,
    pipeline: Arc<GraphicsPipeline>,
}

impl ShaderObject {
    /// `subgroup_size` is for a source that requires none.
    pub fn new(
        source: &ShaderSource<'_>,
        layout: &Arc<PipelineLayout>,
        subgroup_size: u32,
        pool: &Pool,
        checking: Option<&Checking>,
    ) -> Result<Self, PipelineError> {
        let description = StageDescription {
            stage: source.stage,
            code: ShaderCode::new(source.spirv),
            entry_point: source.entry_point.clone(),
            specialisation: source.specialisation.clone(),
            subgroup_size: source.required_subgroup_size.unwrap_or(subgroup_size),
            robustness: Default::default(),
        };
        let archive = Archive::load(source.machine_code);
        let code = if source.stage == Stages::COMPUTE {
            let request = Request::new(Some(&archive), false);
            let pipeline = ComputePipeline::new(layout, &description, &request, pool, checking)?;
            request.finish();
            ObjectCode::Compute(Arc::new(pipeline))
        } else {
            ObjectCode::Graphics(Arc::new(GraphicsShader {
                translated: description.translate(layout)?,
                description,
                layout: layout.clone(),
                checking: checking.cloned(),
                name: Mutex::default(),
                links: Mutex::default(),
            }))
        };
        let mut machine_code = Vec::new();
        archive.save(&mut machine_code, usize::MAX);
        let binary = ShaderSource { machine_code: &machine_code, ..source.clone() }.to_binary();
        Ok(Self { stage: source.stage, binary: binary.into(), code })
    }

    pub fn stage(&self) -> Stages {
        self.stage
    }

    pub fn binary(&self) -> &[u8] {
        &self.binary
    }

    pub fn set_name(&self, name: &str) {
        let own = match &self.code {
            ObjectCode::Compute(pipeline) => &*pipeline.program.name,
            ObjectCode::Graphics(shader) => &shader.name,
        };
        name.clone_into(&mut own.lock());
    }
}

impl GraphicsShader {
    pub(crate) fn stage(&self) -> Stages {
        self.description.stage
    }

    /// The pipeline of a chain of shaders, which are in the order of their stages.
    pub(crate) fn link(chain: &[&Arc<Self>]) -> Result<Arc<GraphicsPipeline>, PipelineError> {
        let last = chain.last().ok_or(PipelineError::WrongStages("has no shader"))?;
        let key: ChainOf<usize> = chain.iter().map(|shader| Arc::as_ptr(shader).addr()).collect();
        let mut links = last.links.lock();
        if let Some(link) = links.get(&key) {
            return Ok(link.pipeline.clone());
        }
        let pipeline = Arc::new(last.new_pipeline(chain)?);
        links.retain(|_, link| link.shaders.iter().all(|shader| shader.strong_count() > 0));
        if links.len() >= MOST_LINKS {
            // Dropping any one keeps most of a larger set that is drawn in a cycle.
            links.extract_if(|_, _| true).next();
        }
        let shaders = chain.iter().map(|shader| Arc::downgrade(shader)).collect();
        links.insert(key, Link { shaders, pipeline: pipeline.clone() });
        Ok(pipeline)
    }

    fn new_pipeline(&self, chain: &[&Arc<Self>]) -> Result<GraphicsPipeline, PipelineError> {
        let mut layout = self.layout.clone();
        for shader in chain {
            if shader.layout.signature != layout.signature {
                layout = PipelineLayout::union(&layout, &shader.layout);
            }
        }
        // Sets are checked against one layout, so no shader may read them by another.
        let translated = chain.iter().map(|shader| {
            if shader.layout.signature == layout.signature {
                Ok(shader.translated.clone())
            } else {
                shader.description.translate(&layout)
            }
        });
        let shaders = Shaders(translated.collect::<Result<_, _>>()?);
        let program = GraphicsProgram::new(shaders).map_err(PipelineError::WrongStages)?;
        let program = Named::new(program, self.checking.as_ref(), Vec::new());

        let names = chain.iter().map(|shader| shader.name.lock().clone());
        let names: Vec<String> = names.filter(|name| !name.is_empty()).collect();
        *program.name.lock() = names.join(" + ");
        Ok(GraphicsPipeline { program, layout, fixed: None })
    }
}

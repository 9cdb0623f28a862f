//! Pipeline layouts, and the making of pipelines from their descriptions.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use ash::vk;
use cranepipe_codegen::{digest, guarded};
use cranepipe_compute::ComputeProgram;
use cranepipe_draw::{DrawError, GraphicsProgram, GraphicsState};
use cranepipe_host::Pool;
use cranepipe_memory::SetLayout;
use cranepipe_queue::{Checking, Named};
use cranepipe_shader::{self as jit, DescriptorKind, Shader, ShaderModule, Stage};

use crate::{DynamicStates, PipelineCache};

#[derive(Clone, Debug, thiserror::Error)]
pub enum PipelineError {
    #[error(transparent)]
    Shader(#[from] jit::Error),
    #[error(transparent)]
    Codegen(#[from] cranepipe_codegen::Error),
    #[error(transparent)]
    Draw(#[from] DrawError),
    #[error("the SPIR-V is {0} bytes long, which is not a whole number of words")]
    PartialWord(usize),
    #[error("a stage has no shader module")]
    NoModule,
    #[error("a graphics pipeline has no vertex shader")]
    NoVertexShader,
    #[error("{0:?} shaders are not supported")]
    UnsupportedStage(vk::ShaderStageFlags),
}

impl PipelineError {
    pub fn code(&self) -> vk::Result {
        use cranepipe_codegen::Error::NoCodeMemory;
        match self {
            Self::Shader(jit::Error::OutOfScratch(_) | jit::Error::Codegen(NoCodeMemory(_)))
            | Self::Draw(DrawError::OutOfMemory) => vk::Result::ERROR_OUT_OF_HOST_MEMORY,
            _ => vk::Result::ERROR_UNKNOWN,
        }
    }
}

pub struct PipelineLayout {
    pub(crate) sets: Vec<Arc<SetLayout>>,
    /// The same for layouts whose sets have the same signatures.
    pub(crate) signature: u64,
    bindings: OnceLock<jit::PipelineLayout>,
}

impl PipelineLayout {
    pub fn new(sets: Vec<Arc<SetLayout>>) -> Self {
        let mut hasher = DefaultHasher::new();
        sets.iter().for_each(|set| set.signature().hash(&mut hasher));
        Self { sets, signature: hasher.finish(), bindings: OnceLock::new() }
    }

    fn bindings(&self) -> &jit::PipelineLayout {
        self.bindings.get_or_init(|| {
            let mut bindings = jit::PipelineLayout::new();
            let mut dynamic_count = 0u32;
            for (set, layout) in (0..cranepipe_abi::MAX_BOUND_SETS as u32).zip(&self.sets) {
                for &(ref binding, offset) in layout.bindings() {
                    let kind = match binding.kind {
                        vk::DescriptorType::UNIFORM_BUFFER | vk::DescriptorType::STORAGE_BUFFER => {
                            DescriptorKind::Buffer
                        }
                        vk::DescriptorType::MUTABLE_EXT => DescriptorKind::Mutable,
                        _ if binding.is_inline() => DescriptorKind::InlineBlock,
                        _ if binding.is_dynamic() => {
                            let first = dynamic_count;
                            dynamic_count += binding.count;
                            DescriptorKind::DynamicBuffer { first }
                        }
                        _ => DescriptorKind::Image,
                    };
                    // Dynamic buffers past the device's limit have no offset, and read as null.
                    if !binding.is_dynamic()
                        || dynamic_count as usize <= cranepipe_abi::MAX_DYNAMIC_BUFFERS
                    {
                        let layout = jit::BindingLayout { kind, offset, count: binding.count };
                        bindings.insert(jit::Binding { set, binding: binding.number }, layout);
                    }
                }
            }
            bindings
        })
    }
}

/// A parsed SPIR-V module.
#[derive(Clone)]
pub struct ShaderCode {
    module: Arc<ShaderModule>,
    digest: u128,
}

impl ShaderCode {
    pub fn new(bytes: &[u8]) -> Result<Self, PipelineError> {
        if !bytes.len().is_multiple_of(size_of::<u32>()) {
            return Err(PipelineError::PartialWord(bytes.len()));
        }
        let words: Vec<u32> = bytemuck::pod_collect_to_vec(bytes);
        Ok(Self {
            module: Arc::new(guarded(|| ShaderModule::new(&words))??),
            digest: digest(bytes),
        })
    }
}

pub struct StageDescription {
    pub stage: vk::ShaderStageFlags,
    pub code: Result<ShaderCode, PipelineError>,
    pub entry_point: String,
    /// Each constant's ID and bits.
    pub specialisation: Vec<(u32, u64)>,
}

impl StageDescription {
    fn translate(&self, layout: &PipelineLayout) -> Result<Arc<Shader>, PipelineError> {
        let stage = match self.stage {
            vk::ShaderStageFlags::VERTEX => Stage::Vertex,
            vk::ShaderStageFlags::FRAGMENT => Stage::Fragment,
            vk::ShaderStageFlags::COMPUTE => Stage::Compute,
            other => return Err(PipelineError::UnsupportedStage(other)),
        };
        let module = self.code.clone()?.module;
        let layout = layout.bindings();
        Ok(guarded(|| {
            Shader::new(&module, stage, &self.entry_point, &self.specialisation, layout)
        })??)
    }
}

/// `UNDEFINED` where there is no attachment.
#[derive(Clone, Default)]
pub struct AttachmentFormats {
    pub colors: Vec<vk::Format>,
    pub depth: vk::Format,
    pub stencil: vk::Format,
}

impl AttachmentFormats {
    /// Keeps a draw away from the attachments that its pipeline was not made for.
    pub(crate) fn hide_others(&self, state: &mut GraphicsState) {
        let is_used = |format: &vk::Format| *format != vk::Format::UNDEFINED;
        let colors = (0..u32::BITS).zip(&self.colors).filter(|(_, format)| is_used(format));
        state.color_write_enable &= colors.map(|(index, _)| 1 << index).sum::<u32>();
        state.depth_test &= is_used(&self.depth);
        state.depth_bounds_test &= is_used(&self.depth);
        state.stencil_test &= is_used(&self.stencil);
    }
}

pub struct GraphicsDescription {
    pub layout: Arc<PipelineLayout>,
    pub stages: Vec<StageDescription>,
    pub state: GraphicsState,
    pub dynamic: DynamicStates,
    pub formats: AttachmentFormats,
}

pub enum PipelineDescription {
    Compute(Arc<PipelineLayout>, StageDescription),
    Graphics(Box<GraphicsDescription>),
}

impl PipelineDescription {
    /// Stands for the shaders and their layout, which are most of the work of compiling.
    fn digest(&self) -> u128 {
        let (layout, stages) = match self {
            Self::Compute(layout, stage) => (layout, std::slice::from_ref(stage)),
            Self::Graphics(graphics) => (&graphics.layout, &graphics.stages[..]),
        };
        let stages = stages.iter().map(|stage| {
            let code = stage.code.as_ref().ok().map(|code| code.digest);
            (stage.stage, code, &stage.entry_point, &stage.specialisation)
        });
        digest((layout.signature, stages.collect::<Vec<_>>()))
    }

    /// Whether a pipeline like this has been made with `cache`.
    pub fn is_in(&self, cache: &PipelineCache) -> bool {
        cache.0.is_marked(self.digest())
    }
}

pub struct ComputePipeline {
    pub(crate) program: Arc<Named<Arc<ComputeProgram>>>,
    pub(crate) layout: Arc<PipelineLayout>,
}

pub struct GraphicsPipeline {
    pub(crate) program: Arc<Named<GraphicsProgram>>,
    pub(crate) layout: Arc<PipelineLayout>,
    pub(crate) state: GraphicsState,
    pub(crate) dynamic: DynamicStates,
    pub(crate) formats: AttachmentFormats,
}

pub enum Pipeline {
    Compute(Arc<ComputePipeline>),
    Graphics(Arc<GraphicsPipeline>),
}

impl Pipeline {
    pub fn new(
        description: &PipelineDescription,
        cache: Option<&PipelineCache>,
        pool: &Pool,
        checking: Option<&Checking>,
    ) -> Result<Self, PipelineError> {
        let Some(PipelineCache(archive)) = cache else {
            return Self::compile(description, pool, checking);
        };
        let pipeline = archive.consulted(|| Self::compile(description, pool, checking))?;
        archive.mark(description.digest());
        Ok(pipeline)
    }

    fn compile(
        description: &PipelineDescription,
        pool: &Pool,
        checking: Option<&Checking>,
    ) -> Result<Self, PipelineError> {
        match description {
            PipelineDescription::Compute(layout, stage) => {
                if stage.stage != vk::ShaderStageFlags::COMPUTE {
                    return Err(PipelineError::UnsupportedStage(stage.stage));
                }
                let shader = stage.translate(layout)?;
                let program = guarded(|| ComputeProgram::new(shader))??;
                if !pool.can_have_scratch(program.scratch_bytes()) {
                    return Err(jit::Error::OutOfScratch(program.scratch_bytes()).into());
                }
                let program = Named::new(program, checking);
                Ok(Self::Compute(Arc::new(ComputePipeline { program, layout: layout.clone() })))
            }
            PipelineDescription::Graphics(description) => {
                Ok(Self::Graphics(Arc::new(GraphicsPipeline::new(description, pool, checking)?)))
            }
        }
    }

    pub fn set_name(&self, name: &str) {
        let own = match self {
            Self::Compute(pipeline) => &pipeline.program.name,
            Self::Graphics(pipeline) => &pipeline.program.name,
        };
        name.clone_into(&mut own.lock());
    }
}

impl GraphicsPipeline {
    fn new(
        description: &GraphicsDescription,
        pool: &Pool,
        checking: Option<&Checking>,
    ) -> Result<Self, PipelineError> {
        let GraphicsDescription { layout, stages, state, dynamic, formats } = description;
        let shaders = pool.map(stages.len(), |index| stages[index].translate(layout));
        let shaders = shaders.into_iter().collect::<Result<Vec<_>, _>>()?;
        let shader =
            |stage| Some(shaders[stages.iter().position(|each| each.stage == stage)?].clone());
        let vertex = shader(vk::ShaderStageFlags::VERTEX).ok_or(PipelineError::NoVertexShader)?;
        let program = guarded(|| {
            let program = GraphicsProgram::new(vertex, shader(vk::ShaderStageFlags::FRAGMENT));
            if dynamic.leave_code_unchanged() {
                program.precompile(state, &formats.colors, formats.depth, formats.stencil)?;
            }
            Ok::<_, DrawError>(program)
        })??;
        Ok(Self {
            program: Named::new(program, checking),
            layout: layout.clone(),
            state: state.clone(),
            dynamic: dynamic.clone(),
            formats: formats.clone(),
        })
    }
}

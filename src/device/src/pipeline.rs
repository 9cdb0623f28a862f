//! Pipeline layouts, and the making of pipelines from their descriptions.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use ash::vk;
use cranepipe_codegen::{Request, guarded};
use cranepipe_compute::ComputeProgram;
use cranepipe_draw::{DrawError, GraphicsProgram, GraphicsState, Shaders};
use cranepipe_host::Pool;
use cranepipe_memory::SetLayout;
use cranepipe_queue::{Checking, Named};
use cranepipe_shader::check::StageRobustness;
use cranepipe_shader::{self as jit, DescriptorKind, Shader, ShaderModule, Stage};

use crate::{DynamicStates, GraphicsDescription, RayDescription, RayPipeline};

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
    #[error("a graphics pipeline {0}")]
    WrongStages(&'static str),
    #[error("a shader group names stage {0}, which the pipeline does not have")]
    NoSuchStage(u32),
    #[error("a library's descriptor sets are not laid out as those of the pipeline that links it")]
    IncompatibleLibrary,
    #[error("{0:?} shaders are not supported")]
    UnsupportedStage(vk::ShaderStageFlags),
    #[error("a stage requires subgroups of {0}, which is not one of {sizes:?}", sizes = jit::SUBGROUP_SIZES)]
    UnsupportedSubgroupSize(u32),
    #[error("a shader binary {0}")]
    IncompatibleBinary(&'static str),
}

impl PipelineError {
    pub fn code(&self) -> vk::Result {
        use cranepipe_codegen::Error::{CompileRequired, NoCodeMemory};
        match self {
            Self::Shader(jit::Error::OutOfScratch(_)) | Self::Draw(DrawError::OutOfMemory) => {
                vk::Result::ERROR_OUT_OF_HOST_MEMORY
            }
            Self::IncompatibleBinary(_) => vk::Result::INCOMPATIBLE_SHADER_BINARY_EXT,
            Self::Codegen(error)
            | Self::Shader(jit::Error::Codegen(error))
            | Self::Draw(DrawError::Compile(error)) => match error {
                NoCodeMemory(_) => vk::Result::ERROR_OUT_OF_HOST_MEMORY,
                CompileRequired => vk::Result::PIPELINE_COMPILE_REQUIRED,
                _ => vk::Result::ERROR_UNKNOWN,
            },
            _ => vk::Result::ERROR_UNKNOWN,
        }
    }
}

#[derive(Default)]
pub struct PipelineLayout {
    pub(crate) sets: Vec<Arc<SetLayout>>,
    /// The same for layouts whose sets have the same signatures.
    pub(crate) signature: u64,
    bindings: OnceLock<jit::PipelineLayout>,
}

impl PipelineLayout {
    pub fn new(sets: Vec<Arc<SetLayout>>) -> Self {
        let mut hasher = DefaultHasher::new();
        for set in &sets {
            set.signature().hash(&mut hasher);
        }
        Self { sets, signature: hasher.finish(), bindings: OnceLock::new() }
    }

    /// A library's layout may leave out the sets that its own shaders do not use.
    pub(crate) fn union(first: &Arc<Self>, second: &Arc<Self>) -> Arc<Self> {
        if first.sets.is_empty() {
            return second.clone();
        }
        let mut sets = first.sets.clone();
        for (index, set) in second.sets.iter().enumerate() {
            match sets.get_mut(index) {
                None => sets.push(set.clone()),
                Some(own) if own.bindings().is_empty() => *own = set.clone(),
                Some(_) => {}
            }
        }
        Arc::new(Self::new(sets))
    }

    /// Whether `other` has the same sets, wherever this has any.
    pub(crate) fn fits_in(&self, other: &Self) -> bool {
        self.sets.iter().enumerate().all(|(index, set)| {
            set.bindings().is_empty()
                || other.sets.get(index).is_some_and(|it| it.signature() == set.signature())
        })
    }

    fn bindings(&self) -> &jit::PipelineLayout {
        self.bindings.get_or_init(|| {
            let mut bindings = jit::PipelineLayout::new();
            let mut dynamic_count = 0u32;
            for (set, layout) in (0..cranepipe_abi::MAX_BOUND_SETS as u32).zip(&self.sets) {
                for &(ref binding, offset) in layout.bindings() {
                    let kind = match binding.kind {
                        _ if layout.is_in_buffers() && !binding.is_inline() => {
                            DescriptorKind::Sealed
                        }
                        vk::DescriptorType::UNIFORM_BUFFER
                        | vk::DescriptorType::STORAGE_BUFFER
                        | vk::DescriptorType::ACCELERATION_STRUCTURE_KHR => DescriptorKind::Buffer,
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
pub struct ShaderCode(Arc<ShaderModule>);

impl ShaderCode {
    pub fn new(bytes: &[u8]) -> Result<Self, PipelineError> {
        if !bytes.len().is_multiple_of(size_of::<u32>()) {
            return Err(PipelineError::PartialWord(bytes.len()));
        }
        let words: Vec<u32> = bytemuck::pod_collect_to_vec(bytes);
        Ok(Self(Arc::new(ShaderModule::new(&words)?)))
    }
}

#[derive(Clone)]
pub struct StageDescription {
    pub stage: vk::ShaderStageFlags,
    pub code: Result<ShaderCode, PipelineError>,
    pub entry_point: String,
    /// Each constant's ID and bits.
    pub specialisation: Vec<(u32, u64)>,
    pub subgroup_size: u32,
    /// Only check mode reads it, since every access is robust anyway.
    pub robustness: StageRobustness,
}

impl StageDescription {
    pub(crate) fn translate(&self, layout: &PipelineLayout) -> Result<Arc<Shader>, PipelineError> {
        let stage = match self.stage {
            vk::ShaderStageFlags::VERTEX => Stage::Vertex,
            vk::ShaderStageFlags::TESSELLATION_CONTROL => Stage::TessellationControl,
            vk::ShaderStageFlags::TESSELLATION_EVALUATION => Stage::TessellationEvaluation,
            vk::ShaderStageFlags::GEOMETRY => Stage::Geometry,
            vk::ShaderStageFlags::TASK_EXT => Stage::Task,
            vk::ShaderStageFlags::MESH_EXT => Stage::Mesh,
            vk::ShaderStageFlags::FRAGMENT => Stage::Fragment,
            vk::ShaderStageFlags::COMPUTE => Stage::Compute,
            vk::ShaderStageFlags::RAYGEN_KHR => Stage::RayGeneration,
            vk::ShaderStageFlags::INTERSECTION_KHR => Stage::Intersection,
            vk::ShaderStageFlags::ANY_HIT_KHR => Stage::AnyHit,
            vk::ShaderStageFlags::CLOSEST_HIT_KHR => Stage::ClosestHit,
            vk::ShaderStageFlags::MISS_KHR => Stage::Miss,
            vk::ShaderStageFlags::CALLABLE_KHR => Stage::Callable,
            other => return Err(PipelineError::UnsupportedStage(other)),
        };
        if !jit::SUBGROUP_SIZES.contains(&self.subgroup_size) {
            return Err(PipelineError::UnsupportedSubgroupSize(self.subgroup_size));
        }
        let ShaderCode(module) = self.code.clone()?;
        let layout = layout.bindings();
        Ok(Shader::new(
            &module,
            stage,
            &self.entry_point,
            &self.specialisation,
            self.subgroup_size,
            layout,
        )?)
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
        let mut used_colors = 0;
        for (index, format) in (0..u32::BITS).zip(&self.colors) {
            used_colors |= u32::from(is_used(format)) << index;
        }
        state.color_write_enable &= used_colors;
        state.depth_test &= is_used(&self.depth);
        state.depth_bounds_test &= is_used(&self.depth);
        state.stencil_test &= is_used(&self.stencil);
    }
}

pub enum PipelineDescription {
    Compute(Arc<PipelineLayout>, StageDescription),
    Graphics(Box<GraphicsDescription>),
    Rays(RayDescription),
    Library(Arc<GraphicsDescription>),
}

pub struct ComputePipeline {
    pub(crate) program: Arc<Named<Arc<ComputeProgram>>>,
    pub(crate) layout: Arc<PipelineLayout>,
}

pub struct GraphicsPipeline {
    pub(crate) program: Arc<Named<GraphicsProgram>>,
    pub(crate) layout: Arc<PipelineLayout>,
    /// `None` if it is made of shader objects, which leave all state to the command buffer.
    pub(crate) fixed: Option<Box<FixedState>>,
}

pub(crate) struct FixedState {
    pub state: GraphicsState,
    pub dynamic: DynamicStates,
    pub formats: AttachmentFormats,
}

pub enum Pipeline {
    Compute(Arc<ComputePipeline>),
    Graphics(Arc<GraphicsPipeline>),
    Rays(Arc<RayPipeline>),
    Library(Arc<GraphicsDescription>),
}

impl Pipeline {
    pub fn new(
        description: &PipelineDescription,
        request: &Request<'_>,
        pool: &Pool,
        checking: Option<&Checking>,
    ) -> Result<Self, PipelineError> {
        match description {
            PipelineDescription::Compute(layout, stage) => Ok(Self::Compute(Arc::new(
                ComputePipeline::new(layout, stage, request, pool, checking)?,
            ))),
            PipelineDescription::Graphics(description) => Ok(Self::Graphics(Arc::new(
                GraphicsPipeline::new(description, request, pool, checking)?,
            ))),
            PipelineDescription::Rays(description) => {
                Ok(Self::Rays(Arc::new(RayPipeline::new(description, request, pool, checking)?)))
            }
            PipelineDescription::Library(description) => {
                // This reports a bad shader where it was given, and linking finds the result cached.
                translate_stages(description, pool)?;
                Ok(Self::Library(description.clone()))
            }
        }
    }

    pub fn set_name(&self, name: &str) {
        let own = match self {
            Self::Compute(pipeline) => &pipeline.program.name,
            Self::Graphics(pipeline) => &pipeline.program.name,
            Self::Rays(pipeline) => &pipeline.program.name,
            Self::Library(_) => return,
        };
        name.clone_into(&mut own.lock());
    }
}

impl ComputePipeline {
    pub(crate) fn new(
        layout: &Arc<PipelineLayout>,
        stage: &StageDescription,
        request: &Request<'_>,
        pool: &Pool,
        checking: Option<&Checking>,
    ) -> Result<Self, PipelineError> {
        if stage.stage != vk::ShaderStageFlags::COMPUTE {
            return Err(PipelineError::UnsupportedStage(stage.stage));
        }
        let shader = stage.translate(layout)?;
        let robustness = vec![(Stage::Compute, stage.robustness)];
        let program = guarded(|| ComputeProgram::new(shader, request))??;
        if !pool.can_have_scratch(program.scratch_bytes()) {
            return Err(jit::Error::OutOfScratch(program.scratch_bytes()).into());
        }
        Ok(Self { program: Named::new(program, checking, robustness), layout: layout.clone() })
    }
}

fn translate_stages(
    GraphicsDescription { layout, stages, .. }: &GraphicsDescription,
    pool: &Pool,
) -> Result<Vec<Arc<Shader>>, PipelineError> {
    pool.map(stages.len(), |index| stages[index].translate(layout)).into_iter().collect()
}

impl GraphicsPipeline {
    fn new(
        description: &GraphicsDescription,
        request: &Request<'_>,
        pool: &Pool,
        checking: Option<&Checking>,
    ) -> Result<Self, PipelineError> {
        let GraphicsDescription { layout, stages, state, dynamic, formats, .. } = description;
        let shaders = translate_stages(description, pool)?;
        let robustness = shaders.iter().zip(stages);
        let robustness =
            robustness.map(|(shader, stage)| (shader.ir.stage, stage.robustness)).collect();
        let program = GraphicsProgram::new(Shaders(shaders)).map_err(PipelineError::WrongStages)?;
        let program = guarded(|| {
            if dynamic.leave_code_unchanged() {
                program.precompile(
                    state,
                    &formats.colors,
                    formats.depth,
                    formats.stencil,
                    request,
                )?;
            } else {
                // The first draw will compile what its state needs.
                request.require_compiler()?;
            }
            Ok::<_, DrawError>(program)
        })??;
        Ok(Self {
            program: Named::new(program, checking, robustness),
            layout: layout.clone(),
            fixed: Some(Box::new(FixedState {
                state: state.clone(),
                dynamic: dynamic.clone(),
                formats: formats.clone(),
            })),
        })
    }
}

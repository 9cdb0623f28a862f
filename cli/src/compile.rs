//! Shows what the driver makes of a shader, by creating a plain pipeline with it.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use cranepipe_harness::{
    Attachment, Binding, DescriptorSet, Gpu, GraphicsState, ImageDescription, RAY_STAGES, Shader,
    vk,
};
use cranepipe_ir::{Op, ShaderOp, Stage};

use crate::demo::shaders;

/// A module does not say how long a descriptor array's binding is, so each gets this length.
const DESCRIPTORS_PER_BINDING: usize = 16;

#[derive(clap::Args)]
pub struct Arguments {
    /// A SPIR-V module, or those of several graphics stages to link
    #[arg(required = true, num_args = 1..=5, value_name = "SHADER.spv")]
    modules: Vec<PathBuf>,
    /// The shader IR, the Cranelift IR or the assembly
    #[arg(long, default_value = "ir", value_parser = ["ir", "clif", "asm"])]
    emit: String,
    /// Uses only the entry points of this name
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    #[arg(long, hide = true)]
    in_child: bool,
}

/// The entry points, and what a pipeline must supply to them.
#[derive(Default)]
struct Program {
    shaders: Vec<Shader>,
    /// Whether each binding is a buffer.
    bindings: BTreeMap<cranepipe_ir::Binding, bool>,
    attribute_count: usize,
    color_count: usize,
}

pub fn compile(arguments: &Arguments) -> Result<()> {
    if !arguments.in_child {
        return relay_child(&arguments.emit);
    }
    let mut program = Program::default();
    for path in &arguments.modules {
        let mut add = || {
            program
                .add(&cranepipe_harness::words(&std::fs::read(path)?)?, arguments.entry.as_deref())
        };
        add().with_context(|| path.display().to_string())?;
    }
    program.create_pipeline(&crate::open_driver(crate::unpack::cached_manifest()?)?)
}

/// The driver takes its settings from the environment and prints its listings on standard error,
/// so it runs in a child process.
fn relay_child(emit: &str) -> Result<()> {
    let mut child = Command::new(std::env::current_exe()?);
    child.args(["compile", "--in-child"]).args(std::env::args_os().skip(2));
    let output = child.env("CRANEPIPE_DEBUG", emit).output()?;
    let text = String::from_utf8_lossy(&output.stderr);
    anyhow::ensure!(
        output.status.success(),
        "{}",
        text.trim_start_matches("cranepipe: ").trim_end()
    );
    match std::io::stdout().write_all(&output.stderr) {
        // A pager or `head` has seen enough.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

impl Program {
    fn add(&mut self, words: &[u32], wanted: Option<&str>) -> Result<()> {
        let module = cranepipe_spirv::Module::parse(words)?;
        let before = self.shaders.len();
        for (stage, name) in
            module.entry_points().filter(|(_, name)| wanted.is_none_or(|wanted| wanted == *name))
        {
            let function = module.translate(stage, name, &[])?.function;
            function.body.for_each_instruction(&mut |instruction| self.note(stage, instruction.op));
            let stage = match stage {
                Stage::Vertex => vk::ShaderStageFlags::VERTEX,
                Stage::TessellationControl => vk::ShaderStageFlags::TESSELLATION_CONTROL,
                Stage::TessellationEvaluation => vk::ShaderStageFlags::TESSELLATION_EVALUATION,
                Stage::Geometry => vk::ShaderStageFlags::GEOMETRY,
                Stage::Task => vk::ShaderStageFlags::TASK_EXT,
                Stage::Mesh => vk::ShaderStageFlags::MESH_EXT,
                Stage::Fragment => vk::ShaderStageFlags::FRAGMENT,
                Stage::Compute => vk::ShaderStageFlags::COMPUTE,
                Stage::RayGeneration => vk::ShaderStageFlags::RAYGEN_KHR,
                Stage::Intersection => vk::ShaderStageFlags::INTERSECTION_KHR,
                Stage::AnyHit => vk::ShaderStageFlags::ANY_HIT_KHR,
                Stage::ClosestHit => vk::ShaderStageFlags::CLOSEST_HIT_KHR,
                Stage::Miss => vk::ShaderStageFlags::MISS_KHR,
                Stage::Callable => vk::ShaderStageFlags::CALLABLE_KHR,
            };
            self.shaders.push(Shader {
                entry_point: CString::new(name)?,
                ..Shader::new(stage, words.into())
            });
        }
        if self.shaders.len() == before {
            let names: Vec<_> = module.entry_points().map(|(_, name)| name).collect();
            bail!("no entry point to compile; the module has {names:?}");
        }
        Ok(())
    }

    fn note(&mut self, stage: Stage, op: Op) {
        let Op::Shader(op) = op else { return };
        match (stage, op) {
            (
                _,
                ShaderOp::Buffer(binding) | ShaderOp::Image(binding) | ShaderOp::Sampler(binding),
            ) => {
                self.bindings.insert(binding, matches!(op, ShaderOp::Buffer(_)));
            }
            (Stage::Vertex, ShaderOp::Input(slot, ..)) => {
                self.attribute_count = self.attribute_count.max(usize::from(slot.location) + 1);
            }
            (Stage::Fragment, ShaderOp::Output { slot, .. }) => {
                self.color_count = self.color_count.max(usize::from(slot.location) + 1);
            }
            _ => {}
        }
    }

    fn has(&self, stages: vk::ShaderStageFlags) -> bool {
        self.shaders.iter().any(|shader| stages.contains(shader.stage))
    }

    /// Adds the stages without which the given ones would not make a pipeline.
    fn complete_chain(&mut self) -> Result<()> {
        use vk::ShaderStageFlags as Flags;
        let mut needed = match self.has(Flags::TASK_EXT | Flags::MESH_EXT) {
            true => vec![shaders::EMPTY_MESH],
            false => vec![shaders::BACKDROP_VERTEX],
        };
        if self.has(Flags::TESSELLATION_CONTROL | Flags::TESSELLATION_EVALUATION) {
            needed.extend([shaders::EMPTY_CONTROL, shaders::EMPTY_EVALUATION]);
        }
        for module in needed {
            let shader = module.shader()?;
            if !self.has(shader.stage) {
                self.shaders.push(shader);
            }
        }
        Ok(())
    }

    fn create_pipeline(mut self, gpu: &Gpu) -> Result<()> {
        use vk::ShaderStageFlags as Flags;
        let format = vk::Format::R32G32B32A32_SFLOAT;
        let image = gpu.image(&ImageDescription::new(format, 1, 1))?.view()?;
        let sets = self.descriptor_sets(gpu, &image)?;
        let sets: Vec<_> = sets.iter().collect();
        if self.shaders.iter().all(|shader| RAY_STAGES.contains(shader.stage)) {
            let groups: Vec<_> = self.shaders.iter().map(std::slice::from_ref).collect();
            return gpu.ray_pipeline(&groups, &sets, 1).map(drop);
        }
        let is_graphics = !self.has(Flags::COMPUTE);
        let is_repeated = |shader: &Shader| {
            self.shaders.iter().filter(|other| other.stage == shader.stage).count() > 1
        };
        if self.shaders.iter().any(is_repeated) || (!is_graphics && self.shaders.len() > 1) {
            let names: Vec<_> = self.shaders.iter().map(|shader| &shader.entry_point).collect();
            bail!("the entry points {names:?} do not make one pipeline: choose with --entry");
        }
        if !is_graphics {
            return gpu.compute_pipeline(&self.shaders[0], &sets).map(drop);
        }
        self.complete_chain()?;
        let pass = gpu.pass(&vec![Attachment::load(&image); self.color_count], None)?;
        let mut state = GraphicsState::new(&pass)
            .vertex_buffer(vk::VertexInputRate::VERTEX, &vec![format; self.attribute_count]);
        if self.has(Flags::TESSELLATION_CONTROL) {
            state = state.patches(3);
        }
        gpu.graphics_pipeline(&pass, &self.shaders, &sets, &state).map(drop)
    }

    /// The driver generates the same code for every kind of buffer, and for every kind of image.
    fn descriptor_sets(
        &self,
        gpu: &Gpu,
        image: &cranepipe_harness::ImageView,
    ) -> Result<Vec<DescriptorSet>> {
        let buffer = gpu.buffer(4)?;
        let sampler = gpu.sampler(&Default::default())?;
        let count = self.bindings.keys().last().map_or(0, |last| last.set.saturating_add(1));
        let most = gpu.properties().limits.max_bound_descriptor_sets;
        anyhow::ensure!(
            count <= most,
            "the shader needs {count} descriptor sets, and the driver has {most}"
        );
        let describe = |(binding, &is_buffer): (&cranepipe_ir::Binding, &bool)| {
            let single = match is_buffer {
                true => Binding::storage_buffer(binding.binding, &buffer),
                false => Binding::texture(binding.binding, image, &sampler),
            };
            Binding {
                resources: vec![single.resources[0].clone(); DESCRIPTORS_PER_BINDING],
                ..single
            }
        };
        let set = |number| {
            let bindings: Vec<_> = self
                .bindings
                .iter()
                .filter(|(binding, _)| binding.set == number)
                .map(describe)
                .collect();
            gpu.descriptor_set(&bindings)
        };
        (0..count).map(set).collect()
    }
}

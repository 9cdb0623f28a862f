//! Carries out a script's commands on a device.

use std::collections::HashMap;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use ash::vk::{self, DescriptorType as Type, FormatFeatureFlags as Feature};
use cranepipe_harness::{self as harness, Binding, Commands, DescriptorSet, Gpu, Resource};

use super::draw::ClearValues;
use super::expect;
use super::memory::Memory;
use super::requirements::{self, require, require_format};
use super::script::{Command, Descriptor, Line, Pipeline, Script, Work};
use super::shaders::{self, Compiler};
use super::single::Failures;
use crate::options::ScriptOptions;
use crate::output::say;

/// A script stops after this many failed expectations.
const MAX_FAILURES: usize = 20;
/// The harness's pipeline layouts have room for no more.
const MAX_PUSH_CONSTANT_BYTES: u32 = 256;

pub struct Engine<'a> {
    pub(super) gpu: Gpu,
    pub(super) script: &'a Script,
    pub(super) memory: Vec<Memory<'a>>,
    /// The shaders of each pipeline.
    pub(super) stages: Vec<Vec<harness::Shader>>,
    pub(super) clear_values: Vec<ClearValues>,
    /// By the script's pipeline and what a draw adds to it.
    pub(super) pipelines: HashMap<(usize, Option<super::draw::Variant>), harness::Pipeline>,
}

/// All that is bound with a pipeline.
pub(super) struct Bindings {
    sets: Vec<DescriptorSet>,
    dynamic_offsets: Vec<u32>,
    push_constants: Vec<u8>,
}

impl Bindings {
    pub fn sets(&self) -> Vec<&DescriptorSet> {
        self.sets.iter().collect()
    }

    pub fn record(&self, commands: &mut Commands, pipeline: &harness::Pipeline) {
        commands.bind(pipeline, &[]);
        if !self.sets.is_empty() {
            commands.bind_sets(0, &self.sets(), &self.dynamic_offsets);
        }
        if !self.push_constants.is_empty() {
            commands.push_constants(&self.push_constants);
        }
    }
}

impl<'a> Engine<'a> {
    pub fn new(
        gpu: Gpu,
        script: &'a Script,
        folder: &Path,
        options: &ScriptOptions,
    ) -> Result<Self> {
        let memory = (script.buffers.iter())
            .map(|buffer| Memory::new(buffer, folder).context(buffer.line))
            .collect::<Result<_>>()?;
        let compiler = Compiler { gpu: &gpu, script, folder, options };
        let modules = (script.shaders.iter())
            .map(|shader| compiler.compile(shader).context(shader.line))
            .collect::<Result<Vec<_>>>()?;
        let prepare = |stage: &super::script::Stage| {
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
        Ok(Self { gpu, script, memory, stages, clear_values, pipelines: HashMap::new() })
    }

    /// A failed expectation goes to `failures` and the script carries on; any other error ends it.
    pub fn run(&mut self, commands: &[(Line, Command)], failures: &mut Failures) -> Result<()> {
        for (line, command) in commands {
            if failures.errors.len() >= MAX_FAILURES {
                break;
            }
            let result = match *command {
                Command::Repeat(count, ref body) => {
                    (0..count).try_for_each(|_| self.run(body, failures))?;
                    Ok(())
                }
                Command::Expect(buffer, ref expectation) => {
                    expect::check(&self.memory, buffer, expectation).map(|mismatch| {
                        let Some(mismatch) = mismatch else { return };
                        failures.errors.push(anyhow!(mismatch.message).context(*line));
                        if failures.pictures.is_empty() {
                            failures.pictures = mismatch.pictures;
                        }
                    })
                }
                Command::Run { pipeline, ref work, timed } => {
                    let start = Instant::now();
                    let result = self.run_pipeline(pipeline, work);
                    if timed {
                        say(&format!("{line} took {:.3} ms", 1e3 * start.elapsed().as_secs_f64()));
                    }
                    result
                }
                Command::SetClearValue(pipeline, value) => {
                    self.clear_values[pipeline].set(value);
                    Ok(())
                }
                Command::Clear(pipeline) => self.clear(pipeline),
                Command::Copy { from, to } => self.copy(from, to),
            };
            result.context(*line)?;
        }
        Ok(())
    }

    fn copy(&mut self, from: usize, to: usize) -> Result<()> {
        let (source, target) = (&self.memory[from], &self.memory[to]);
        let (one, other) = (source.name(), target.name());
        ensure!(source.layout() == target.layout(), "`{one}` and `{other}` differ in type");
        ensure!(
            target.extent.is_none()
                || target.bytes.len() == source.bytes.len()
                    && source.extent.is_none_or(|_| source.extent == target.extent),
            "`{one}` and `{other}` differ in size"
        );
        let (bytes, extent) = (source.bytes.clone(), source.extent);
        self.memory[to].replace(bytes, extent);
        Ok(())
    }

    fn run_pipeline(&mut self, index: usize, work: &Work) -> Result<()> {
        let pipeline = &self.script.pipelines[index];
        let bindings = self.bindings(pipeline)?;
        match work {
            Work::Dispatch(groups) => self.dispatch(index, &bindings, *groups)?,
            Work::Draw(draw) => self.draw(index, &bindings, draw)?,
        }
        for descriptors in &pipeline.descriptors {
            for buffer in descriptors.elements.iter().filter_map(|element| element.buffer) {
                match descriptors.kind {
                    Type::STORAGE_BUFFER
                    | Type::STORAGE_BUFFER_DYNAMIC
                    | Type::STORAGE_TEXEL_BUFFER => {
                        self.memory[buffer].fetch_buffer();
                    }
                    Type::STORAGE_IMAGE => self.memory[buffer].fetch_image()?,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn dispatch(&mut self, index: usize, bindings: &Bindings, groups: [u32; 3]) -> Result<()> {
        let limits = self.gpu.properties().limits.max_compute_work_group_count;
        for (count, limit) in groups.into_iter().zip(limits) {
            require(count <= limit, format_args!("dispatches of {count} workgroups"))?;
        }
        if !self.pipelines.contains_key(&(index, None)) {
            let pipeline = self.gpu.compute_pipeline(&self.stages[index][0], &bindings.sets())?;
            self.pipelines.insert((index, None), pipeline);
        }
        self.gpu.run(|commands| {
            bindings.record(commands, &self.pipelines[&(index, None)]);
            commands.dispatch(groups);
        })
    }

    fn bindings(&mut self, pipeline: &Pipeline) -> Result<Bindings> {
        let mut sets: Vec<Vec<Binding>> = Vec::new();
        let mut dynamic_offsets = Vec::new();
        for descriptors in &pipeline.descriptors {
            let (kind, elements) = (descriptors.kind, descriptors.elements.iter());
            if matches!(kind, Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC) {
                dynamic_offsets.extend(elements.clone().map(|element| element.dynamic_offset));
            }
            let resources = elements.map(|it| self.resource(kind, it)).collect::<Result<_>>()?;
            let set = descriptors.set as usize;
            sets.resize_with(sets.len().max(set + 1), Vec::new);
            sets[set].push(Binding::array(descriptors.binding, kind, resources));
        }
        let sets = sets.iter().map(|set| self.gpu.descriptor_set(set)).collect::<Result<_>>()?;

        let pushed = pipeline.push_constants.map(|buffer| self.memory[buffer].bytes.clone());
        let mut push_constants = pushed.unwrap_or_default();
        let size = push_constants.len().next_multiple_of(4);
        push_constants.resize(size, 0);
        let room =
            self.gpu.properties().limits.max_push_constants_size.min(MAX_PUSH_CONSTANT_BYTES);
        require(size <= room as usize, format_args!("room for {size} bytes of push constants"))?;
        Ok(Bindings { sets, dynamic_offsets, push_constants })
    }

    fn resource(&mut self, kind: Type, descriptor: &Descriptor) -> Result<Resource> {
        let gpu = &self.gpu;
        let sampler =
            descriptor.sampler.map(|index| gpu.sampler(&self.script.samplers[index].info));
        let sampler = sampler.transpose()?;
        let Some(buffer) = descriptor.buffer else {
            return sampler.map(Resource::Sampler).context("nothing is bound");
        };
        let memory = &mut self.memory[buffer];
        let level = descriptor.base_level;
        Ok(match kind {
            Type::STORAGE_IMAGE => {
                Resource::Image(memory.view(gpu, Feature::STORAGE_IMAGE, level)?)
            }
            Type::SAMPLED_IMAGE | Type::COMBINED_IMAGE_SAMPLER => {
                let view = memory.view(gpu, Feature::SAMPLED_IMAGE, level)?;
                match sampler {
                    Some(sampler) => Resource::ImageAndSampler(view, sampler),
                    None => Resource::Image(view),
                }
            }
            Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => {
                let format = memory.texel_format()?;
                let needed = match kind {
                    Type::UNIFORM_TEXEL_BUFFER => Feature::UNIFORM_TEXEL_BUFFER,
                    _ => Feature::STORAGE_TEXEL_BUFFER,
                };
                require_format(gpu.format_properties(format).buffer_features, format, needed)?;
                Resource::TexelBuffer(memory.device_buffer(gpu)?.view(format)?)
            }
            _ => {
                let buffer = memory.device_buffer(gpu)?;
                let range = buffer_range(gpu, kind, descriptor, buffer.size() as u64)
                    .with_context(|| format!("`{}`", memory.name()))?;
                Resource::Buffer(buffer, descriptor.offset, range)
            }
        })
    }
}

/// The bytes that a descriptor covers, checked against the buffer and the device's alignment.
fn buffer_range(gpu: &Gpu, kind: Type, descriptor: &Descriptor, size: u64) -> Result<u64> {
    let limits = &gpu.properties().limits;
    let alignment = match kind {
        Type::UNIFORM_BUFFER | Type::UNIFORM_BUFFER_DYNAMIC => {
            limits.min_uniform_buffer_offset_alignment
        }
        _ => limits.min_storage_buffer_offset_alignment,
    };
    let offsets = [descriptor.offset, descriptor.dynamic_offset.into()];
    let start: u64 = offsets.iter().sum();
    ensure!(start < size, "the offset {start} is past its {size} bytes");
    for offset in offsets {
        let is_aligned = offset.is_multiple_of(alignment);
        require(is_aligned, format_args!("offsets that are not multiples of {alignment}"))?;
    }
    match descriptor.range {
        vk::WHOLE_SIZE if descriptor.dynamic_offset == 0 => Ok(vk::WHOLE_SIZE),
        vk::WHOLE_SIZE => Ok(size - start),
        range => {
            ensure!(range <= size - start, "{range} bytes from {start} run past its {size} bytes");
            Ok(range)
        }
    }
}

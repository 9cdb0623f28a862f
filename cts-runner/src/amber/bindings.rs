//! Makes the descriptor sets and push constants that a pipeline runs with.

use anyhow::{Context, Result, ensure};
use ash::vk::{self, DescriptorType as Type, FormatFeatureFlags as Feature};
use cranepipe_harness::{
    self as harness, Binding, Commands, DescriptorSet, Gpu, MAX_PUSH_CONSTANT_BYTES, Resource,
};

use super::engine::Engine;
use super::requirements::{require, require_format};
use super::script::{Descriptor, Pipeline};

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

impl Engine<'_> {
    pub(super) fn bindings(&mut self, pipeline: &Pipeline) -> Result<Bindings> {
        let mut sets: Vec<Vec<Binding>> = Vec::new();
        let mut dynamic_offsets = Vec::new();
        for descriptors in &pipeline.descriptors {
            let kind = descriptors.kind;
            let elements = descriptors.elements.iter();
            if matches!(kind, Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC) {
                dynamic_offsets.extend(elements.clone().map(|element| element.dynamic_offset));
            }
            let resources =
                elements.map(|element| self.resource(kind, element)).collect::<Result<_>>()?;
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

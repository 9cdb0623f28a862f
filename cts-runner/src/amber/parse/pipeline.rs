//! Parses a pipeline: its shaders, and the buffers that are bound to it.

use anyhow::{Context, Result, bail, ensure};
use ash::vk::{self, DescriptorType as Type};

use super::parser::{Kind, Parser, not_implemented};
use super::state;
use crate::amber::layout::Layout;
use crate::amber::script::{
    Buffer, ColorTarget, Descriptor, Descriptors, Pipeline, Stage, SubgroupSize, VertexInput,
};

const DESCRIPTOR_TYPES: [(&str, Type); 9] = [
    ("uniform", Type::UNIFORM_BUFFER),
    ("storage", Type::STORAGE_BUFFER),
    ("uniform_dynamic", Type::UNIFORM_BUFFER_DYNAMIC),
    ("storage_dynamic", Type::STORAGE_BUFFER_DYNAMIC),
    ("uniform_texel_buffer", Type::UNIFORM_TEXEL_BUFFER),
    ("storage_texel_buffer", Type::STORAGE_TEXEL_BUFFER),
    ("storage_image", Type::STORAGE_IMAGE),
    ("sampled_image", Type::SAMPLED_IMAGE),
    ("combined_image_sampler", Type::COMBINED_IMAGE_SAMPLER),
];

const UNBOUND: Descriptor = Descriptor {
    buffer: None,
    sampler: None,
    base_level: 0,
    offset: 0,
    range: vk::WHOLE_SIZE,
    dynamic_offset: 0,
};

impl Parser<'_> {
    pub(super) fn pipeline(&mut self) -> Result<()> {
        let kinds = [("compute", true), ("graphics", false)];
        let is_compute =
            (self.words).choice("a pipeline type that cts-runner implements", &kinds)?;
        let name = self.declare(Kind::Pipeline)?;
        self.pipeline_body(state::new_pipeline(name, is_compute))
    }

    pub(super) fn derived_pipeline(&mut self) -> Result<()> {
        let name = self.declare(Kind::Pipeline)?;
        self.words.keyword("FROM")?;
        let parent = self.find(Kind::Pipeline)?;
        let mut pipeline = self.script.pipelines[parent].clone();
        pipeline.name = name;
        self.pipeline_body(pipeline)
    }

    /// What a command sets replaces what the pipeline had in the same place, as from its parent.
    fn pipeline_body(&mut self, mut pipeline: Pipeline) -> Result<()> {
        while let Some(word) = self.words.next_in("PIPELINE")? {
            match word {
                "ATTACH" => self.attach(&mut pipeline)?,
                "SHADER_OPTIMIZATION" => self.optimizations(&mut pipeline)?,
                "SUBGROUP" => self.subgroup(&mut pipeline)?,
                "BIND" => self.bind(&mut pipeline)?,
                "VERTEX_DATA" => self.vertex_data(&mut pipeline)?,
                "INDEX_DATA" => pipeline.indices = Some(self.find(Kind::Buffer)?),
                other => self.fixed_function(other, &mut pipeline)?,
            }
            self.words.end_statement()?;
        }
        let (needed, noun) = if pipeline.is_compute {
            (vk::ShaderStageFlags::COMPUTE, "compute")
        } else {
            (vk::ShaderStageFlags::VERTEX, "vertex")
        };
        ensure!(
            pipeline.stages.iter().any(|stage| stage.stage == needed),
            "`{}` has no {} shader",
            pipeline.name,
            noun
        );
        if !pipeline.is_compute {
            self.add_default_targets(&mut pipeline)?;
            self.size_targets(&pipeline)?;
        }
        self.script.pipelines.push(pipeline);
        Ok(())
    }

    fn attach(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        let shader = self.find(Kind::Shader)?;
        let declared = self.script.shaders[shader].stage;
        let stage = if self.words.accept("TYPE") {
            self.stage()?
        } else {
            declared.context("a `multi` shader needs a TYPE")?
        };
        ensure!(
            declared.is_none_or(|declared| declared == stage),
            "TYPE differs from the shader's own stage"
        );
        ensure!(
            pipeline.is_compute == (stage == vk::ShaderStageFlags::COMPUTE),
            "`{}` is of the wrong stage for this type of pipeline",
            self.script.shaders[shader].name
        );
        let entry_point = if self.words.accept("ENTRY_POINT") {
            self.c_string("an entry point")?
        } else {
            c"main".into()
        };
        let mut constants = Vec::<(u32, Vec<u8>)>::new();
        while self.words.accept("SPECIALIZE") {
            let id = self.words.integer()?;
            let layout = Layout::of_type(self.words.keyword("AS")?.word("a data type")?, false)?;
            constants.retain(|&(earlier, _)| earlier != id);
            constants.push((id, layout.pack(&[self.words.number()?])?));
        }
        pipeline.stages.retain(|earlier| earlier.stage != stage);
        pipeline.stages.push(Stage {
            shader,
            stage,
            entry_point,
            constants,
            optimizations: Vec::new(),
            flags: vk::PipelineShaderStageCreateFlags::empty(),
            subgroup_size: None,
        });
        Ok(())
    }

    fn attached_stages<'p>(&mut self, pipeline: &'p mut Pipeline) -> Result<Vec<&'p mut Stage>> {
        let shader = self.find(Kind::Shader)?;
        let stages =
            Vec::from_iter(pipeline.stages.iter_mut().filter(|stage| stage.shader == shader));
        let name = &self.script.shaders[shader].name;
        ensure!(!stages.is_empty(), "`{name}` is not attached to this pipeline");
        Ok(stages)
    }

    fn optimizations(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        let stages = self.attached_stages(pipeline)?;
        let mut passes = Vec::new();
        while let Some(word) = self.words.next_in("SHADER_OPTIMIZATION")? {
            // Anything else would be a file for spirv-opt to read or write.
            ensure!(
                matches!(word, "-O" | "-Os") || word.starts_with("--") && word.len() > 2,
                "`{word}` is not an optimisation pass"
            );
            passes.push(word.to_owned());
        }
        for stage in stages {
            stage.optimizations = passes.clone();
        }
        Ok(())
    }

    fn subgroup(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        use vk::PipelineShaderStageCreateFlags as Flags;
        let stages = self.attached_stages(pipeline)?;
        let mut flags = Flags::empty();
        let mut size = None;
        let words = &mut self.words;
        while let Some(word) = words.next_in("SUBGROUP")? {
            match word {
                "FULLY_POPULATED" if words.switch()? => flags |= Flags::REQUIRE_FULL_SUBGROUPS,
                "VARYING_SIZE" if words.switch()? => flags |= Flags::ALLOW_VARYING_SUBGROUP_SIZE,
                "FULLY_POPULATED" | "VARYING_SIZE" => {}
                "REQUIRED_SIZE" if words.accept("MIN") => size = Some(SubgroupSize::Smallest),
                "REQUIRED_SIZE" if words.accept("MAX") => size = Some(SubgroupSize::Largest),
                "REQUIRED_SIZE" => {
                    let exact = words.positive()?;
                    ensure!(exact.is_power_of_two(), "{exact} is not a power of two");
                    size = Some(SubgroupSize::Exactly(exact));
                }
                other => return Err(not_implemented("a SUBGROUP option", other)),
            }
        }
        for stage in stages {
            stage.flags = flags;
            stage.subgroup_size = size;
        }
        Ok(())
    }

    fn bind(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        let (kind, is_array, terminator) = match self.words.word("what to bind")? {
            "BUFFER" => (Kind::Buffer, false, "AS"),
            "BUFFER_ARRAY" => (Kind::Buffer, true, "AS"),
            "SAMPLER" => (Kind::Sampler, false, "DESCRIPTOR_SET"),
            "SAMPLER_ARRAY" => (Kind::Sampler, true, "DESCRIPTOR_SET"),
            other => return Err(not_implemented("a kind of binding", other)),
        };
        let mut bound = vec![self.find(kind)?];
        while is_array && self.words.peek() != Some(terminator) {
            bound.push(self.find(kind)?);
        }
        if let Kind::Sampler = kind {
            let elements =
                bound.iter().map(|&sampler| Descriptor { sampler: Some(sampler), ..UNBOUND });
            return self.descriptors(Type::SAMPLER, elements.collect(), pipeline);
        }

        let role = self.words.keyword("AS")?.word("a use for the buffer")?;
        if let Some(&(_, kind)) = DESCRIPTOR_TYPES.iter().find(|&&(name, _)| name == role) {
            let elements =
                bound.iter().map(|&buffer| Descriptor { buffer: Some(buffer), ..UNBOUND });
            return self.descriptors(kind, elements.collect(), pipeline);
        }
        let [buffer] = bound[..] else {
            bail!("an array cannot be bound as `{role}`");
        };
        match role {
            "push_constant" => pipeline.push_constants = Some(buffer),
            "depth_stencil" => pipeline.depth_target = Some(buffer),
            "resolve" => pipeline.resolves.push(buffer),
            "color" => {
                let location = self.words.keyword("LOCATION")?.integer()?;
                let level =
                    if self.words.accept("BASE_MIP_LEVEL") { self.words.integer()? } else { 0 };
                pipeline.colors.retain(|color| color.location != location);
                pipeline.colors.push(ColorTarget { buffer, location, level });
            }
            other => return Err(not_implemented("a use for a buffer", other)),
        }
        Ok(())
    }

    fn descriptors(
        &mut self,
        kind: Type,
        mut elements: Vec<Descriptor>,
        pipeline: &mut Pipeline,
    ) -> Result<()> {
        if kind == Type::COMBINED_IMAGE_SAMPLER {
            self.words.keyword("SAMPLER")?;
            let sampler = Some(self.find(Kind::Sampler)?);
            for element in &mut elements {
                element.sampler = sampler;
            }
        }
        let words = &mut self.words;
        let set = words.keyword("DESCRIPTOR_SET")?.integer()?;
        let binding = words.keyword("BINDING")?.integer()?;
        while let Some(word) = words.next() {
            if word == "BASE_MIP_LEVEL" {
                let level = words.integer()?;
                for element in &mut elements {
                    element.base_level = level;
                }
                continue;
            }
            for element in &mut elements {
                match word {
                    "OFFSET" => element.dynamic_offset = words.integer()?,
                    "DESCRIPTOR_OFFSET" => element.offset = words.integer::<u32>()?.into(),
                    "DESCRIPTOR_RANGE" if words.accept("-1") => {}
                    "DESCRIPTOR_RANGE" => element.range = words.positive()?.into(),
                    other => return Err(not_implemented("a BIND option", other)),
                }
            }
        }
        let descriptors = &mut pipeline.descriptors;
        descriptors.retain(|earlier| (earlier.set, earlier.binding) != (set, binding));
        descriptors.push(Descriptors { set, binding, kind, elements });
        // Dynamic offsets are given to Vulkan in this order.
        descriptors.sort_by_key(|descriptors| (descriptors.set, descriptors.binding));
        Ok(())
    }

    fn vertex_data(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        let buffer = self.find(Kind::Buffer)?;
        let words = &mut self.words;
        let location = words.keyword("LOCATION")?.integer()?;
        let mut layout = self.script.buffers[buffer].layout.clone();
        let mut rate = vk::VertexInputRate::VERTEX;
        let mut offset = 0;
        let mut stride = None;
        while let Some(word) = words.next() {
            match word {
                "RATE" => {
                    rate = words.vulkan(
                        "a rate",
                        (0..=vk::VertexInputRate::INSTANCE.as_raw())
                            .map(vk::VertexInputRate::from_raw),
                    )?
                }
                "FORMAT" => layout = Layout::of_format(words.word("a format")?)?,
                "OFFSET" => offset = words.integer()?,
                "STRIDE" => stride = Some(words.positive()?),
                other => return Err(not_implemented("a VERTEX_DATA option", other)),
            }
        }
        (pipeline.vertex_inputs).retain(|input| input.location != location);
        pipeline.vertex_inputs.push(VertexInput {
            buffer,
            location,
            rate,
            format: layout.format.context("a matrix needs a FORMAT here")?,
            offset,
            stride: stride.unwrap_or(layout.stride as u32),
        });
        Ok(())
    }

    fn add_default_targets(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        let size = pipeline.framebuffer_size;
        if pipeline.colors.is_empty() {
            pipeline.colors.push(ColorTarget {
                buffer: self.default_target("framebuffer", "B8G8R8A8_UNORM", size, 1)?,
                location: 0,
                level: 0,
            });
        }
        let tests = &pipeline.depth_stencil;
        if pipeline.depth_target.is_none()
            && tests.depth_test_enable | tests.stencil_test_enable != 0
        {
            let samples = self.script.buffers[pipeline.colors[0].buffer].samples;
            let buffer =
                self.default_target("depth_buffer", "D32_SFLOAT_S8_UINT", size, samples)?;
            pipeline.depth_target = Some(buffer);
        }
        Ok(())
    }

    /// Pipelines of one size share a default attachment.
    fn default_target(
        &mut self,
        name: &str,
        format: &str,
        [width, height]: [u32; 2],
        samples: u32,
    ) -> Result<usize> {
        let buffers = &mut self.script.buffers;
        let fits = |buffer: &Buffer| buffer.extent.is_none_or(|size| size == [width, height, 1]);
        let is_shared =
            |buffer: &Buffer| buffer.name == name && buffer.samples == samples && fits(buffer);
        if let Some(index) = buffers.iter().position(is_shared) {
            return Ok(index);
        }
        let empty = Buffer::empty(name.to_owned(), self.words.line(), Layout::of_format(format)?);
        buffers.push(Buffer { samples, ..empty });
        Ok(buffers.len() - 1)
    }

    /// An attachment takes its size from the framebuffer, whatever it was declared with.
    fn size_targets(&mut self, pipeline: &Pipeline) -> Result<()> {
        let colors = pipeline.colors.iter().map(|color| (color.buffer, color.level));
        let others = pipeline.resolves.iter().chain(&pipeline.depth_target);
        for (index, level) in colors.chain(others.map(|&buffer| (buffer, 0))) {
            let buffer = &mut self.script.buffers[index];
            let name = &buffer.name;
            ensure!(level < buffer.levels, "`{name}` has no mip level {level}");
            let scale = |size: u32| size.checked_mul(2_u32.checked_pow(level)?);
            let [Some(width), Some(height)] = pipeline.framebuffer_size.map(scale) else {
                bail!("`{name}` is too large");
            };
            if let Some([old_width, old_height, _]) = buffer.extent
                && self.attached.contains(&index)
            {
                let level_size = [old_width, old_height].map(|size| (size >> level).max(1));
                ensure!(
                    level_size == pipeline.framebuffer_size,
                    "an earlier pipeline made `{name}` {old_width}x{old_height}, \
                     and this one needs {width}x{height}"
                );
                continue;
            }
            buffer.extent = Some([width, height, 1]);
            buffer.dimensions = vk::ImageViewType::TYPE_2D;
            self.attached.push(index);
        }
        Ok(())
    }
}

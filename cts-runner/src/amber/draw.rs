//! Clears and draws.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use ash::vk::{self, FormatFeatureFlags as Feature, PrimitiveTopology as Topology};
use cranepipe_harness::{self as harness, Attachment, GraphicsState, ImageDescription, Pass};

use super::bindings::Bindings;
use super::engine::{ClearValues, Engine, Variant};
use super::layout::Kind;
use super::requirements::{require_capability, require_format};
use super::script::{Draw, Pipeline, VertexInput};

struct Geometry {
    variant: Variant,
    vertex_buffers: Vec<harness::Buffer>,
    index_buffer: Option<(harness::Buffer, vk::IndexType)>,
    vertices: Range<u32>,
    instances: Range<u32>,
}

impl Engine<'_> {
    pub(super) fn clear(&mut self, index: usize) -> Result<()> {
        let pipeline = &self.script.pipelines[index];
        let pass = self.pass(pipeline, Some(self.clear_values[index]))?;
        self.gpu.run(|commands| commands.render(&pass, |_| {}))?;
        self.fetch_targets(pipeline)
    }

    pub(super) fn draw(&mut self, index: usize, bindings: &Bindings, draw: &Draw) -> Result<()> {
        let pipeline = &self.script.pipelines[index];
        let pass = self.pass(pipeline, None)?;
        let geometry = self.geometry(pipeline, draw)?;
        let key = (index, Some(geometry.variant));
        if !self.pipelines.contains_key(&key) {
            let state = graphics_state(pipeline, &pass, geometry.variant);
            let sets = bindings.sets();
            let created = self.gpu.graphics_pipeline(&pass, &self.stages[index], &sets, &state)?;
            self.pipelines.insert(key, created);
        }
        self.gpu.run(|commands| {
            commands.render(&pass, |commands| {
                bindings.record(commands, &self.pipelines[&key]);
                commands.bind_vertex_buffers(&Vec::from_iter(&geometry.vertex_buffers));
                let Geometry { vertices, instances, .. } = geometry;
                let Some((indices, index_type)) = &geometry.index_buffer else {
                    return commands.draw(vertices, instances);
                };
                // In Amber, START_IDX of an indexed draw is added to each index.
                commands.bind_index_buffer(indices, *index_type);
                commands.draw_indexed(0..vertices.len() as u32, vertices.start as i32, instances);
            });
        })?;
        self.fetch_targets(pipeline)
    }

    fn fetch_targets(&mut self, pipeline: &Pipeline) -> Result<()> {
        let colors = pipeline.colors.iter().map(|color| &color.buffer);
        for &buffer in colors.chain(&pipeline.resolves).chain(&pipeline.depth_target) {
            self.memory[buffer].fetch_image()?;
        }
        Ok(())
    }

    fn pass(&mut self, pipeline: &Pipeline, clear: Option<ClearValues>) -> Result<Pass> {
        let gpu = &self.gpu;
        let [width, height] = pipeline.framebuffer_size;
        let samples_of = |buffer: usize| self.script.buffers[buffer].samples;
        let samples = samples_of(pipeline.colors[0].buffer);
        let targets = pipeline.colors.iter().map(|color| color.buffer);
        ensure!(
            targets.chain(pipeline.depth_target).all(|buffer| samples_of(buffer) == samples),
            "the attachments of `{}` differ in their number of samples",
            pipeline.name
        );
        let resolvable = if samples > 1 { pipeline.colors.len() } else { 0 };
        ensure!(
            pipeline.resolves.len() <= resolvable,
            "`{}` has more resolve targets than multisampled colour attachments",
            pipeline.name
        );

        let mut usage = Feature::COLOR_ATTACHMENT;
        if pipeline.blend.blend_enable == vk::TRUE {
            usage |= Feature::COLOR_ATTACHMENT_BLEND;
        }
        let mut resolves = pipeline.resolves.iter();
        let mut colors = Vec::new();
        for color in &pipeline.colors {
            let memory = &mut self.memory[color.buffer];
            let kind = memory.layout().channels[0].kind;
            let mut attachment = Attachment::load(&memory.view(gpu, usage, color.level)?);
            attachment.clear = clear.map(|values| values.color(kind));
            if let Some(&target) = resolves.next() {
                let view = self.memory[target].view(gpu, Feature::COLOR_ATTACHMENT, 0)?;
                attachment = attachment.resolved_to(&view);
            }
            let location = color.location as usize;
            colors.resize(colors.len().max(location + 1), None);
            colors[location] = Some(attachment);
        }
        // A location that the script leaves out gets an image that nothing uses.
        let unread = || {
            let samples = vk::SampleCountFlags::from_raw(samples);
            let plain = ImageDescription::new(vk::Format::R8G8B8A8_UNORM, width, height);
            Ok(Attachment::load(&gpu.image(&ImageDescription { samples, ..plain })?.view()?))
        };
        let colors = colors.into_iter().map(|color| color.map_or_else(unread, Ok));
        let colors = colors.collect::<Result<Vec<_>>>()?;

        let mut depth = None;
        if let Some(buffer) = pipeline.depth_target {
            let view = self.memory[buffer].view(gpu, Feature::DEPTH_STENCIL_ATTACHMENT, 0)?;
            depth = Some(match clear {
                Some(values) => Attachment::clear_depth(&view, values.depth, values.stencil.into()),
                None => Attachment::load(&view),
            });
        }
        gpu.pass_of_size(&colors, depth, [width, height, 1])
    }

    fn geometry(&mut self, pipeline: &Pipeline, draw: &Draw) -> Result<Geometry> {
        let geometry = match *draw {
            Draw::Rectangle { position, size, cells } => {
                let (topology, corners) =
                    rectangle(pipeline.framebuffer_size, position, size, cells);
                Geometry {
                    variant: Variant { topology, uses_vertex_data: false },
                    vertex_buffers: vec![self.gpu.buffer_with(&corners)?],
                    index_buffer: None,
                    vertices: 0..corners.len() as u32,
                    instances: 0..1,
                }
            }
            Draw::Array { topology, indexed, first, count, first_instance, instances } => {
                let indices = if indexed {
                    Some(pipeline.indices.context("INDEXED needs INDEX_DATA")?)
                } else {
                    None
                };
                let available = self.vertex_count(pipeline, indices);
                let count = count.or(available.and_then(|all| all.checked_sub(first)));
                let count = count.context("the draw needs a COUNT, or data past its START_IDX")?;
                ensure!(
                    !indexed || Some(count) <= available,
                    "COUNT is more than INDEX_DATA holds"
                );
                let range = |first: u32, count| first.checked_add(count).map(|end| first..end);
                Geometry {
                    variant: Variant { topology, uses_vertex_data: true },
                    vertex_buffers: self.vertex_buffers(pipeline)?,
                    index_buffer: indices.map(|buffer| self.index_buffer(buffer)).transpose()?,
                    vertices: range(first, count).context("COUNT is too large")?,
                    instances: range(first_instance, instances)
                        .context("INSTANCE_COUNT is too large")?,
                }
            }
        };
        let topology = geometry.variant.topology;
        let mut stages = pipeline.stages.iter().map(|stage| stage.stage);
        ensure!(
            stages.any(|stage| stage == vk::ShaderStageFlags::TESSELLATION_EVALUATION)
                == (topology == Topology::PATCH_LIST),
            "tessellation shaders and DRAW_ARRAY AS PATCH_LIST go only together"
        );
        if (Topology::LINE_LIST_WITH_ADJACENCY..Topology::PATCH_LIST).contains(&topology) {
            require_capability(&self.gpu, "geometryShader")?;
        }
        Ok(geometry)
    }

    /// The number of indices, or else of vertices in the first buffer that has one for each.
    fn vertex_count(&self, pipeline: &Pipeline, indices: Option<usize>) -> Option<u32> {
        if let Some(buffer) = indices {
            let memory = &self.memory[buffer];
            return Some((memory.bytes.len() * 8 / memory.layout().values[0].bits) as u32);
        }
        let mut inputs = pipeline.vertex_inputs.iter();
        let input = inputs.find(|input| input.rate == vk::VertexInputRate::VERTEX)?;
        let bytes = self.memory[input.buffer].bytes.len() as u32;
        Some(bytes.saturating_sub(input.offset).div_ceil(input.stride))
    }

    fn vertex_buffers(&mut self, pipeline: &Pipeline) -> Result<Vec<harness::Buffer>> {
        let buffers = pipeline.vertex_inputs.iter().map(|input| {
            let features = self.gpu.format_properties(input.format).buffer_features;
            require_format(features, input.format, Feature::VERTEX_BUFFER)?;
            self.memory[input.buffer].device_buffer(&self.gpu)
        });
        buffers.collect()
    }

    fn index_buffer(&mut self, buffer: usize) -> Result<(harness::Buffer, vk::IndexType)> {
        let memory = &mut self.memory[buffer];
        let field = memory.layout().values[0];
        let index_type = match (field.kind, field.bits) {
            (Kind::Unsigned | Kind::Signed, 32) => vk::IndexType::UINT32,
            (Kind::Unsigned | Kind::Signed, 16) => vk::IndexType::UINT16,
            (Kind::Unsigned | Kind::Signed, 8) => {
                require_capability(&self.gpu, "IndexTypeUint8Features.indexTypeUint8")?;
                vk::IndexType::UINT8_KHR
            }
            _ => bail!("`{}` must hold integers of 8, 16 or 32 bits", memory.name()),
        };
        Ok((memory.device_buffer(&self.gpu)?, index_type))
    }
}

/// The vertices of a rectangle or a grid, in Amber's order.
fn rectangle(
    framebuffer: [u32; 2],
    position: [f32; 2],
    size: [f32; 2],
    cells: Option<[u32; 2]>,
) -> (Topology, Vec<[f32; 2]>) {
    let counts = cells.unwrap_or([1, 1]);
    let corner = |steps: [u32; 2]| {
        [0, 1].map(|axis| {
            let to_clip = |pixels: f32| pixels / framebuffer[axis] as f32 * 2.0;
            let cell = to_clip(size[axis]) / counts[axis] as f32;
            to_clip(position[axis]) - 1.0 + cell * steps[axis] as f32
        })
    };
    let Some([columns, rows]) = cells else {
        return (Topology::TRIANGLE_STRIP, [[0, 1], [0, 0], [1, 1], [1, 0]].map(corner).into());
    };
    let cells = (0..rows).flat_map(|row| (0..columns).map(move |column| (column, row)));
    let corners = cells.flat_map(|(column, row)| {
        [[1, 1], [0, 1], [0, 0], [1, 1], [0, 0], [1, 0]].map(|[x, y]| corner([column + x, row + y]))
    });
    (Topology::TRIANGLE_LIST, corners.collect())
}

fn graphics_state(pipeline: &Pipeline, pass: &Pass, variant: Variant) -> GraphicsState<'static> {
    let mut state = GraphicsState {
        topology: variant.topology,
        patch_control_points: pipeline.patch_control_points,
        rasterization: pipeline.rasterization,
        depth_stencil: pipeline.depth_stencil,
        ..GraphicsState::new(pass)
    };
    state.blends.fill(vk::PipelineColorBlendAttachmentState::default());
    for color in &pipeline.colors {
        state.blends[color.location as usize] = pipeline.blend;
    }
    if let Some(viewport) = pipeline.viewport {
        state.viewports = vec![viewport];
    }
    if !variant.uses_vertex_data {
        return state.vertex_buffer(vk::VertexInputRate::VERTEX, &[vk::Format::R32G32_SFLOAT]);
    }
    for (binding, input) in (0..).zip(&pipeline.vertex_inputs) {
        let VertexInput { location, rate, format, offset, stride, .. } = *input;
        let attribute = vk::VertexInputAttributeDescription { location, binding, format, offset };
        state.vertex_attributes.push(attribute);
        state.vertex_bindings.push(vk::VertexInputBindingDescription {
            binding,
            stride,
            input_rate: rate,
        });
    }
    state
}

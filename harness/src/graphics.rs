//! Graphics pipelines and their fixed-function state.

use anyhow::Result;
use ash::vk;

use crate::{DescriptorSet, Gpu, Pass, Pipeline, SampleLocations, Shader, format};

/// Fixed-function state, mostly as Vulkan's own structures, on which extensions may be chained.
/// [`Self::new`] gives filled, unculled, unblended triangle lists over the whole pass.
#[derive(Clone, Debug)]
pub struct GraphicsState<'a> {
    pub flags: vk::PipelineCreateFlags,
    /// Makes the pipeline from four pipeline libraries.
    pub is_linked: bool,
    pub vertex_bindings: Vec<vk::VertexInputBindingDescription>,
    pub vertex_attributes: Vec<vk::VertexInputAttributeDescription>,
    pub topology: vk::PrimitiveTopology,
    pub primitive_restart: bool,
    pub patch_control_points: u32,
    pub domain_origin: vk::TessellationDomainOrigin,
    /// The geometry shader's stream that is rasterised.
    pub rasterization_stream: u32,
    /// With none, the samples are at the standard locations.
    pub sample_locations: Option<SampleLocations>,
    pub viewports: Vec<vk::Viewport>,
    pub scissors: Vec<vk::Rect2D>,
    pub rasterization: vk::PipelineRasterizationStateCreateInfo<'a>,
    pub multisample: vk::PipelineMultisampleStateCreateInfo<'a>,
    /// At first, tests and writes depth with `LESS` if the pass has a depth attachment.
    pub depth_stencil: vk::PipelineDepthStencilStateCreateInfo<'a>,
    /// Only its flags and its chain are used.
    pub blend_state: vk::PipelineColorBlendStateCreateInfo<'a>,
    /// One for each colour attachment.
    pub blends: Vec<vk::PipelineColorBlendAttachmentState>,
    pub blend_constants: [f32; 4],
    pub logic_op: Option<vk::LogicOp>,
    pub dynamic: Vec<vk::DynamicState>,
}

impl GraphicsState<'_> {
    pub fn new(pass: &Pass) -> Self {
        let extent = pass.extent();
        let viewport = vk::Viewport::default()
            .width(extent.width as f32)
            .height(extent.height as f32)
            .max_depth(1.0);
        let opaque = vk::PipelineColorBlendAttachmentState::default()
            .color_write_mask(vk::ColorComponentFlags::RGBA);
        Self {
            flags: vk::PipelineCreateFlags::empty(),
            is_linked: false,
            vertex_bindings: Vec::new(),
            vertex_attributes: Vec::new(),
            topology: vk::PrimitiveTopology::TRIANGLE_LIST,
            primitive_restart: false,
            patch_control_points: 3,
            domain_origin: vk::TessellationDomainOrigin::UPPER_LEFT,
            rasterization_stream: 0,
            sample_locations: pass.sample_locations.clone(),
            viewports: vec![viewport],
            scissors: vec![extent.into()],
            rasterization: vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0),
            multisample: vk::PipelineMultisampleStateCreateInfo::default()
                .rasterization_samples(pass.samples),
            depth_stencil: vk::PipelineDepthStencilStateCreateInfo::default()
                .depth_test_enable(pass.has_depth())
                .depth_write_enable(pass.has_depth())
                .depth_compare_op(vk::CompareOp::LESS)
                .max_depth_bounds(1.0),
            blend_state: vk::PipelineColorBlendStateCreateInfo::default(),
            blends: vec![opaque; pass.color_count],
            blend_constants: [0.0; 4],
            logic_op: None,
            dynamic: Vec::new(),
        }
    }

    /// Adds the next vertex binding, whose tightly packed attributes take the next locations.
    /// Panics on a format that has no texel size.
    pub fn vertex_buffer(
        mut self,
        input_rate: vk::VertexInputRate,
        formats: &[vk::Format],
    ) -> Self {
        let binding = self.vertex_bindings.len() as u32;
        let mut offset = 0;
        for &format in formats {
            let location = self.vertex_attributes.len() as u32;
            self.vertex_attributes.push(vk::VertexInputAttributeDescription {
                location,
                binding,
                format,
                offset,
            });
            offset += format::texel_size(format, vk::ImageAspectFlags::COLOR)
                .expect("a vertex format") as u32;
        }
        self.vertex_bindings.push(vk::VertexInputBindingDescription {
            binding,
            stride: offset,
            input_rate,
        });
        self
    }

    /// Blends every attachment as `source * source_factor + destination * destination_factor`.
    pub fn blend(
        mut self,
        source_factor: vk::BlendFactor,
        destination_factor: vk::BlendFactor,
    ) -> Self {
        for blend in &mut self.blends {
            *blend = blend
                .blend_enable(true)
                .src_color_blend_factor(source_factor)
                .dst_color_blend_factor(destination_factor)
                .src_alpha_blend_factor(source_factor)
                .dst_alpha_blend_factor(destination_factor);
        }
        self
    }

    /// Draws patches of this many vertices, as a pipeline with tessellation shaders must.
    pub fn patches(self, patch_control_points: u32) -> Self {
        Self { topology: vk::PrimitiveTopology::PATCH_LIST, patch_control_points, ..self }
    }

    pub fn cull(mut self, mode: vk::CullModeFlags) -> Self {
        self.rasterization.cull_mode = mode;
        self
    }
}

impl Gpu {
    /// A graphics pipeline for passes like `pass`, and for sets like `sets`, numbered from 0.
    pub fn graphics_pipeline(
        &self,
        pass: &Pass,
        shaders: &[Shader],
        sets: &[&DescriptorSet],
        state: &GraphicsState,
    ) -> Result<Pipeline> {
        // SAFETY: nothing is changed.
        unsafe { self.graphics_pipeline_with(pass, shaders, sets, state, |_| {}) }
    }

    /// The same, but `change` sees the description last.
    ///
    /// # Safety
    /// The description stays valid, and what `change` makes it point to outlives this call.
    pub unsafe fn graphics_pipeline_with(
        &self,
        pass: &Pass,
        shaders: &[Shader],
        sets: &[&DescriptorSet],
        state: &GraphicsState,
        change: impl FnOnce(&mut vk::GraphicsPipelineCreateInfo<'_>),
    ) -> Result<Pipeline> {
        let layout = self.pipeline_layout(sets)?;
        let vertex_input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&state.vertex_bindings)
            .vertex_attribute_descriptions(&state.vertex_attributes);
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(state.topology)
            .primitive_restart_enable(state.primitive_restart);
        let mut tessellation = vk::PipelineTessellationStateCreateInfo::default()
            .patch_control_points(state.patch_control_points);
        let mut origin = vk::PipelineTessellationDomainOriginStateCreateInfo::default()
            .domain_origin(state.domain_origin);
        if state.domain_origin != vk::TessellationDomainOrigin::UPPER_LEFT {
            tessellation = tessellation.push_next(&mut origin);
        }
        let mut stream = vk::PipelineRasterizationStateStreamCreateInfoEXT::default()
            .rasterization_stream(state.rasterization_stream);
        let mut rasterization = state.rasterization;
        if state.rasterization_stream != 0 {
            rasterization = rasterization.push_next(&mut stream);
        }
        let mut locations = vk::PipelineSampleLocationsStateCreateInfoEXT::default();
        let mut multisample = state.multisample;
        if let Some(chosen) = &state.sample_locations {
            locations =
                locations.sample_locations_enable(true).sample_locations_info(chosen.info());
            multisample = multisample.push_next(&mut locations);
        }
        let viewport = vk::PipelineViewportStateCreateInfo::default()
            .viewports(&state.viewports)
            .scissors(&state.scissors);
        let blend = state
            .blend_state
            .logic_op_enable(state.logic_op.is_some())
            .logic_op(state.logic_op.unwrap_or_default())
            .attachments(&state.blends)
            .blend_constants(state.blend_constants);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&state.dynamic);
        let handle = self.with_stages(shaders, |stages| {
            let mut info = vk::GraphicsPipelineCreateInfo::default()
                .flags(state.flags)
                .stages(stages)
                .vertex_input_state(&vertex_input)
                .input_assembly_state(&assembly)
                .tessellation_state(&tessellation)
                .viewport_state(&viewport)
                .rasterization_state(&rasterization)
                .multisample_state(&multisample)
                .depth_stencil_state(&state.depth_stencil)
                .color_blend_state(&blend)
                .dynamic_state(&dynamic)
                .layout(layout.handle.raw())
                .render_pass(pass.raw());
            change(&mut info);
            // SAFETY: everything that `info` names is alive.
            unsafe {
                if state.is_linked {
                    self.link_graphics(info, stages)
                } else {
                    self.create_graphics(info)
                }
            }
        })?;
        Ok(Pipeline { handle, layout, bind_point: vk::PipelineBindPoint::GRAPHICS })
    }
}

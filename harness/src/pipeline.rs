//! Shader stages, pipeline layouts and compute pipelines.

use std::ffi::CString;

use anyhow::Result;
use ash::vk;
use bytemuck::Pod;

use crate::{DescriptorSet, Gpu, Owned};

/// The room for push constants in every pipeline layout, if the device allows so much.
pub const MAX_PUSH_CONSTANT_BYTES: u32 = 256;

/// A module and how one stage uses it.
#[derive(Clone, Debug)]
pub struct Shader {
    pub stage: vk::ShaderStageFlags,
    pub spirv: Vec<u32>,
    pub entry_point: CString,
    /// The id and bytes of each specialisation constant.
    pub constants: Vec<(u32, Vec<u8>)>,
    pub flags: vk::PipelineShaderStageCreateFlags,
    pub required_subgroup_size: Option<u32>,
}

impl Shader {
    /// The module's `main`, unspecialised.
    pub fn new(stage: vk::ShaderStageFlags, spirv: Vec<u32>) -> Self {
        Self {
            stage,
            spirv,
            entry_point: c"main".into(),
            constants: Vec::new(),
            flags: vk::PipelineShaderStageCreateFlags::empty(),
            required_subgroup_size: None,
        }
    }

    pub fn with_constant<T: Pod>(mut self, id: u32, value: T) -> Self {
        self.constants.push((id, bytemuck::bytes_of(&value).to_vec()));
        self
    }
}

/// A pipeline, with its layout. Push constants reach every stage.
#[derive(Clone)]
pub struct Pipeline {
    pub(crate) handle: Owned<vk::Pipeline>,
    pub(crate) layout: PipelineLayout,
    pub(crate) bind_point: vk::PipelineBindPoint,
}

#[derive(Clone)]
pub(crate) struct PipelineLayout {
    pub handle: Owned<vk::PipelineLayout>,
    _sets: Vec<Owned<vk::DescriptorSetLayout>>,
}

impl Pipeline {
    pub fn raw(&self) -> vk::Pipeline {
        self.handle.raw()
    }

    pub fn layout(&self) -> vk::PipelineLayout {
        self.layout.handle.raw()
    }
}

impl Gpu {
    /// A compute pipeline for sets like `sets`, numbered from 0.
    pub fn compute_pipeline(&self, shader: &Shader, sets: &[&DescriptorSet]) -> Result<Pipeline> {
        let layout = self.pipeline_layout(sets)?;
        let handle = self.with_stages(std::slice::from_ref(shader), |stages| {
            let info = vk::ComputePipelineCreateInfo::default()
                .stage(stages[0])
                .layout(layout.handle.raw());
            // SAFETY: the module and the layout are alive.
            unsafe {
                let created =
                    self.raw().create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
                self.adopt(
                    "vkCreateComputePipelines",
                    only_pipeline(created),
                    ash::Device::destroy_pipeline,
                )
            }
        })?;
        Ok(Pipeline { handle, layout, bind_point: vk::PipelineBindPoint::COMPUTE })
    }

    pub fn shader_module(&self, spirv: &[u32]) -> Result<Owned<vk::ShaderModule>> {
        let info = vk::ShaderModuleCreateInfo::default().code(spirv);
        // SAFETY: the words outlive the call.
        unsafe {
            self.adopt(
                "vkCreateShaderModule",
                self.raw().create_shader_module(&info, None),
                ash::Device::destroy_shader_module,
            )
        }
    }

    pub(crate) fn pipeline_layout(&self, sets: &[&DescriptorSet]) -> Result<PipelineLayout> {
        let layouts: Vec<_> = sets.iter().map(|set| set.layout()).collect();
        let push_constants = [vk::PushConstantRange::default()
            .stage_flags(vk::ShaderStageFlags::ALL)
            .size(self.properties().limits.max_push_constants_size.min(MAX_PUSH_CONSTANT_BYTES))];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&layouts)
            .push_constant_ranges(&push_constants);
        // SAFETY: the set layouts are kept alive with the result.
        let handle = unsafe {
            self.adopt(
                "vkCreatePipelineLayout",
                self.raw().create_pipeline_layout(&info, None),
                ash::Device::destroy_pipeline_layout,
            )
        }?;
        Ok(PipelineLayout { handle, _sets: sets.iter().map(|set| set.layout.clone()).collect() })
    }

    /// Calls `create` with the Vulkan description of each stage, whose modules live that long.
    pub fn with_stages<T>(
        &self,
        shaders: &[Shader],
        create: impl FnOnce(&[vk::PipelineShaderStageCreateInfo]) -> Result<T>,
    ) -> Result<T> {
        let modules = shaders
            .iter()
            .map(|shader| self.shader_module(&shader.spirv))
            .collect::<Result<Vec<_>>>()?;
        let constants: Vec<_> = shaders.iter().map(pack_constants).collect();
        let specialisations: Vec<_> = (constants.iter())
            .map(|(entries, data)| {
                vk::SpecializationInfo::default().map_entries(entries).data(data)
            })
            .collect();
        let mut sizes =
            vec![vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default(); shaders.len()];
        let stages: Vec<_> = (shaders.iter().zip(&mut sizes).enumerate())
            .map(|(index, (shader, size))| {
                let stage = vk::PipelineShaderStageCreateInfo::default()
                    .flags(shader.flags)
                    .stage(shader.stage)
                    .module(modules[index].raw())
                    .name(&shader.entry_point)
                    .specialization_info(&specialisations[index]);
                let Some(required) = shader.required_subgroup_size else {
                    return stage;
                };
                size.required_subgroup_size = required;
                stage.push_next(size)
            })
            .collect();
        create(&stages)
    }
}

fn pack_constants(shader: &Shader) -> (Vec<vk::SpecializationMapEntry>, Vec<u8>) {
    let mut entries = Vec::new();
    let mut data = Vec::new();
    for (id, bytes) in &shader.constants {
        entries.push(vk::SpecializationMapEntry {
            constant_id: *id,
            offset: data.len() as u32,
            size: bytes.len(),
        });
        data.extend(bytes);
    }
    (entries, data)
}

pub(crate) fn only_pipeline(
    created: Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>,
) -> Result<vk::Pipeline, vk::Result> {
    created.map(|pipelines| pipelines[0]).map_err(|(_, error)| error)
}

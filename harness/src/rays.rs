//! Ray-tracing pipelines (`VK_KHR_ray_tracing_pipeline`), each with its shader binding table.

use anyhow::{Context, Result};
use ash::vk::{self, RayTracingShaderGroupTypeKHR as GroupType, ShaderStageFlags as Stage};

use crate::pipeline::only_pipeline;
use crate::{Buffer, Commands, DescriptorSet, Gpu, Pipeline, Shader};

/// A record has a handle, then zeros that a program may overwrite. This suits every device's alignments.
pub const RECORD_BYTES: usize = 64;

#[derive(Clone)]
pub struct RayPipeline {
    pub pipeline: Pipeline,
    /// The records of the ray generation, miss, hit and callable groups, each kind in the order given.
    pub tables: [Buffer; 4],
}

fn table_of(group: &[Shader]) -> usize {
    match group.first().map(|shader| shader.stage) {
        Some(Stage::RAYGEN_KHR) => 0,
        Some(Stage::MISS_KHR) => 1,
        Some(Stage::CALLABLE_KHR) => 3,
        _ => 2,
    }
}

fn group_info(
    group: &[Shader],
    first_stage: u32,
) -> vk::RayTracingShaderGroupCreateInfoKHR<'static> {
    let index_of = |stages: Stage| {
        let position = group.iter().position(|shader| stages.contains(shader.stage));
        position.map_or(vk::SHADER_UNUSED_KHR, |position| first_stage + position as u32)
    };
    let info = vk::RayTracingShaderGroupCreateInfoKHR::default()
        .general_shader(index_of(Stage::RAYGEN_KHR | Stage::MISS_KHR | Stage::CALLABLE_KHR))
        .closest_hit_shader(index_of(Stage::CLOSEST_HIT_KHR))
        .any_hit_shader(index_of(Stage::ANY_HIT_KHR))
        .intersection_shader(index_of(Stage::INTERSECTION_KHR));
    info.ty(match (info.general_shader, info.intersection_shader) {
        (vk::SHADER_UNUSED_KHR, vk::SHADER_UNUSED_KHR) => GroupType::TRIANGLES_HIT_GROUP,
        (vk::SHADER_UNUSED_KHR, _) => GroupType::PROCEDURAL_HIT_GROUP,
        _ => GroupType::GENERAL,
    })
}

impl Gpu {
    /// `recursion` is how deeply rays are traced.
    pub fn ray_pipeline(
        &self,
        groups: &[&[Shader]],
        sets: &[&DescriptorSet],
        recursion: u32,
    ) -> Result<RayPipeline> {
        let layout = self.pipeline_layout(sets)?;
        let commands = &self.extension_commands().rays;
        let mut shaders = Vec::new();
        let mut infos = Vec::new();
        for group in groups {
            infos.push(group_info(group, shaders.len() as u32));
            shaders.extend_from_slice(group);
        }
        let handle = self.with_stages(&shaders, |stages| {
            let info = vk::RayTracingPipelineCreateInfoKHR::default()
                .stages(stages)
                .groups(&infos)
                .max_pipeline_ray_recursion_depth(recursion)
                .layout(layout.handle.raw());
            // SAFETY: the modules and the layout are alive.
            unsafe {
                let created = commands.create_ray_tracing_pipelines(
                    Default::default(),
                    Default::default(),
                    &[info],
                    None,
                );
                self.adopt(
                    "vkCreateRayTracingPipelinesKHR",
                    only_pipeline(created),
                    ash::Device::destroy_pipeline,
                )
            }
        })?;

        let properties: vk::PhysicalDeviceRayTracingPipelinePropertiesKHR = self.query_properties();
        let size = properties.shader_group_handle_size as usize;
        // SAFETY: the pipeline has this many groups.
        let handles = unsafe {
            commands.get_ray_tracing_shader_group_handles(
                handle.raw(),
                0,
                groups.len() as u32,
                groups.len() * size,
            )
        };
        let mut records: [Vec<u8>; 4] = Default::default();
        for (group, handle) in
            groups.iter().zip(handles.context("vkGetRayTracingShaderGroupHandlesKHR")?.chunks(size))
        {
            let table = &mut records[table_of(group)];
            table.extend(handle);
            table.resize(table.len().next_multiple_of(RECORD_BYTES), 0);
        }
        let [generation, miss, hit, callable] = records.map(|table| self.buffer_with(&table));
        Ok(RayPipeline {
            pipeline: Pipeline {
                handle,
                layout,
                bind_point: vk::PipelineBindPoint::RAY_TRACING_KHR,
            },
            tables: [generation?, miss?, hit?, callable?],
        })
    }
}

impl Commands {
    /// Launches the first ray generation shader of `rays`, whose pipeline is bound.
    pub fn trace_rays(&mut self, rays: &RayPipeline, [width, height, depth]: [u32; 3]) {
        self.keep(rays);
        let [mut generation, miss, hit, callable] =
            rays.tables.each_ref().map(|table| match table.size() {
                0 => Default::default(),
                size => vk::StridedDeviceAddressRegionKHR {
                    device_address: table.device_address(),
                    stride: RECORD_BYTES as u64,
                    size: size as u64,
                },
            });
        generation.size = generation.stride;
        let commands = &self.gpu.extension_commands().rays;
        // SAFETY: the command buffer is recording, and keeps the tables.
        unsafe {
            commands.cmd_trace_rays(
                self.handle,
                &generation,
                &miss,
                &hit,
                &callable,
                width,
                height,
                depth,
            )
        };
        self.barrier();
    }
}

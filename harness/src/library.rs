//! Makes a graphics pipeline whole, or by linking a library for each of its four parts.

use anyhow::Result;
use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Part};

use crate::Gpu;
use crate::gpu::Owned;
use crate::pipeline::only_pipeline;

impl Gpu {
    /// # Safety
    /// Everything that `info` names is alive.
    pub(crate) unsafe fn create_graphics(
        &self,
        info: vk::GraphicsPipelineCreateInfo,
    ) -> Result<Owned<vk::Pipeline>> {
        // SAFETY: the caller's contract.
        unsafe {
            let created =
                self.raw().create_graphics_pipelines(vk::PipelineCache::null(), &[info], None);
            self.adopt(
                "vkCreateGraphicsPipelines",
                only_pipeline(created),
                ash::Device::destroy_pipeline,
            )
        }
    }

    /// # Safety
    /// As for [`Self::create_graphics`].
    pub(crate) unsafe fn link_graphics(
        &self,
        info: vk::GraphicsPipelineCreateInfo,
        stages: &[vk::PipelineShaderStageCreateInfo],
    ) -> Result<Owned<vk::Pipeline>> {
        let (fragment, earlier): (Vec<_>, Vec<_>) =
            stages.iter().partition(|each| each.stage == vk::ShaderStageFlags::FRAGMENT);
        let mut libraries = Vec::new();
        for (part, stages) in [
            (Part::VERTEX_INPUT_INTERFACE, &[][..]),
            (Part::PRE_RASTERIZATION_SHADERS, &earlier),
            (Part::FRAGMENT_SHADER, &fragment),
            (Part::FRAGMENT_OUTPUT_INTERFACE, &[]),
        ] {
            let mut part = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(part);
            let flags = info.flags | vk::PipelineCreateFlags::LIBRARY_KHR;
            let library = info.flags(flags).stages(stages).push_next(&mut part);
            // SAFETY: the caller's contract.
            libraries.push(unsafe { self.create_graphics(library) }?);
        }
        let handles: Vec<_> = libraries.iter().map(Owned::raw).collect();
        let mut linked = vk::PipelineLibraryCreateInfoKHR::default().libraries(&handles);
        let whole = vk::GraphicsPipelineCreateInfo::default().layout(info.layout);
        // SAFETY: the libraries live until the end of this function.
        unsafe { self.create_graphics(whole.push_next(&mut linked)) }
    }
}

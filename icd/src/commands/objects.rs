//! The commands of devices and queues.

use super::command_groups;
use crate::api::*;
use crate::boundary::entry_point;

command_groups! {
    Device [(1, 0)] {
        PFN_vkGetDeviceProcAddr / 2 => super::device_proc_addr,
        PFN_vkDestroyDevice / 2 => device::destroy,
        PFN_vkGetDeviceQueue / 4 => device::queue,
        PFN_vkQueueSubmit / 4 => submit::submit,
        PFN_vkQueueWaitIdle / 1 => submit::wait_idle,
        PFN_vkDeviceWaitIdle / 1 => device::wait_idle,
        PFN_vkAllocateMemory / 4 => memory::allocate,
        PFN_vkFreeMemory / 3 => memory::free,
        PFN_vkMapMemory / 6 => memory::map,
        PFN_vkUnmapMemory / 2 => memory::unmap,
        PFN_vkFlushMappedMemoryRanges / 3 => memory::synchronize_ranges,
        PFN_vkInvalidateMappedMemoryRanges / 3 => memory::synchronize_ranges,
        PFN_vkGetDeviceMemoryCommitment / 3 => memory::commitment,
        PFN_vkBindBufferMemory / 4 => memory::bind_buffer,
        PFN_vkBindImageMemory / 4 => memory::bind_image,
        PFN_vkGetBufferMemoryRequirements / 3 => memory::buffer_requirements,
        PFN_vkGetImageMemoryRequirements / 3 => memory::image_requirements,
        PFN_vkGetImageSparseMemoryRequirements / 4 => sparse::requirements,
        PFN_vkQueueBindSparse / 4 => sparse::bind,
        PFN_vkCreateFence / 4 => sync::create_fence,
        PFN_vkDestroyFence / 3 => destroy,
        PFN_vkResetFences / 3 => sync::reset_fences,
        PFN_vkGetFenceStatus / 2 => sync::fence_status,
        PFN_vkWaitForFences / 5 => sync::wait_for_fences,
        PFN_vkCreateSemaphore / 4 => sync::create_semaphore,
        PFN_vkDestroySemaphore / 3 => destroy,
        PFN_vkCreateEvent / 4 => sync::create_event,
        PFN_vkDestroyEvent / 3 => destroy,
        PFN_vkGetEventStatus / 2 => sync::event_status,
        PFN_vkSetEvent / 2 => sync::set_event,
        PFN_vkResetEvent / 2 => sync::reset_event,
        PFN_vkCreateQueryPool / 4 => query::create_pool,
        PFN_vkDestroyQueryPool / 3 => destroy,
        PFN_vkGetQueryPoolResults / 8 => query::results,
        PFN_vkCreateBuffer / 4 => resource::create_buffer,
        PFN_vkDestroyBuffer / 3 => descriptor_buffer::destroy_buffer,
        PFN_vkCreateBufferView / 4 => resource::create_buffer_view,
        PFN_vkDestroyBufferView / 3 => destroy,
        PFN_vkCreateImage / 4 => resource::create_image,
        PFN_vkDestroyImage / 3 => destroy,
        PFN_vkGetImageSubresourceLayout / 4 => resource::subresource_layout,
        PFN_vkCreateImageView / 4 => resource::create_image_view,
        PFN_vkDestroyImageView / 3 => descriptor_buffer::destroy_image_view,
        PFN_vkCreateShaderModule / 4 => pipeline::create_shader_module,
        PFN_vkDestroyShaderModule / 3 => destroy,
        PFN_vkCreatePipelineCache / 4 => pipeline::create_cache,
        PFN_vkDestroyPipelineCache / 3 => destroy,
        PFN_vkGetPipelineCacheData / 4 => pipeline::cache_data,
        PFN_vkMergePipelineCaches / 4 => pipeline::merge_caches,
        PFN_vkCreateGraphicsPipelines / 6 => graphics_pipeline::create,
        PFN_vkCreateComputePipelines / 6 => pipeline::create_compute,
        PFN_vkDestroyPipeline / 3 => destroy,
        PFN_vkCreatePipelineLayout / 4 => pipeline::create_layout,
        PFN_vkDestroyPipelineLayout / 3 => destroy,
        PFN_vkCreateSampler / 4 => resource::create_sampler,
        PFN_vkDestroySampler / 3 => descriptor_buffer::destroy_sampler,
        PFN_vkCreateDescriptorSetLayout / 4 => descriptor::create_layout,
        PFN_vkDestroyDescriptorSetLayout / 3 => destroy,
        PFN_vkCreateDescriptorPool / 4 => descriptor::create_pool,
        PFN_vkDestroyDescriptorPool / 3 => destroy,
        PFN_vkResetDescriptorPool / 3 => descriptor::reset_pool,
        PFN_vkAllocateDescriptorSets / 3 => descriptor::allocate_sets,
        PFN_vkFreeDescriptorSets / 4 => descriptor::free_sets,
        PFN_vkUpdateDescriptorSets / 5 => descriptor_update::update_sets,
        PFN_vkCreateFramebuffer / 4 => render_pass::create_framebuffer,
        PFN_vkDestroyFramebuffer / 3 => destroy,
        PFN_vkCreateRenderPass / 4 => render_pass::create,
        PFN_vkDestroyRenderPass / 3 => destroy,
        PFN_vkGetRenderAreaGranularity / 3 => render_pass::granularity,
        PFN_vkCreateCommandPool / 4 => command_pool::create,
        PFN_vkDestroyCommandPool / 3 => destroy,
        PFN_vkResetCommandPool / 3 => command_pool::reset,
        PFN_vkAllocateCommandBuffers / 3 => command_pool::allocate,
        PFN_vkFreeCommandBuffers / 4 => command_pool::free,
    }
    Device [(1, 1), khr::bind_memory2] {
        PFN_vkBindBufferMemory2 / 3 => memory::bind_buffers,
        PFN_vkBindImageMemory2 / 3 => memory::bind_images,
    }
    Device [(1, 1), khr::device_group] {
        PFN_vkGetDeviceGroupPeerMemoryFeatures / 5 => memory::peer_features,
    }
    Device [(1, 1), khr::get_memory_requirements2] {
        PFN_vkGetImageMemoryRequirements2 / 3 => memory::image_requirements2,
        PFN_vkGetBufferMemoryRequirements2 / 3 => memory::buffer_requirements2,
        PFN_vkGetImageSparseMemoryRequirements2 / 4 => sparse::requirements2,
    }
    Device [(1, 1), khr::maintenance1] {
        PFN_vkTrimCommandPool / 3 => command_pool::trim,
    }
    Device [(1, 1)] {
        PFN_vkGetDeviceQueue2 / 3 => device::queue2,
    }
    Device [(1, 1), khr::sampler_ycbcr_conversion] {
        PFN_vkCreateSamplerYcbcrConversion / 4 => resource::create_ycbcr_conversion,
        PFN_vkDestroySamplerYcbcrConversion / 3 => destroy,
    }
    Device [(1, 1), khr::descriptor_update_template] {
        PFN_vkCreateDescriptorUpdateTemplate / 4 => descriptor_update::create_template,
        PFN_vkDestroyDescriptorUpdateTemplate / 3 => destroy,
        PFN_vkUpdateDescriptorSetWithTemplate / 4 => descriptor_update::update_with_template,
    }
    Device [(1, 1), khr::maintenance3] {
        PFN_vkGetDescriptorSetLayoutSupport / 3 => descriptor::layout_support,
    }
    Device [(1, 2), khr::create_renderpass2] {
        PFN_vkCreateRenderPass2 / 4 => render_pass::create2,
    }
    Device [(1, 2), ext::host_query_reset] {
        PFN_vkResetQueryPool / 4 => query::reset,
    }
    Device [(1, 2), khr::timeline_semaphore] {
        PFN_vkGetSemaphoreCounterValue / 3 => sync::semaphore_value,
        PFN_vkWaitSemaphores / 3 => sync::wait_for_semaphores,
        PFN_vkSignalSemaphore / 2 => sync::signal_semaphore,
    }
    Device [(1, 2), khr::buffer_device_address] {
        PFN_vkGetBufferDeviceAddress / 2 => descriptor_buffer::buffer_address,
        PFN_vkGetBufferOpaqueCaptureAddress / 2 => memory::capture_address,
        PFN_vkGetDeviceMemoryOpaqueCaptureAddress / 2 => memory::capture_address,
    }
    Device [(1, 3), ext::private_data] {
        PFN_vkCreatePrivateDataSlot / 4 => private_data::create_slot,
        PFN_vkDestroyPrivateDataSlot / 3 => destroy,
        PFN_vkSetPrivateData / 5 => private_data::set,
        PFN_vkGetPrivateData / 5 => private_data::get,
    }
    Device [(1, 3), khr::synchronization2] {
        PFN_vkQueueSubmit2 / 4 => submit::submit2,
    }
    Device [(1, 3), khr::maintenance4] {
        PFN_vkGetDeviceBufferMemoryRequirements / 3 => memory::device_buffer_requirements,
        PFN_vkGetDeviceImageMemoryRequirements / 3 => memory::device_image_requirements,
        PFN_vkGetDeviceImageSparseMemoryRequirements / 4 => sparse::device_requirements,
    }
    Device [ext::debug_utils] {
        PFN_vkSetDebugUtilsObjectNameEXT / 2 => debug::set_name,
        PFN_vkSetDebugUtilsObjectTagEXT / 2 => debug::set_tag,
        PFN_vkQueueBeginDebugUtilsLabelEXT / 2 => debug::put_label,
        PFN_vkQueueEndDebugUtilsLabelEXT / 1 => debug::end_label,
        PFN_vkQueueInsertDebugUtilsLabelEXT / 2 => debug::put_label,
    }
    Device [ext::calibrated_timestamps, khr::calibrated_timestamps] {
        PFN_vkGetCalibratedTimestampsKHR / 5 => query::calibrated_timestamps,
    }
    Device [ext::shader_object] {
        PFN_vkCreateShadersEXT / 5 => shader_object::create,
        PFN_vkDestroyShaderEXT / 3 => destroy,
        PFN_vkGetShaderBinaryDataEXT / 4 => shader_object::binary_data,
    }
    Device [(1, 4), khr::map_memory2] {
        PFN_vkMapMemory2KHR / 3 => memory::map2,
        PFN_vkUnmapMemory2KHR / 2 => memory::unmap2,
    }
    Device [(1, 4), khr::maintenance5] {
        PFN_vkGetRenderingAreaGranularityKHR / 3 => render_pass::granularity,
        PFN_vkGetDeviceImageSubresourceLayoutKHR / 3 => resource::device_subresource_layout,
    }
}

//! The commands of descriptor buffers.

use super::command_groups;
use crate::api::descriptor_buffer::*;
use crate::boundary::entry_point;

command_groups! {
    Device [ext::descriptor_buffer] {
        PFN_vkGetDescriptorSetLayoutSizeEXT / 3 => layout_size,
        PFN_vkGetDescriptorSetLayoutBindingOffsetEXT / 4 => binding_offset,
        PFN_vkGetDescriptorEXT / 4 => get,
        PFN_vkGetBufferOpaqueCaptureDescriptorDataEXT / 3 => capture_data,
        PFN_vkGetImageOpaqueCaptureDescriptorDataEXT / 3 => capture_data,
        PFN_vkGetImageViewOpaqueCaptureDescriptorDataEXT / 3 => capture_data,
        PFN_vkGetSamplerOpaqueCaptureDescriptorDataEXT / 3 => capture_data,
        PFN_vkGetAccelerationStructureOpaqueCaptureDescriptorDataEXT / 3 => capture_data,
        PFN_vkCmdBindDescriptorBuffersEXT / 3 => bind_buffers,
        PFN_vkCmdSetDescriptorBufferOffsetsEXT / 7 => set_offsets,
        PFN_vkCmdBindDescriptorBufferEmbeddedSamplersEXT / 4 => bind_embedded_samplers,
        // These two need maintenance 6 as well.
        PFN_vkCmdSetDescriptorBufferOffsets2EXT / 2 => set_offsets2,
        PFN_vkCmdBindDescriptorBufferEmbeddedSamplers2EXT / 2 => bind_embedded_samplers2,
    }
}

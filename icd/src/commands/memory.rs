//! The commands of the extensions that reach memory from outside the device.

use super::command_groups;
use crate::api::*;
use crate::boundary::entry_point;

command_groups! {
    Device [(1, 4), ext::host_image_copy] {
        PFN_vkCopyMemoryToImageEXT / 2 => host_copy::memory_to_image,
        PFN_vkCopyImageToMemoryEXT / 2 => host_copy::image_to_memory,
        PFN_vkCopyImageToImageEXT / 2 => host_copy::image_to_image,
        PFN_vkTransitionImageLayoutEXT / 3 => host_copy::transition_layouts,
    }
    Device [(1, 4), khr::maintenance5, ext::host_image_copy] {
        PFN_vkGetImageSubresourceLayout2KHR / 4 => resource::subresource_layout2,
    }
    Device [ext::pageable_device_local_memory] {
        PFN_vkSetDeviceMemoryPriorityEXT / 3 => memory::set_priority,
    }
}

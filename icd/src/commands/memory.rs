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
    Device [ext::external_memory_host] {
        PFN_vkGetMemoryHostPointerPropertiesEXT / 4 => external::host_pointer_properties,
    }
    Device [khr::external_memory_fd] {
        PFN_vkGetMemoryFdKHR / 3 => external::export_memory,
        PFN_vkGetMemoryFdPropertiesKHR / 4 => external::file_properties,
    }
    Device [khr::external_fence_fd] {
        PFN_vkGetFenceFdKHR / 3 => external::export_fence,
        PFN_vkImportFenceFdKHR / 2 => external::import_fence,
    }
    Device [khr::external_semaphore_fd] {
        PFN_vkGetSemaphoreFdKHR / 3 => external::export_semaphore,
        PFN_vkImportSemaphoreFdKHR / 2 => external::import_semaphore,
    }
    Device [ext::pageable_device_local_memory] {
        PFN_vkSetDeviceMemoryPriorityEXT / 3 => memory::set_priority,
    }
}

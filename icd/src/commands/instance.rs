//! The commands that need no device.

use super::command_groups;
use crate::api::*;
use crate::boundary::entry_point;

command_groups! {
    Global [(1, 0)] {
        PFN_vkCreateInstance / 3 => instance::create,
        PFN_vkGetInstanceProcAddr / 2 => super::instance_proc_addr,
        PFN_vkEnumerateInstanceExtensionProperties / 3 => instance::instance_extensions,
        PFN_vkEnumerateInstanceLayerProperties / 2 => instance::instance_layers,
    }
    Instance [(1, 0)] {
        PFN_vkDestroyInstance / 2 => instance::destroy,
        PFN_vkEnumeratePhysicalDevices / 3 => instance::physical_devices,
    }
    PhysicalDevice [(1, 0)] {
        PFN_vkGetPhysicalDeviceFeatures / 2 => physical_device::features,
        PFN_vkGetPhysicalDeviceFormatProperties / 3 => physical_device::format_properties,
        PFN_vkGetPhysicalDeviceImageFormatProperties / 7 =>
            physical_device::image_format_properties,
        PFN_vkGetPhysicalDeviceProperties / 2 => properties::properties,
        PFN_vkGetPhysicalDeviceQueueFamilyProperties / 3 => physical_device::queue_families,
        PFN_vkGetPhysicalDeviceMemoryProperties / 2 => physical_device::memory_properties,
        PFN_vkCreateDevice / 4 => device::create,
        PFN_vkEnumerateDeviceExtensionProperties / 4 => instance::device_extensions,
        PFN_vkEnumerateDeviceLayerProperties / 3 => empty_list,
        PFN_vkGetPhysicalDeviceSparseImageFormatProperties / 8 => sparse::format_properties,
    }
    Global [(1, 1)] {
        PFN_vkEnumerateInstanceVersion / 1 => instance::version,
    }
    Instance [(1, 1), khr::device_group_creation] {
        PFN_vkEnumeratePhysicalDeviceGroups / 3 => instance::physical_device_groups,
    }
    PhysicalDevice [(1, 1), khr::get_physical_device_properties2] {
        PFN_vkGetPhysicalDeviceFeatures2 / 2 => physical_device::features2,
        PFN_vkGetPhysicalDeviceProperties2 / 2 => properties::properties2,
        PFN_vkGetPhysicalDeviceFormatProperties2 / 3 => physical_device::format_properties2,
        PFN_vkGetPhysicalDeviceImageFormatProperties2 / 3 =>
            physical_device::image_format_properties2,
        PFN_vkGetPhysicalDeviceQueueFamilyProperties2 / 3 => physical_device::queue_families2,
        PFN_vkGetPhysicalDeviceMemoryProperties2 / 2 => physical_device::memory_properties2,
        PFN_vkGetPhysicalDeviceSparseImageFormatProperties2 / 4 => sparse::format_properties2,
    }
    PhysicalDevice [(1, 1), khr::external_memory_capabilities] {
        PFN_vkGetPhysicalDeviceExternalBufferProperties / 3 => external::buffer_properties,
    }
    PhysicalDevice [(1, 1), khr::external_fence_capabilities] {
        PFN_vkGetPhysicalDeviceExternalFenceProperties / 3 => external::fence_properties,
    }
    PhysicalDevice [(1, 1), khr::external_semaphore_capabilities] {
        PFN_vkGetPhysicalDeviceExternalSemaphoreProperties / 3 => external::semaphore_properties,
    }
    PhysicalDevice [(1, 3), ext::tooling_info] {
        PFN_vkGetPhysicalDeviceToolProperties / 3 => empty_list,
    }
    Instance [ext::debug_utils] {
        PFN_vkCreateDebugUtilsMessengerEXT / 4 => debug::create_messenger,
        PFN_vkDestroyDebugUtilsMessengerEXT / 3 => debug::destroy_messenger,
        PFN_vkSubmitDebugUtilsMessageEXT / 4 => debug::submit_message,
    }
    PhysicalDevice [khr::cooperative_matrix] {
        PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR / 3 => physical_device::cooperative_matrices,
    }
    PhysicalDevice [nv::cooperative_matrix2] {
        PFN_vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV / 3 => empty_list,
    }
    PhysicalDevice [ext::sample_locations] {
        PFN_vkGetPhysicalDeviceMultisamplePropertiesEXT / 3 => properties::multisample_properties,
    }
    PhysicalDevice [ext::calibrated_timestamps, khr::calibrated_timestamps] {
        PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR / 3 => physical_device::time_domains,
    }
}

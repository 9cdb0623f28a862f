//! The commands of surfaces and swapchains.

use super::command_groups;
use crate::api::*;
use crate::boundary::entry_point;

command_groups! {
    Instance [khr::surface] {
        PFN_vkDestroySurfaceKHR / 3 => surface::destroy,
    }
    Instance [ext::headless_surface] {
        PFN_vkCreateHeadlessSurfaceEXT / 4 => surface::create_headless,
    }
    #[cfg(unix)]
    Instance [khr::xcb_surface] {
        PFN_vkCreateXcbSurfaceKHR / 4 => surface::linux::create_xcb,
    }
    #[cfg(unix)]
    Instance [khr::xlib_surface] {
        PFN_vkCreateXlibSurfaceKHR / 4 => surface::linux::create_xlib,
    }
    #[cfg(unix)]
    Instance [khr::wayland_surface] {
        PFN_vkCreateWaylandSurfaceKHR / 4 => surface::linux::create_wayland,
    }
    PhysicalDevice [khr::surface] {
        PFN_vkGetPhysicalDeviceSurfaceSupportKHR / 4 => surface::support,
        PFN_vkGetPhysicalDeviceSurfaceCapabilitiesKHR / 3 => surface::capabilities,
        PFN_vkGetPhysicalDeviceSurfaceFormatsKHR / 4 => surface::formats,
        PFN_vkGetPhysicalDeviceSurfacePresentModesKHR / 4 => surface::present_modes,
    }
    PhysicalDevice [khr::get_surface_capabilities2] {
        PFN_vkGetPhysicalDeviceSurfaceCapabilities2KHR / 3 => surface::capabilities2,
        PFN_vkGetPhysicalDeviceSurfaceFormats2KHR / 4 => surface::formats2,
    }
    #[cfg(unix)]
    PhysicalDevice [khr::xcb_surface] {
        PFN_vkGetPhysicalDeviceXcbPresentationSupportKHR / 4 => surface::linux::xcb_support,
    }
    #[cfg(unix)]
    PhysicalDevice [khr::xlib_surface] {
        PFN_vkGetPhysicalDeviceXlibPresentationSupportKHR / 4 => surface::linux::xlib_support,
    }
    #[cfg(unix)]
    PhysicalDevice [khr::wayland_surface] {
        PFN_vkGetPhysicalDeviceWaylandPresentationSupportKHR / 3 => surface::linux::wayland_support,
    }
    #[cfg(windows)]
    Instance [khr::win32_surface] {
        PFN_vkCreateWin32SurfaceKHR / 4 => surface::windows::create,
    }
    #[cfg(windows)]
    PhysicalDevice [khr::win32_surface] {
        PFN_vkGetPhysicalDeviceWin32PresentationSupportKHR / 2 => surface::windows::support,
    }
    PhysicalDevice [khr::swapchain] {
        PFN_vkGetPhysicalDevicePresentRectanglesKHR / 4 => surface::present_rectangles,
    }
    Device [khr::swapchain] {
        PFN_vkCreateSwapchainKHR / 4 => swapchain::create,
        PFN_vkDestroySwapchainKHR / 3 => destroy,
        PFN_vkGetSwapchainImagesKHR / 4 => swapchain::images,
        PFN_vkAcquireNextImageKHR / 6 => swapchain::acquire,
        PFN_vkAcquireNextImage2KHR / 3 => swapchain::acquire2,
        PFN_vkQueuePresentKHR / 2 => swapchain::present,
        PFN_vkGetDeviceGroupPresentCapabilitiesKHR / 2 => swapchain::group_capabilities,
        PFN_vkGetDeviceGroupSurfacePresentModesKHR / 3 => swapchain::group_present_modes,
    }
    Device [ext::swapchain_maintenance1] {
        PFN_vkReleaseSwapchainImagesEXT / 2 => swapchain::release,
    }
    Device [khr::present_wait] {
        PFN_vkWaitForPresentKHR / 4 => swapchain::wait_for_present,
    }
    Device [ext::hdr_metadata] {
        PFN_vkSetHdrMetadataEXT / 4 => swapchain::set_hdr_metadata,
    }
}

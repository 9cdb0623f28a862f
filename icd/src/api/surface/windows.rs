//! The surfaces of Windows.

use ash::prelude::VkResult;
use ash::vk;

use super::hand_out_window;
use crate::api::Allocator;
use crate::present::win32::Win32Window;

pub fn create(
    _: vk::Instance,
    info: &vk::Win32SurfaceCreateInfoKHR<'_>,
    allocator: Allocator,
    out: &mut vk::SurfaceKHR,
) -> VkResult<()> {
    hand_out_window(out, allocator, Win32Window(info.hwnd))
}

pub fn support(_: vk::PhysicalDevice, _: u32) -> vk::Bool32 {
    vk::TRUE
}

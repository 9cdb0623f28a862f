//! The surfaces of X11 and Wayland.

use std::ffi::c_void;

use ash::prelude::VkResult;
use ash::vk;

use super::{hand_out_window, reported};
use crate::api::Allocator;
use crate::api::instance::{Instance, PhysicalDevice};
use crate::boundary::AsIs;
use crate::present::wayland::{Compositor, WaylandWindow};
use crate::present::x11::Server;

pub unsafe fn create_xcb(
    instance: &Instance,
    info: &vk::XcbSurfaceCreateInfoKHR<'_>,
    allocator: Allocator,
    out: &mut vk::SurfaceKHR,
) -> VkResult<()> {
    let server = reported(&instance.messengers, Server::of_xcb(info.connection))?;
    hand_out_window(out, allocator, server.window(info.window))
}

pub unsafe fn create_xlib(
    instance: &Instance,
    info: &vk::XlibSurfaceCreateInfoKHR<'_>,
    allocator: Allocator,
    out: &mut vk::SurfaceKHR,
) -> VkResult<()> {
    let server = reported(&instance.messengers, Server::of_xlib(info.dpy))?;
    hand_out_window(out, allocator, server.window(info.window as u32))
}

pub unsafe fn create_wayland(
    instance: &Instance,
    info: &vk::WaylandSurfaceCreateInfoKHR<'_>,
    allocator: Allocator,
    out: &mut vk::SurfaceKHR,
) -> VkResult<()> {
    let window = reported(&instance.messengers, WaylandWindow::new(info.display, info.surface))?;
    hand_out_window(out, allocator, window)
}

pub unsafe fn xcb_support(
    device: &PhysicalDevice,
    _: u32,
    AsIs(connection): AsIs<*mut c_void>,
    visual: vk::xcb_visualid_t,
) -> vk::Bool32 {
    let server = reported(&device.messengers, Server::of_xcb(connection));
    server.is_ok_and(|server| server.supports(visual)).into()
}

pub unsafe fn xlib_support(
    device: &PhysicalDevice,
    _: u32,
    AsIs(display): AsIs<*mut c_void>,
    visual: vk::VisualID,
) -> vk::Bool32 {
    let server = reported(&device.messengers, Server::of_xlib(display));
    server.is_ok_and(|server| server.supports(visual)).into()
}

pub unsafe fn wayland_support(
    device: &PhysicalDevice,
    _: u32,
    AsIs(display): AsIs<*mut c_void>,
) -> vk::Bool32 {
    let layouts = Compositor::new(display).and_then(|compositor| compositor.layouts());
    reported(&device.messengers, layouts).is_ok_and(|layouts| !layouts.is_empty()).into()
}

//! Win32 windows: what they show, and what happens when they change or go.

use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::HWND;
use windows_sys::Win32::Graphics::Gdi::{GetDC, GetPixel, ReleaseDC};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    CreateWindowExW, DestroyWindow, MoveWindow, WS_EX_TOPMOST, WS_POPUP, WS_VISIBLE,
};

use super::*;

/// Its rows need padding.
const SIZE: [u32; 2] = [13, 7];

/// Each test has its own place on the screen, so that none covers another's window.
fn open_window(gpu: &Gpu, left: i32) -> (HWND, Surface<'_>) {
    let [width, height] = SIZE.map(|side| side as i32);
    let class = windows_sys::w!("STATIC");
    let style = WS_POPUP | WS_VISIBLE;
    let platform = khr::win32_surface::Instance::new(gpu.entry(), gpu.instance());
    // SAFETY: the class is one of the system's, and the surface is new.
    unsafe {
        let none = null_mut();
        let window = CreateWindowExW(
            WS_EX_TOPMOST,
            class,
            null(),
            style,
            left,
            50,
            width,
            height,
            none,
            none,
            none,
            null(),
        );
        assert!(!window.is_null(), "{}", std::io::Error::last_os_error());
        let info = vk::Win32SurfaceCreateInfoKHR::default().hwnd(window as vk::HWND);
        (window, Surface::own(gpu, platform.create_win32_surface(&info, None).unwrap()))
    }
}

/// Red in the lowest byte.
fn shown(window: HWND) -> Vec<u32> {
    let places = (0..SIZE[1] as i32).flat_map(|y| (0..SIZE[0] as i32).map(move |x| (x, y)));
    // SAFETY: the window exists, and the context is given back.
    unsafe {
        let context = GetDC(window);
        let pixels = places.map(|(x, y)| GetPixel(context, x, y)).collect();
        ReleaseDC(window, context);
        pixels
    }
}

#[test]
fn a_window_shows_each_frame_in_either_channel_order() {
    let gpu = gpu_for(khr::win32_surface::NAME);
    let (window, surface) = open_window(&gpu, 50);
    assert_eq!(surface.is_supported(), Ok(true));
    let orders = [
        (vk::Format::B8G8R8A8_UNORM, XRGB8888),
        (vk::Format::R8G8B8A8_SRGB, [0xff, 0xff00, 0xff_0000, 0]),
    ];
    for (format, masks) in orders {
        let swapchain = surface.swapchain(&surface.swapchain_info(format, SIZE));
        for seed in 0..3 {
            let pixels = pattern(SIZE, seed);
            assert_eq!(swapchain.show(&pixels), Ok(false));
            assert_eq!(shown(window), packed(&pixels, masks));
        }
    }
}

#[test]
fn a_resized_window_is_suboptimal_and_a_destroyed_one_is_lost() {
    let gpu = gpu_for(khr::win32_surface::NAME);
    let (window, surface) = open_window(&gpu, 150);
    let swapchain = surface.swapchain(&surface.swapchain_info(vk::Format::B8G8R8A8_UNORM, SIZE));
    let pixels = pattern(SIZE, 0);
    // SAFETY: the window is this thread's.
    unsafe { MoveWindow(window, 150, 50, 20, 9, 0) };
    let extent = surface.capabilities().unwrap().current_extent;
    assert_eq!([extent.width, extent.height], [20, 9]);
    // A presentation tells of the one before it.
    swapchain.show(&pixels).unwrap();
    assert_eq!(swapchain.show(&pixels), Ok(true));

    // SAFETY: as above.
    unsafe { DestroyWindow(window) };
    let lost = vk::Result::ERROR_SURFACE_LOST_KHR;
    assert_eq!(surface.capabilities().err(), Some(lost));
    assert_eq!(swapchain.show(&pixels).and_then(|_| swapchain.show(&pixels)), Err(lost));
}

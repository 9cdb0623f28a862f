//! Win32 windows, drawn with GDI.
//!
//! None of these calls sends the window a message, so the queue never waits for the thread that owns it.

use std::io::Error;

use ash::vk;
use cranepipe_memory::MemoryRange;
use windows_sys::Win32::Foundation::{HWND, RECT};
use windows_sys::Win32::Graphics::Gdi::{
    BI_RGB, BITMAPINFO, BITMAPINFOHEADER, DIB_RGB_COLORS, GdiFlush, GetDC, ReleaseDC,
    SetDIBitsToDevice,
};
use windows_sys::Win32::UI::WindowsAndMessaging::GetClientRect;

use super::pixels::{PixelLayout, Shape};
use super::{Description, Failure, Fit, Frame, MIN_IMAGE_COUNT, Outcome, Output, Window};

#[derive(Clone, Copy)]
pub struct Win32Window(pub vk::HWND);

impl Win32Window {
    fn handle(self) -> HWND {
        self.0 as HWND
    }

    fn lost(self) -> Failure {
        Failure::lost(format_args!("cannot use window {:#x}: {}", self.0, Error::last_os_error()))
    }

    /// It is empty while the window is minimised.
    fn extent(self) -> Outcome<vk::Extent2D> {
        let mut area = RECT::default();
        // SAFETY: the system checks the handle, and the pointer is to a local.
        if unsafe { GetClientRect(self.handle(), &mut area) } == 0 {
            return Err(self.lost());
        }
        Ok(vk::Extent2D { width: area.right as u32, height: area.bottom as u32 })
    }
}

impl Window for Win32Window {
    fn describe(&self) -> Outcome<Description> {
        // GDI converts these pixels to whatever the screen has.
        let layout = PixelLayout::of_format(vk::Format::B8G8R8A8_UNORM).map(PixelLayout::opaque);
        Ok(Description {
            extent: Some(self.extent()?),
            layouts: layout.into_iter().collect(),
            min_image_count: MIN_IMAGE_COUNT,
        })
    }

    fn open(&self, shape: Shape) -> Outcome<Box<dyn Output>> {
        Ok(Box::new(Win32Output { window: *self, shape, canvases: Vec::new() }))
    }
}

struct Win32Output {
    window: Win32Window,
    shape: Shape,
    canvases: Vec<MemoryRange>,
}

impl Win32Output {
    fn bitmap(&self) -> BITMAPINFO {
        let header = BITMAPINFOHEADER {
            biSize: size_of::<BITMAPINFOHEADER>() as u32,
            biWidth: (self.shape.pitch / self.shape.layout.bytes()) as i32,
            // A negative height puts the first row at the top.
            biHeight: -(self.shape.extent.height as i32),
            biPlanes: 1,
            biBitCount: u32::BITS as u16,
            biCompression: BI_RGB,
            ..Default::default()
        };
        BITMAPINFO { bmiHeader: header, ..Default::default() }
    }
}

impl Output for Win32Output {
    fn add_canvas(&mut self, size: u64) -> Outcome<MemoryRange> {
        let memory = MemoryRange::allocate(size.max(self.shape.size()))?;
        self.canvases.push(memory.clone());
        Ok(memory)
    }

    fn show(&self, frame: &Frame) -> Outcome<Fit> {
        let vk::Extent2D { width, height } = self.shape.extent;
        let pixels = self.canvases[frame.canvas].as_ptr().cast();
        let bitmap = self.bitmap();
        // SAFETY: the system checks the handle, and the canvas has all the bitmap's rows.
        unsafe {
            let context = GetDC(self.window.handle());
            if context.is_null() {
                return Err(self.window.lost());
            }
            // This draws nothing on a locked desktop, which is no reason to give the window up.
            SetDIBitsToDevice(
                context,
                0,
                0,
                width,
                height,
                0,
                0,
                0,
                height,
                pixels,
                &bitmap,
                DIB_RGB_COLORS,
            );
            GdiFlush();
            ReleaseDC(self.window.handle(), context);
        }
        Ok(if self.window.extent()? == self.shape.extent { Fit::Exact } else { Fit::Inexact })
    }
}

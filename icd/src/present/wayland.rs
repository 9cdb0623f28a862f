//! Wayland surfaces, whose buffers are shared memory.

mod compositor;

use std::ffi::c_void;
use std::fmt::Display;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::vk;
use cranepipe_host::sync::Mutex;
use cranepipe_memory::MemoryRange;
use wayland_client::Proxy;
use wayland_client::protocol::wl_buffer::WlBuffer;
use wayland_client::protocol::wl_shm::{self, WlShm};
use wayland_client::protocol::wl_surface::{self, WlSurface};

use super::pixels::Shape;
use super::{Description, Failure, Fit, Frame, Outcome, Output, Window, shared_memory};
pub use compositor::Compositor;
use compositor::Signal;

/// A compositor keeps the buffer on the screen, and may keep the next one too.
const MIN_IMAGE_COUNT: u32 = 3;
/// A hidden window is never asked for a frame, so a window counts as hidden after this long.
const LONGEST_FRAME: Duration = Duration::from_millis(250);
/// It then runs at 60 Hz, so that a program under test is not held up by it.
const HIDDEN_FRAME: Duration = Duration::from_micros(16_667);
/// Each rectangle is a request, and libwayland drops a connection whose buffer overflows.
const MAX_DAMAGE_RECTANGLES: usize = 64;

#[derive(Clone)]
pub struct WaylandWindow {
    compositor: Arc<Compositor>,
    surface: WlSurface,
}

impl WaylandWindow {
    /// # Safety
    /// Each pointer must be null, or stay valid for as long as the window or an output of it lives.
    pub unsafe fn new(display: *mut c_void, surface: *mut c_void) -> Outcome<Self> {
        // SAFETY: passed on to the caller.
        let compositor = Arc::new(unsafe { Compositor::new(display) }?);
        // SAFETY: passed on to the caller.
        let surface = unsafe { compositor.adopt(surface) }?;
        Ok(Self { compositor, surface })
    }
}

impl Window for WaylandWindow {
    fn describe(&self) -> Outcome<Description> {
        let layouts = self.compositor.layouts()?;
        Ok(Description { extent: None, layouts, min_image_count: MIN_IMAGE_COUNT })
    }

    fn open(&self, shape: Shape) -> Outcome<Box<dyn Output>> {
        let (shm, format) = self.compositor.format_of(&shape.layout)?;
        Ok(Box::new(WaylandOutput {
            window: self.clone(),
            shm,
            format,
            shape,
            canvases: Vec::new(),
            history: Mutex::default(),
        }))
    }
}

struct Canvas {
    buffer: WlBuffer,
    is_released: Signal,
}

struct WaylandOutput {
    window: WaylandWindow,
    shm: WlShm,
    format: wl_shm::Format,
    shape: Shape,
    canvases: Vec<Canvas>,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    has_shown: bool,
    /// The latest frame callback, unless it is known to have come.
    awaited_callback: Option<Signal>,
    /// While the window is hidden, when its latest frame was let through.
    hidden_frame: Option<Instant>,
}

impl WaylandOutput {
    /// Waits until the compositor wants a frame, and asks to be told when it wants the next.
    fn pace(&self, history: &mut History) -> Outcome<()> {
        let WaylandWindow { compositor, surface } = &self.window;
        let until_next = |latest: Instant| HIDDEN_FRAME.saturating_sub(latest.elapsed());
        let patience = history.hidden_frame.take().map_or(LONGEST_FRAME, until_next);
        if let Some(callback) = &history.awaited_callback
            && !compositor.wait_until(patience, || callback.is_set())?
        {
            history.hidden_frame = Some(Instant::now());
            // That callback will serve for this frame too. New ones would only pile up.
            return Ok(());
        }
        let callback = Signal::new(false);
        surface.frame(compositor.queue(), callback.clone());
        history.awaited_callback = Some(callback);
        Ok(())
    }

    /// No rectangles mean the whole surface.
    fn damage(&self, rectangles: &[vk::Rect2D]) {
        let surface = &self.window.surface;
        // An older surface takes damage only in coordinates that depend on the application's scale.
        if surface.version() < wl_surface::REQ_DAMAGE_BUFFER_SINCE {
            surface.damage(0, 0, i32::MAX, i32::MAX);
            return;
        }
        let whole = [self.shape.extent.into()];
        let is_usable = (1..=MAX_DAMAGE_RECTANGLES).contains(&rectangles.len());
        for vk::Rect2D { offset, extent } in if is_usable { rectangles } else { &whole } {
            surface.damage_buffer(offset.x, offset.y, extent.width as i32, extent.height as i32);
        }
    }
}

impl Output for WaylandOutput {
    fn add_canvas(&mut self, size: u64) -> Outcome<MemoryRange> {
        let refuse = |cause: &dyn Display| {
            let cause = format_args!("no shared memory for its images: {cause}");
            Failure::refused(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY, cause)
        };
        let (memory, file) = shared_memory(size).map_err(|error| refuse(&error))?;
        let size = i32::try_from(size).map_err(|error| refuse(&error))?;
        let queue = self.window.compositor.queue();
        let pool = self.shm.create_pool(file.as_fd(), size, queue, ());
        let width = self.shape.extent.width as i32;
        let height = self.shape.extent.height as i32;
        let pitch = self.shape.pitch as i32;
        let is_released = Signal::new(true);
        let buffer =
            pool.create_buffer(0, width, height, pitch, self.format, queue, is_released.clone());
        pool.destroy();
        self.canvases.push(Canvas { buffer, is_released });
        self.window.compositor.flush()?;
        Ok(memory)
    }

    /// A commit also applies what the application has asked of the surface, such as a new size. So
    /// Vulkan promises that it keeps its place among the application's own requests.
    fn shows_in_call(&self) -> bool {
        true
    }

    fn show(&self, frame: &Frame) -> Outcome<Fit> {
        let mut history = self.history.lock();
        if frame.is_paced {
            self.pace(&mut history)?;
        }
        let canvas = &self.canvases[frame.canvas];
        canvas.is_released.reset();
        self.window.surface.attach(Some(&canvas.buffer), 0, 0);
        self.damage(if history.has_shown { &frame.damage } else { &[] });
        self.window.surface.commit();
        history.has_shown = true;
        self.window.compositor.flush()?;
        Ok(Fit::Exact)
    }

    fn find_released(&self, canvases: &[usize], timeout: Duration) -> Outcome<Option<usize>> {
        let find =
            || canvases.iter().copied().find(|&index| self.canvases[index].is_released.is_set());
        if !canvases.is_empty() {
            self.window.compositor.wait_until(timeout, || find().is_some())?;
        }
        Ok(find())
    }
}

impl Drop for WaylandOutput {
    fn drop(&mut self) {
        for canvas in &self.canvases {
            canvas.buffer.destroy();
        }
        // A connection that has failed has taken its buffers with it.
        let _ = self.window.compositor.flush();
    }
}

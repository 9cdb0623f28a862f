//! X11 windows, on the application's own connection. libxcb is loaded only when one is asked for.
//!
//! The connection's events are the application's, so every request here has its error checked or
//! discarded, and none causes an event.

use std::ffi::c_void;
use std::sync::Arc;

use ash::vk;
use cranepipe_host::sync::Lazy;
use cranepipe_memory::MemoryRange;
use libloading::Library;
use rustix::net::{AddressFamily, getsockname};
use x11rb::connection::{Connection, RequestConnection};
use x11rb::errors::{ConnectionError, ReplyError, ReplyOrIdError};
use x11rb::protocol::ErrorKind;
use x11rb::protocol::shm::{self, ConnectionExt as _};
use x11rb::protocol::xproto::{
    self, ClipOrdering, ConnectionExt as _, CreateGCAux, GetGeometryReply, ImageFormat, ImageOrder,
    Rectangle, VisualClass, WindowClass,
};
use x11rb::xcb_ffi::{XCBConnection, load_libxcb};

use super::pixels::{PixelLayout, Shape};
use super::{
    Description, Failure, Fit, Frame, MIN_IMAGE_COUNT, Outcome, Output, Window, shared_memory,
};

/// A PutImage request's header, with the extra length of a big request.
const PUT_IMAGE_HEADER_BYTES: usize = 28;
/// The first version of MIT-SHM that takes memory as a file descriptor.
const SHM_WITH_FILES: (u16, u16) = (1, 2);

impl From<ReplyOrIdError> for Failure {
    fn from(error: ReplyOrIdError) -> Self {
        match error {
            ReplyOrIdError::X11Error(error) => match error.error_kind {
                ErrorKind::Window | ErrorKind::Drawable => {
                    Self::lost(format_args!("X11 window {:#x} does not exist", error.bad_value))
                }
                kind => Self::lost(format_args!("the X server answered with error {kind:?}")),
            },
            other => Self::lost(format_args!("the connection to the X server failed ({other})")),
        }
    }
}

impl From<ReplyError> for Failure {
    fn from(error: ReplyError) -> Self {
        ReplyOrIdError::from(error).into()
    }
}

impl From<ConnectionError> for Failure {
    fn from(error: ConnectionError) -> Self {
        ReplyOrIdError::from(error).into()
    }
}

#[derive(Clone)]
pub struct Server(Arc<XCBConnection>);

impl Server {
    /// # Safety
    /// `connection` must be null, or stay open while the server, or anything made from it, is used.
    pub unsafe fn of_xcb(connection: *mut c_void) -> Outcome<Self> {
        static LOADED: Lazy<Result<(), String>> =
            Lazy::new(|| load_libxcb().map_err(|error| error.to_string()));
        LOADED.as_ref().map_err(Failure::lost)?;
        if connection.is_null() {
            return Err(Failure::lost("the X11 connection is null"));
        }
        // SAFETY: passed on to the caller.
        let connection = unsafe { XCBConnection::from_raw_xcb_connection(connection, false) };
        let connection = connection.map_err(|_| Failure::lost("the X11 connection is not open"))?;
        Ok(Self(Arc::new(connection)))
    }

    /// # Safety
    /// `display` must be null, or stay open while the server, or anything made from it, is used.
    pub unsafe fn of_xlib(display: *mut c_void) -> Outcome<Self> {
        type GetConnection = unsafe extern "C" fn(*mut c_void) -> *mut c_void;
        const BRIDGE_FILE: &str = "libX11-xcb.so.1";
        static BRIDGE: Lazy<Result<Library, libloading::Error>> =
            // SAFETY: this is a system library, which does nothing as it is loaded.
            Lazy::new(|| unsafe { Library::new(BRIDGE_FILE) });
        let unusable = |error: &_| Failure::lost(format_args!("cannot use {BRIDGE_FILE}: {error}"));
        let bridge = BRIDGE.as_ref().map_err(unusable)?;
        if display.is_null() {
            return Err(Failure::lost("the X11 display is null"));
        }
        // SAFETY: this is the function's type in its header, and a display owns its connection.
        unsafe {
            let get_connection = bridge.get::<GetConnection>(b"XGetXCBConnection");
            Self::of_xcb(get_connection.map_err(|error| unusable(&error))?(display))
        }
    }

    pub fn window(self, id: xproto::Window) -> X11Window {
        X11Window { server: self, id }
    }

    pub fn supports(&self, visual: xproto::Visualid) -> bool {
        self.layout_of(visual).is_some()
    }

    fn layout_of(&self, id: xproto::Visualid) -> Option<PixelLayout> {
        let setup = self.0.setup();
        let mut depths = setup.roots.iter().flat_map(|screen| &screen.allowed_depths);
        let (depth, visual) = depths.find_map(|depth| {
            Some((depth.depth, depth.visuals.iter().find(|visual| visual.visual_id == id)?))
        })?;
        let format = setup.pixmap_formats.iter().find(|format| format.depth == depth)?;
        let has_masks = matches!(visual.class, VisualClass::TRUE_COLOR | VisualClass::DIRECT_COLOR);
        if !has_masks || u32::from(format.scanline_pad) > u32::BITS {
            return None;
        }
        let colors = [visual.red_mask, visual.green_mask, visual.blue_mask];
        // By convention, the bits of the depth that hold no colour hold alpha.
        let used = u32::MAX.checked_shr(u32::BITS.checked_sub(depth.into())?)?;
        let alpha = used & !(visual.red_mask | visual.green_mask | visual.blue_mask);
        let bytes = usize::from(format.bits_per_pixel) / u8::BITS as usize;
        PixelLayout::new(bytes, colors, alpha, setup.image_byte_order == ImageOrder::MSB_FIRST)
    }

    fn can_share_memory(&self) -> Outcome<bool> {
        // Only a local socket carries file descriptors.
        let address = getsockname(&*self.0);
        let is_local = address.is_ok_and(|address| address.address_family() == AddressFamily::UNIX);
        if !is_local || self.0.extension_information(shm::X11_EXTENSION_NAME)?.is_none() {
            return Ok(false);
        }
        let is_new =
            |shm: shm::QueryVersionReply| (shm.major_version, shm.minor_version) >= SHM_WITH_FILES;
        Ok(self.0.shm_query_version()?.reply().is_ok_and(is_new))
    }
}

#[derive(Clone)]
pub struct X11Window {
    server: Server,
    id: xproto::Window,
}

fn extent_of(geometry: &GetGeometryReply) -> vk::Extent2D {
    vk::Extent2D { width: geometry.width.into(), height: geometry.height.into() }
}

impl Window for X11Window {
    fn describe(&self) -> Outcome<Description> {
        let connection = &self.server.0;
        // Both requests go before either answer is awaited.
        let attributes = connection.get_window_attributes(self.id)?;
        let geometry = connection.get_geometry(self.id)?.reply();
        let attributes = attributes.reply()?;
        let layout = self.server.layout_of(attributes.visual);
        let is_visible = attributes.class == WindowClass::INPUT_OUTPUT;
        Ok(Description {
            extent: Some(extent_of(&geometry?)),
            layouts: layout.filter(|_| is_visible).into_iter().collect(),
            min_image_count: MIN_IMAGE_COUNT,
        })
    }

    fn open(&self, shape: Shape) -> Outcome<Box<dyn Output>> {
        let connection = &self.server.0;
        let output = X11Output {
            window: self.clone(),
            depth: connection.get_geometry(self.id)?.reply()?.depth,
            context: connection.generate_id()?,
            shape,
            shares_memory: self.server.can_share_memory()?,
            canvases: Vec::new(),
        };
        let values = CreateGCAux::new().graphics_exposures(0);
        connection.create_gc(output.context, self.id, &values)?.check()?;
        // PutImage sends whole rows, and their padding must not be drawn.
        let vk::Extent2D { width, height } = shape.extent;
        let picture = Rectangle { x: 0, y: 0, width: width as u16, height: height as u16 };
        connection
            .set_clip_rectangles(ClipOrdering::UNSORTED, output.context, 0, 0, &[picture])?
            .ignore_error();
        Ok(Box::new(output))
    }
}

enum Canvas {
    /// The server has mapped it.
    Shared(shm::Seg),
    /// It goes through the socket.
    Private(MemoryRange),
}

struct X11Output {
    window: X11Window,
    depth: u8,
    context: xproto::Gcontext,
    shape: Shape,
    shares_memory: bool,
    canvases: Vec<Canvas>,
}

impl X11Output {
    fn connection(&self) -> &XCBConnection {
        &self.window.server.0
    }

    /// In pixels.
    fn padded_width(&self) -> u16 {
        (self.shape.pitch / self.shape.layout.bytes()) as u16
    }

    /// `None` if the system or the server refuses, as one behind a forwarded socket does.
    fn share(&self, size: u64) -> Outcome<Option<(MemoryRange, shm::Seg)>> {
        let Ok((memory, file)) = shared_memory(size) else { return Ok(None) };
        let segment = self.connection().generate_id()?;
        let is_read_only = true;
        let answer = self.connection().shm_attach_fd(segment, file, is_read_only)?.check();
        Ok(answer.is_ok().then_some((memory, segment)))
    }

    fn put_shared(&self, segment: shm::Seg) -> Outcome<()> {
        let vk::Extent2D { width, height } = self.shape.extent;
        let request = shm::PutImageRequest {
            drawable: self.window.id,
            gc: self.context,
            total_width: self.padded_width(),
            total_height: height as u16,
            src_x: 0,
            src_y: 0,
            src_width: width as u16,
            src_height: height as u16,
            dst_x: 0,
            dst_y: 0,
            depth: self.depth,
            format: ImageFormat::Z_PIXMAP.into(),
            send_event: false,
            shmseg: segment,
            offset: 0,
        };
        self.connection().send_trait_request_without_reply(request)?.ignore_error();
        Ok(())
    }

    fn put_private(&self, memory: &MemoryRange) -> Outcome<()> {
        let pitch = self.shape.pitch;
        let room = self.connection().maximum_request_bytes().saturating_sub(PUT_IMAGE_HEADER_BYTES);
        let rows = room / pitch;
        if rows == 0 {
            return Err(Failure::lost("one row of the image is more than the X server takes"));
        }
        let size = memory.size().min(self.shape.size()) as usize;
        // SAFETY: these bytes are in the range, and nothing writes to an image while it is presented.
        let bytes = unsafe { std::slice::from_raw_parts(memory.as_ptr(), size) };
        for (index, strip) in bytes.chunks(rows * pitch).enumerate() {
            let height = (strip.len() / pitch) as u16;
            let top = (index * rows) as i16;
            let cookie = self.connection().put_image(
                ImageFormat::Z_PIXMAP,
                self.window.id,
                self.context,
                self.padded_width(),
                height,
                0,
                top,
                0,
                self.depth,
                strip,
            )?;
            cookie.ignore_error();
        }
        Ok(())
    }

    fn free_resources(&self) -> Result<(), ConnectionError> {
        for canvas in &self.canvases {
            if let Canvas::Shared(segment) = canvas {
                self.connection().shm_detach(*segment)?.ignore_error();
            }
        }
        self.connection().free_gc(self.context)?.ignore_error();
        self.connection().flush()
    }
}

impl Output for X11Output {
    fn add_canvas(&mut self, size: u64) -> Outcome<MemoryRange> {
        if self.shares_memory
            && let Some((memory, segment)) = self.share(size)?
        {
            self.canvases.push(Canvas::Shared(segment));
            return Ok(memory);
        }
        self.shares_memory = false;
        let memory = MemoryRange::allocate(size)?;
        self.canvases.push(Canvas::Private(memory.clone()));
        Ok(memory)
    }

    /// The damage is ignored, since the server keeps no copy of a window's hidden parts.
    fn show(&self, frame: &Frame) -> Outcome<Fit> {
        match &self.canvases[frame.canvas] {
            Canvas::Shared(segment) => self.put_shared(*segment)?,
            Canvas::Private(memory) => self.put_private(memory)?,
        }
        // The answer also proves that the server has finished with the canvas.
        let geometry = self.connection().get_geometry(self.window.id)?.reply()?;
        Ok(if extent_of(&geometry) == self.shape.extent { Fit::Exact } else { Fit::Inexact })
    }
}

impl Drop for X11Output {
    fn drop(&mut self) {
        // A connection that has failed has taken its resources with it.
        let _ = self.free_resources();
    }
}

//! X11 windows, through an XCB library that is loaded only when a program asks for one.

use std::ffi::{c_int, c_void};

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_host::sync::Lazy;
use libloading::Library;

use super::Frame;

const SURFACE_LOST: vk::Result = vk::Result::ERROR_SURFACE_LOST_KHR;
const Z_PIXMAP: u8 = 2;
/// A PutImage request's header, in 4-byte units, with the extra length of a big request.
const PUT_IMAGE_HEADER_UNITS: usize = 7;

type Connection = *mut c_void;
/// XCB's cookies are structures of one integer, which are passed like the integer.
type Cookie = u32;

/// The start of `xcb_get_geometry_reply_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct GeometryReply {
    response_type: u8,
    depth: u8,
    sequence: u16,
    length: u32,
    root: u32,
    position: [i16; 2],
    size: [u16; 2],
}

macro_rules! library {
    ($name:ident from $file:literal { $($function:ident($($parameter:ty),*) -> $result:ty;)* }) => {
        #[allow(non_snake_case)]
        struct $name {
            $($function: unsafe extern "C" fn($($parameter),*) -> $result,)*
            _library: Library,
        }

        impl $name {
            fn get() -> VkResult<&'static Self> {
                static LOADED: Lazy<Option<$name>> = Lazy::new(|| {
                    let report = |error: &_| cranepipe_host::print_message(format_args!("cannot use {}: {error}", $file));
                    $name::load().inspect_err(report).ok()
                });
                LOADED.as_ref().ok_or(SURFACE_LOST)
            }

            fn load() -> Result<Self, libloading::Error> {
                // SAFETY: this is a system library, and these are the types in its header.
                unsafe {
                    let library = Library::new($file)?;
                    Ok(Self {
                        $($function: *library.get(stringify!($function).as_bytes())?,)*
                        _library: library,
                    })
                }
            }
        }
    };
}

library! {
    Xcb from "libxcb.so.1" {
        xcb_get_geometry(Connection, u32) -> Cookie;
        xcb_get_geometry_reply(Connection, Cookie, *mut *mut c_void) -> *mut GeometryReply;
        xcb_generate_id(Connection) -> u32;
        xcb_create_gc_checked(Connection, u32, u32, u32, *const c_void) -> Cookie;
        xcb_free_gc_checked(Connection, u32) -> Cookie;
        xcb_put_image_checked(Connection, u8, u32, u32, u16, u16, i16, i16, u8, u8, u32, *const u32) -> Cookie;
        xcb_discard_reply(Connection, Cookie) -> ();
        xcb_get_maximum_request_length(Connection) -> u32;
        xcb_flush(Connection) -> c_int;
    }
}

library! {
    XlibBridge from "libX11-xcb.so.1" {
        XGetXCBConnection(*mut c_void) -> Connection;
    }
}

pub struct Geometry {
    pub extent: vk::Extent2D,
    depth: u8,
}

impl Geometry {
    /// Whether the window's pixels are four bytes: blue, green, red and one more.
    pub fn is_true_color(&self) -> bool {
        matches!(self.depth, 24 | 32)
    }
}

#[derive(Clone)]
pub struct Window {
    connection: Connection,
    id: u32,
}

// SAFETY: an XCB connection may be used from any thread.
unsafe impl Send for Window {}
// SAFETY: as for `Send`.
unsafe impl Sync for Window {}

impl Window {
    /// # Safety
    /// The connection must stay open while the window, or a clone of it, is used.
    pub unsafe fn of_xcb(connection: *mut c_void, id: u32) -> Self {
        Self { connection, id }
    }

    /// # Safety
    /// The display must stay open while the window, or a clone of it, is used.
    pub unsafe fn of_xlib(display: *mut c_void, id: u32) -> VkResult<Self> {
        // SAFETY: passed on to the caller.
        Ok(Self { connection: unsafe { (XlibBridge::get()?.XGetXCBConnection)(display) }, id })
    }

    pub fn geometry(&self) -> VkResult<Geometry> {
        let xcb = Xcb::get()?;
        // SAFETY: the connection is open, and the reply and the error are ours to free.
        let reply = unsafe {
            let mut error = std::ptr::null_mut();
            let cookie = (xcb.xcb_get_geometry)(self.connection, self.id);
            let reply = (xcb.xcb_get_geometry_reply)(self.connection, cookie, &mut error);
            let copy = reply.as_ref().copied();
            libc::free(reply.cast());
            libc::free(error);
            copy.ok_or(SURFACE_LOST)?
        };
        let [width, height] = reply.size.map(u32::from);
        Ok(Geometry { extent: vk::Extent2D { width, height }, depth: reply.depth })
    }

    pub(super) fn show(&self, frame: &Frame) -> VkResult<()> {
        let xcb = Xcb::get()?;
        let connection = self.connection;
        let geometry = self.geometry()?;
        let width = frame.extent.width.max(1) as usize;
        // SAFETY: the connection is open, and each request's length is that of its data.
        unsafe {
            // Errors that were not discarded would reach the application's event loop.
            let forget = |cookie| (xcb.xcb_discard_reply)(connection, cookie);
            let units = (xcb.xcb_get_maximum_request_length)(connection) as usize;
            let rows = (units.saturating_sub(PUT_IMAGE_HEADER_UNITS) / width).max(1);
            let context = (xcb.xcb_generate_id)(connection);
            forget((xcb.xcb_create_gc_checked)(connection, context, self.id, 0, std::ptr::null()));
            for (index, strip) in frame.pixels.chunks(rows * width).enumerate() {
                forget((xcb.xcb_put_image_checked)(
                    connection,
                    Z_PIXMAP,
                    self.id,
                    context,
                    width as u16,
                    (strip.len() / width) as u16,
                    0,
                    (index * rows) as i16,
                    0,
                    geometry.depth,
                    size_of_val(strip) as u32,
                    strip.as_ptr(),
                ));
            }
            forget((xcb.xcb_free_gc_checked)(connection, context));
            if (xcb.xcb_flush)(connection) <= 0 {
                return Err(SURFACE_LOST);
            }
        }
        (geometry.extent == frame.extent).then_some(()).ok_or(vk::Result::SUBOPTIMAL_KHR)
    }
}

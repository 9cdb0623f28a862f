//! A Wayland compositor that notes each commit, and misbehaves on request.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::Duration;

use wayland_server::protocol::wl_buffer::WlBuffer;
use wayland_server::protocol::wl_callback::WlCallback;
use wayland_server::protocol::wl_compositor::{self, WlCompositor};
use wayland_server::protocol::wl_shm::{self, WlShm};
use wayland_server::protocol::wl_shm_pool::{self, WlShmPool};
use wayland_server::protocol::wl_surface::{self, WlSurface};
use wayland_server::{
    Client, DataInit, Dispatch, Display, DisplayHandle, GlobalDispatch, New, Resource,
};

pub use wl_shm::Format;

use super::screen::unpadded;

/// The first version of `wl_compositor` whose surfaces take damage in a buffer's coordinates.
pub const COMPOSITOR_VERSION: u32 = 4;

pub struct Commit {
    pub format: Format,
    pub pixels: Vec<u32>,
    /// Each is x, y, width and height.
    pub damage: Vec<[i32; 4]>,
}

#[derive(Default)]
pub struct State {
    /// Beyond the two that every compositor has.
    pub formats: Vec<Format>,
    pub withholds_callbacks: bool,
    pub withholds_buffers: bool,
    pub commits: Vec<Commit>,
    pub callback_count: usize,
    pub buffer_count: usize,
    is_stopping: bool,
    attached: Option<WlBuffer>,
    damage: Vec<[i32; 4]>,
    callbacks: Vec<WlCallback>,
    shown: Option<WlBuffer>,
}

pub struct Compositor {
    state: Arc<Mutex<State>>,
    thread: Option<JoinHandle<()>>,
}

impl Compositor {
    /// Also gives the socket of its one client.
    pub fn start(formats: &[Format]) -> (Self, UnixStream) {
        let (client_end, server_end) = UnixStream::pair().unwrap();
        let state = Arc::new(Mutex::new(State { formats: formats.into(), ..State::default() }));
        let shared = state.clone();
        let thread = std::thread::spawn(move || {
            let mut display = Display::<State>::new().unwrap();
            display.handle().create_global::<State, WlCompositor, ()>(COMPOSITOR_VERSION, ());
            display.handle().create_global::<State, WlShm, ()>(1, ());
            display.handle().insert_client(server_end, Arc::new(())).unwrap();
            while !shared.lock().unwrap().is_stopping {
                display.dispatch_clients(&mut shared.lock().unwrap()).unwrap();
                display.flush_clients().unwrap();
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        (Self { state, thread: Some(thread) }, client_end)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Closes its client's socket.
    pub fn stop(&self) {
        self.state().is_stopping = true;
        while self.thread.as_ref().is_some_and(|thread| !thread.is_finished()) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for Compositor {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.stop();
            self.thread.take().unwrap().join().unwrap();
        }
    }
}

struct Buffer {
    file: Arc<File>,
    offset: u64,
    size: [u32; 2],
    stride: usize,
    format: Format,
}

impl State {
    fn commit(&mut self) {
        let attached = self.attached.take().expect("a commit has a buffer");
        let Buffer { file, offset, size, stride, format } = attached.data().unwrap();
        let mut bytes = vec![0; stride * size[1] as usize];
        file.read_exact_at(&mut bytes, *offset).unwrap();
        let pixels = unpadded(&bytes, if *format == Format::Rgb565 { 2 } else { 4 }, *size);
        let damage = std::mem::take(&mut self.damage);
        self.commits.push(Commit { format: *format, pixels, damage });
        if let Some(earlier) = self.shown.replace(attached.clone()) {
            assert_ne!(earlier, attached, "the buffer on the screen was drawn to");
            if !self.withholds_buffers {
                earlier.release();
            }
        }
        if !self.withholds_callbacks {
            for callback in self.callbacks.drain(..) {
                callback.done(0);
            }
        }
    }
}

/// Handles the binding of a global.
macro_rules! on_bind {
    ($interface:ty, |$state:pat_param, $object:pat_param| $body:expr) => {
        impl GlobalDispatch<$interface, ()> for State {
            fn bind(
                $state: &mut Self,
                _: &DisplayHandle,
                _: &Client,
                new: New<$interface>,
                _: &(),
                init: &mut DataInit<'_, Self>,
            ) {
                let $object = init.init(new, ());
                $body
            }
        }
    };
}

/// Handles the requests to one kind of object.
macro_rules! on_request {
    ($interface:ty, $data:ty, |$state:pat_param, $own:pat_param, $request:pat_param, $init:pat_param| $body:expr) => {
        impl Dispatch<$interface, $data> for State {
            fn request(
                $state: &mut Self,
                _: &Client,
                _: &$interface,
                $request: <$interface as Resource>::Request,
                $own: &$data,
                _: &DisplayHandle,
                $init: &mut DataInit<'_, Self>,
            ) {
                $body
            }
        }
    };
}

on_bind!(WlCompositor, |_, _| ());
on_bind!(WlShm, |state, shm| {
    for &format in [Format::Argb8888, Format::Xrgb8888].iter().chain(&state.formats) {
        shm.format(format);
    }
});

on_request!(WlCompositor, (), |_, _, request, init| {
    if let wl_compositor::Request::CreateSurface { id } = request {
        init.init(id, ());
    }
});

on_request!(WlShm, (), |_, _, request, init| {
    if let wl_shm::Request::CreatePool { id, fd, .. } = request {
        init.init(id, Arc::new(File::from(fd)));
    }
});

on_request!(WlShmPool, Arc<File>, |state, file, request, init| {
    if let wl_shm_pool::Request::CreateBuffer { id, offset, width, height, stride, format } =
        request
    {
        let buffer = Buffer {
            file: file.clone(),
            offset: offset as u64,
            size: [width as u32, height as u32],
            stride: stride as usize,
            format: format.into_result().unwrap(),
        };
        init.init(id, buffer);
        state.buffer_count += 1;
    }
});

// A buffer's only request destroys it, and a callback has none.
on_request!(WlBuffer, Buffer, |state, _, _, _| state.buffer_count -= 1);
on_request!(WlCallback, (), |_, _, _, _| ());

on_request!(WlSurface, (), |state, _, request, init| match request {
    wl_surface::Request::Attach { buffer, .. } => state.attached = buffer,
    wl_surface::Request::DamageBuffer { x, y, width, height } => {
        state.damage.push([x, y, width, height]);
    }
    wl_surface::Request::Frame { callback } => {
        state.callbacks.push(init.init(callback, ()));
        state.callback_count += 1;
    }
    wl_surface::Request::Commit => state.commit(),
    _ => {}
});

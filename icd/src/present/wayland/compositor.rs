//! The driver's own event queue on the application's Wayland display, and what it learns there.
//!
//! libwayland-client is loaded only when a program asks for a surface.

use std::ffi::c_void;
use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ash::vk;
use cranepipe_host::sync::{Lazy, Mutex};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use wayland_client::backend::{Backend, ObjectId, WaylandError};
use wayland_client::protocol::wl_buffer::{self, WlBuffer};
use wayland_client::protocol::wl_callback::{self, WlCallback};
use wayland_client::protocol::wl_registry::{self, WlRegistry};
use wayland_client::protocol::wl_shm::{self, Format, WlShm};
use wayland_client::protocol::wl_shm_pool::WlShmPool;
use wayland_client::protocol::wl_surface::WlSurface;
use wayland_client::{Connection, Dispatch, EventQueue, Proxy, QueueHandle, WEnum};

use crate::present::pixels::PixelLayout;
use crate::present::{Failure, Outcome};

/// How long a compositor may take to list its globals, and again its formats.
const LONGEST_ANSWER: Duration = Duration::from_secs(10);
/// Longer waits are made in steps, since the system takes no time-out beyond some days.
const LONGEST_POLL: Duration = Duration::from_secs(3600);

/// Each Vulkan format, with the names of its pixels when their alpha is ignored and when it is used.
/// Every compositor has the first two.
const FORMATS: [(vk::Format, Format, Option<Format>); 7] = [
    (vk::Format::B8G8R8A8_UNORM, Format::Xrgb8888, Some(Format::Argb8888)),
    (vk::Format::R8G8B8A8_UNORM, Format::Xbgr8888, Some(Format::Abgr8888)),
    (vk::Format::A2R10G10B10_UNORM_PACK32, Format::Xrgb2101010, Some(Format::Argb2101010)),
    (vk::Format::A2B10G10R10_UNORM_PACK32, Format::Xbgr2101010, Some(Format::Abgr2101010)),
    (vk::Format::R5G6B5_UNORM_PACK16, Format::Rgb565, None),
    (vk::Format::B5G6R5_UNORM_PACK16, Format::Bgr565, None),
    (vk::Format::A1R5G5B5_UNORM_PACK16, Format::Xrgb1555, Some(Format::Argb1555)),
];

/// Set by the one event of a buffer or a callback.
#[derive(Clone)]
pub struct Signal(Arc<AtomicBool>);

impl Signal {
    pub fn new(is_set: bool) -> Self {
        Self(Arc::new(is_set.into()))
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }

    pub fn reset(&self) {
        self.0.store(false, Ordering::Release);
    }

    fn set(&self) {
        self.0.store(true, Ordering::Release);
    }
}

/// What the compositor has said that it has.
#[derive(Default)]
pub struct Offer {
    shm: Option<WlShm>,
    formats: Vec<Format>,
}

struct Events {
    queue: EventQueue<Offer>,
    offer: Offer,
    has_whole_offer: bool,
}

pub struct Compositor {
    connection: Connection,
    queue: QueueHandle<Offer>,
    events: Mutex<Events>,
}

fn disconnected(cause: impl Display) -> Failure {
    Failure::lost(format_args!("the connection to the Wayland compositor failed: {cause}"))
}

/// Whether an operation was done, as against having to be tried again.
fn is_done<T>(result: Result<T, WaylandError>) -> Outcome<bool> {
    match result {
        Ok(_) => Ok(true),
        Err(WaylandError::Io(error)) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
        Err(WaylandError::Io(error)) => Err(disconnected(error)),
        Err(WaylandError::Protocol(error)) => Err(disconnected(error)),
    }
}

impl Compositor {
    /// # Safety
    /// `display` must be null, or stay connected for as long as the result lives.
    pub unsafe fn new(display: *mut c_void) -> Outcome<Self> {
        static HAS_LIBRARY: Lazy<bool> = Lazy::new(wayland_sys::client::is_lib_available);
        if !*HAS_LIBRARY {
            return Err(Failure::lost("cannot use libwayland-client.so.0"));
        }
        if display.is_null() {
            return Err(Failure::lost("the Wayland display is null"));
        }
        // SAFETY: passed on to the caller.
        let backend = unsafe { Backend::from_foreign_display(display.cast()) };
        let connection = Connection::from_backend(backend);
        let queue = connection.new_event_queue();
        let handle = queue.handle();
        connection.display().get_registry(&handle, ());
        let events = Events { queue, offer: Offer::default(), has_whole_offer: false };
        Ok(Self { connection, queue: handle, events: events.into() })
    }

    /// One of the application's surfaces, whose events stay the application's.
    ///
    /// # Safety
    /// `surface` must be null, or an object of this display that outlives the result's use.
    pub(super) unsafe fn adopt(&self, surface: *mut c_void) -> Outcome<WlSurface> {
        if surface.is_null() {
            return Err(Failure::lost("the Wayland surface is null"));
        }
        // SAFETY: passed on to the caller.
        let id = unsafe { ObjectId::from_ptr(WlSurface::interface(), surface.cast()) };
        id.and_then(|id| WlSurface::from_id(&self.connection, id))
            .map_err(|_| Failure::lost("the Wayland object is not a wl_surface"))
    }

    pub(super) fn queue(&self) -> &QueueHandle<Offer> {
        &self.queue
    }

    pub fn layouts(&self) -> Outcome<Vec<PixelLayout>> {
        Ok(self.formats()?.into_iter().map(|(layout, _)| layout).collect())
    }

    /// What it takes to make a buffer of one of [`Self::layouts`].
    pub(super) fn format_of(&self, wanted: &PixelLayout) -> Outcome<(WlShm, Format)> {
        let found = self.formats()?.into_iter().find(|(layout, _)| layout == wanted);
        let shm = self.events.lock().offer.shm.clone();
        shm.zip(found.map(|(_, format)| format))
            .ok_or_else(|| Failure::lost("the Wayland compositor takes no such shared memory"))
    }

    /// Only the first call waits for the compositor.
    fn formats(&self) -> Outcome<Vec<(PixelLayout, Format)>> {
        let mut events = self.events.lock();
        if !events.has_whole_offer {
            // The first answer has the globals, and the second the formats of the one we bind.
            self.round_trip(&mut events)?;
            self.round_trip(&mut events)?;
            events.has_whole_offer = true;
        }
        self.flush()?;
        let mut formats = Vec::new();
        for (vulkan, opaque, blended) in FORMATS {
            let layout = PixelLayout::of_format(vulkan).expect("the table's formats have masks");
            formats.push((layout.opaque(), opaque));
            formats.extend(blended.map(|format| (layout, format)));
        }
        formats.retain(|(_, format)| events.offer.formats.contains(format));
        Ok(formats)
    }

    fn round_trip(&self, events: &mut Events) -> Outcome<()> {
        let answer = Signal::new(false);
        self.connection.display().sync(&self.queue, answer.clone());
        if self.dispatch_until(events, LONGEST_ANSWER, || answer.is_set())? {
            return Ok(());
        }
        Err(Failure::lost(format_args!(
            "the Wayland compositor gave no answer in {LONGEST_ANSWER:?}"
        )))
    }

    /// Sends the requests that the socket has room for. The next wait sends any others.
    pub(super) fn flush(&self) -> Outcome<()> {
        is_done(self.connection.flush()).map(drop)
    }

    /// Handles events until `ready` holds, and says whether it did within `timeout`.
    pub(super) fn wait_until(&self, timeout: Duration, ready: impl Fn() -> bool) -> Outcome<bool> {
        self.dispatch_until(&mut self.events.lock(), timeout, ready)
    }

    fn dispatch_until(
        &self,
        events: &mut Events,
        timeout: Duration,
        ready: impl Fn() -> bool,
    ) -> Outcome<bool> {
        let start = Instant::now();
        let mut is_late = false;
        loop {
            events.queue.dispatch_pending(&mut events.offer).map_err(disconnected)?;
            if ready() || is_late {
                return Ok(ready());
            }
            // Once the time is up there is one more look, in case this process was the one stopped.
            let time_left = timeout.saturating_sub(start.elapsed());
            is_late = time_left.is_zero();
            self.read_events(time_left)?;
        }
    }

    /// Sleeps until the socket is ready, and sorts what has come into the display's queues.
    fn read_events(&self, timeout: Duration) -> Outcome<()> {
        let is_flushed = is_done(self.connection.flush())?;
        // Another thread may have read our events for us.
        let Some(reader) = self.connection.prepare_read() else { return Ok(()) };
        let wanted = if is_flushed { PollFlags::IN } else { PollFlags::IN | PollFlags::OUT };
        let timeout = Timespec::try_from(timeout.min(LONGEST_POLL)).map_err(disconnected)?;
        let mut sockets = [PollFd::from_borrowed_fd(reader.connection_fd(), wanted)];
        match poll(&mut sockets, Some(&timeout)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(disconnected(error)),
        }
        // Reading waits for the application's readers, which wake only if there is something to read.
        if !sockets[0].revents().difference(PollFlags::OUT).is_empty() {
            is_done(reader.read())?;
        }
        Ok(())
    }
}

impl Dispatch<WlRegistry, ()> for Offer {
    fn event(
        offer: &mut Self,
        registry: &WlRegistry,
        event: wl_registry::Event,
        _: &(),
        _: &Connection,
        queue: &QueueHandle<Self>,
    ) {
        if let wl_registry::Event::Global { name, interface, .. } = event
            && interface == WlShm::interface().name
        {
            offer.shm.get_or_insert_with(|| registry.bind(name, 1, queue, ()));
        }
    }
}

impl Dispatch<WlShm, ()> for Offer {
    fn event(
        offer: &mut Self,
        _: &WlShm,
        event: wl_shm::Event,
        _: &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if let wl_shm::Event::Format { format: WEnum::Value(format) } = event {
            offer.formats.push(format);
        }
    }
}

macro_rules! set_signal_on_event {
    ($($object:ty: $event:ty),*) => {$(
        impl Dispatch<$object, Signal> for Offer {
            fn event(
                _: &mut Self,
                _: &$object,
                _: $event,
                signal: &Signal,
                _: &Connection,
                _: &QueueHandle<Self>,
            ) {
                signal.set();
            }
        }
    )*};
}
set_signal_on_event!(WlBuffer: wl_buffer::Event, WlCallback: wl_callback::Event);

wayland_client::delegate_noop!(Offer: WlShmPool);

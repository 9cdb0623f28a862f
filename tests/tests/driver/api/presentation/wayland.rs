//! Wayland surfaces, each test on a compositor of its own.

use std::sync::MutexGuard;

use wayland_client::globals::{GlobalListContents, registry_queue_init};
use wayland_client::protocol::wl_compositor::WlCompositor;
use wayland_client::protocol::wl_registry::{self, WlRegistry};
use wayland_client::protocol::wl_surface::WlSurface;
use wayland_client::{Connection, Dispatch, Proxy, QueueHandle, delegate_noop};

use super::compositor::{COMPOSITOR_VERSION, Compositor, Format, State};
use super::*;

/// An odd width, so that rows are padded.
const SIZE: [u32; 2] = [37, 5];
const BGRA: vk::Format = vk::Format::B8G8R8A8_UNORM;
const LOST: vk::Result = vk::Result::ERROR_SURFACE_LOST_KHR;

struct Client;
delegate_noop!(Client: WlCompositor);
delegate_noop!(Client: ignore WlSurface);

impl Dispatch<WlRegistry, GlobalListContents> for Client {
    fn event(
        _: &mut Self,
        _: &WlRegistry,
        _: wl_registry::Event,
        _: &GlobalListContents,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
    }
}

struct Window {
    connection: Connection,
    surface: WlSurface,
    compositor: Compositor,
}

impl Window {
    fn open(formats: &[Format]) -> Self {
        let (compositor, socket) = Compositor::start(formats);
        let connection = Connection::from_socket(socket).unwrap();
        let (globals, queue) = registry_queue_init::<Client>(&connection).unwrap();
        let versions = COMPOSITOR_VERSION..=COMPOSITOR_VERSION;
        let surfaces: WlCompositor = globals.bind(&queue.handle(), versions, ()).unwrap();
        Self { surface: surfaces.create_surface(&queue.handle(), ()), connection, compositor }
    }

    fn surface<'a>(&'a self, gpu: &'a Gpu) -> Surface<'a> {
        let platform = khr::wayland_surface::Instance::new(gpu.entry(), gpu.instance());
        let display = self.connection.backend().display_ptr().cast();
        let info = vk::WaylandSurfaceCreateInfoKHR::default()
            .display(display)
            .surface(self.surface.id().as_ptr().cast());
        let query = platform.fp().get_physical_device_wayland_presentation_support_khr;
        // SAFETY: the surface is new, and borrows the connection.
        unsafe {
            assert_eq!(query(gpu.physical_device(), 0, display), vk::TRUE);
            Surface::own(gpu, platform.create_wayland_surface(&info, None).unwrap())
        }
    }

    /// Once the compositor has handled every request so far.
    fn state(&self) -> MutexGuard<'_, State> {
        self.connection.roundtrip().unwrap();
        self.compositor.state()
    }

    fn last_frame(&self) -> (Format, Vec<u32>) {
        let commit = self.state().commits.pop().unwrap();
        (commit.format, commit.pixels)
    }
}

#[test]
fn the_formats_are_those_of_the_compositor_and_others_are_converted() {
    let gpu = gpu_for(khr::wayland_surface::NAME);
    let window = Window::open(&[Format::Rgb565, Format::Xrgb2101010, Format::Nv12]);
    let surface = window.surface(&gpu);
    assert_eq!(surface.is_supported(), Ok(true));
    let deep = vk::Format::A2R10G10B10_UNORM_PACK32;
    let short = vk::Format::R5G6B5_UNORM_PACK16;
    let rgba = vk::Format::R8G8B8A8_UNORM;
    let formats = [vk::Format::B8G8R8A8_SRGB, BGRA, deep, short, vk::Format::R8G8B8A8_SRGB, rgba];
    assert_eq!(surface.formats(), formats);

    let swapchain = |format, alpha| {
        surface.swapchain(&surface.swapchain_info(format, SIZE).composite_alpha(alpha))
    };
    let opaque = vk::CompositeAlphaFlagsKHR::OPAQUE;
    let blended = vk::CompositeAlphaFlagsKHR::PRE_MULTIPLIED;
    let picture = pattern(SIZE, 0);
    for (format, alpha, expected, masks) in [
        (BGRA, opaque, Format::Xrgb8888, XRGB8888),
        (BGRA, blended, Format::Argb8888, ARGB8888),
        (deep, opaque, Format::Xrgb2101010, XRGB2101010),
    ] {
        let words = packed(&picture, masks);
        swapchain(format, alpha).show(&words).unwrap();
        assert_eq!(window.last_frame(), (expected, words));
    }
    swapchain(short, opaque).show(&halves(&packed(&picture, RGB565))).unwrap();
    assert_eq!(window.last_frame(), (Format::Rgb565, packed(&picture, RGB565)));
    swapchain(rgba, blended).show(&picture).unwrap();
    assert_eq!(window.last_frame(), (Format::Argb8888, packed(&picture, ARGB8888)));
    assert_eq!(window.state().buffer_count, 0);
}

#[test]
fn every_frame_is_committed_in_its_call_whether_or_not_callbacks_come() {
    use vk::PresentModeKHR as Mode;
    const FRAMES: usize = 4;
    let gpu = gpu_for(khr::wayland_surface::NAME);
    for (mode, is_hidden, callbacks) in
        [(Mode::FIFO, false, 2..=FRAMES), (Mode::FIFO, true, 1..=1), (Mode::MAILBOX, true, 0..=0)]
    {
        let window = Window::open(&[]);
        window.state().withholds_callbacks = is_hidden;
        let surface = window.surface(&gpu);
        let swapchain = surface.swapchain(&surface.swapchain_info(BGRA, SIZE).present_mode(mode));
        for frame in 0..FRAMES {
            let words = packed(&pattern(SIZE, frame as u64), XRGB8888);
            let index = swapchain.acquire(FOREVER).unwrap();
            swapchain.paint(index, &words);
            assert_eq!(swapchain.present(index, Default::default()), Ok(false));
            assert_eq!(window.last_frame().1, words);
        }
        assert!(callbacks.contains(&window.state().callback_count), "{mode:?}");
    }
}

#[test]
fn a_presentation_changes_the_mode_of_those_that_follow() {
    let gpu = gpu_for(khr::wayland_surface::NAME);
    let window = Window::open(&[]);
    let surface = window.surface(&gpu);
    let modes = [vk::PresentModeKHR::FIFO, vk::PresentModeKHR::MAILBOX];
    let mut allowed = vk::SwapchainPresentModesCreateInfoEXT::default().present_modes(&modes);
    let swapchain = surface.swapchain(&surface.swapchain_info(BGRA, SIZE).push_next(&mut allowed));
    let picture = pattern(SIZE, 0);
    swapchain.show(&picture).unwrap();
    let mut change = vk::SwapchainPresentModeInfoEXT::default().present_modes(&modes[1..]);
    swapchain.show_with(&picture, vk::PresentInfoKHR::default().push_next(&mut change)).unwrap();
    swapchain.show(&picture).unwrap();
    assert_eq!(window.state().callback_count, 1);
}

#[test]
fn regions_are_the_damage_of_every_frame_but_the_first() {
    let gpu = gpu_for(khr::wayland_surface::NAME);
    let window = Window::open(&[]);
    let surface = window.surface(&gpu);
    let swapchain = surface.swapchain(&surface.swapchain_info(BGRA, SIZE));
    let parts = [[1, 2, 3, 1], [30, 0, 7, 5]];
    let rectangles = parts.map(|[x, y, width, height]| vk::RectLayerKHR {
        offset: vk::Offset2D { x, y },
        extent: vk::Extent2D { width: width as u32, height: height as u32 },
        layer: 0,
    });
    for _ in 0..2 {
        let regions = [vk::PresentRegionKHR::default().rectangles(&rectangles)];
        let mut regions = vk::PresentRegionsKHR::default().regions(&regions);
        let info = vk::PresentInfoKHR::default().push_next(&mut regions);
        swapchain.show_with(&pattern(SIZE, 0), info).unwrap();
    }
    swapchain.show(&pattern(SIZE, 0)).unwrap();
    let whole = [[0, 0, SIZE[0] as i32, SIZE[1] as i32]];
    let damage: Vec<_> = window.state().commits.drain(..).map(|commit| commit.damage).collect();
    assert_eq!(damage, [&whole[..], &parts, &whole]);
}

#[test]
fn a_compositor_that_keeps_every_buffer_loses_the_surface_after_the_time_out() {
    let messages = in_child(Settings::default().variable("CRANEPIPE_TIMEOUT", 1), || {
        let gpu = gpu_for(khr::wayland_surface::NAME);
        let window = Window::open(&[]);
        window.state().withholds_buffers = true;
        let surface = window.surface(&gpu);
        let swapchain = surface.swapchain(&surface.swapchain_info(BGRA, SIZE));
        for _ in &swapchain.images {
            swapchain.show(&pattern(SIZE, 0)).unwrap();
        }
        assert_eq!(swapchain.acquire(0), Err(vk::Result::NOT_READY));
        assert_eq!(swapchain.acquire(1000), Err(vk::Result::TIMEOUT));
        assert_eq!(swapchain.acquire(FOREVER), Err(LOST));
    });
    assert!(messages.contains("for the window system to give an image back"), "{messages}");
}

#[test]
fn a_compositor_that_goes_away_is_a_lost_surface_and_one_message() {
    let modes = ["fifo", "mailbox"].map(|mode| Settings::default().variable("MODE", mode));
    let outcomes = in_children(&modes, || {
        let is_fifo = std::env::var("MODE").unwrap() == "fifo";
        let mode = if is_fifo { vk::PresentModeKHR::FIFO } else { vk::PresentModeKHR::MAILBOX };
        let gpu = gpu_for(khr::wayland_surface::NAME);
        let window = Window::open(&[]);
        window.state().withholds_callbacks = true;
        let surface = window.surface(&gpu);
        let swapchain = surface.swapchain(&surface.swapchain_info(BGRA, SIZE).present_mode(mode));
        swapchain.show(&pattern(SIZE, 0)).unwrap();
        window.compositor.stop();
        assert_eq!(swapchain.show(&pattern(SIZE, 1)), Err(LOST));
        assert_eq!(swapchain.acquire(0), Err(LOST));
        Vec::new()
    });
    for Outcome { stderr, .. } in outcomes {
        let message = "surface lost: the connection to the Wayland compositor failed";
        assert_eq!(stderr.matches(message).count(), 1, "{stderr}");
    }
}

#[test]
fn a_frame_in_shared_memory_is_saved() {
    let (folder, settings) = saving_frames("Wayland frames");
    let picture = pattern(SIZE, 0);
    in_child(settings, || {
        let gpu = gpu_for(khr::wayland_surface::NAME);
        let window = Window::open(&[]);
        let surface = window.surface(&gpu);
        let swapchain = surface.swapchain(&surface.swapchain_info(BGRA, SIZE));
        swapchain.show(&packed(&picture, ARGB8888)).unwrap();
    });
    let opaque: Vec<_> =
        picture.iter().map(|&[red, green, blue, _]| [red, green, blue, 255]).collect();
    assert_eq!(saved_frame(&folder, 0), opaque);
    std::fs::remove_dir_all(folder).unwrap();
}

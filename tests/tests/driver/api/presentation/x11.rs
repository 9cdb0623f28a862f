//! X11 windows, each test on an X server of its own.

use std::ffi::{CString, c_char, c_int, c_void};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::process::{Child, Command, Stdio};

use x11rb::connection::Connection;
use x11rb::protocol::xproto::{
    ColormapAlloc, ConfigureWindowAux, ConnectionExt, CreateWindowAux, ImageFormat, VisualClass,
    WindowClass,
};
use x11rb::xcb_ffi::XCBConnection;

use super::*;

/// An odd width, so that rows are padded.
const SIZE: [u32; 2] = [37, 5];
/// The TCP port of display 0.
const FIRST_PORT: u16 = 6000;

struct Server {
    process: Child,
    number: u32,
}

impl Server {
    fn start(depth: u8, options: &[&str]) -> Self {
        let screen = format!("64x64x{depth}");
        let mut process = Command::new("Xvfb")
            .args(["-displayfd", "1", "-noreset", "-nolisten", "tcp", "-extension", "GLX"])
            .args(["-screen", "0", &screen])
            .args(options)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("starting Xvfb");
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        Self { process, number: line.trim().parse().expect("the number of Xvfb's display") }
    }

    fn name(&self) -> String {
        format!(":{}", self.number)
    }

    /// How many of the driver's images it has mapped.
    fn shared_images(&self) -> usize {
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", self.process.id())).unwrap();
        maps.matches("memfd:cranepipe").count()
    }

    /// Passes on the bytes of one client, and no file descriptors, as forwarding by SSH does.
    fn relay<Stream>(&self, accept: impl FnOnce() -> [Stream; 2] + Send + 'static)
    where
        Stream: Read + Write + Send + 'static,
    {
        let path = format!("/tmp/.X11-unix/X{}", self.number);
        std::thread::spawn(move || {
            let [from_client, to_client] = accept();
            let to_server = UnixStream::connect(path).unwrap();
            let from_server = to_server.try_clone().unwrap();
            std::thread::spawn(move || forward(from_server, to_client));
            forward(from_client, to_server);
        });
    }

    fn stop(&mut self) {
        if self.process.try_wait().unwrap().is_none() {
            // SAFETY: the process is our child. Unlike SIGKILL, this lets it remove its socket.
            unsafe { libc::kill(self.process.id() as i32, libc::SIGTERM) };
            self.process.wait().unwrap();
        }
    }
}

fn forward(mut from: impl Read, mut to: impl Write) {
    let mut bytes = [0; 4096];
    while let Ok(count @ 1..) = from.read(&mut bytes)
        && to.write_all(&bytes[..count]).is_ok()
    {}
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

struct Window {
    connection: XCBConnection,
    id: u32,
    visual: u32,
    depth: u8,
}

impl Window {
    fn open(display: &str, depth: u8) -> Self {
        Self::of_class(display, depth, VisualClass::TRUE_COLOR)
    }

    fn of_class(display: &str, depth: u8, class: VisualClass) -> Self {
        let (connection, _) =
            XCBConnection::connect(Some(&CString::new(display).unwrap())).unwrap();
        let screen = &connection.setup().roots[0];
        let depths = screen.allowed_depths.iter().filter(|each| each.depth == depth);
        let mut visuals = depths.flat_map(|each| &each.visuals);
        let visual = visuals.find(|visual| visual.class == class).unwrap().visual_id;
        let colormap = connection.generate_id().unwrap();
        connection
            .create_colormap(ColormapAlloc::NONE, colormap, screen.root, visual)
            .unwrap()
            .check()
            .unwrap();
        let id = connection.generate_id().unwrap();
        let values = CreateWindowAux::new().colormap(colormap).border_pixel(0).background_pixel(0);
        let [width, height] = SIZE.map(|length| length as u16);
        let kind = WindowClass::INPUT_OUTPUT;
        connection
            .create_window(depth, id, screen.root, 0, 0, width, height, 0, kind, visual, &values)
            .unwrap()
            .check()
            .unwrap();
        connection.map_window(id).unwrap().check().unwrap();
        Self { connection, id, visual, depth }
    }

    fn surface<'a>(&'a self, gpu: &'a Gpu) -> Surface<'a> {
        let platform = khr::xcb_surface::Instance::new(gpu.entry(), gpu.instance());
        let info = vk::XcbSurfaceCreateInfoKHR::default()
            .connection(self.connection.get_raw_xcb_connection())
            .window(self.id);
        // SAFETY: the surface is new, and borrows the connection.
        unsafe { Surface::own(gpu, platform.create_xcb_surface(&info, None).unwrap()) }
    }

    fn is_visual_supported(&self, gpu: &Gpu) -> bool {
        let platform = khr::xcb_surface::Instance::new(gpu.entry(), gpu.instance());
        let query = platform.fp().get_physical_device_xcb_presentation_support_khr;
        // SAFETY: the connection is open.
        unsafe {
            query(gpu.physical_device(), 0, self.connection.get_raw_xcb_connection(), self.visual)
                == vk::TRUE
        }
    }

    fn pixels(&self, size: [u32; 2]) -> Vec<u32> {
        let [width, height] = size.map(|length| length as u16);
        let planes = u32::MAX >> (u32::BITS - u32::from(self.depth));
        let image =
            self.connection.get_image(ImageFormat::Z_PIXMAP, self.id, 0, 0, width, height, planes);
        unpadded(&image.unwrap().reply().unwrap().data, if self.depth <= 16 { 2 } else { 4 }, size)
    }

    /// Shows RGBA frames, more than there are images, and checks each.
    fn check_frames(&self, surface: &Surface, masks: [u32; 4]) {
        let swapchain =
            surface.swapchain(&surface.swapchain_info(vk::Format::R8G8B8A8_UNORM, SIZE));
        for seed in 0..3 {
            let picture = pattern(SIZE, seed);
            assert_eq!(swapchain.show(&picture), Ok(false));
            assert_eq!(self.pixels(SIZE), packed(&picture, masks), "depth {}", self.depth);
        }
    }

    /// Shows a frame in the surface's first format, which must be `format` and need no conversion.
    fn check_native_frame(&self, surface: &Surface, format: vk::Format, masks: [u32; 4]) {
        assert_eq!(surface.formats()[0], format);
        let swapchain = surface.swapchain(&surface.swapchain_info(format, SIZE));
        let words = packed(&pattern(SIZE, 7), masks);
        let result =
            if self.depth <= 16 { swapchain.show(&halves(&words)) } else { swapchain.show(&words) };
        assert_eq!(result, Ok(false));
        assert_eq!(self.pixels(SIZE), words, "depth {}", self.depth);
    }
}

#[test]
fn windows_of_each_depth_get_their_own_pixels_with_shared_memory_or_without() {
    let gpu = gpu_for(khr::xcb_surface::NAME);
    for (depth, format, masks) in [
        (16, vk::Format::R5G6B5_UNORM_PACK16, RGB565),
        (24, vk::Format::B8G8R8A8_SRGB, XRGB8888),
        (30, vk::Format::A2R10G10B10_UNORM_PACK32, XRGB2101010),
    ] {
        for options in [&[][..], &["-extension", "MIT-SHM"]] {
            let server = Server::start(depth, options);
            let window = Window::open(&server.name(), depth);
            let surface = window.surface(&gpu);
            assert!(window.is_visual_supported(&gpu));
            assert_eq!(surface.is_supported(), Ok(true));
            window.check_frames(&surface, masks);
            window.check_native_frame(&surface, format, masks);
            assert!(window.connection.poll_for_event().unwrap().is_none());
        }
    }
}

#[test]
fn a_local_server_maps_the_images_until_their_swapchain_is_destroyed() {
    let gpu = gpu_for(khr::xcb_surface::NAME);
    let server = Server::start(24, &[]);
    let window = Window::open(&server.name(), 24);
    let surface = window.surface(&gpu);
    let swapchain = surface.swapchain(&surface.swapchain_info(vk::Format::B8G8R8A8_UNORM, SIZE));
    assert_eq!(server.shared_images(), swapchain.images.len());
    drop(swapchain);
    window.connection.get_input_focus().unwrap().reply().unwrap();
    assert_eq!(server.shared_images(), 0);
}

#[test]
fn a_forwarded_server_gets_its_pixels_through_the_socket() {
    let gpu = gpu_for(khr::xcb_surface::NAME);
    let server = Server::start(24, &[]);
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let number = tcp.local_addr().unwrap().port() - FIRST_PORT;
    let local_name = SocketAddr::from_abstract_name(format!("/tmp/.X11-unix/X{number}")).unwrap();
    let local = UnixListener::bind_addr(&local_name).unwrap();
    server.relay(move || {
        let (stream, _) = tcp.accept().unwrap();
        [stream.try_clone().unwrap(), stream]
    });
    server.relay(move || {
        let (stream, _) = local.accept().unwrap();
        [stream.try_clone().unwrap(), stream]
    });
    for display in [format!("127.0.0.1:{number}"), format!(":{number}")] {
        let window = Window::open(&display, 24);
        window.check_frames(&window.surface(&gpu), XRGB8888);
        assert!(window.connection.poll_for_event().unwrap().is_none());
    }
}

#[test]
fn a_window_with_alpha_gets_the_alpha_of_the_image_unless_it_is_opaque() {
    use vk::CompositeAlphaFlagsKHR as Alpha;
    let gpu = gpu_for(khr::xcb_surface::NAME);
    let server = Server::start(24, &[]);
    let window = Window::open(&server.name(), 32);
    let surface = window.surface(&gpu);
    let words = packed(&pattern(SIZE, 1), ARGB8888);
    for (alpha, added) in
        [(Alpha::INHERIT, 0), (Alpha::PRE_MULTIPLIED, 0), (Alpha::OPAQUE, ARGB8888[3])]
    {
        let info = surface.swapchain_info(vk::Format::B8G8R8A8_UNORM, SIZE).composite_alpha(alpha);
        surface.swapchain(&info).show(&words).unwrap();
        let expected: Vec<_> = words.iter().map(|word| word | added).collect();
        assert_eq!(window.pixels(SIZE), expected, "{alpha:?}");
    }
}

#[test]
fn both_queries_refuse_a_window_with_a_palette() {
    let gpu = gpu_for(khr::xcb_surface::NAME);
    let server = Server::start(8, &[]);
    let window = Window::of_class(&server.name(), 8, VisualClass::PSEUDO_COLOR);
    assert!(!window.is_visual_supported(&gpu));
    assert_eq!(window.surface(&gpu).is_supported(), Ok(false));
}

#[test]
fn a_window_that_has_grown_is_suboptimal_and_shows_no_padding() {
    let gpu = gpu_for(khr::xcb_surface::NAME);
    for options in [&[][..], &["-extension", "MIT-SHM"]] {
        let server = Server::start(24, options);
        let window = Window::open(&server.name(), 24);
        let surface = window.surface(&gpu);
        let swapchain =
            surface.swapchain(&surface.swapchain_info(vk::Format::B8G8R8A8_UNORM, SIZE));
        let background = 0x12_3456;
        let values =
            x11rb::protocol::xproto::ChangeWindowAttributesAux::new().background_pixel(background);
        window.connection.change_window_attributes(window.id, &values).unwrap().check().unwrap();
        let wider = ConfigureWindowAux::new().width(SIZE[0] + 1);
        window.connection.configure_window(window.id, &wider).unwrap().check().unwrap();
        let words = packed(&pattern(SIZE, 1), XRGB8888);
        swapchain.show(&words).unwrap();
        assert_eq!(swapchain.show(&words), Ok(true));
        let rows = words.chunks(SIZE[0] as usize).map(|row| [row, &[background]].concat());
        assert_eq!(window.pixels([SIZE[0] + 1, SIZE[1]]), rows.flatten().collect::<Vec<_>>());
    }
}

#[test]
fn a_window_or_a_server_that_goes_away_is_a_lost_surface_and_one_message() {
    let messages = in_child(Settings::default(), || {
        let gpu = gpu_for(khr::xcb_surface::NAME);
        let mut server = Server::start(24, &[]);
        for stops_server in [false, true] {
            let window = Window::open(&server.name(), 24);
            let surface = window.surface(&gpu);
            let swapchain =
                surface.swapchain(&surface.swapchain_info(vk::Format::B8G8R8A8_UNORM, SIZE));
            if stops_server {
                server.stop();
            } else {
                window.connection.destroy_window(window.id).unwrap().check().unwrap();
            }
            // The queue finds the loss, either before this call returns or after.
            let _ = swapchain.show(&pattern(SIZE, 0));
            assert_eq!(swapchain.acquire(0), Err(vk::Result::ERROR_SURFACE_LOST_KHR));
            assert!(stops_server || window.connection.poll_for_event().unwrap().is_none());
        }
    });
    assert_eq!(messages.matches("surface lost: X11 window").count(), 1, "{messages}");
    assert_eq!(messages.matches("the connection to the X server failed").count(), 1, "{messages}");
}

#[test]
fn an_xlib_display_serves_as_well() {
    let gpu = gpu_for(khr::xlib_surface::NAME);
    let platform = khr::xlib_surface::Instance::new(gpu.entry(), gpu.instance());
    let server = Server::start(16, &[]);
    let window = Window::open(&server.name(), 16);
    let name = CString::new(server.name()).unwrap();
    // SAFETY: these are the types in Xlib's header, and the display outlives the surface.
    unsafe {
        let xlib = libloading::Library::new("libX11.so.6").unwrap();
        let open = xlib.get::<unsafe extern "C" fn(*const c_char) -> *mut c_void>(b"XOpenDisplay");
        let close = xlib.get::<unsafe extern "C" fn(*mut c_void) -> c_int>(b"XCloseDisplay");
        let display = open.unwrap()(name.as_ptr());
        let query = platform.fp().get_physical_device_xlib_presentation_support_khr;
        assert_eq!(query(gpu.physical_device(), 0, display, window.visual), vk::TRUE);
        let info = vk::XlibSurfaceCreateInfoKHR::default().dpy(display).window(window.id.into());
        let surface = Surface::own(&gpu, platform.create_xlib_surface(&info, None).unwrap());
        window.check_frames(&surface, RGB565);
        drop(surface);
        close.unwrap()(display);
    }
}

#[test]
fn a_frame_of_sixteen_bits_is_saved_with_eight_for_each_channel() {
    let (folder, settings) = saving_frames("X11 frames");
    in_child(settings, || {
        let gpu = gpu_for(khr::xcb_surface::NAME);
        let server = Server::start(16, &[]);
        let window = Window::open(&server.name(), 16);
        let surface = window.surface(&gpu);
        let info = surface.swapchain_info(vk::Format::R5G6B5_UNORM_PACK16, SIZE);
        let pixel: u16 = 31 << 11 | 21 << 5;
        surface.swapchain(&info).show(&[pixel; (SIZE[0] * SIZE[1]) as usize]).unwrap();
    });
    assert_eq!(saved_frame(&folder, 0), [[255, 85, 0, 255]; (SIZE[0] * SIZE[1]) as usize]);
    std::fs::remove_dir_all(folder).unwrap();
}

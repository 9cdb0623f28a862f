//! Surfaces and swapchains, and the frames that they save.

#[cfg(unix)]
mod compositor;
mod maintenance;
#[cfg_attr(windows, expect(dead_code, reason = "some of it is for X11 and Wayland"))]
mod screen;
#[cfg(unix)]
mod wayland;
#[cfg(windows)]
mod win32;
#[cfg(unix)]
mod x11;

use std::path::{Path, PathBuf};

use ash::{ext, khr};

use super::*;
use screen::*;

/// Presents `count` frames of 3 x 2 pixels. Frame `n` has red `n` and blue 200.
fn present(count: u8) {
    let gpu = gpu_for(ext::headless_surface::NAME);
    let surface = Surface::headless(&gpu);
    let swapchain = surface.swapchain(&surface.swapchain_info(vk::Format::B8G8R8A8_UNORM, [3, 2]));
    for frame in 0..count {
        assert_eq!(swapchain.show(&[[200, 0, frame, 0]; 6]), Ok(false));
    }
}

/// A folder for a child to save its frames in, and the settings that make it do so.
fn saving_frames(name: &str) -> (PathBuf, Settings) {
    let folder = build_folder().unwrap().join(format!("{name} of {}", std::process::id()));
    let settings = Settings::default().variable("CRANEPIPE_FRAMES", folder.display());
    (folder, settings)
}

fn saved_frame(folder: &Path, number: u8) -> Vec<[u8; 4]> {
    let file = std::fs::read(folder.join(format!("frame-{number:06}.png"))).unwrap();
    let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut bytes).unwrap();
    bytes.as_chunks().0.into()
}

#[test]
fn the_chosen_frames_are_saved_as_opaque_pictures() {
    let (folder, settings) = saving_frames("frames");
    in_child(settings.variable("CRANEPIPE_FRAME_LIST", "1,4-"), || present(6));
    assert_eq!(folder.read_dir().unwrap().count(), 3);
    for frame in [1, 4, 5] {
        assert_eq!(saved_frame(&folder, frame), [[frame, 0, 200, 255]; 6]);
    }
    std::fs::remove_dir_all(folder).unwrap();
}

#[cfg(feature = "driver")]
#[test]
fn a_surface_of_another_platform_is_not_supported() {
    use vk::Handle;
    // What the loader passes for a surface of a display: the platform's number, and then its details.
    let display = [8usize, 0, 0];
    let surface = vk::SurfaceKHR::from_raw(display.as_ptr() as u64);
    let lost = Some(vk::Result::ERROR_SURFACE_LOST_KHR);
    let get_instance_proc_addr = cranepipe_icd::vk_icdGetInstanceProcAddr;
    // SAFETY: the function is the driver's, and is called as a loader would call it.
    unsafe {
        let entry = ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr });
        let instance = entry.create_instance(&Default::default(), None).unwrap();
        let device = instance.enumerate_physical_devices().unwrap()[0];
        let surfaces = khr::surface::Instance::new(&entry, &instance);
        assert_eq!(surfaces.get_physical_device_surface_support(device, 0, surface), Ok(false));
        assert_eq!(surfaces.get_physical_device_surface_capabilities(device, surface).err(), lost);
        assert_eq!(surfaces.get_physical_device_surface_formats(device, surface).err(), lost);
        assert_eq!(surfaces.get_physical_device_surface_present_modes(device, surface).err(), lost);
        surfaces.destroy_surface(surface, None);
        instance.destroy_instance(None);
    }
}

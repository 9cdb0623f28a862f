//! Swapchains on a headless surface, and the frames that they save.

use ash::{ext, khr};

use super::*;

/// Presents `count` frames of 3 x 2 pixels. Frame `n` has red `n` and blue 200.
fn present(count: u8) {
    let gpu = gpu_with(Options {
        validation: true,
        instance_extensions: vec![khr::surface::NAME.into(), ext::headless_surface::NAME.into()],
        extensions: vec![khr::swapchain::NAME.into()],
        ..Options::default()
    });
    let entry = loader().unwrap();
    let instance = gpu.instance();
    let device = gpu.raw();
    let swapchains = khr::swapchain::Device::new(instance, device);
    // SAFETY: each handle is destroyed after the work that uses it.
    unsafe {
        let headless = ext::headless_surface::Instance::new(entry, instance);
        let surface = headless.create_headless_surface(&Default::default(), None).unwrap();
        let info = vk::SwapchainCreateInfoKHR::default()
            .surface(surface)
            .min_image_count(2)
            .image_format(vk::Format::B8G8R8A8_UNORM)
            .image_extent(vk::Extent2D { width: 3, height: 2 })
            .image_array_layers(1)
            .image_usage(vk::ImageUsageFlags::TRANSFER_DST)
            .pre_transform(vk::SurfaceTransformFlagsKHR::IDENTITY)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
            .present_mode(vk::PresentModeKHR::FIFO);
        let swapchain = swapchains.create_swapchain(&info, None).unwrap();
        let images = swapchains.get_swapchain_images(swapchain).unwrap();
        for frame in 0..count {
            let acquired = fence(&gpu);
            let (index, _) = swapchains
                .acquire_next_image(swapchain, u64::MAX, Default::default(), acquired.raw())
                .unwrap();
            wait(&gpu, &acquired, LONG).unwrap();
            gpu.run(|commands| paint(commands, images[index as usize], frame)).unwrap();
            let chains = [swapchain];
            let indices = [index];
            let info = vk::PresentInfoKHR::default().swapchains(&chains).image_indices(&indices);
            assert_eq!(swapchains.queue_present(*gpu.queue(), &info), Ok(false));
        }
        swapchains.destroy_swapchain(swapchain, None);
        khr::surface::Instance::new(entry, instance).destroy_surface(surface, None);
    }
}

fn paint(commands: &mut Commands, image: vk::Image, red: u8) {
    use vk::ImageLayout as Layout;
    let (device, handle) = commands.raw();
    let range = vk::ImageSubresourceRange::default()
        .aspect_mask(vk::ImageAspectFlags::COLOR)
        .level_count(1)
        .layer_count(1);
    let change = vk::ImageMemoryBarrier::default().image(image).subresource_range(range);
    let color =
        vk::ClearColorValue { float32: [red, 0, 200, 0].map(|code| f32::from(code) / 255.0) };
    let all = vk::PipelineStageFlags::ALL_COMMANDS;
    // SAFETY: the command buffer is recording, and the image is acquired.
    unsafe {
        let barrier = |change| {
            device.cmd_pipeline_barrier(handle, all, all, Default::default(), &[], &[], &[change])
        };
        barrier(change.new_layout(Layout::GENERAL));
        device.cmd_clear_color_image(handle, image, Layout::GENERAL, &color, &[range]);
        barrier(change.old_layout(Layout::GENERAL).new_layout(Layout::PRESENT_SRC_KHR));
    }
}

#[test]
fn the_chosen_frames_are_saved_as_opaque_pictures() {
    let folder = build_folder().unwrap().join(format!("frames of {}", std::process::id()));
    let settings = Settings::default().variable("CRANEPIPE_FRAMES", folder.display());
    in_child(settings.variable("CRANEPIPE_FRAME_LIST", "1,4-"), || present(6));
    assert_eq!(folder.read_dir().unwrap().count(), 3);
    for frame in [1, 4, 5] {
        let file = std::fs::read(folder.join(format!("frame-00000{frame}.png"))).unwrap();
        let mut pixels = [0; 3 * 2 * 4];
        png::Decoder::new(std::io::Cursor::new(file))
            .read_info()
            .unwrap()
            .next_frame(&mut pixels)
            .unwrap();
        assert_eq!(pixels, [[frame, 0, 200, 255]; 6].as_flattened());
    }
    std::fs::remove_dir_all(folder).unwrap();
}

#[cfg(feature = "driver")]
#[test]
fn a_surface_of_another_platform_is_not_supported() {
    use vk::Handle;
    // What the loader passes for a Wayland surface: the platform's number, a display and a surface.
    let wayland = [1usize, 0, 0];
    let surface = vk::SurfaceKHR::from_raw(wayland.as_ptr() as u64);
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

//! Swapchain maintenance, and the identifiers of presentations.

use super::*;

const SIZE: [u32; 2] = [3, 2];
const FORMAT: vk::Format = vk::Format::B8G8R8A8_UNORM;

#[test]
fn every_mode_is_compatible_and_a_short_list_starts_with_the_one_asked_about() {
    let gpu = gpu_for(ext::headless_surface::NAME);
    let surface = Surface::headless(&gpu);
    let queries = khr::get_surface_capabilities2::Instance::new(gpu.entry(), gpu.instance());
    let mut mode = vk::SurfacePresentModeEXT::default().present_mode(vk::PresentModeKHR::FIFO);
    let info =
        vk::PhysicalDeviceSurfaceInfo2KHR::default().surface(surface.raw).push_next(&mut mode);
    let count_modes = |mut compatible: vk::SurfacePresentModeCompatibilityEXT| {
        let mut scaling = vk::SurfacePresentScalingCapabilitiesEXT::default();
        let mut out = vk::SurfaceCapabilities2KHR::default()
            .push_next(&mut compatible)
            .push_next(&mut scaling);
        // SAFETY: the surface is alive.
        unsafe {
            queries.get_physical_device_surface_capabilities2(
                gpu.physical_device(),
                &info,
                &mut out,
            )
        }
        .unwrap();
        let largest = out.surface_capabilities.max_image_extent;
        assert_eq!(scaling.max_scaled_image_extent, largest);
        compatible.present_mode_count
    };
    assert_eq!(count_modes(Default::default()), 4);
    let mut modes = [vk::PresentModeKHR::IMMEDIATE];
    assert_eq!(
        count_modes(vk::SurfacePresentModeCompatibilityEXT::default().present_modes(&mut modes)),
        1
    );
    assert_eq!(modes, [vk::PresentModeKHR::FIFO]);
}

#[test]
fn a_released_image_can_be_acquired_again() {
    let gpu = gpu_for(ext::headless_surface::NAME);
    let surface = Surface::headless(&gpu);
    let swapchain = surface.swapchain(&surface.swapchain_info(FORMAT, SIZE));
    let acquired = [swapchain.acquire(0).unwrap(), swapchain.acquire(0).unwrap()];
    assert_eq!(swapchain.acquire(0), Err(vk::Result::NOT_READY));
    let info = vk::ReleaseSwapchainImagesInfoEXT::default()
        .swapchain(swapchain.raw)
        .image_indices(&acquired[1..]);
    let maintenance = ext::swapchain_maintenance1::Device::new(gpu.instance(), gpu.raw());
    // SAFETY: the image is acquired, and no work uses it.
    unsafe { maintenance.release_swapchain_images(&info) }.unwrap();
    assert_eq!(swapchain.acquire(0), Ok(acquired[1]));
}

#[test]
fn the_fence_and_the_identifier_of_a_presentation_wait_for_the_work_before_it() {
    let gpu = gpu_for(ext::headless_surface::NAME);
    let surface = Surface::headless(&gpu);
    let swapchain = surface.swapchain(&surface.swapchain_info(FORMAT, SIZE));
    let waits = khr::present_wait::Device::new(gpu.instance(), gpu.raw());
    // SAFETY: the swapchain is alive.
    let wait_for_id = |id, timeout| unsafe { waits.wait_for_present(swapchain.raw, id, timeout) };
    let index = swapchain.acquire(FOREVER).unwrap();
    swapchain.paint(index, &pattern(SIZE, 0));
    let spinner = Spinner::new(&gpu);
    spinner.start(&gpu);

    let presented = fence(&gpu);
    let fences = [presented.raw()];
    let mut fence_info = vk::SwapchainPresentFenceInfoEXT::default().fences(&fences);
    let mut id_info = vk::PresentIdKHR::default().present_ids(&[5]);
    let info = vk::PresentInfoKHR::default().push_next(&mut fence_info).push_next(&mut id_info);
    assert_eq!(swapchain.present(index, info), Ok(false));
    assert_eq!(wait(&gpu, &presented, BRIEF), Err(vk::Result::TIMEOUT));
    assert_eq!(wait_for_id(5, 0), Err(vk::Result::TIMEOUT));

    spinner.finish(&gpu);
    assert_eq!(wait(&gpu, &presented, LONG), Ok(()));
    assert_eq!(wait_for_id(5, FOREVER), Ok(()));
    assert_eq!(wait_for_id(4, 0), Ok(()));
    assert_eq!(wait_for_id(6, 0), Err(vk::Result::TIMEOUT));
}

//! Copies that the application's own thread makes to and from images.
//!
//! The form that `VK_HOST_IMAGE_COPY_MEMCPY` leaves to the driver is tightly packed rows, so the flag
//! changes nothing.

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_device::registry::vk::IMAGE_LAYOUT_ZERO_INITIALIZED_EXT;
use cranepipe_host::Pool;
use cranepipe_queue::copies as transfer;

use super::device::Device;
use super::device_lost;
use crate::handle::Handle;
use crate::pointers::{array, enumerate};

/// Layouts make no difference, so a copy can have any that holds texels.
const LAYOUTS: &[vk::ImageLayout] = &[
    vk::ImageLayout::GENERAL,
    vk::ImageLayout::COLOR_ATTACHMENT_OPTIMAL,
    vk::ImageLayout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
    vk::ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL,
    vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL,
    vk::ImageLayout::TRANSFER_SRC_OPTIMAL,
    vk::ImageLayout::TRANSFER_DST_OPTIMAL,
    vk::ImageLayout::PREINITIALIZED,
    vk::ImageLayout::DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL,
    vk::ImageLayout::DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL,
    vk::ImageLayout::DEPTH_ATTACHMENT_OPTIMAL,
    vk::ImageLayout::DEPTH_READ_ONLY_OPTIMAL,
    vk::ImageLayout::STENCIL_ATTACHMENT_OPTIMAL,
    vk::ImageLayout::STENCIL_READ_ONLY_OPTIMAL,
    vk::ImageLayout::READ_ONLY_OPTIMAL,
    vk::ImageLayout::ATTACHMENT_OPTIMAL,
    vk::ImageLayout::PRESENT_SRC_KHR,
    vk::ImageLayout::ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT,
];

/// Fills in the fields that the extension's properties share with Vulkan 1.4's.
macro_rules! fill_properties {
    ($out:expr) => {{
        let out = $out;
        $crate::api::host_copy::list_layouts(
            &mut out.copy_src_layout_count,
            out.p_copy_src_layouts,
        );
        $crate::api::host_copy::list_layouts(
            &mut out.copy_dst_layout_count,
            out.p_copy_dst_layouts,
        );
        out.optimal_tiling_layout_uuid = *b"cranepipe packed";
        out.identical_memory_type_requirements = ash::vk::TRUE;
    }};
}
pub(super) use fill_properties;

pub(super) unsafe fn list_layouts(count: &mut u32, out: *mut vk::ImageLayout) {
    let _ = enumerate(count, out, LAYOUTS);
}

/// A region of host memory as one of a buffer.
macro_rules! as_buffer_region {
    ($region:ident) => {
        vk::BufferImageCopy {
            buffer_offset: 0,
            buffer_row_length: $region.memory_row_length,
            buffer_image_height: $region.memory_image_height,
            image_subresource: $region.image_subresource,
            image_offset: $region.image_offset,
            image_extent: $region.image_extent,
        }
    };
}

/// A lost device's workers skip their chunks, so the copy has to say that it may be incomplete.
fn for_each_region<Region>(
    device: &Device,
    regions: &[Region],
    copy: impl Fn(&Pool, &Region),
) -> VkResult<()> {
    for region in regions {
        copy(&device.engine.pool, region);
    }
    device.engine.status().map_err(device_lost)
}

pub unsafe fn memory_to_image(
    device: &Device,
    info: &vk::CopyMemoryToImageInfoEXT<'_>,
) -> VkResult<()> {
    let image = info.dst_image.get();
    for_each_region(device, array(info.p_regions, info.region_count), |pool, region| {
        let source = region.p_host_pointer.cast();
        transfer::copy_host_to_image(pool, source, image, &as_buffer_region!(region));
    })
}

pub unsafe fn image_to_memory(
    device: &Device,
    info: &vk::CopyImageToMemoryInfoEXT<'_>,
) -> VkResult<()> {
    let image = info.src_image.get();
    for_each_region(device, array(info.p_regions, info.region_count), |pool, region| {
        let destination = region.p_host_pointer.cast();
        transfer::copy_image_to_host(pool, image, destination, &as_buffer_region!(region));
    })
}

pub unsafe fn image_to_image(
    device: &Device,
    info: &vk::CopyImageToImageInfoEXT<'_>,
) -> VkResult<()> {
    let source = info.src_image.get();
    let destination = info.dst_image.get();
    for_each_region(device, array(info.p_regions, info.region_count), |pool, region| {
        let vk::ImageCopy2 {
            src_subresource, src_offset, dst_subresource, dst_offset, extent, ..
        } = *region;
        let region =
            vk::ImageCopy { src_subresource, src_offset, dst_subresource, dst_offset, extent };
        transfer::copy_image(pool, source, destination, &region);
    })
}

pub unsafe fn transition_layouts(
    device: &Device,
    count: u32,
    transitions: *const vk::HostImageLayoutTransitionInfoEXT<'_>,
) -> VkResult<()> {
    for_each_region(device, array(transitions, count), |pool, transition| {
        if transition.old_layout == IMAGE_LAYOUT_ZERO_INITIALIZED_EXT {
            transfer::decode_range(pool, transition.image.get(), &transition.subresource_range);
        }
    })
}

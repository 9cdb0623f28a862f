//! Records copies, blits, clears and resolves. Image layouts make no difference to any of them.

use std::ffi::c_void;
use std::sync::Arc;

use ash::vk;
use cranepipe_device::{Buffer, CommandBuffer};
use cranepipe_memory::Image;
use cranepipe_queue::Transfer;

use crate::handle::Handle;
use crate::pointers::{array, bytes};

/// The regions of a `2` command, without the header that is all they add.
macro_rules! plain_regions {
    ($info:ident as $plain:ident { $($field:ident),* }) => {
        array($info.p_regions, $info.region_count)
            .iter()
            .map(|region| vk::$plain { $($field: region.$field),* })
            .collect()
    };
    ($info:ident as BufferImageCopy) => {
        plain_regions!($info as BufferImageCopy {
            buffer_offset, buffer_row_length, buffer_image_height, image_subresource, image_offset,
            image_extent
        })
    };
    ($info:ident as $plain:ident) => {
        plain_regions!($info as $plain { src_subresource, src_offset, dst_subresource, dst_offset, extent })
    };
}

pub unsafe fn copy_buffer(
    commands: &mut CommandBuffer,
    from: &Buffer,
    to: &Buffer,
    count: u32,
    regions: *const vk::BufferCopy,
) {
    commands.transfer(Transfer::CopyBuffer(
        from.memory(),
        to.memory(),
        array(regions, count).to_vec(),
    ));
}

pub unsafe fn copy_buffer2(commands: &mut CommandBuffer, info: &vk::CopyBufferInfo2<'_>) {
    let from = info.src_buffer.get().memory();
    let to = info.dst_buffer.get().memory();
    let regions = plain_regions!(info as BufferCopy { src_offset, dst_offset, size });
    commands.transfer(Transfer::CopyBuffer(from, to, regions));
}

pub fn fill_buffer(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    offset: u64,
    size: u64,
    word: u32,
) {
    let range = buffer.range(offset, size);
    commands.transfer(Transfer::FillBuffer(range.slice(0, range.size() / 4 * 4), word));
}

pub unsafe fn update_buffer(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    offset: u64,
    size: u64,
    data: *const c_void,
) {
    commands.transfer(Transfer::UpdateBuffer(
        buffer.range(offset, size),
        bytes(data, size as usize).to_vec(),
    ));
}

pub unsafe fn copy_image(
    commands: &mut CommandBuffer,
    from: &Arc<Image>,
    _: vk::ImageLayout,
    to: &Arc<Image>,
    _: vk::ImageLayout,
    count: u32,
    regions: *const vk::ImageCopy,
) {
    commands.transfer(Transfer::CopyImage(
        from.clone(),
        to.clone(),
        array(regions, count).to_vec(),
    ));
}

pub unsafe fn copy_image2(commands: &mut CommandBuffer, info: &vk::CopyImageInfo2<'_>) {
    let from = info.src_image.get().clone();
    let to = info.dst_image.get().clone();
    commands.transfer(Transfer::CopyImage(from, to, plain_regions!(info as ImageCopy)));
}

pub unsafe fn copy_buffer_to_image(
    commands: &mut CommandBuffer,
    from: &Buffer,
    to: &Arc<Image>,
    _: vk::ImageLayout,
    count: u32,
    regions: *const vk::BufferImageCopy,
) {
    commands.transfer(Transfer::CopyBufferToImage(
        from.memory(),
        to.clone(),
        array(regions, count).to_vec(),
    ));
}

pub unsafe fn copy_buffer_to_image2(
    commands: &mut CommandBuffer,
    info: &vk::CopyBufferToImageInfo2<'_>,
) {
    let from = info.src_buffer.get().memory();
    let to = info.dst_image.get().clone();
    commands.transfer(Transfer::CopyBufferToImage(
        from,
        to,
        plain_regions!(info as BufferImageCopy),
    ));
}

pub unsafe fn copy_image_to_buffer(
    commands: &mut CommandBuffer,
    from: &Arc<Image>,
    _: vk::ImageLayout,
    to: &Buffer,
    count: u32,
    regions: *const vk::BufferImageCopy,
) {
    commands.transfer(Transfer::CopyImageToBuffer(
        from.clone(),
        to.memory(),
        array(regions, count).to_vec(),
    ));
}

pub unsafe fn copy_image_to_buffer2(
    commands: &mut CommandBuffer,
    info: &vk::CopyImageToBufferInfo2<'_>,
) {
    let from = info.src_image.get().clone();
    let to = info.dst_buffer.get().memory();
    commands.transfer(Transfer::CopyImageToBuffer(
        from,
        to,
        plain_regions!(info as BufferImageCopy),
    ));
}

pub unsafe fn blit_image(
    commands: &mut CommandBuffer,
    from: &Arc<Image>,
    _: vk::ImageLayout,
    to: &Arc<Image>,
    _: vk::ImageLayout,
    count: u32,
    regions: *const vk::ImageBlit,
    filter: vk::Filter,
) {
    commands.transfer(Transfer::BlitImage(
        from.clone(),
        to.clone(),
        array(regions, count).to_vec(),
        filter,
    ));
}

pub unsafe fn blit_image2(commands: &mut CommandBuffer, info: &vk::BlitImageInfo2<'_>) {
    let from = info.src_image.get().clone();
    let to = info.dst_image.get().clone();
    let regions = plain_regions!(info as ImageBlit { src_subresource, src_offsets, dst_subresource, dst_offsets });
    commands.transfer(Transfer::BlitImage(from, to, regions, info.filter));
}

pub unsafe fn resolve_image(
    commands: &mut CommandBuffer,
    from: &Arc<Image>,
    _: vk::ImageLayout,
    to: &Arc<Image>,
    _: vk::ImageLayout,
    count: u32,
    regions: *const vk::ImageResolve,
) {
    commands.transfer(Transfer::ResolveImage(
        from.clone(),
        to.clone(),
        array(regions, count).to_vec(),
    ));
}

pub unsafe fn resolve_image2(commands: &mut CommandBuffer, info: &vk::ResolveImageInfo2<'_>) {
    let from = info.src_image.get().clone();
    let to = info.dst_image.get().clone();
    commands.transfer(Transfer::ResolveImage(from, to, plain_regions!(info as ImageResolve)));
}

pub unsafe fn clear_color_image(
    commands: &mut CommandBuffer,
    image: &Arc<Image>,
    _: vk::ImageLayout,
    color: &vk::ClearColorValue,
    count: u32,
    ranges: *const vk::ImageSubresourceRange,
) {
    commands.transfer(Transfer::ClearColor(
        image.clone(),
        color.uint32,
        array(ranges, count).to_vec(),
    ));
}

pub unsafe fn clear_depth_stencil_image(
    commands: &mut CommandBuffer,
    image: &Arc<Image>,
    _: vk::ImageLayout,
    value: &vk::ClearDepthStencilValue,
    count: u32,
    ranges: *const vk::ImageSubresourceRange,
) {
    commands.transfer(Transfer::ClearDepthStencil(
        image.clone(),
        *value,
        array(ranges, count).to_vec(),
    ));
}

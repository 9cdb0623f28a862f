//! Records copies, clears and blits. Images visit the transfer layouts only for one command.

use std::ops::Range;

use ash::vk;

use crate::{Buffer, Commands, Image};

const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;
const SOURCE: vk::ImageLayout = vk::ImageLayout::TRANSFER_SRC_OPTIMAL;
const DESTINATION: vk::ImageLayout = vk::ImageLayout::TRANSFER_DST_OPTIMAL;

impl Commands {
    pub fn fill_buffer(&mut self, buffer: &Buffer, word: u32) {
        self.keep(buffer);
        let (device, handle) = self.raw();
        // SAFETY: the command buffer is recording, and keeps the buffer.
        unsafe { device.cmd_fill_buffer(handle, buffer.raw(), 0, vk::WHOLE_SIZE, word) };
        self.barrier();
    }

    /// Copies as many bytes as both buffers have.
    pub fn copy_buffer(&mut self, source: &Buffer, destination: &Buffer) {
        self.keep(source);
        self.keep(destination);
        let region = vk::BufferCopy::default().size(source.size().min(destination.size()) as u64);
        let (device, handle) = self.raw();
        // SAFETY: the command buffer is recording, and keeps both buffers.
        unsafe { device.cmd_copy_buffer(handle, source.raw(), destination.raw(), &[region]) };
        self.barrier();
    }

    /// Fills every layer of a level from tightly packed texels.
    pub fn copy_buffer_to_image(
        &mut self,
        buffer: &Buffer,
        image: &Image,
        aspect: vk::ImageAspectFlags,
        level: u32,
    ) {
        self.keep(buffer);
        let regions = [whole_level(image, aspect, level)];
        self.in_layouts(&[(image, level..level + 1, DESTINATION)], |device, handle| {
            // SAFETY: the command buffer is recording, and keeps the buffer and the image.
            unsafe {
                device.cmd_copy_buffer_to_image(
                    handle,
                    buffer.raw(),
                    image.raw(),
                    DESTINATION,
                    &regions,
                )
            };
        });
    }

    /// Packs every layer of a level tightly into a buffer.
    pub fn copy_image_to_buffer(
        &mut self,
        image: &Image,
        aspect: vk::ImageAspectFlags,
        level: u32,
        buffer: &Buffer,
    ) {
        self.keep(buffer);
        let regions = [whole_level(image, aspect, level)];
        self.in_layouts(&[(image, level..level + 1, SOURCE)], |device, handle| {
            // SAFETY: the command buffer is recording, and keeps the buffer and the image.
            unsafe {
                device.cmd_copy_image_to_buffer(handle, image.raw(), SOURCE, buffer.raw(), &regions)
            };
        });
    }

    /// Clears a whole colour, depth or stencil image.
    pub fn clear_image(&mut self, image: &Image, value: vk::ClearValue) {
        let ranges = [image.description().whole_range()];
        self.in_layouts(&[(image, 0..ranges[0].level_count, DESTINATION)], |device, handle| {
            // SAFETY: the command buffer is recording and keeps the image, and the union is plain data.
            unsafe {
                if ranges[0].aspect_mask == vk::ImageAspectFlags::COLOR {
                    device.cmd_clear_color_image(
                        handle,
                        image.raw(),
                        DESTINATION,
                        &value.color,
                        &ranges,
                    );
                } else {
                    device.cmd_clear_depth_stencil_image(
                        handle,
                        image.raw(),
                        DESTINATION,
                        &value.depth_stencil,
                        &ranges,
                    );
                }
            }
        });
    }

    /// Scales one whole level, given with its image, onto another.
    pub fn blit(&mut self, source: (&Image, u32), destination: (&Image, u32), filter: vk::Filter) {
        let region_of = |(image, level): (&Image, u32)| {
            let description = image.description();
            let vk::Extent3D { width, height, depth } = description.level_extent(level);
            let end = vk::Offset3D { x: width as i32, y: height as i32, z: depth as i32 };
            let layers = description.level_layers(description.main_aspect(), level);
            (layers, [vk::Offset3D::default(), end])
        };
        let (src_subresource, src_offsets) = region_of(source);
        let (dst_subresource, dst_offsets) = region_of(destination);
        let region = vk::ImageBlit { src_subresource, src_offsets, dst_subresource, dst_offsets };
        let uses = [(source, SOURCE), (destination, DESTINATION)]
            .map(|((image, level), layout)| (image, level..level + 1, layout));
        self.in_layouts(&uses, |device, handle| {
            // SAFETY: the command buffer is recording, and keeps both images.
            unsafe {
                device.cmd_blit_image(
                    handle,
                    source.0.raw(),
                    SOURCE,
                    destination.0.raw(),
                    DESTINATION,
                    &[region],
                    filter,
                )
            };
        });
    }

    /// Fills each level after the first from the one before it.
    pub fn generate_mipmaps(&mut self, image: &Image) {
        for level in 1..image.description().levels {
            self.blit((image, level - 1), (image, level), vk::Filter::LINEAR);
        }
    }

    /// Records raw commands with some levels of some images in other layouts than the general one.
    pub fn in_layouts(
        &mut self,
        uses: &[(&Image, Range<u32>, vk::ImageLayout)],
        record: impl FnOnce(&ash::Device, vk::CommandBuffer),
    ) {
        for (image, levels, layout) in uses {
            self.change_layout(image, levels.clone(), GENERAL, *layout);
        }
        let (device, handle) = self.raw();
        record(device, handle);
        for (image, levels, layout) in uses {
            self.change_layout(image, levels.clone(), *layout, GENERAL);
        }
        self.barrier();
    }

    pub(crate) fn change_layout(
        &mut self,
        image: &Image,
        levels: Range<u32>,
        old: vk::ImageLayout,
        new: vk::ImageLayout,
    ) {
        let range = image
            .description()
            .whole_range()
            .base_mip_level(levels.start)
            .level_count(levels.len() as u32);
        let barrier = vk::ImageMemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)
            .old_layout(old)
            .new_layout(new)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .image(image.raw())
            .subresource_range(range);
        let stages = vk::PipelineStageFlags::ALL_COMMANDS;
        self.keep(image);
        let (device, handle) = self.raw();
        // SAFETY: the command buffer is recording, and keeps the image.
        unsafe {
            device.cmd_pipeline_barrier(
                handle,
                stages,
                stages,
                Default::default(),
                &[],
                &[],
                &[barrier],
            )
        };
    }
}

fn whole_level(image: &Image, aspect: vk::ImageAspectFlags, level: u32) -> vk::BufferImageCopy {
    vk::BufferImageCopy::default()
        .image_subresource(image.description().level_layers(aspect, level))
        .image_extent(image.description().level_extent(level))
}

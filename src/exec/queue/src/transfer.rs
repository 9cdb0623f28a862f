//! The commands that copy, fill and clear.

use std::sync::Arc;

use ash::vk;
use cranepipe_host::Pool;
use cranepipe_memory::{Image, MemoryRange};
use cranepipe_transfer as transfer;
use cranepipe_transfer::footprint::{self, Visit};

/// Where there are two resources, the source comes first.
pub enum Transfer {
    CopyBuffer(MemoryRange, MemoryRange, Vec<vk::BufferCopy>),
    FillBuffer(MemoryRange, u32),
    UpdateBuffer(MemoryRange, Vec<u8>),
    CopyImage(Arc<Image>, Arc<Image>, Vec<vk::ImageCopy>),
    CopyBufferToImage(MemoryRange, Arc<Image>, Vec<vk::BufferImageCopy>),
    CopyImageToBuffer(Arc<Image>, MemoryRange, Vec<vk::BufferImageCopy>),
    BlitImage(Arc<Image>, Arc<Image>, Vec<vk::ImageBlit>, vk::Filter),
    ResolveImage(Arc<Image>, Arc<Image>, Vec<vk::ImageResolve>),
    ClearColor(Arc<Image>, [u32; 4], Vec<vk::ImageSubresourceRange>),
    ClearDepthStencil(Arc<Image>, vk::ClearDepthStencilValue, Vec<vk::ImageSubresourceRange>),
    /// Brings a compressed image's decoded copy up to date.
    Decode(Arc<Image>, vk::ImageSubresourceRange),
}

impl Transfer {
    /// That of its Vulkan command.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::CopyBuffer(..) => "vkCmdCopyBuffer",
            Self::FillBuffer(..) => "vkCmdFillBuffer",
            Self::UpdateBuffer(..) => "vkCmdUpdateBuffer",
            Self::CopyImage(..) => "vkCmdCopyImage",
            Self::CopyBufferToImage(..) => "vkCmdCopyBufferToImage",
            Self::CopyImageToBuffer(..) => "vkCmdCopyImageToBuffer",
            Self::BlitImage(..) => "vkCmdBlitImage",
            Self::ResolveImage(..) => "vkCmdResolveImage",
            Self::ClearColor(..) => "vkCmdClearColorImage",
            Self::ClearDepthStencil(..) => "vkCmdClearDepthStencilImage",
            Self::Decode(..) => "vkCmdPipelineBarrier",
        }
    }

    /// Passes on the addresses of what it reads, and of what it writes.
    pub(crate) fn footprint(&self, read: Visit<'_>, write: Visit<'_>) {
        match self {
            Self::CopyBuffer(from, to, regions) => {
                for region in regions {
                    read(from.slice(region.src_offset, region.size).addresses());
                    write(to.slice(region.dst_offset, region.size).addresses());
                }
            }
            Self::FillBuffer(range, _) => write(range.slice(0, range.size() & !3).addresses()),
            Self::UpdateBuffer(range, bytes) => {
                write(range.slice(0, bytes.len() as u64).addresses())
            }
            Self::CopyImage(from, to, regions) => {
                for region in regions {
                    footprint::of_image_copy(from, to, region, read, write);
                }
            }
            Self::ResolveImage(from, to, regions) => {
                for region in regions {
                    let vk::ImageResolve {
                        src_subresource,
                        src_offset,
                        dst_subresource,
                        dst_offset,
                        extent,
                    } = *region;
                    let copy = vk::ImageCopy {
                        src_subresource,
                        src_offset,
                        dst_subresource,
                        dst_offset,
                        extent,
                    };
                    footprint::of_image_copy(from, to, &copy, read, write);
                }
            }
            Self::CopyBufferToImage(from, to, regions) => {
                for region in regions {
                    footprint::of_buffer_copy(from, to, region, read, write);
                }
            }
            Self::CopyImageToBuffer(from, to, regions) => {
                for region in regions {
                    footprint::of_buffer_copy(to, from, region, write, read);
                }
            }
            Self::BlitImage(from, to, regions, _) => {
                for region in regions {
                    footprint::of_box(from, &region.src_subresource, region.src_offsets, read);
                    footprint::of_box(to, &region.dst_subresource, region.dst_offsets, write);
                }
            }
            Self::ClearColor(image, _, ranges) | Self::ClearDepthStencil(image, _, ranges) => {
                for range in ranges {
                    footprint::of_clear(image, range, write);
                }
            }
            Self::Decode(..) => {}
        }
    }

    pub(crate) fn run(&self, pool: &Pool) {
        match self {
            Self::CopyBuffer(from, to, regions) => {
                for region in until_cancelled(pool, regions) {
                    transfer::copy_buffer(pool, from, to, region);
                }
            }
            Self::FillBuffer(range, word) => transfer::fill_buffer(pool, range, *word),
            Self::UpdateBuffer(range, bytes) => range.write_bytes(0, bytes),
            Self::CopyImage(from, to, regions) => {
                for region in until_cancelled(pool, regions) {
                    transfer::copy_image(pool, from, to, region);
                }
            }
            Self::CopyBufferToImage(from, to, regions) => {
                for region in until_cancelled(pool, regions) {
                    transfer::copy_buffer_to_image(pool, from, to, region);
                }
            }
            Self::CopyImageToBuffer(from, to, regions) => {
                for region in until_cancelled(pool, regions) {
                    transfer::copy_image_to_buffer(pool, from, to, region);
                }
            }
            Self::BlitImage(from, to, regions, filter) => {
                for region in until_cancelled(pool, regions) {
                    transfer::blit_image(pool, from, to, region, *filter);
                }
            }
            Self::ResolveImage(from, to, regions) => {
                for region in until_cancelled(pool, regions) {
                    transfer::resolve_image(pool, from, to, region);
                }
            }
            Self::Decode(image, range) => transfer::decode_range(pool, image, range),
            Self::ClearColor(image, color, ranges) => {
                for range in until_cancelled(pool, ranges) {
                    transfer::clear_color_image(pool, image, *color, range);
                }
            }
            Self::ClearDepthStencil(image, value, ranges) => {
                for range in until_cancelled(pool, ranges) {
                    transfer::clear_depth_stencil_image(pool, image, *value, range);
                }
            }
        }
    }
}

/// The workers skip a cancelled region's chunks, but a command may have millions of regions.
fn until_cancelled<'a, Region>(
    pool: &Pool,
    regions: &'a [Region],
) -> impl Iterator<Item = &'a Region> {
    regions.iter().take_while(|_| !pool.is_cancelled())
}

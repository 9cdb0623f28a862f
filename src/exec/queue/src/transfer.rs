//! The commands that copy, fill and clear.

use std::sync::{Arc, Weak};

use ash::vk;
use cranepipe_host::Pool;
use cranepipe_host::sync::Mutex;
use cranepipe_memory::{Image, MemoryRange};
use cranepipe_transfer as transfer;

/// The compressed images whose blocks shaders can write, behind the back of their decoded copies.
#[derive(Default)]
pub struct DecodedImages(Mutex<Vec<Weak<Image>>>);

impl DecodedImages {
    /// Takes note of a new image, if it is of that rare kind.
    pub fn watch(&self, image: &Arc<Image>) {
        if image.needs_refreshing() {
            self.0.lock().push(Arc::downgrade(image));
        }
    }

    pub(crate) fn refresh(&self, pool: &Pool) {
        let refresh = |image: Arc<Image>| transfer::refresh_decoded(pool, &image);
        self.0.lock().retain(|image| image.upgrade().map(refresh).is_some());
    }
}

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
}

impl Transfer {
    pub(crate) fn run(&self, pool: &Pool) {
        match self {
            Self::CopyBuffer(from, to, regions) => {
                for region in regions {
                    transfer::copy_buffer(pool, from, to, region);
                }
            }
            Self::FillBuffer(range, word) => transfer::fill_buffer(pool, range, *word),
            Self::UpdateBuffer(range, bytes) => range.write_bytes(0, bytes),
            Self::CopyImage(from, to, regions) => {
                for region in regions {
                    transfer::copy_image(pool, from, to, region);
                }
            }
            Self::CopyBufferToImage(from, to, regions) => {
                for region in regions {
                    transfer::copy_buffer_to_image(pool, from, to, region);
                }
            }
            Self::CopyImageToBuffer(from, to, regions) => {
                for region in regions {
                    transfer::copy_image_to_buffer(pool, from, to, region);
                }
            }
            Self::BlitImage(from, to, regions, filter) => {
                for region in regions {
                    transfer::blit_image(pool, from, to, region, *filter);
                }
            }
            Self::ResolveImage(from, to, regions) => {
                for region in regions {
                    transfer::resolve_image(pool, from, to, region);
                }
            }
            Self::ClearColor(image, color, ranges) => {
                for range in ranges {
                    transfer::clear_color_image(pool, image, *color, range);
                }
            }
            Self::ClearDepthStencil(image, value, ranges) => {
                for range in ranges {
                    transfer::clear_depth_stencil_image(pool, image, *value, range);
                }
            }
        }
    }
}

//! Finds the texels that a transfer command names in an image.

use ash::vk;
use cranepipe_memory::{Image, Surface};

/// One aspect of some layers of a level, and a corner in it.
pub(crate) struct Place {
    pub surface: Surface,
    /// In blocks and slices. A negative offset is past the end.
    pub origin: [u32; 3],
}

/// Each aspect of `mask` by itself.
pub(crate) fn aspects(mask: vk::ImageAspectFlags) -> impl Iterator<Item = vk::ImageAspectFlags> {
    use vk::ImageAspectFlags as Aspect;
    let all = [
        Aspect::COLOR,
        Aspect::DEPTH,
        Aspect::STENCIL,
        Aspect::PLANE_0,
        Aspect::PLANE_1,
        Aspect::PLANE_2,
    ];
    all.into_iter().filter(move |&aspect| mask.contains(aspect))
}

/// The aspects of the source, each with the aspect of the destination that it goes to.
pub(crate) fn aspect_pairs(
    source: &vk::ImageSubresourceLayers,
    destination: &vk::ImageSubresourceLayers,
) -> impl Iterator<Item = (vk::ImageAspectFlags, vk::ImageAspectFlags)> {
    aspects(source.aspect_mask).zip(aspects(destination.aspect_mask))
}

/// The named layers of `surface`, or every slice if `image` is 3D.
pub(crate) fn layers_of(
    image: &Image,
    surface: Surface,
    first: u32,
    count: u32,
) -> Option<Surface> {
    match image.image_type {
        vk::ImageType::TYPE_3D => Some(surface),
        _ => surface.slices(first, count),
    }
}

impl Place {
    pub fn new(
        image: &Image,
        aspect: vk::ImageAspectFlags,
        layers: &vk::ImageSubresourceLayers,
        offset: vk::Offset3D,
    ) -> Option<Self> {
        let surface = image.surface(aspect, layers.mip_level)?;
        let [block_width, block_height] = surface.format().block;
        Some(Self {
            surface: layers_of(image, surface, layers.base_array_layer, layers.layer_count)?,
            origin: [
                offset.x as u32 / block_width,
                offset.y as u32 / block_height,
                offset.z as u32,
            ],
        })
    }

    /// An extent in this image's texels, as blocks and slices.
    pub fn blocks(&self, image: &Image, extent: vk::Extent3D) -> [u32; 3] {
        let [block_width, block_height] = self.surface.format().block;
        let slices = match image.image_type {
            vk::ImageType::TYPE_3D => extent.depth,
            _ => self.surface.layout().slices,
        };
        [extent.width.div_ceil(block_width), extent.height.div_ceil(block_height), slices]
    }

    pub fn clip(&self, extent: [u32; 3]) -> [u32; 3] {
        crate::rows::clip(&self.surface, self.origin, extent)
    }

    pub fn rows(&self) -> crate::rows::Rows<'_> {
        crate::rows::Rows::of(&self.surface, self.origin)
    }
}

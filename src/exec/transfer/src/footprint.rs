//! The addresses that transfers reach, for check mode.

use std::ops::Range;

use ash::vk;
use cranepipe_memory::{Image, MemoryRange, Surface};

use crate::clear::cleared_surfaces;
use crate::copy::locate;
use crate::place::{Place, aspect_pairs, aspects};
use crate::rows::{Rows, Size, clip_rect, size_of};

/// Gets one run of addresses after another.
pub type Visit<'a> = &'a dyn Fn(Range<u64>);

fn of_rows(rows: Rows<'_>, size: Size, visit: Visit<'_>) {
    for layer in 0..size.layers {
        for row in 0..size.rows {
            rows.for_each_run([row, layer], 0, size.row_bytes, |offset, part| {
                visit(rows.memory.slice(offset, part.len() as u64).addresses());
            });
        }
    }
}

fn of_place(place: &Place, extent: [u32; 3], visit: Visit<'_>) {
    of_rows(place.rows(), size_of(&place.surface, extent), visit);
}

pub fn of_image_copy(
    source: &Image,
    destination: &Image,
    region: &vk::ImageCopy,
    read: Visit<'_>,
    write: Visit<'_>,
) {
    for (from, to) in aspect_pairs(&region.src_subresource, &region.dst_subresource) {
        let from = Place::new(source, from, &region.src_subresource, region.src_offset);
        let to = Place::new(destination, to, &region.dst_subresource, region.dst_offset);
        if let Some((from, to)) = from.zip(to) {
            let extent = to.clip(from.clip(from.blocks(source, region.extent)));
            of_place(&from, extent, read);
            of_place(&to, extent, write);
        }
    }
}

/// A copy in either direction.
pub fn of_buffer_copy(
    buffer: &MemoryRange,
    image: &Image,
    region: &vk::BufferImageCopy,
    in_buffer: Visit<'_>,
    in_image: Visit<'_>,
) {
    if let Some(staged) = locate(image, region) {
        let size = size_of(&staged.place.surface, staged.extent);
        of_rows(staged.rows_in(buffer, region.buffer_offset), size, in_buffer);
        of_place(&staged.place, staged.extent, in_image);
    }
}

/// One side of a blit.
pub fn of_box(
    image: &Image,
    layers: &vk::ImageSubresourceLayers,
    [first, second]: [vk::Offset3D; 2],
    visit: Visit<'_>,
) {
    let corner = vk::Offset3D {
        x: first.x.min(second.x),
        y: first.y.min(second.y),
        z: first.z.min(second.z),
    };
    let extent = vk::Extent3D {
        width: first.x.abs_diff(second.x),
        height: first.y.abs_diff(second.y),
        depth: first.z.abs_diff(second.z),
    };
    for place in aspects(layers.aspect_mask).filter_map(|it| Place::new(image, it, layers, corner))
    {
        of_place(&place, place.clip(place.blocks(image, extent)), visit);
    }
}

pub fn of_clear(image: &Image, range: &vk::ImageSubresourceRange, visit: Visit<'_>) {
    for aspect in aspects(range.aspect_mask & image.shape().format.aspects()) {
        for surface in cleared_surfaces(image, aspect, range) {
            let layout = surface.layout();
            let size = size_of(&surface, [layout.width, layout.height, layout.slices]);
            of_rows(Rows::of(&surface, [0; 3]), size, visit);
        }
    }
}

/// The first sample of a rectangle of one slice.
pub fn of_rect(surface: &Surface, rect: vk::Rect2D, slice: u32, visit: Visit<'_>) {
    let (origin, extent) = clip_rect(surface, rect, slice);
    let size = Size { layers: extent[2], ..size_of(surface, extent) };
    of_rows(Rows::of_first_samples(surface, origin), size, visit);
}

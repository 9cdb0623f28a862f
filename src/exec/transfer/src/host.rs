//! Copies between an image and the application's own memory.

use ash::vk;
use cranepipe_host::Pool;
use cranepipe_memory::Image;

use crate::copy::{Staged, locate};
use crate::decompress::decode_region;
use crate::rows::{for_each_band, size_of};

/// The application's side of a copy.
#[derive(Clone, Copy)]
struct HostBytes(*mut u8);

// SAFETY: the workers reach different rows, and only while the caller lends the memory.
unsafe impl Sync for HostBytes {}

/// Calls `task(start, length, row, layer)` for each row of the copy in the application's memory.
fn for_each_row(
    pool: &Pool,
    staged: &Staged,
    host: HostBytes,
    task: impl Fn(*mut u8, usize, u32, u32) + Sync,
) {
    let size = size_of(&staged.place.surface, staged.extent);
    let host = &host;
    for_each_band(pool, size, |rows, layer| {
        for row in rows {
            let offset = u64::from(layer) * staged.layer_pitch + u64::from(row) * staged.row_pitch;
            task(host.0.wrapping_add(offset as usize), size.row_bytes, row, layer);
        }
    });
}

/// # Safety
/// The rows that `region` describes, counted from `source`, must be readable.
pub unsafe fn copy_host_to_image(
    pool: &Pool,
    source: *const u8,
    image: &Image,
    region: &vk::BufferImageCopy,
) {
    let Some(staged) = locate(image, region) else { return };
    let texels = staged.place.rows();
    for_each_row(pool, &staged, HostBytes(source.cast_mut()), |start, length, row, layer| {
        // SAFETY: the caller vouches for the row.
        texels.write(row, layer, unsafe { std::slice::from_raw_parts(start, length) });
    });
    decode_region(pool, image, &region.image_subresource, staged.place.origin, staged.extent);
}

/// # Safety
/// The rows that `region` describes, counted from `destination`, must be writable.
pub unsafe fn copy_image_to_host(
    pool: &Pool,
    image: &Image,
    destination: *mut u8,
    region: &vk::BufferImageCopy,
) {
    let Some(staged) = locate(image, region) else { return };
    let texels = staged.place.rows();
    for_each_row(pool, &staged, HostBytes(destination), |start, length, row, layer| {
        // SAFETY: the caller vouches for the row.
        texels.read(row, layer, unsafe { std::slice::from_raw_parts_mut(start, length) });
    });
}

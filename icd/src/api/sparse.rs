//! What sparse images need, and the binding of sparse resources on a queue.

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_format::Format;
use cranepipe_memory::{Image, MemoryRange, SparseBind};
use cranepipe_queue::{Flag, Queue};

use super::resource::new_image;
use super::submit::{semaphores_of, submit_batches};
use crate::handle::Handle;
use crate::pointers::{array, enumerate, enumerate_into};

fn tiles_of(
    info: &vk::PhysicalDeviceSparseImageFormatInfo2<'_>,
) -> Vec<vk::SparseImageFormatProperties> {
    let flags = vk::ImageCreateFlags::SPARSE_BINDING | vk::ImageCreateFlags::SPARSE_RESIDENCY;
    let limits =
        cranepipe_format::image_properties(info.format, info.ty, info.tiling, info.usage, flags);
    let is_supported = cranepipe_host::CAN_ALIAS_PAGES
        && limits.is_some_and(|limits| limits.sample_counts.contains(info.samples));
    let is_volume = info.ty == vk::ImageType::TYPE_3D;
    Format::of(info.format).filter(|_| is_supported).map_or_else(Vec::new, |format| {
        cranepipe_format::sparse_format_properties(format, is_volume, info.samples.as_raw())
    })
}

pub unsafe fn format_properties(
    _: vk::PhysicalDevice,
    format: vk::Format,
    ty: vk::ImageType,
    samples: vk::SampleCountFlags,
    usage: vk::ImageUsageFlags,
    tiling: vk::ImageTiling,
    count: &mut u32,
    out: *mut vk::SparseImageFormatProperties,
) {
    let info = vk::PhysicalDeviceSparseImageFormatInfo2::default().format(format).ty(ty);
    let _ = enumerate(count, out, &tiles_of(&info.samples(samples).usage(usage).tiling(tiling)));
}

pub unsafe fn format_properties2(
    _: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceSparseImageFormatInfo2<'_>,
    count: &mut u32,
    out: *mut vk::SparseImageFormatProperties2<'_>,
) {
    let _ = enumerate_into(count, out, &tiles_of(info), |slot, tiles| slot.properties = *tiles);
}

pub unsafe fn requirements(
    _: vk::Device,
    image: &Arc<Image>,
    count: &mut u32,
    out: *mut vk::SparseImageMemoryRequirements,
) {
    let _ = enumerate(count, out, &image.sparse_requirements());
}

unsafe fn fill_requirements(
    image: Option<&Image>,
    count: &mut u32,
    out: *mut vk::SparseImageMemoryRequirements2<'_>,
) {
    let aspects = image.map(Image::sparse_requirements).unwrap_or_default();
    let _ = enumerate_into(count, out, &aspects, |slot, aspect| slot.memory_requirements = *aspect);
}

pub unsafe fn requirements2(
    _: vk::Device,
    info: &vk::ImageSparseMemoryRequirementsInfo2<'_>,
    count: &mut u32,
    out: *mut vk::SparseImageMemoryRequirements2<'_>,
) {
    fill_requirements(Some(info.image.get()), count, out);
}

pub unsafe fn device_requirements(
    _: vk::Device,
    info: &vk::DeviceImageMemoryRequirements<'_>,
    count: &mut u32,
    out: *mut vk::SparseImageMemoryRequirements2<'_>,
) {
    fill_requirements(new_image(&*info.p_create_info).ok().as_ref(), count, out);
}

unsafe fn source(memory: vk::DeviceMemory, offset: u64) -> Option<MemoryRange> {
    memory.try_get().map(|memory| memory.range(offset, vk::WHOLE_SIZE))
}

unsafe fn binds_of(info: &vk::BindSparseInfo<'_>) -> Vec<SparseBind> {
    let mut binds = Vec::new();
    for buffer in array(info.p_buffer_binds, info.buffer_bind_count) {
        binds.extend(array(buffer.p_binds, buffer.bind_count).iter().map(|bind| SparseBind {
            target: buffer.buffer.get().range(bind.resource_offset, bind.size),
            source: source(bind.memory, bind.memory_offset),
        }));
    }
    for image in array(info.p_image_opaque_binds, info.image_opaque_bind_count) {
        for bind in array(image.p_binds, image.bind_count) {
            let source = source(bind.memory, bind.memory_offset);
            image.image.get().bind_range(bind.resource_offset, bind.size, source, &mut binds);
        }
    }
    for image in array(info.p_image_binds, info.image_bind_count) {
        for bind in array(image.p_binds, image.bind_count) {
            image.image.get().bind_tiles(bind, source(bind.memory, bind.memory_offset), &mut binds);
        }
    }
    binds
}

pub unsafe fn bind(
    queue: &Queue,
    count: u32,
    infos: *const vk::BindSparseInfo<'_>,
    fence: Option<&Flag>,
) -> VkResult<()> {
    submit_batches(queue, array(infos, count), fence, |info| {
        let binds = binds_of(info);
        let engine = queue.engine().clone();
        let apply = move || {
            if let Err(error) = binds.iter().try_for_each(SparseBind::apply) {
                engine.lose(format_args!("a sparse bind failed: {error}"));
            }
        };
        let waits = array(info.p_wait_semaphores, info.wait_semaphore_count);
        let signals = array(info.p_signal_semaphores, info.signal_semaphore_count);
        let mut submission = semaphores_of(waits, signals, info.p_next);
        // Binding at once is quicker, and forgives a program that goes on to copy on the host without waiting.
        if queue.could_start(&submission) {
            apply();
        } else {
            submission.callback = Some(Box::new(apply));
        }
        submission
    })
}

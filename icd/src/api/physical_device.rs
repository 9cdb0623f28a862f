//! Queries of the physical device's features, formats, queues and memory.

use std::ffi::c_void;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_device::{heap_usage, physical};
use cranepipe_format::{Features, Format};

use super::instance::PhysicalDevice;
use crate::pointers::{chain, enumerate, enumerate_into, find, find_mut};

pub unsafe fn features(device: vk::PhysicalDevice, out: &mut vk::PhysicalDeviceFeatures) {
    let mut all = vk::PhysicalDeviceFeatures2::default();
    features2(device, &raw mut all);
    *out = all.features;
}

pub unsafe fn features2(_: vk::PhysicalDevice, out: *mut vk::PhysicalDeviceFeatures2<'_>) {
    for (structure, start) in chain(out.cast::<c_void>()) {
        for feature in physical::features_of(structure) {
            start.byte_add(feature.offset).cast::<vk::Bool32>().write(feature.supported.into());
        }
    }
}

pub fn format_properties(
    _: vk::PhysicalDevice,
    format: vk::Format,
    out: &mut vk::FormatProperties,
) {
    *out = Features::of(format).properties();
}

pub unsafe fn format_properties2(
    _: vk::PhysicalDevice,
    format: vk::Format,
    out: &mut vk::FormatProperties2<'_>,
) {
    let features = Features::of(format);
    out.format_properties = features.properties();
    if let Some(wide) = find_mut::<vk::FormatProperties3>(out.p_next) {
        wide.linear_tiling_features = features.linear;
        wide.optimal_tiling_features = features.optimal;
        wide.buffer_features = features.buffer;
    }
    // Samples are resolved in the tile, whatever their format.
    if let Some(resolve) = find_mut::<vk::SubpassResolvePerformanceQueryEXT>(out.p_next) {
        resolve.optimal = vk::TRUE;
    }
}

pub fn image_format_properties(
    _: vk::PhysicalDevice,
    format: vk::Format,
    image_type: vk::ImageType,
    tiling: vk::ImageTiling,
    usage: vk::ImageUsageFlags,
    flags: vk::ImageCreateFlags,
    out: &mut vk::ImageFormatProperties,
) -> VkResult<()> {
    let is_possible =
        cranepipe_host::CAN_ALIAS_PAGES || !flags.contains(vk::ImageCreateFlags::SPARSE_BINDING);
    let properties = cranepipe_format::image_properties(format, image_type, tiling, usage, flags)
        .filter(|_| is_possible);
    *out = properties.unwrap_or_default();
    properties.map(drop).ok_or(vk::Result::ERROR_FORMAT_NOT_SUPPORTED)
}

pub unsafe fn image_format_properties2(
    device: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceImageFormatInfo2<'_>,
    out: &mut vk::ImageFormatProperties2<'_>,
) -> VkResult<()> {
    let external = find::<vk::PhysicalDeviceExternalImageFormatInfo>(info.p_next);
    let handle_type = external.map(|external| external.handle_type).unwrap_or_default();
    let is_sparse = info.flags.contains(vk::ImageCreateFlags::SPARSE_BINDING);
    let sharing = super::external::memory_properties(handle_type, is_sparse);
    if let Some(external) = find_mut::<vk::ExternalImageFormatProperties>(out.p_next) {
        external.external_memory_properties = sharing.unwrap_or_default();
    }
    if let Some(ycbcr) = find_mut::<vk::SamplerYcbcrConversionImageFormatProperties>(out.p_next) {
        ycbcr.combined_image_sampler_descriptor_count = 1;
    }
    if let Some(copies) = find_mut::<vk::HostImageCopyDevicePerformanceQueryEXT>(out.p_next) {
        copies.optimal_device_access = vk::TRUE;
        copies.identical_memory_layout = vk::TRUE;
    }
    let out = &mut out.image_format_properties;
    if !handle_type.is_empty() && sharing.is_none() {
        *out = Default::default();
        return Err(vk::Result::ERROR_FORMAT_NOT_SUPPORTED);
    }
    let usage = info.usage | stencil_usage(info.format, info.p_next);
    image_format_properties(device, info.format, info.ty, info.tiling, usage, info.flags, out)
}

/// The separate usage that a chain gives to the stencil aspect, if `format` has one.
pub unsafe fn stencil_usage(format: vk::Format, next: *const c_void) -> vk::ImageUsageFlags {
    let aspects = Format::of(format).map(Format::aspects).unwrap_or_default();
    find::<vk::ImageStencilUsageCreateInfo>(next)
        .filter(|_| aspects.contains(vk::ImageAspectFlags::STENCIL))
        .map(|info| info.stencil_usage)
        .unwrap_or_default()
}

pub unsafe fn queue_families(
    device: &PhysicalDevice,
    count: &mut u32,
    out: *mut vk::QueueFamilyProperties,
) {
    if let Some(wgpu) = &device.wgpu {
        wgpu.on_queue_query();
    }
    let _ = enumerate(count, out, &[physical::queue_family()]);
}

pub unsafe fn queue_families2(
    device: &PhysicalDevice,
    count: &mut u32,
    out: *mut vk::QueueFamilyProperties2<'_>,
) {
    if let Some(wgpu) = &device.wgpu {
        wgpu.on_queue_query();
    }
    let _ = enumerate_into(count, out, &[physical::queue_family()], |slot, family| {
        slot.queue_family_properties = *family;
        if let Some(list) = find_mut::<vk::QueueFamilyGlobalPriorityPropertiesKHR>(slot.p_next) {
            *list = list.priorities(&physical::GLOBAL_PRIORITIES);
        }
    });
}

pub fn memory_properties(device: &PhysicalDevice, out: &mut vk::PhysicalDeviceMemoryProperties) {
    if let Some(wgpu) = &device.wgpu {
        wgpu.on_memory_query();
    }
    *out = physical::memory_properties();
}

pub unsafe fn memory_properties2(
    _: vk::PhysicalDevice,
    out: &mut vk::PhysicalDeviceMemoryProperties2<'_>,
) {
    out.memory_properties = physical::memory_properties();
    if let Some(budget) = find_mut::<vk::PhysicalDeviceMemoryBudgetPropertiesEXT>(out.p_next) {
        budget.heap_budget.fill(0);
        budget.heap_usage.fill(0);
        (budget.heap_budget[0], budget.heap_usage[0]) = (physical::heap_size(), heap_usage());
    }
}

pub unsafe fn cooperative_matrices(
    _: vk::PhysicalDevice,
    count: &mut u32,
    out: *mut vk::CooperativeMatrixPropertiesKHR<'_>,
) -> vk::Result {
    enumerate_into(count, out, &physical::cooperative_matrices(), |slot, product| {
        *slot = vk::CooperativeMatrixPropertiesKHR { p_next: slot.p_next, ..*product };
    })
}

pub unsafe fn time_domains(
    _: vk::PhysicalDevice,
    count: &mut u32,
    out: *mut vk::TimeDomainKHR,
) -> vk::Result {
    use vk::TimeDomainKHR as Domain;
    let system =
        if cfg!(windows) { Domain::QUERY_PERFORMANCE_COUNTER } else { Domain::CLOCK_MONOTONIC };
    enumerate(count, out, &[Domain::DEVICE, system])
}

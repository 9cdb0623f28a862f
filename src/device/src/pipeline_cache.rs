//! Pipeline caches.
//!
//! Compiled code is shared by content across the whole process, so a cache object adds nothing to
//! it. Its data is the header alone, and data that comes in is never trusted or run.

use ash::vk;

use crate::physical::{DEVICE_ID, VENDOR_ID, driver_uuid};

pub struct PipelineCache;

impl PipelineCache {
    pub fn data(&self) -> Vec<u8> {
        let header_size = size_of::<vk::PipelineCacheHeaderVersionOne>() as u32;
        let version = vk::PipelineCacheHeaderVersion::ONE.as_raw() as u32;
        let words = [header_size, version, VENDOR_ID, DEVICE_ID];
        words.into_iter().flat_map(u32::to_le_bytes).chain(driver_uuid()).collect()
    }
}

//! Pipeline caches: Vulkan's header in front of an archive of machine code.

use ash::vk;
use cranepipe_codegen::{Archive, Request};

use crate::physical::{DEVICE_ID, VENDOR_ID, build_uuid};

pub struct PipelineCache(Archive);

fn header() -> Vec<u8> {
    let header_size = size_of::<vk::PipelineCacheHeaderVersionOne>() as u32;
    let version = vk::PipelineCacheHeaderVersion::ONE.as_raw() as u32;
    let words = [header_size, version, VENDOR_ID, DEVICE_ID];
    words.into_iter().flat_map(u32::to_le_bytes).chain(build_uuid()).collect()
}

impl PipelineCache {
    /// Data that is damaged, or is from another driver, build or CPU, is ignored.
    pub fn new(data: &[u8]) -> Self {
        Self(data.strip_prefix(header().as_slice()).map(Archive::load).unwrap_or_default())
    }

    /// At most `limit` bytes of valid data, and whether that is all of it.
    pub fn data(&self, limit: usize) -> (Vec<u8>, bool) {
        let mut data = header();
        if data.len() > limit {
            return (Vec::new(), false);
        }
        let is_complete = self.0.save(&mut data, limit);
        (data, is_complete)
    }

    /// Starts the making of one pipeline.
    pub fn request(cache: Option<&Self>, must_not_compile: bool) -> Request<'_> {
        Request::new(cache.map(|cache| &cache.0), must_not_compile)
    }

    pub fn merge(&self, other: &Self) {
        self.0.merge(&other.0);
    }
}

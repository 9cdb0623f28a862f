//! Logical devices and their queues.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_device::SpareLists;
use cranepipe_device::physical::{DEVICE_EXTENSIONS, Feature, features_of};
use cranepipe_host::Pool;
use cranepipe_queue::{Checking, Engine, QUEUE_COUNT, Queue};
use cranepipe_shader::check;
use cranepipe_shader::check::tracking::Tracker;

use super::debug::{Messengers, Severity};
use super::instance::{PhysicalDevice, find_extensions};
use super::{Allocator, device_lost, hand_out};
use crate::children::Children;
use crate::handle::Handle;
use crate::pointers::{array, chain};
use crate::use_log;

pub struct Device {
    pub engine: Arc<Engine>,
    pub api_version: u32,
    /// Of a stage that requires none.
    pub subgroup_size: u32,
    /// Those enabled on the device, and on its instance.
    pub extensions: Vec<&'static CStr>,
    pub messengers: Arc<Messengers>,
    pub checking: Option<Checking>,
    pub spare_lists: Arc<SpareLists>,
    queues: [vk::Queue; QUEUE_COUNT],
    _handles: Children<vk::Queue>,
}

/// The features that are turned on in a chain.
unsafe fn enabled_features(next: *const c_void) -> impl Iterator<Item = &'static Feature> {
    chain(next).flat_map(|(structure, start)| {
        let is_on = move |feature: &&Feature| {
            start.byte_add(feature.offset).cast::<vk::Bool32>().read() != vk::FALSE
        };
        features_of(structure).filter(is_on)
    })
}

fn checking(features: &[&Feature], messengers: Arc<Messengers>) -> Checking {
    let has = |name| features.iter().any(|feature| feature.name == name);
    let robustness = check::Robustness {
        buffers: has("robust_buffer_access"),
        images: has("robust_image_access") || has("robust_image_access2"),
        null_descriptors: has("null_descriptor"),
    };
    let send = move |kind, text: &str| match kind {
        check::Message::Fault => messengers.tell(Severity::ERROR, text),
        check::Message::Print => messengers.tell(Severity::INFO, text),
    };
    Checking { robustness, send: Arc::new(send) }
}

pub unsafe fn create(
    physical_device: &PhysicalDevice,
    info: &vk::DeviceCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::Device,
) -> VkResult<()> {
    let names = array(info.pp_enabled_extension_names, info.enabled_extension_count);
    let mut extensions = find_extensions(DEVICE_EXTENSIONS, names)?;
    extensions.extend(&physical_device.instance_extensions);
    let features = vk::PhysicalDeviceFeatures2 {
        p_next: info.p_next.cast_mut(),
        features: info.p_enabled_features.as_ref().copied().unwrap_or_default(),
        ..Default::default()
    };
    let messengers = physical_device.messengers.clone();
    let features: Vec<_> = enabled_features((&raw const features).cast()).collect();
    if let Some(feature) = features.iter().find(|feature| !feature.supported) {
        messengers.report(&format!("the feature {} is not supported", feature.name));
        return Err(vk::Result::ERROR_FEATURE_NOT_PRESENT);
    }
    let checking = check::enabled().then(|| checking(&features, messengers.clone()));

    let mut engine = Engine::new(Pool::shared());
    engine.tracker =
        checking.as_ref().map(|checking| Arc::new(Tracker::new(checking.send.clone())));
    engine.allows_any_depth = extensions.contains(&ash::ext::depth_range_unrestricted::NAME);
    let engine = Arc::new(engine);
    let mut queues = <[_; QUEUE_COUNT]>::default();
    let mut handles = Children::new(allocator);
    handles.add_all(&mut queues, |index| Ok(Queue::new(engine.clone(), index)))?;
    use_log::add(use_log::DEVICE_MADE);
    let api_version = physical_device.api_version;
    hand_out(
        out,
        allocator,
        Device {
            engine,
            api_version,
            subgroup_size: physical_device.subgroup_size,
            extensions,
            messengers,
            checking,
            spare_lists: Arc::default(),
            queues,
            _handles: handles,
        },
    )
}

pub unsafe fn destroy(device: vk::Device, allocator: Allocator) {
    device.destroy_with(allocator);
}

pub fn queue(device: &Device, family: u32, index: u32, out: &mut vk::Queue) {
    *out = device.queues.get(index as usize).filter(|_| family == 0).copied().unwrap_or_default();
    if let Some(tracker) = device.engine.tracker.as_ref().filter(|_| *out != vk::Queue::null()) {
        tracker.hand_out_queue(index as usize);
    }
}

pub fn queue2(device: &Device, info: &vk::DeviceQueueInfo2<'_>, out: &mut vk::Queue) {
    *out = vk::Queue::null();
    if info.flags.is_empty() {
        queue(device, info.queue_family_index, info.queue_index, out);
    }
}

pub unsafe fn wait_idle(device: &Device) -> VkResult<()> {
    device.queues.iter().try_for_each(|queue| queue.get().wait_idle()).map_err(device_lost)
}

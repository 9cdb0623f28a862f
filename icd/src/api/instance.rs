//! Instances, and the one physical device that each has.

use std::ffi::{CStr, c_char};
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_device::physical::{
    API_VERSION, DEVICE_EXTENSIONS, Extension, INSTANCE_EXTENSIONS, default_subgroup_size,
};

use super::debug::Messengers;
use super::{Allocator, hand_out};
use crate::children::Children;
use crate::handle::Handle;
use crate::pointers::{array, enumerate, enumerate_into, string};
use crate::wgpu::{self, Wgpu};

pub struct Instance {
    physical_device: vk::PhysicalDevice,
    _handles: Children<vk::PhysicalDevice>,
    pub messengers: Arc<Messengers>,
}

pub struct PhysicalDevice {
    /// The newest version of Vulkan that the application may use.
    pub api_version: u32,
    /// The size that it reports, and that a stage gets unless it requires another.
    pub subgroup_size: u32,
    pub instance_extensions: Vec<&'static CStr>,
    /// If the instance is wgpu's.
    pub wgpu: Option<Arc<Wgpu>>,
    pub messengers: Arc<Messengers>,
}

/// Looks up the extensions that the application asks for.
pub unsafe fn find_extensions(
    known: &'static [Extension],
    names: &[*const c_char],
) -> VkResult<Vec<&'static CStr>> {
    let find =
        |name: &CStr| known.iter().map(|extension| extension.name).find(|&known| known == name);
    let found = names.iter().map(|&name| find(string(name)));
    found.collect::<Option<_>>().ok_or(vk::Result::ERROR_EXTENSION_NOT_PRESENT)
}

pub unsafe fn create(
    info: &vk::InstanceCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::Instance,
) -> VkResult<()> {
    if let Err(complaint) = cranepipe_host::check_cpu() {
        cranepipe_host::print_message(complaint);
        return Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER);
    }
    cranepipe_host::stay_loaded();
    cranepipe_host::check_settings();
    cranepipe_shader::check::read_settings();
    let names = array(info.pp_enabled_extension_names, info.enabled_extension_count);
    let instance_extensions = find_extensions(INSTANCE_EXTENSIONS, names)?;
    let application = info.p_application_info.as_ref().copied().unwrap_or_default();
    let is_wgpu = string(application.p_engine_name) == wgpu::ENGINE_NAME;
    let messengers = Arc::<Messengers>::default();
    let mut handles = Children::new(allocator);
    let physical_device = handles.add(PhysicalDevice {
        api_version: application.api_version.max(vk::API_VERSION_1_0),
        subgroup_size: default_subgroup_size(string(application.p_application_name)),
        instance_extensions,
        wgpu: is_wgpu.then(Wgpu::watch),
        messengers: messengers.clone(),
    })?;
    hand_out(out, allocator, Instance { physical_device, _handles: handles, messengers })
}

pub unsafe fn destroy(instance: vk::Instance, allocator: Allocator) {
    instance.destroy_with(allocator);
}

pub fn version(out: &mut u32) -> VkResult<()> {
    *out = API_VERSION;
    Ok(())
}

unsafe fn extensions(
    list: &[Extension],
    layer: *const c_char,
    count: &mut u32,
    out: *mut vk::ExtensionProperties,
) -> vk::Result {
    if !string(layer).is_empty() {
        return vk::Result::ERROR_LAYER_NOT_PRESENT;
    }
    enumerate_into(count, out, list, |slot, extension| *slot = extension.properties())
}

pub unsafe fn instance_extensions(
    layer: *const c_char,
    count: &mut u32,
    out: *mut vk::ExtensionProperties,
) -> vk::Result {
    extensions(INSTANCE_EXTENSIONS, layer, count, out)
}

pub unsafe fn device_extensions(
    _: vk::PhysicalDevice,
    layer: *const c_char,
    count: &mut u32,
    out: *mut vk::ExtensionProperties,
) -> vk::Result {
    extensions(DEVICE_EXTENSIONS, layer, count, out)
}

pub unsafe fn instance_layers(count: &mut u32, out: *mut vk::LayerProperties) -> vk::Result {
    enumerate(count, out, &[])
}

pub unsafe fn physical_devices(
    instance: &Instance,
    count: &mut u32,
    out: *mut vk::PhysicalDevice,
) -> vk::Result {
    enumerate(count, out, &[instance.physical_device])
}

pub unsafe fn physical_device_groups(
    instance: &Instance,
    count: &mut u32,
    out: *mut vk::PhysicalDeviceGroupProperties<'_>,
) -> vk::Result {
    enumerate_into(count, out, &[instance.physical_device], |group, &physical_device| {
        group.physical_device_count = 1;
        group.physical_devices = Default::default();
        group.physical_devices[0] = physical_device;
        group.subset_allocation = vk::FALSE;
    })
}

//! What the driver says of itself, and how its commands are found.

use super::*;

#[test]
fn the_device_is_a_cpu_that_claims_no_certification_or_vendor() {
    let gpu = gpu();
    let properties = gpu.properties();
    let driver: vk::PhysicalDeviceDriverProperties = gpu.query_properties();
    let vk::ConformanceVersion { major, minor, subminor, patch } = driver.conformance_version;
    assert!(gpu.name().starts_with("cranepipe"));
    assert_eq!(properties.device_type, vk::PhysicalDeviceType::CPU);
    assert_eq!(vk::api_version_minor(properties.api_version), 4);
    let stated = format!("\"1.4.{}\"", vk::api_version_patch(properties.api_version));
    assert!(driver_manifest("").contains(&stated));
    assert_eq!((properties.vendor_id, driver.driver_id.as_raw()), (0, 0));
    assert_eq!([major, minor, subminor, patch], [0; 4]);
}

#[test]
fn an_unsupported_feature_is_refused() {
    let gpu = gpu_without_validation();
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let mut features =
        vk::PhysicalDeviceVulkan11Features::default().multiview(true).protected_memory(true);
    let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
    // SAFETY: the instance is alive.
    let device = unsafe { gpu.instance().create_device(gpu.physical_device(), &info, None) };
    assert_eq!(device.err(), Some(vk::Result::ERROR_FEATURE_NOT_PRESENT));
}

#[cfg(feature = "driver")]
#[test]
fn without_a_loader_every_command_and_alias_is_found() {
    use std::ffi::CStr;
    const COMMANDS_OF_1_4: &str = "vkCmdSetLineStipple vkMapMemory2 vkUnmapMemory2
        vkCmdBindIndexBuffer2 vkGetRenderingAreaGranularity vkGetDeviceImageSubresourceLayout
        vkGetImageSubresourceLayout2 vkCmdPushDescriptorSet vkCmdPushDescriptorSetWithTemplate
        vkCmdSetRenderingAttachmentLocations vkCmdSetRenderingInputAttachmentIndices
        vkCmdBindDescriptorSets2 vkCmdPushConstants2 vkCmdPushDescriptorSet2
        vkCmdPushDescriptorSetWithTemplate2 vkCopyMemoryToImage vkCopyImageToMemory
        vkCopyImageToImage vkTransitionImageLayout";
    let get_instance_proc_addr = cranepipe_icd::vk_icdGetInstanceProcAddr;
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let extensions = [ash::khr::copy_commands2::NAME.as_ptr()];
    // SAFETY: the function is the driver's, and each object is destroyed after its last use.
    unsafe {
        let entry = ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr });
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let instance = entry.create_instance(&info, None).unwrap();
        let find = |name: &CStr| get_instance_proc_addr(instance.handle(), name.as_ptr());
        let require =
            |name: &CStr| find(name).unwrap_or_else(|| panic!("{name:?} is missing")) as *const _;
        macro_rules! load {
            ($($($table:ident)::+),*) => { $(ash::$($table)::+::load(require);)* };
        }
        load!(InstanceFnV1_0, InstanceFnV1_1, InstanceFnV1_3);
        load!(DeviceFnV1_0, DeviceFnV1_1, DeviceFnV1_2, DeviceFnV1_3);
        load!(khr::get_physical_device_properties2::InstanceFn, khr::surface::InstanceFn);
        load!(
            khr::swapchain::DeviceFn,
            khr::push_descriptor::DeviceFn,
            khr::maintenance5::DeviceFn
        );
        load!(
            khr::timeline_semaphore::DeviceFn,
            khr::dynamic_rendering::DeviceFn,
            khr::device_group::DeviceFn
        );
        load!(ext::extended_dynamic_state::DeviceFn, ext::extended_dynamic_state2::DeviceFn);
        load!(ext::line_rasterization::DeviceFn, ext::debug_utils::DeviceFn);
        for name in COMMANDS_OF_1_4.split_whitespace() {
            require(&std::ffi::CString::new(name).unwrap());
        }
        assert!(
            [c"vkCmdDrawKHR", c"vkCmdBindShaders", c"KHR", c""]
                .into_iter()
                .all(|name| find(name).is_none())
        );

        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions);
        let device = instance
            .create_device(instance.enumerate_physical_devices().unwrap()[0], &info, None)
            .unwrap();
        let has =
            |name: &CStr| instance.get_device_proc_addr(device.handle(), name.as_ptr()).is_some();
        assert!([c"vkCmdDispatchBase", c"vkCmdCopyBuffer2KHR"].into_iter().all(has));
        assert!(
            ![c"vkCmdDispatchBaseKHR", c"vkCmdCopyBuffer2", c"vkCreateDevice"].into_iter().any(has)
        );
        device.destroy_device(None);
        instance.destroy_instance(None);
    }
}

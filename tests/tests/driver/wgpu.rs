//! What the driver tells wgpu, and what it says when wgpu turns it down.

use std::ffi::CStr;

use cranepipe_tests::*;

/// An instance that makes the queries of wgpu's choice of an adapter.
struct Client {
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
}

impl Client {
    fn new(engine: &CStr) -> Self {
        let about =
            vk::ApplicationInfo::default().engine_name(engine).api_version(vk::API_VERSION_1_3);
        let info = vk::InstanceCreateInfo::default().application_info(&about);
        // SAFETY: everything that `info` names is alive.
        unsafe {
            let instance = entry_for(manifest()).unwrap().create_instance(&info, None).unwrap();
            Self { physical: instance.enumerate_physical_devices().unwrap()[0], instance }
        }
    }

    fn wgpu() -> Self {
        Self::new(c"wgpu-hal")
    }

    /// The major conformance version, from each of the two structures that hold it. wgpu reads
    /// the memory properties with it.
    fn versions(&self) -> [u8; 2] {
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut core = vk::PhysicalDeviceVulkan12Properties::default();
        let mut chain =
            vk::PhysicalDeviceProperties2::default().push_next(&mut driver).push_next(&mut core);
        // SAFETY: the instance is alive.
        unsafe { self.instance.get_physical_device_properties2(self.physical, &mut chain) };
        // SAFETY: as above.
        let _ = unsafe { self.instance.get_physical_device_memory_properties(self.physical) };
        [driver.conformance_version.major, core.conformance_version.major]
    }

    fn query_queues(&self) {
        // SAFETY: the instance is alive.
        unsafe { self.instance.get_physical_device_queue_family_properties(self.physical) };
    }

    fn destroy(self) {
        // SAFETY: the instance has no children.
        unsafe { self.instance.destroy_instance(None) };
    }
}

#[test]
fn a_refusal_is_reported_at_exit_though_a_layer_asked_for_the_queues() {
    let printed = in_child(Settings::default(), || {
        let client = Client::wgpu();
        client.query_queues();
        assert_eq!(client.versions(), [0, 0]);
    });
    assert!(printed.starts_with("cranepipe: wgpu passed") && printed.contains("run --wgpu"));
}

#[test]
fn many_refusals_get_one_line_when_the_first_instance_ends() {
    let printed = in_child(Settings::default(), || {
        for _ in 0..2 {
            let client = Client::wgpu();
            client.versions();
            client.destroy();
            eprintln!("destroyed");
        }
    });
    assert!(printed.starts_with("cranepipe: wgpu passed"), "{printed}");
    assert_eq!(Vec::from_iter(printed.lines().skip(1)), ["destroyed"; 2]);
}

#[test]
fn nothing_is_said_to_a_wgpu_that_has_opted_in_or_to_another_engine() {
    let printed = in_child(Settings::default(), || {
        let client = Client::wgpu();
        client.versions();
        client.query_queues();
        client.versions();
        Client::new(c"other").versions();
    });
    assert_eq!(printed, "");
}

#[test]
fn nothing_is_said_when_a_version_is_claimed() {
    let printed =
        in_child(Settings::default().variable("CRANEPIPE_CONFORMANCE_VERSION", "1.3.0.0"), || {
            assert_eq!(Client::wgpu().versions(), [1, 1]);
        });
    assert_eq!(printed, "");
}

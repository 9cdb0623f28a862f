//! Both ways of getting the driver reach a device of ours.

use ash::vk;
use cranepipe_harness::{Gpu, Options};

#[test]
fn the_linked_driver_and_the_selected_one_are_both_cranepipe() {
    // SAFETY: this binary has one test, so no other thread reads the environment.
    unsafe { cranepipe::select() }.unwrap();
    assert!(Gpu::open(&Options::default()).unwrap().name().starts_with("cranepipe"));

    // SAFETY: the instance is used only between its creation and its destruction.
    let properties = unsafe {
        let instance =
            cranepipe::entry().create_instance(&vk::InstanceCreateInfo::default(), None).unwrap();
        let properties = instance
            .get_physical_device_properties(instance.enumerate_physical_devices().unwrap()[0]);
        instance.destroy_instance(None);
        properties
    };
    assert!(properties.device_name_as_c_str().unwrap().to_bytes().starts_with(b"cranepipe"));
}

//! What the device reports on Windows, which lacks file descriptors and sparse resources.

use windows_sys::Win32::System::Performance::QueryPerformanceCounter;

use super::*;

#[test]
fn nothing_is_reported_that_windows_lacks() {
    let gpu = gpu();
    let device = gpu.physical_device();
    // SAFETY: these only ask.
    let (extensions, features, families) = unsafe {
        (
            gpu.instance().enumerate_device_extension_properties(device).unwrap(),
            gpu.instance().get_physical_device_features(device),
            gpu.instance().get_physical_device_queue_family_properties(device),
        )
    };
    let mut names = extensions.iter().map(|each| each.extension_name_as_c_str().unwrap());
    assert!(!names.any(|name| name.to_bytes().ends_with(b"_fd")));
    assert_eq!([features.sparse_binding, features.shader_resource_residency], [vk::FALSE; 2]);
    assert!(!families[0].queue_flags.contains(vk::QueueFlags::SPARSE_BINDING));
}

#[test]
fn timestamps_are_calibrated_against_the_performance_counter() {
    let extensions = vec![ash::ext::calibrated_timestamps::NAME.into()];
    let gpu = gpu_with(Options { extensions, ..Options::default() });
    let commands = ash::ext::calibrated_timestamps::Device::new(gpu.instance(), gpu.raw());
    let counter = vk::CalibratedTimestampInfoEXT::default()
        .time_domain(vk::TimeDomainEXT::QUERY_PERFORMANCE_COUNTER);
    let [mut before, mut after] = [0; 2];
    // SAFETY: the extension is enabled, and the pointers are to locals.
    let (times, _deviation) = unsafe {
        QueryPerformanceCounter(&mut before);
        let calibration = commands.get_calibrated_timestamps(&[counter]).unwrap();
        QueryPerformanceCounter(&mut after);
        calibration
    };
    assert!((before..=after).contains(&(times[0] as i64)));
}

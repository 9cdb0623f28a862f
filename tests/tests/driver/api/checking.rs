//! What check mode learns from the API: names, messengers, descriptors and device addresses.

use std::ffi::c_void;
use std::sync::Mutex;

use ash::ext::debug_utils;

use super::*;

/// Runs `body` in check mode, and gives its reports.
fn reports(body: impl FnOnce(&TestGpu)) -> Vec<String> {
    let stderr = in_child(Settings::default().variable("CRANEPIPE_CHECK", 1), || {
        let instance_extensions = vec![debug_utils::NAME.into()];
        body(&gpu_with(Options { robustness: false, instance_extensions, ..Options::default() }));
    });
    stderr
        .lines()
        .filter_map(|line| line.strip_prefix("cranepipe: check: "))
        .map(Into::into)
        .collect()
}

static HEARD: Mutex<Vec<String>> = Mutex::new(Vec::new());

unsafe extern "system" fn listen(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: Vulkan passes valid callback data.
    let text = unsafe { (*data).message_as_c_str() };
    HEARD.lock().unwrap().push(text.unwrap().to_string_lossy().into_owned());
    vk::FALSE
}

#[test]
fn a_report_names_its_pipeline_and_reaches_a_messenger_before_the_fence() {
    let reports = reports(|gpu| {
        let text = "#version 450
            layout(binding = 0) buffer Data { uint data[]; };
            void main() { data[7] = 1; }";
        let adder = Adder::new(gpu);
        let faulty = gpu.compute_pipeline(&glsl(COMPUTE, text), &[&adder.set]).unwrap();
        let name = vk::DebugUtilsObjectNameInfoEXT::default()
            .object_handle(faulty.raw())
            .object_name(c"stray");
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::GENERAL)
            .pfn_user_callback(Some(listen));
        let utils = debug_utils::Instance::new(gpu.entry(), gpu.instance());
        // SAFETY: the pipeline is alive, and the messenger is destroyed before its instance.
        unsafe {
            debug_utils::Device::new(gpu.instance(), gpu.raw())
                .set_debug_utils_object_name(&name)
                .unwrap();
            let messenger = utils.create_debug_utils_messenger(&info, None).unwrap();
            gpu.run(|commands| {
                adder.add(commands, 1);
                commands.bind(&faulty, &[]);
                commands.dispatch([1, 1, 1]);
            })
            .unwrap();
            utils.destroy_debug_utils_messenger(messenger, None);
        }
        let heard = HEARD.lock().unwrap();
        assert!(matches!(&heard[..], [only] if only.contains("byte 28")), "{heard:?}");
    });
    assert!(matches!(&reports[..], [only] if only.contains("pipeline \"stray\"")), "{reports:?}");
}

#[test]
fn an_unwritten_descriptor_and_an_index_past_the_binding_are_reported() {
    let reports = reports(|gpu| drop(super::descriptors::read_array_with_a_gap(gpu)));
    assert_eq!(reports.len(), 2, "{reports:?}");
    assert!(reports.iter().any(|report| report.contains("unbound or unwritten")), "{reports:?}");
    assert!(reports.iter().any(|report| report.contains("out-of-bounds index 9")), "{reports:?}");
}

#[test]
fn a_device_address_is_valid_until_its_buffer_is_destroyed() {
    let reports = reports(|gpu| {
        let text = "#version 450
            #extension GL_EXT_buffer_reference : require
            layout(buffer_reference) buffer Pointer { uint word; };
            layout(binding = 0) buffer Pointers { Pointer live; Pointer dead; };
            void main() { live.word = 5; dead.word = 6; }";
        let live = gpu.buffer(4).unwrap();
        let dead = gpu.buffer(4).unwrap();
        let addresses = gpu.buffer_with(&[live.device_address(), dead.device_address()]).unwrap();
        drop(dead);
        gpu.dispatch(&glsl(COMPUTE, text), [1, 1, 1], &[Binding::storage_buffer(0, &addresses)]);
        assert_eq!(live.read::<u32>(), [5]);
    });
    assert!(matches!(&reports[..], [only] if only.contains("device address")), "{reports:?}");
}

//! Time-outs, exhausted memory, bad settings, and leaving nothing behind.

use std::time::Duration;

use super::sync::{event, wait_for_host};
use super::*;

/// Loops for as long as the buffer holds zero.
const ENDLESS: &str = "#version 450
layout(binding = 0) volatile buffer Flag { uint flag; };
void main() { while (flag == 0) {} }";

fn endless(gpu: &Gpu) -> (Recording, Pipeline) {
    let set = gpu.descriptor_set(&[Binding::storage_buffer(0, &gpu.buffer(4).unwrap())]).unwrap();
    let pipeline = gpu.compute_pipeline(&glsl(COMPUTE, ENDLESS), &[&set]).unwrap();
    let recording = gpu.record(|commands| {
        commands.bind(&pipeline, &[&set]);
        commands.dispatch([64, 1, 1]);
    });
    (recording.unwrap(), pipeline)
}

#[test]
fn an_endless_shader_loses_its_device_by_name_and_a_new_device_works() {
    let stderr = in_child(Settings::default().variable("CRANEPIPE_TIMEOUT", 0.3), || {
        let instance_extensions = vec![ash::ext::debug_utils::NAME.into()];
        let lost = gpu_with(Options { instance_extensions, ..Options::default() });
        let (recording, pipeline) = endless(&lost);
        let name = vk::DebugUtilsObjectNameInfoEXT::default()
            .object_handle(pipeline.raw())
            .object_name(c"spinner");
        let utils = ash::ext::debug_utils::Device::new(lost.instance(), lost.raw());
        // SAFETY: the pipeline is alive.
        unsafe { utils.set_debug_utils_object_name(&name).unwrap() };
        for _ in 0..2 {
            assert_eq!(
                recording.submit().unwrap_err().downcast_ref(),
                Some(&vk::Result::ERROR_DEVICE_LOST)
            );
        }
        let gpu = gpu_without_validation();
        let adder = Adder::new(&gpu);
        gpu.run(|commands| adder.add(commands, 1)).unwrap();
        assert_eq!(adder.total(), 1);
    });
    assert_eq!(stderr.lines().count(), 1, "{stderr}");
    assert!(stderr.contains("CRANEPIPE_TIMEOUT") && stderr.contains("\"spinner\""), "{stderr}");
}

#[test]
fn waiting_for_an_event_does_not_count_towards_the_time_out() {
    let stderr = in_child(Settings::default().variable("CRANEPIPE_TIMEOUT", 0.5), || {
        let gpu = gpu_without_validation();
        let gate = event(&gpu);
        let done = fence(&gpu);
        let recording = gpu.record(|commands| wait_for_host(commands, gate.raw())).unwrap();
        // SAFETY: everything outlives the submission.
        unsafe {
            start(&gpu, &recording, &done);
            assert_eq!(wait(&gpu, &done, 800), Err(vk::Result::TIMEOUT));
            gpu.raw().set_event(gate.raw()).unwrap();
        }
        assert_eq!(wait(&gpu, &done, LONG), Ok(()));
    });
    assert_eq!(stderr, "");
}

#[test]
fn work_in_flight_stops_neither_the_destruction_of_its_device_nor_exit() {
    let settings =
        Settings::default().variable("CRANEPIPE_TIMEOUT", 0).time_limit(Duration::from_secs(60));
    let stderr = in_child(settings, || {
        for is_destroyed in [true, false] {
            let gpu = gpu_without_validation();
            let (recording, _) = endless(&gpu);
            let done = fence(&gpu);
            // SAFETY: this breaks the rules on purpose.
            unsafe { start(&gpu, &recording, &done) };
            assert_eq!(wait(&gpu, &done, BRIEF), Err(vk::Result::TIMEOUT));
            if !is_destroyed {
                std::mem::forget(recording);
            }
        }
    });
    assert_eq!(stderr, "");
}

#[cfg(unix)]
#[test]
fn an_allocation_that_cannot_be_met_is_an_error() {
    in_child(Settings::default().memory_limit(1 << 30), || {
        let gpu = gpu_without_validation();
        let device = gpu.raw();
        let queries = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
        // SAFETY: no call here succeeds.
        unsafe {
            for size in [1 << 31, 1 << 40, u64::MAX] {
                let info = vk::MemoryAllocateInfo::default().allocation_size(size);
                assert_eq!(
                    device.allocate_memory(&info, None),
                    Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)
                );
            }
            let pool = device.create_query_pool(&queries.query_count(u32::MAX), None);
            assert_eq!(pool, Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY));
        }
        assert_eq!(gpu.buffer_with(&[1u8, 2]).unwrap().read::<u8>(), [1, 2]);
    });
}

#[test]
fn a_bad_setting_gets_one_message_with_the_valid_values() {
    let settings =
        Settings::default().variable("CRANEPIPE_THREADS", 0).variable("CRANEPIPE_TIMEOUT", "-1");
    let stderr = in_child(settings, || {
        let gpu = gpu_without_validation();
        let adder = Adder::new(&gpu);
        gpu.run(|commands| adder.add(commands, 1)).unwrap();
        assert_eq!(adder.total(), 1);
    });
    let lines: Vec<_> = stderr.lines().collect();
    assert_eq!(lines.len(), 2, "{stderr}");
    assert!(lines[0].contains("CRANEPIPE_THREADS") && lines[0].contains("from 1 to"), "{stderr}");
    assert!(lines[1].contains("CRANEPIPE_TIMEOUT") && lines[1].contains("seconds"), "{stderr}");
}

#[cfg(unix)]
#[test]
fn devices_that_come_and_go_leave_no_thread_file_or_memory() {
    in_child(Settings::default().threads(3), || {
        let cycle = || {
            let gpu = gpu_without_validation();
            let adder = Adder::new(&gpu);
            let _touched = gpu.buffer(1 << 20).unwrap();
            gpu.run(|commands| {
                adder.add(commands, 1);
                commands.dispatch([300, 1, 1]);
            })
            .unwrap();
        };
        let count = |folder| std::fs::read_dir(folder).unwrap().count();
        let resident_pages = || {
            let sizes = std::fs::read_to_string("/proc/self/statm").unwrap();
            sizes.split(' ').nth(1).unwrap().parse::<usize>().unwrap()
        };
        let threads = count("/proc/self/task");
        for _ in 0..10 {
            cycle();
        }
        let files = count("/proc/self/fd");
        let pages = resident_pages();
        for _ in 0..200 {
            cycle();
        }
        // The kernel lists a thread for a moment after it has been joined.
        let are_gone = (0..1000).any(|_| {
            std::thread::sleep(Duration::from_millis(1));
            count("/proc/self/task") == threads
        });
        assert!(are_gone);
        assert_eq!(count("/proc/self/fd"), files);
        assert!(resident_pages() < pages + 500, "{pages} pages became {}", resident_pages());
    });
}

#[test]
fn an_endless_fragment_shader_loses_its_device() {
    let stderr = in_child(capped().variable("CRANEPIPE_TIMEOUT", 0.3), || {
        let gpu = gpu_without_validation();
        let text = "#version 450
            layout(location = 0) out vec4 color;
            void main() { for (color = gl_FragCoord; color.x != -1.0; color.x += 1.0) {} }";
        let image =
            gpu.image(&ImageDescription::new(vk::Format::R8G8B8A8_UNORM, 512, 512)).unwrap();
        let pass = gpu.pass(&[Attachment::clear(&image.view().unwrap(), [0.0; 4])], None).unwrap();
        let shaders = [glsl(VERTEX, FULL_SCREEN_VERTEX), glsl(FRAGMENT, text)];
        let pipeline =
            gpu.graphics_pipeline(&pass, &shaders, &[], &GraphicsState::new(&pass)).unwrap();
        let draw = |commands: &mut Commands| {
            commands.bind(&pipeline, &[]);
            commands.draw(0..3, 0..u32::MAX);
        };
        let error = gpu.run(|commands| commands.render(&pass, draw)).unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&vk::Result::ERROR_DEVICE_LOST));
    });
    assert!(
        stderr.contains("CRANEPIPE_TIMEOUT") && stderr.contains("an unnamed pipeline"),
        "{stderr}"
    );
}

#[cfg(unix)]
#[test]
fn a_pipeline_whose_scratch_cannot_be_had_is_out_of_memory() {
    in_child(capped(), || {
        // The barrier keeps each of the 1,024 invocations' 2 MiB alive at once.
        let text = "#version 450
            layout(local_size_x = 1024) in;
            layout(binding = 0) buffer Data { uint data[]; };
            void main() {
                uint own[1 << 19];
                own[data[gl_LocalInvocationIndex]] = 1;
                barrier();
                data[gl_LocalInvocationIndex] = own[data[0]];
            }";
        let gpu = gpu_without_validation();
        let adder = Adder::new(&gpu);
        let error = gpu.compute_pipeline(&glsl(COMPUTE, text), &[&adder.set]).err().unwrap();
        assert_eq!(error.downcast_ref(), Some(&vk::Result::ERROR_OUT_OF_HOST_MEMORY));
        gpu.run(|commands| adder.add(commands, 1)).unwrap();
        assert_eq!(adder.total(), 1);
    });
}

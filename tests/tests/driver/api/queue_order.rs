//! Submissions to different queues run in the order in which they were made, unless one waits.

use super::queries::{of_type, pool};
use super::sync::{event, wait_for_host};
use super::*;

/// Submits to the queue with this index, and gives the fence. The harness asks for one queue, but
/// the driver hands out all four regardless.
fn submit_to(
    gpu: &Gpu,
    index: u32,
    info: vk::SubmitInfo<'_>,
    recording: Option<&Recording>,
) -> Owned<vk::Fence> {
    let done = fence(gpu);
    let buffers: Vec<_> = recording.map(Recording::raw).into_iter().collect();
    // SAFETY: each test waits for its fences before it drops anything.
    unsafe {
        let queue = gpu.raw().get_device_queue(0, index);
        gpu.raw().queue_submit(queue, &[info.command_buffers(&buffers)], done.raw()).unwrap();
    }
    done
}

fn run_on(gpu: &Gpu, index: u32, recording: &Recording) -> Owned<vk::Fence> {
    submit_to(gpu, index, Default::default(), Some(recording))
}

fn add_ones(gpu: &Gpu, adder: &Adder, count: u32) -> Recording {
    let add_all = |commands: &mut Commands| {
        for _ in 0..count {
            adder.add(commands, 1);
        }
    };
    gpu.record(add_all).unwrap()
}

#[test]
fn a_later_submission_sees_the_work_of_the_other_queues() {
    let gpu = gpu_without_validation();
    let adder = Adder::new(&gpu);
    let seen = gpu.buffer(4).unwrap();
    let add = add_ones(&gpu, &adder, 500);
    let look = gpu.record(|commands| commands.copy_buffer(&adder.total, &seen)).unwrap();
    for round in 1..=8 {
        let _added = [run_on(&gpu, round % 4, &add), run_on(&gpu, (round + 1) % 4, &add)];
        wait(&gpu, &run_on(&gpu, (round + 2) % 4, &look), LONG).unwrap();
        assert_eq!(seen.read::<u32>(), [1000 * round]);
    }
    let _added = run_on(&gpu, 0, &add);
    wait(&gpu, &submit_to(&gpu, 3, Default::default(), None), LONG).unwrap();
    assert_eq!(adder.total(), 8500);
}

#[test]
fn a_submission_that_waits_is_passed_and_then_takes_its_place_again() {
    let gpu = gpu_without_validation();
    let adder = Adder::new(&gpu);
    let seen = gpu.buffer(4).unwrap();
    let add = add_ones(&gpu, &adder, 500);
    let look = gpu.record(|commands| commands.copy_buffer(&adder.total, &seen)).unwrap();
    let timeline = semaphore(&gpu, vk::SemaphoreType::TIMELINE);
    let semaphores = [timeline.raw()];
    let stages = [vk::PipelineStageFlags::ALL_COMMANDS];
    for round in 1..=8 {
        let value = [u64::from(round)];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&value);
        let waits =
            vk::SubmitInfo::default().wait_semaphores(&semaphores).wait_dst_stage_mask(&stages);
        let _waiting = submit_to(&gpu, 0, waits.push_next(&mut values), Some(&add));
        let _behind_it = run_on(&gpu, 0, &add);
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&value);
        let signals = vk::SubmitInfo::default().signal_semaphores(&semaphores);
        let _signalling = submit_to(&gpu, 1, signals.push_next(&mut values), Some(&add));
        wait(&gpu, &run_on(&gpu, 2, &look), LONG).unwrap();
        assert_eq!(seen.read::<u32>(), [1500 * round]);
    }
}

#[test]
fn a_wait_for_an_event_or_a_query_holds_back_no_other_queue() {
    let gpu = gpu_without_validation();
    let gate = event(&gpu);
    let queries = pool(&gpu, of_type(vk::QueryType::TIMESTAMP, 1));
    let copy = gpu.buffer_with(&[0u32; 2]).unwrap();
    let device = gpu.raw();
    let flags = vk::QueryResultFlags::WAIT | vk::QueryResultFlags::WITH_AVAILABILITY;
    // SAFETY: the command buffers are recording, and all that they name outlives them.
    unsafe {
        let gated = gpu.record(|commands| wait_for_host(commands, gate.raw())).unwrap();
        let copying = gpu.record(|commands| {
            device.cmd_copy_query_pool_results(
                commands.raw().1,
                queries.raw(),
                0,
                1,
                copy.raw(),
                0,
                8,
                flags,
            );
        });
        let stamping = gpu.record(|commands| {
            let stage = vk::PipelineStageFlags::TOP_OF_PIPE;
            device.cmd_write_timestamp(commands.raw().1, stage, queries.raw(), 0);
        });
        let recordings = [gated, copying.unwrap(), stamping.unwrap()];
        let [gated, copied, _stamped] =
            [0, 1, 2].map(|index| run_on(&gpu, index, &recordings[index as usize]));
        wait(&gpu, &copied, LONG).unwrap();
        assert_eq!(copy.read::<u32>()[1], 1);
        assert_eq!(wait(&gpu, &gated, 0), Err(vk::Result::TIMEOUT));
        device.set_event(gate.raw()).unwrap();
        device.device_wait_idle().unwrap();
    }
}

#[test]
fn a_shader_may_spin_on_memory_that_a_later_submission_writes() {
    let stderr = in_child(capped(), || {
        let gpu = gpu_without_validation();
        let spinner = Spinner::new(&gpu);
        let adder = Adder::new(&gpu);
        let add = add_ones(&gpu, &adder, 1);
        let release = gpu.record(|commands| commands.fill_buffer(&spinner.control, 1)).unwrap();
        spinner.start(&gpu);
        // It holds these back only once, or the child would run out of time.
        for _ in 0..200 {
            wait(&gpu, &run_on(&gpu, 1, &add), LONG).unwrap();
        }
        let released = run_on(&gpu, 2, &release);
        wait(&gpu, &spinner.done, LONG).unwrap();
        wait(&gpu, &released, LONG).unwrap();
        assert_eq!(adder.total(), 200);
    });
    assert_eq!(stderr, "");
}

#[test]
fn a_set_that_is_rewritten_between_overlapping_submissions_changes_only_for_the_later() {
    // The index is always zero, but comes from memory, so each turn reads the descriptor again.
    let declarations = "#version 450
        layout(binding = 0) volatile buffer Control { uint index, first_length, second_length; };
        layout(binding = 1) buffer Data { uint words[]; } data[2];";
    let first = "void main() {
            bool is_last;
            do {
                is_last = second_length != 0;
                first_length = data[index].words.length();
            } while (!is_last);
        }";
    let second = "void main() { second_length = data[0].words.length(); }";
    let gpu = gpu_without_validation();
    let [control, old, new] = [12, 16, 400].map(|size| gpu.buffer(size).unwrap());
    let data = vec![Resource::Buffer(old, 0, vk::WHOLE_SIZE); 2];
    let bindings = [
        Binding::storage_buffer(0, &control),
        Binding::array(1, vk::DescriptorType::STORAGE_BUFFER, data),
    ];
    let set = gpu.descriptor_set(&bindings).unwrap();
    let [first, second] = [first, second].map(|main| {
        let shader = glsl(COMPUTE, &format!("{declarations}\n{main}"));
        let pipeline = gpu.compute_pipeline(&shader, &[&set]).unwrap();
        let dispatch = |commands: &mut Commands| {
            commands.bind(&pipeline, &[&set]);
            commands.dispatch([1, 1, 1]);
        };
        gpu.record(dispatch).unwrap()
    });
    let first_done = run_on(&gpu, 0, &first);
    while control.read::<u32>()[1] == 0 {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    super::lifetimes::rebind(&gpu, &set, 1, &new);
    wait(&gpu, &run_on(&gpu, 1, &second), LONG).unwrap();
    wait(&gpu, &first_done, LONG).unwrap();
    assert_eq!(control.read::<u32>(), [0, 4, 100]);
}

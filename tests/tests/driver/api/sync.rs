//! Fences, semaphores and events.

use super::*;

#[test]
fn a_timeline_wait_may_be_submitted_before_its_signal() {
    let gpu = gpu();
    let adder = Adder::new(&gpu);
    let done = fence(&gpu);
    let timeline = semaphore(&gpu, vk::SemaphoreType::TIMELINE);
    let recording = gpu.record(|commands| adder.add(commands, 7)).unwrap();
    let point = |value| {
        let info = vk::SemaphoreSubmitInfo::default().semaphore(timeline.raw()).value(value);
        [info.stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)]
    };
    let waits = point(5);
    let signals = point(1 << 40);
    let commands = [vk::CommandBufferSubmitInfo::default().command_buffer(recording.raw())];
    let submit =
        vk::SubmitInfo2::default().wait_semaphore_infos(&waits).command_buffer_infos(&commands);
    let signal = |value| vk::SemaphoreSignalInfo::default().semaphore(timeline.raw()).value(value);
    let device = gpu.raw();
    // SAFETY: everything outlives the submission.
    unsafe {
        device
            .queue_submit2(*gpu.queue(), &[submit.signal_semaphore_infos(&signals)], done.raw())
            .unwrap();
        device.signal_semaphore(&signal(4)).unwrap();
        assert_eq!(wait(&gpu, &done, BRIEF), Err(vk::Result::TIMEOUT));
        assert_eq!(adder.total(), 0);
        device.signal_semaphore(&signal(5)).unwrap();
        wait(&gpu, &done, LONG).unwrap();
        assert_eq!(device.get_semaphore_counter_value(timeline.raw()), Ok(1 << 40));
    }
    assert_eq!(adder.total(), 7);
}

#[test]
fn a_binary_semaphore_can_be_used_again_and_again() {
    let gpu = gpu();
    let adder = Adder::new(&gpu);
    let done = fence(&gpu);
    let binary = semaphore(&gpu, vk::SemaphoreType::BINARY);
    let recordings: Vec<_> =
        (1..=6).map(|amount| gpu.record(|commands| adder.add(commands, amount)).unwrap()).collect();
    let handles: Vec<_> = recordings.iter().map(Recording::raw).collect();
    let semaphores = [binary.raw()];
    let stages = [vk::PipelineStageFlags::ALL_COMMANDS];
    let pairs = handles.chunks(2).flat_map(|pair| {
        let submit = vk::SubmitInfo::default();
        [
            submit.command_buffers(&pair[..1]).signal_semaphores(&semaphores),
            submit
                .command_buffers(&pair[1..])
                .wait_semaphores(&semaphores)
                .wait_dst_stage_mask(&stages),
        ]
    });
    // SAFETY: everything outlives the submission.
    unsafe {
        gpu.raw().queue_submit(*gpu.queue(), &pairs.collect::<Vec<_>>(), done.raw()).unwrap()
    };
    wait(&gpu, &done, LONG).unwrap();
    assert_eq!(adder.total(), 21);
}

/// Records a wait for an event that the host sets.
pub fn wait_for_host(commands: &mut Commands, event: vk::Event) {
    let (device, handle) = commands.raw();
    let host = vk::PipelineStageFlags::HOST;
    let all = vk::PipelineStageFlags::ALL_COMMANDS;
    // SAFETY: the command buffer is recording.
    unsafe { device.cmd_wait_events(handle, &[event], host, all, &[], &[], &[]) };
}

pub fn event(gpu: &Gpu) -> Owned<vk::Event> {
    // SAFETY: the handle is new, and this is its destructor.
    unsafe {
        gpu.own(
            gpu.raw().create_event(&Default::default(), None).unwrap(),
            ash::Device::destroy_event,
        )
    }
}

#[test]
fn an_event_holds_back_the_queue_and_an_empty_submission_behind_it() {
    // The layer wants a host's event set before the submission that waits for it.
    let gpu = gpu_without_validation();
    let adder = Adder::new(&gpu);
    let gate = event(&gpu);
    let first = fence(&gpu);
    let second = fence(&gpu);
    let recording = gpu.record(|commands| {
        wait_for_host(commands, gate.raw());
        adder.add(commands, 3);
    });
    let recording = recording.unwrap();
    // SAFETY: everything outlives the submissions.
    unsafe {
        start(&gpu, &recording, &first);
        gpu.raw().queue_submit(*gpu.queue(), &[], second.raw()).unwrap();
        assert_eq!(wait(&gpu, &second, BRIEF), Err(vk::Result::TIMEOUT));
        assert_eq!(gpu.raw().get_fence_status(first.raw()), Ok(false));
        gpu.raw().set_event(gate.raw()).unwrap();
    }
    wait(&gpu, &second, LONG).unwrap();
    assert_eq!((wait(&gpu, &first, 0), adder.total()), (Ok(()), 3));
}

#[test]
fn a_wait_for_any_fence_needs_only_one() {
    let gpu = gpu();
    let fences = [fence(&gpu), fence(&gpu)];
    let handles = fences.each_ref().map(Owned::raw);
    // SAFETY: the fences are alive.
    unsafe {
        gpu.raw().queue_submit(*gpu.queue(), &[], handles[1]).unwrap();
        assert_eq!(gpu.raw().wait_for_fences(&handles, false, u64::MAX), Ok(()));
        assert_eq!(gpu.raw().wait_for_fences(&handles, true, 1000), Err(vk::Result::TIMEOUT));
        gpu.raw().queue_wait_idle(*gpu.queue()).unwrap();
    }
}

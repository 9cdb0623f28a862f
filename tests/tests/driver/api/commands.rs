//! Command buffers: secondaries, reuse, indirect and conditional work.

use super::*;

#[test]
fn a_secondary_runs_each_time_that_it_is_executed_and_can_be_recorded_anew() {
    let gpu = gpu();
    let adder = Adder::new(&gpu);
    let device = gpu.raw();
    let compute = vk::PipelineBindPoint::COMPUTE;
    let layout = adder.pipeline.layout();
    // SAFETY: each submission is waited for before the pool is reset or destroyed.
    unsafe {
        let pool = device.create_command_pool(&Default::default(), None).unwrap();
        let pool = gpu.own(pool, ash::Device::destroy_command_pool);
        let info =
            vk::CommandBufferAllocateInfo::default().level(vk::CommandBufferLevel::SECONDARY);
        let secondary = device
            .allocate_command_buffers(&info.command_pool(pool.raw()).command_buffer_count(1))
            .unwrap()[0];
        let inheritance = Default::default();
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
        for amount in [1u32, 100] {
            device.reset_command_pool(pool.raw(), Default::default()).unwrap();
            device.begin_command_buffer(secondary, &begin.inheritance_info(&inheritance)).unwrap();
            device.cmd_bind_pipeline(secondary, compute, adder.pipeline.raw());
            device.cmd_bind_descriptor_sets(secondary, compute, layout, 0, &[adder.set.raw()], &[]);
            device.cmd_push_constants(
                secondary,
                layout,
                vk::ShaderStageFlags::ALL,
                0,
                &amount.to_ne_bytes(),
            );
            device.cmd_dispatch(secondary, 1, 1, 1);
            device.end_command_buffer(secondary).unwrap();
            gpu.run(|commands| {
                device.cmd_execute_commands(commands.raw().1, &[secondary; 3]);
                adder.add(commands, 10_000);
            })
            .unwrap();
        }
    }
    assert_eq!(adder.total(), 20_303);
}

#[test]
fn indirect_counts_and_conditions_are_read_when_the_commands_run() {
    let gpu = gpu();
    let adder = Adder::new(&gpu);
    let groups = gpu.buffer(12).unwrap();
    let condition = gpu.buffer(4).unwrap();
    let conditional = ash::ext::conditional_rendering::DeviceFn::load(|name| {
        // SAFETY: the device is alive.
        unsafe {
            std::mem::transmute(
                gpu.instance().get_device_proc_addr(gpu.raw().handle(), name.as_ptr()),
            )
        }
    });
    // SAFETY: the command buffer is recording, and all that it names outlives it.
    let recording = gpu.record(|commands| unsafe {
        let handle = commands.raw().1;
        commands.bind(&adder.pipeline, &[&adder.set]);
        for (flags, amount) in
            [(Default::default(), 1u32), (vk::ConditionalRenderingFlagsEXT::INVERTED, 1000)]
        {
            let info = vk::ConditionalRenderingBeginInfoEXT::default()
                .buffer(condition.raw())
                .flags(flags);
            commands.push_constants(&[amount]);
            (conditional.cmd_begin_conditional_rendering_ext)(handle, &info);
            gpu.raw().cmd_dispatch_indirect(handle, groups.raw(), 0);
            (conditional.cmd_end_conditional_rendering_ext)(handle);
        }
        commands.barrier();
    });
    let recording = recording.unwrap();
    for (count, holds, total) in
        [([2u32, 3, 4], 256u32, 24), ([5, 1, 1], 0, 5024), ([5, 0, 1], 1, 5024)]
    {
        groups.write(0, &count);
        condition.write(0, &[holds]);
        recording.submit().unwrap();
        assert_eq!(adder.total(), total);
    }
}

#[test]
fn many_threads_share_one_device() {
    let gpu = gpu_without_validation();
    std::thread::scope(|scope| {
        for amount in 1..=4 {
            let gpu = &*gpu;
            let work = move || {
                let adder = Adder::new(gpu);
                for _ in 0..20 {
                    gpu.run(|commands| adder.add(commands, amount)).unwrap();
                }
                assert_eq!(adder.total(), 20 * amount);
            };
            std::thread::Builder::new().stack_size(128 << 10).spawn_scoped(scope, work).unwrap();
        }
    });
}

#[test]
fn each_dispatch_keeps_the_push_constants_that_it_was_recorded_with() {
    let gpu = gpu();
    let log = gpu.buffer(4 * 16).unwrap();
    let set = gpu.descriptor_set(&[Binding::storage_buffer(0, &log)]).unwrap();
    let [first, last, indexed] = ["0", "63", "words[1]"].map(|index| {
        let source = format!(
            "#version 450
            layout(push_constant) uniform Push {{ uint words[64]; }};
            layout(binding = 0) buffer Log {{ uint count; uint entries[]; }};
            void main() {{ entries[count++] = words[{index}]; }}"
        );
        gpu.compute_pipeline(&glsl(COMPUTE, &source), &[&set]).unwrap()
    });
    let run = |commands: &mut Commands, pipelines: &[&Pipeline]| {
        for pipeline in pipelines {
            commands.bind(pipeline, &[&set]);
            commands.dispatch([1; 3]);
            commands.barrier();
        }
    };
    gpu.run(|commands| {
        commands.bind(&first, &[&set]);
        commands.push_constants(&(100..164).collect::<Vec<u32>>());
        run(commands, &[&first, &last, &first]);
        commands.push_constants(&[7u32, 40]);
        run(commands, &[&first, &indexed, &last]);
        commands.push_constants(&[8u32]);
        run(commands, &[&indexed, &first]);
    })
    .unwrap();
    assert_eq!(log.read::<u32>()[..9], [8, 100, 163, 100, 7, 140, 163, 140, 8]);
}

#[test]
fn long_command_buffers_share_nothing_with_those_freed_before() {
    let gpu = gpu();
    let adder = Adder::new(&gpu);
    let record = |count: u32| {
        let add_all = |commands: &mut Commands| (1..=count).for_each(|n| adder.add(commands, n));
        (gpu.record(add_all).unwrap(), count * (count + 1) / 2)
    };
    drop(record(2000));
    let mut kept = record(300);
    for count in [1500, 257, 3, 900] {
        let next = record(count);
        for (recording, sum) in [&kept, &next] {
            let before = adder.total();
            recording.submit().unwrap();
            assert_eq!(adder.total() - before, *sum);
        }
        kept = next;
    }
}

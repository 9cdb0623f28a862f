//! Timestamps, statistics and occlusion queries.

use super::*;
use vk::QueryResultFlags as Results;

pub fn pool(gpu: &Gpu, info: vk::QueryPoolCreateInfo<'_>) -> Owned<vk::QueryPool> {
    // SAFETY: the handle is new, and this is its destructor.
    unsafe {
        let pool = gpu.raw().create_query_pool(&info, None).unwrap();
        gpu.raw().reset_query_pool(pool, 0, info.query_count);
        gpu.own(pool, ash::Device::destroy_query_pool)
    }
}

pub fn of_type(kind: vk::QueryType, count: u32) -> vk::QueryPoolCreateInfo<'static> {
    vk::QueryPoolCreateInfo::default().query_type(kind).query_count(count)
}

#[test]
fn timestamps_increase_and_an_unwritten_one_is_left_alone() {
    let gpu = gpu_without_validation();
    let adder = Adder::new(&gpu);
    let pool = pool(&gpu, of_type(vk::QueryType::TIMESTAMP, 3));
    let stamp = |commands: &mut Commands, query| {
        let (device, handle) = commands.raw();
        // SAFETY: the command buffer is recording, and the pool outlives it.
        unsafe {
            device.cmd_write_timestamp2(
                handle,
                vk::PipelineStageFlags2::ALL_COMMANDS,
                pool.raw(),
                query,
            )
        };
    };
    gpu.run(|commands| {
        stamp(commands, 0);
        adder.add(commands, 1);
        stamp(commands, 2);
    })
    .unwrap();
    let mut results = [[99u64; 2]; 3];
    let flags = Results::TYPE_64 | Results::WITH_AVAILABILITY;
    // SAFETY: there is room for each result and its availability.
    let status = unsafe { gpu.raw().get_query_pool_results(pool.raw(), 0, &mut results, flags) };
    assert_eq!(status, Err(vk::Result::NOT_READY));
    assert_eq!((results[0][1], results[1], results[2][1]), (1, [99, 0], 1));
    assert!(results[0][0] < results[2][0]);
}

#[test]
fn statistics_count_only_what_runs_inside_the_query() {
    use vk::QueryPipelineStatisticFlags as Statistic;
    let gpu = gpu();
    let statistics = Statistic::INPUT_ASSEMBLY_VERTICES | Statistic::COMPUTE_SHADER_INVOCATIONS;
    let pool =
        pool(&gpu, of_type(vk::QueryType::PIPELINE_STATISTICS, 1).pipeline_statistics(statistics));
    let shader = glsl(
        COMPUTE,
        "#version 450\nlayout(local_size_x = 3, local_size_y = 5) in; void main() {}",
    );
    let pipeline = gpu.compute_pipeline(&shader, &[]).unwrap();
    let copy = gpu.buffer_with(&[99u32; 4]).unwrap();
    let device = gpu.raw();
    let pool = pool.raw();
    // SAFETY: the command buffer is recording, and all that it names outlives it.
    gpu.run(|commands| unsafe {
        let handle = commands.raw().1;
        commands.bind(&pipeline, &[]);
        commands.dispatch([9, 1, 1]);
        device.cmd_begin_query(handle, pool, 0, Default::default());
        commands.dispatch([2, 2, 7]);
        device.cmd_end_query(handle, pool, 0);
        commands.dispatch([9, 1, 1]);
        let flags = Results::WAIT | Results::WITH_AVAILABILITY;
        device.cmd_copy_query_pool_results(handle, pool, 0, 1, copy.raw(), 0, 12, flags);
        commands.barrier();
    })
    .unwrap();
    assert_eq!(copy.read::<u32>(), [0, 15 * 28, 1, 99]);
}

#[test]
fn occlusion_queries_in_one_pass_count_their_own_draws() {
    let gpu = gpu();
    let pool = pool(&gpu, of_type(vk::QueryType::OCCLUSION, 3));
    let image = gpu.image(&ImageDescription::new(vk::Format::R8G8B8A8_UNORM, 10, 7)).unwrap();
    let pass = gpu.pass(&[Attachment::clear(&image.view().unwrap(), [0.0; 4])], None).unwrap();
    let fragment =
        "#version 450\nlayout(location = 0) out vec4 color; void main() { color = vec4(1); }";
    let shaders = [glsl(VERTEX, FULL_SCREEN_VERTEX), glsl(FRAGMENT, fragment)];
    let pipeline = gpu.graphics_pipeline(&pass, &shaders, &[], &GraphicsState::new(&pass)).unwrap();
    let device = gpu.raw();
    let mut samples = [99u32; 3];
    // SAFETY: the command buffer is recording, and all that it names outlives it.
    unsafe {
        let draw = |commands: &mut Commands| {
            commands.bind(&pipeline, &[]);
            for query in 0..3 {
                commands.draw(0..3, 0..1);
                device.cmd_begin_query(
                    commands.raw().1,
                    pool.raw(),
                    query,
                    vk::QueryControlFlags::PRECISE,
                );
                commands.draw(0..3, 0..query);
                device.cmd_end_query(commands.raw().1, pool.raw(), query);
            }
        };
        gpu.run(|commands| commands.render(&pass, draw)).unwrap();
        device.get_query_pool_results(pool.raw(), 0, &mut samples, Results::WAIT).unwrap();
    }
    assert_eq!(samples, [0, 70, 140]);
}

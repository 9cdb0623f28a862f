//! Pipeline caches: their header, their use by a later process, and data that cannot be trusted.

use super::*;

pub(super) const HEADER_SIZE: usize = 32;

pub(super) fn cache(gpu: &Gpu, data: &[u8]) -> Owned<vk::PipelineCache> {
    let info = vk::PipelineCacheCreateInfo::default().initial_data(data);
    // SAFETY: the handle is new, and this is its destructor.
    unsafe {
        gpu.own(
            gpu.raw().create_pipeline_cache(&info, None).unwrap(),
            ash::Device::destroy_pipeline_cache,
        )
    }
}

pub(super) fn data(gpu: &Gpu, cache: &Owned<vk::PipelineCache>) -> Vec<u8> {
    // SAFETY: the cache is alive.
    unsafe { gpu.raw().get_pipeline_cache_data(cache.raw()).unwrap() }
}

/// Makes a pipeline that stores `value`, and checks that it does. It adds the zeros that stray reads
/// give, which saved code must not fetch from an address of the process that compiled it.
fn compile_and_run(
    gpu: &Gpu,
    cache: &Owned<vk::PipelineCache>,
    value: u32,
    flags: vk::PipelineCreateFlags,
) -> Result<(), vk::Result> {
    let text = "#version 450
        layout(constant_id = 0) const uint VALUE = 0;
        layout(binding = 0) buffer Result { uint result; uint beyond[]; };
        void main() {
            uint own[40], stray = 1000 + result;
            for (uint i = 0; i < 40 + result; i++) own[i] = i;
            result = VALUE + beyond[stray] + beyond[stray * gl_LocalInvocationIndex] + own[stray];
        }";
    let device = gpu.raw();
    let compute = vk::PipelineBindPoint::COMPUTE;
    let result = gpu.buffer(4).unwrap();
    let set = gpu.descriptor_set(&[Binding::storage_buffer(0, &result)]).unwrap();
    let set_layouts = [set.layout()];
    // SAFETY: each handle is owned until the work is done.
    unsafe {
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts);
        let layout = gpu
            .own(device.create_pipeline_layout(&info, None)?, ash::Device::destroy_pipeline_layout);
        let created = gpu.with_stages(&[glsl(COMPUTE, text).with_constant(0, value)], |stages| {
            let info = vk::ComputePipelineCreateInfo::default()
                .flags(flags)
                .stage(stages[0])
                .layout(layout.raw());
            Ok(device.create_compute_pipelines(cache.raw(), &[info], None))
        });
        let pipeline = created.unwrap().map_err(|(_, error)| error)?[0];
        let pipeline = gpu.own(pipeline, ash::Device::destroy_pipeline);
        gpu.run(|commands| {
            let handle = commands.raw().1;
            device.cmd_bind_pipeline(handle, compute, pipeline.raw());
            device.cmd_bind_descriptor_sets(handle, compute, layout.raw(), 0, &[set.raw()], &[]);
            commands.dispatch([1, 1, 1]);
        })
        .unwrap();
    }
    assert_eq!(result.read::<u32>(), [value]);
    Ok(())
}

#[test]
fn a_later_process_runs_the_saved_code_without_compiling() {
    const VALUE: u32 = 0x5eed_c0de;
    let settings = Settings::default().variable(
        "SAVED",
        build_folder().unwrap().join(format!("cache-{}", std::process::id())).display(),
    );
    let body = || {
        let gpu = gpu();
        let path = std::env::var_os("SAVED").unwrap();
        let Ok(saved) = std::fs::read(&path) else {
            let cache = cache(&gpu, &[]);
            compile_and_run(&gpu, &cache, VALUE, Default::default()).unwrap();
            std::fs::write(path, data(&gpu, &cache)).unwrap();
            return data(&gpu, &cache);
        };
        std::fs::remove_file(path).unwrap();
        let cache = cache(&gpu, &saved);
        let never = vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED;
        assert_eq!(
            compile_and_run(&gpu, &cache, 1, never),
            Err(vk::Result::PIPELINE_COMPILE_REQUIRED)
        );
        compile_and_run(&gpu, &cache, VALUE, never).unwrap();
        data(&gpu, &cache)
    };
    let outcomes = in_children(&[settings.clone(), settings], body);
    assert!(code_holds(&outcomes[0].bytes, VALUE), "no code was saved");
    assert_eq!(outcomes[0].bytes, outcomes[1].bytes, "the code was not found again");
}

#[test]
fn a_pipeline_finds_the_code_of_an_earlier_one_in_the_same_call() {
    let text = "#version 450
        layout(constant_id = 0) const uint VALUE = 0;
        shared uint value;
        void main() { value = VALUE; }";
    let gpu = gpu();
    let device = gpu.raw();
    let cache = cache(&gpu, &[]);
    let never = vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED;
    let shader = glsl(COMPUTE, text).with_constant(0, 0x0ba7_c4ed_u32);
    // SAFETY: each handle is owned until it is no longer used.
    unsafe {
        let layout = device.create_pipeline_layout(&Default::default(), None).unwrap();
        let layout = gpu.own(layout, ash::Device::destroy_pipeline_layout);
        let created = gpu.with_stages(&[shader], |stages| {
            let info =
                vk::ComputePipelineCreateInfo::default().stage(stages[0]).layout(layout.raw());
            let infos = [info.flags(never), info, info.flags(never)];
            Ok(device.create_compute_pipelines(cache.raw(), &infos, None))
        });
        let (pipelines, result) = created.unwrap().unwrap_err();
        let exist: Vec<_> = pipelines.iter().map(|&each| each != vk::Pipeline::null()).collect();
        pipelines.into_iter().for_each(|pipeline| device.destroy_pipeline(pipeline, None));
        assert_eq!(result, vk::Result::PIPELINE_COMPILE_REQUIRED);
        assert_eq!(exist, [false, true, true]);
    }
}

#[test]
fn damaged_data_is_ignored_from_the_damage_on() {
    let gpu = gpu_without_validation();
    let original = cache(&gpu, &[]);
    compile_and_run(&gpu, &original, 0xdead_beef, Default::default()).unwrap();
    let saved = data(&gpu, &original);
    let properties = gpu.properties();
    let words =
        [HEADER_SIZE as u32, 1, properties.vendor_id, properties.device_id].map(u32::to_le_bytes);
    assert_eq!(
        saved[..HEADER_SIZE],
        [words.as_flattened(), &properties.pipeline_cache_uuid].concat()
    );
    assert_eq!(data(&gpu, &cache(&gpu, &saved)), saved);
    for position in (0..saved.len()).step_by(saved.len() / 200 + 1) {
        let mut flipped = saved.clone();
        flipped[position] ^= 0x40;
        for damaged in [&flipped, &saved[..position]] {
            let kept = data(&gpu, &cache(&gpu, damaged));
            assert!(
                saved.starts_with(&kept) && kept.len() <= position.max(HEADER_SIZE),
                "at {position}"
            );
        }
    }
}

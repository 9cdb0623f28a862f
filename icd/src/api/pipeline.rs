//! Shader modules, pipeline layouts and caches, and what all pipelines' creation has in common.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Instant;

use ash::prelude::VkResult;
use ash::vk::{self, PipelineCreateFlags2KHR as Flags};
use cranepipe_device::{
    Pipeline, PipelineCache, PipelineDescription, PipelineError, PipelineLayout, ShaderCode,
    StageDescription,
};

use super::device::Device;
use super::{Allocator, hand_out};
use crate::handle::Handle;
use crate::pointers::{array, array_mut, bytes, find, string};

fn report(device: &Device, what: &str, error: &PipelineError) -> vk::Result {
    device.messengers.report(&format!("cannot create {what}: {error}"));
    error.code()
}

unsafe fn parse(info: &vk::ShaderModuleCreateInfo<'_>) -> Result<ShaderCode, PipelineError> {
    ShaderCode::new(bytes(info.p_code.cast(), info.code_size))
}

pub unsafe fn create_shader_module(
    device: &Device,
    info: &vk::ShaderModuleCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::ShaderModule,
) -> VkResult<()> {
    *out = vk::ShaderModule::null();
    hand_out(
        out,
        allocator,
        parse(info).map_err(|error| report(device, "a shader module", &error))?,
    )
}

pub unsafe fn create_layout(
    _: vk::Device,
    info: &vk::PipelineLayoutCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::PipelineLayout,
) -> VkResult<()> {
    let sets = array(info.p_set_layouts, info.set_layout_count).iter();
    let sets = sets.map(|set| set.try_get().cloned().unwrap_or_default());
    hand_out(out, allocator, PipelineLayout::new(sets.collect()))
}

pub unsafe fn create_cache(
    _: vk::Device,
    info: &vk::PipelineCacheCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::PipelineCache,
) -> VkResult<()> {
    hand_out(out, allocator, PipelineCache::new(bytes(info.p_initial_data, info.initial_data_size)))
}

pub unsafe fn cache_data(
    _: vk::Device,
    cache: &PipelineCache,
    size: &mut usize,
    out: *mut c_void,
) -> VkResult<()> {
    let (data, is_complete) = cache.data(if out.is_null() { usize::MAX } else { *size });
    if !out.is_null() {
        out.cast::<u8>().copy_from(data.as_ptr(), data.len());
    }
    *size = data.len();
    is_complete.then_some(()).ok_or(vk::Result::INCOMPLETE)
}

pub unsafe fn merge_caches(
    _: vk::Device,
    cache: &PipelineCache,
    count: u32,
    others: *const vk::PipelineCache,
) -> VkResult<()> {
    array(others, count).iter().for_each(|other| cache.merge(other.get()));
    Ok(())
}

pub unsafe fn stage(info: &vk::PipelineShaderStageCreateInfo<'_>) -> StageDescription {
    let constants = info.p_specialization_info.as_ref().copied().unwrap_or_default();
    let data = bytes(constants.p_data, constants.data_size);
    let constant = |entry: &vk::SpecializationMapEntry| {
        let value = data.get(entry.offset as usize..)?.get(..entry.size.min(size_of::<u64>()))?;
        Some((entry.constant_id, value.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))))
    };
    let code = match info.module.try_get() {
        Some(code) => Ok(code.clone()),
        None => find(info.p_next).map_or(Err(PipelineError::NoModule), |inline| parse(inline)),
    };
    StageDescription {
        stage: info.stage,
        code,
        entry_point: string(info.p_name).to_string_lossy().into_owned(),
        specialisation: array(constants.p_map_entries, constants.map_entry_count)
            .iter()
            .filter_map(constant)
            .collect(),
    }
}

/// One pipeline of a call.
pub struct Request {
    description: PipelineDescription,
    flags: Flags,
    feedback: Option<vk::PipelineCreationFeedbackCreateInfo<'static>>,
}

impl Request {
    pub unsafe fn new(
        next: *const c_void,
        flags: vk::PipelineCreateFlags,
        description: PipelineDescription,
    ) -> Self {
        let wide_flags = find::<vk::PipelineCreateFlags2CreateInfoKHR>(next).map(|info| info.flags);
        let flags = wide_flags.unwrap_or(Flags::from_raw(flags.as_raw().into()));
        Self { description, flags, feedback: find(next).copied() }
    }

    unsafe fn give_feedback(&self, duration: u64, is_cached: bool) {
        if let Some(info) = self.feedback {
            let mut flags = vk::PipelineCreationFeedbackFlags::VALID;
            if is_cached {
                flags |= vk::PipelineCreationFeedbackFlags::APPLICATION_PIPELINE_CACHE_HIT;
            }
            array_mut(info.p_pipeline_creation_feedback, 1)
                .fill(vk::PipelineCreationFeedback { flags, duration });
            let stages = array_mut(
                info.p_pipeline_stage_creation_feedbacks,
                info.pipeline_stage_creation_feedback_count,
            );
            stages.fill(Default::default());
        }
    }
}

/// Compiles the pipelines side by side.
pub unsafe fn create_pipelines(
    device: &Device,
    cache: Option<&PipelineCache>,
    requests: Vec<Request>,
    allocator: Allocator,
    out: *mut vk::Pipeline,
) -> VkResult<()> {
    let (pool, checking) = (&device.engine.pool, device.checking.as_ref());
    let may_refuse = |flags: Flags| flags.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED);
    let work: Vec<_> = requests.iter().map(|each| (&each.description, each.flags)).collect();
    let create = |index: usize| {
        let (started, (description, flags)) = (Instant::now(), work[index]);
        let is_cached = cache.is_some_and(|cache| description.is_in(cache));
        (is_cached || !may_refuse(flags)).then(|| {
            (Pipeline::new(description, cache, pool, checking), started.elapsed(), is_cached)
        })
    };
    // Whether a pipeline is refused depends on what those before it put in the cache.
    let outcomes = if work.iter().any(|&(_, flags)| may_refuse(flags)) {
        Box::new((0..work.len()).map(create)) as Box<dyn Iterator<Item = _>>
    } else {
        Box::new(pool.map(work.len(), create).into_iter())
    };

    let handles = array_mut(out, requests.len() as u32);
    handles.fill(vk::Pipeline::null());
    let mut result = Ok(());
    for ((request, outcome), handle) in requests.iter().zip(outcomes).zip(handles) {
        match outcome {
            Some((Ok(pipeline), time, is_cached)) => match hand_out(handle, allocator, pipeline) {
                Ok(()) => {
                    request.give_feedback(time.as_nanos() as u64, is_cached);
                    continue;
                }
                Err(error) => result = Err(error),
            },
            Some((Err(error), ..)) => result = Err(report(device, "a pipeline", &error)),
            None => result = result.and(Err(vk::Result::PIPELINE_COMPILE_REQUIRED)),
        }
        if request.flags.contains(Flags::EARLY_RETURN_ON_FAILURE) {
            break;
        }
    }
    result
}

pub unsafe fn create_compute(
    device: &Device,
    cache: Option<&PipelineCache>,
    count: u32,
    infos: *const vk::ComputePipelineCreateInfo<'_>,
    allocator: Allocator,
    out: *mut vk::Pipeline,
) -> VkResult<()> {
    let requests = array(infos, count).iter().map(|info| {
        let description =
            PipelineDescription::Compute(Arc::clone(info.layout.get()), stage(&info.stage));
        Request::new(info.p_next, info.flags, description)
    });
    create_pipelines(device, cache, requests.collect(), allocator, out)
}

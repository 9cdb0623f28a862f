//! Shader modules, pipeline layouts and caches, and what all pipelines' creation has in common.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk::{self, PipelineCreateFlags2KHR as Flags};
use cranepipe_device::{
    Pipeline, PipelineCache, PipelineDescription, PipelineError, PipelineLayout, ShaderCode,
    StageDescription,
};
use cranepipe_shader::check::StageRobustness;

use super::device::Device;
use super::{Allocator, hand_out};
use crate::handle::Handle;
use crate::pointers::{array, array_mut, bytes, find, string};

const REFUSED: vk::Result = vk::Result::PIPELINE_COMPILE_REQUIRED;

pub(super) fn report(device: &Device, what: &str, error: &PipelineError) -> vk::Result {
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
    let code = parse(info).map_err(|error| report(device, "a shader module", &error))?;
    hand_out(out, allocator, code)
}

pub unsafe fn create_layout(
    _: vk::Device,
    info: &vk::PipelineLayoutCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::PipelineLayout,
) -> VkResult<()> {
    hand_out(out, allocator, layout_of(array(info.p_set_layouts, info.set_layout_count)))
}

pub(super) unsafe fn layout_of(sets: &[vk::DescriptorSetLayout]) -> PipelineLayout {
    PipelineLayout::new(sets.iter().map(|set| set.try_get().cloned().unwrap_or_default()).collect())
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
    if is_complete { Ok(()) } else { Err(vk::Result::INCOMPLETE) }
}

pub unsafe fn merge_caches(
    _: vk::Device,
    cache: &PipelineCache,
    count: u32,
    others: *const vk::PipelineCache,
) -> VkResult<()> {
    for other in array(others, count) {
        cache.merge(other.get());
    }
    Ok(())
}

fn robustness(info: &vk::PipelineRobustnessCreateInfoEXT<'_>) -> StageRobustness {
    use vk::{
        PipelineRobustnessBufferBehaviorEXT as Buffers,
        PipelineRobustnessImageBehaviorEXT as Images,
    };
    let buffers = |asked| (asked != Buffers::DEVICE_DEFAULT).then_some(asked != Buffers::DISABLED);
    let images = |asked| (asked != Images::DEVICE_DEFAULT).then_some(asked != Images::DISABLED);
    StageRobustness {
        storage_buffers: buffers(info.storage_buffers),
        uniform_buffers: buffers(info.uniform_buffers),
        images: images(info.images),
    }
}

/// Each constant's ID and bits.
pub(super) unsafe fn specialisation(info: *const vk::SpecializationInfo<'_>) -> Vec<(u32, u64)> {
    let constants = info.as_ref().copied().unwrap_or_default();
    let data = bytes(constants.p_data, constants.data_size);
    let constant = |entry: &vk::SpecializationMapEntry| {
        let mut bits = [0; size_of::<u64>()];
        let size = entry.size.min(bits.len());
        bits[..size].copy_from_slice(data.get(entry.offset as usize..)?.get(..size)?);
        Some((entry.constant_id, u64::from_le_bytes(bits)))
    };
    array(constants.p_map_entries, constants.map_entry_count).iter().filter_map(constant).collect()
}

pub(super) unsafe fn required_subgroup_size(next: *const c_void) -> Option<u32> {
    find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>(next)
        .map(|info| info.required_subgroup_size)
}

/// `pipeline_next` is the `pNext` chain of the pipeline that the stage is part of.
pub unsafe fn stage(
    device: &Device,
    info: &vk::PipelineShaderStageCreateInfo<'_>,
    pipeline_next: *const c_void,
) -> StageDescription {
    let code = match info.module.try_get() {
        Some(code) => Ok(code.clone()),
        None => find(info.p_next).map_or(Err(PipelineError::NoModule), |inline| parse(inline)),
    };
    let robustness_info = find(info.p_next).or_else(|| find(pipeline_next));

    StageDescription {
        robustness: robustness_info.map(robustness).unwrap_or_default(),
        stage: info.stage,
        subgroup_size: required_subgroup_size(info.p_next).unwrap_or(device.subgroup_size),
        code,
        entry_point: string(info.p_name).to_string_lossy().into_owned(),
        specialisation: specialisation(info.p_specialization_info),
    }
}

/// One pipeline of a call.
pub struct Request {
    description: PipelineDescription,
    flags: Flags,
    feedback: Option<vk::PipelineCreationFeedbackCreateInfo<'static>>,
}

/// A new pipeline, and what its making has learnt.
struct Made<'a> {
    pipeline: Pipeline,
    code_request: cranepipe_codegen::Request<'a>,
    time: Duration,
}

/// The wider flags in the chain replace those of the structure.
pub(super) unsafe fn create_flags(next: *const c_void, flags: vk::PipelineCreateFlags) -> Flags {
    let wide_flags = find::<vk::PipelineCreateFlags2CreateInfoKHR>(next).map(|info| info.flags);
    wide_flags.unwrap_or(Flags::from_raw(flags.as_raw().into()))
}

impl Request {
    pub unsafe fn new(
        next: *const c_void,
        flags: vk::PipelineCreateFlags,
        description: PipelineDescription,
    ) -> Self {
        Self { description, flags: create_flags(next, flags), feedback: find(next).copied() }
    }

    fn must_not_compile(&self) -> bool {
        self.flags.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED)
    }

    /// Adds the pipeline's code to its cache, and gives the application its handle and its feedback.
    unsafe fn deliver(
        &self,
        made: Made<'_>,
        allocator: Allocator,
        handle: &mut vk::Pipeline,
    ) -> VkResult<()> {
        let is_from_cache = made.code_request.finish();
        hand_out(handle, allocator, made.pipeline)?;
        let Some(info) = self.feedback else { return Ok(()) };
        let mut flags = vk::PipelineCreationFeedbackFlags::VALID;
        if is_from_cache {
            flags |= vk::PipelineCreationFeedbackFlags::APPLICATION_PIPELINE_CACHE_HIT;
        }
        let feedback =
            vk::PipelineCreationFeedback { flags, duration: made.time.as_nanos() as u64 };
        array_mut(info.p_pipeline_creation_feedback, 1).fill(feedback);
        // Without the valid flag, these say that stages are not timed apart.
        let stage_count = info.pipeline_stage_creation_feedback_count;
        array_mut(info.p_pipeline_stage_creation_feedbacks, stage_count).fill(Default::default());
        Ok(())
    }
}

pub unsafe fn create_pipelines(
    device: &Device,
    cache: Option<&PipelineCache>,
    requests: Vec<Request>,
    allocator: Allocator,
    out: *mut vk::Pipeline,
) -> VkResult<()> {
    let pool = &device.engine.pool;
    let checking = device.checking.as_ref();
    // A request holds the application's pointers, which are not for other threads.
    let work: Vec<_> =
        requests.iter().map(|request| (&request.description, request.must_not_compile())).collect();
    let make = |index: usize| {
        let started = Instant::now();
        let (description, must_not_compile) = work[index];
        let code_request = PipelineCache::request(cache, must_not_compile);
        let pipeline = Pipeline::new(description, &code_request, pool, checking)?;
        Ok::<_, PipelineError>(Made { pipeline, code_request, time: started.elapsed() })
    };
    // Pipelines are made side by side, unless one may be refused. That depends on what those before
    // it have compiled, so then each is made in its turn.
    let takes_turns = requests.iter().any(Request::must_not_compile);
    let mut made_ahead = pool.map(if takes_turns { 0 } else { requests.len() }, make).into_iter();

    let handles = array_mut(out, requests.len() as u32);
    handles.fill(vk::Pipeline::null());
    let mut result = Ok(());
    for (index, request) in requests.iter().enumerate() {
        let outcome = match made_ahead.next().unwrap_or_else(|| make(index)) {
            Ok(made) => request.deliver(made, allocator, &mut handles[index]),
            Err(error) if error.code() == REFUSED => Err(REFUSED),
            Err(error) => Err(report(device, "a pipeline", &error)),
        };
        let Err(code) = outcome else { continue };
        // A refusal does not hide an earlier error.
        if code != REFUSED || result.is_ok() {
            result = Err(code);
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
        let description = PipelineDescription::Compute(
            Arc::clone(info.layout.get()),
            stage(device, &info.stage, info.p_next),
        );
        Request::new(info.p_next, info.flags, description)
    });
    create_pipelines(device, cache, requests.collect(), allocator, out)
}

//! Creates and binds shader objects, and hands out their binaries.

use std::ffi::c_void;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_device::{CommandBuffer, PipelineError, ShaderObject, ShaderSource};

use super::debug::Severity;
use super::device::Device;
use super::pipeline::{layout_of, report, required_subgroup_size, specialisation};
use super::{Allocator, hand_out};
use crate::handle::Handle;
use crate::pointers::{array, array_mut, bytes, string};

const INCOMPATIBLE: vk::Result = vk::Result::INCOMPATIBLE_SHADER_BINARY_EXT;

/// None of the flags matters: every dispatch may have a base, subgroups are always full, and
/// linking waits for the first draw.
unsafe fn source<'a>(
    info: &vk::ShaderCreateInfoEXT<'a>,
) -> Result<ShaderSource<'a>, PipelineError> {
    let code = bytes(info.p_code, info.code_size);
    if info.code_type == vk::ShaderCodeTypeEXT::BINARY {
        return ShaderSource::from_binary(code, info.stage);
    }
    Ok(ShaderSource {
        stage: info.stage,
        required_subgroup_size: required_subgroup_size(info.p_next),
        entry_point: string(info.p_name).to_string_lossy().into_owned(),
        specialisation: specialisation(info.p_specialization_info),
        spirv: code,
        machine_code: &[],
    })
}

pub unsafe fn create(
    device: &Device,
    count: u32,
    infos: *const vk::ShaderCreateInfoEXT<'_>,
    allocator: Allocator,
    out: *mut vk::ShaderEXT,
) -> VkResult<()> {
    let handles = array_mut(out, count);
    handles.fill(vk::ShaderEXT::null());
    let work = array(infos, count).iter().map(|info| {
        (source(info), Arc::new(layout_of(array(info.p_set_layouts, info.set_layout_count))))
    });
    let work: Vec<_> = work.collect();
    let pool = &device.engine.pool;
    let checking = device.checking.as_ref();
    let subgroup_size = device.subgroup_size;
    let shaders = pool.map(work.len(), |index| {
        let (source, layout) = &work[index];
        let source = source.as_ref().map_err(PipelineError::clone)?;
        ShaderObject::new(source, layout, subgroup_size, pool, checking)
    });

    let mut result = Ok(());
    for (shader, handle) in shaders.into_iter().zip(handles) {
        let outcome = match shader {
            Ok(shader) => hand_out(handle, allocator, shader),
            // Trying a stored binary first is what programs are meant to do, and is no fault.
            Err(error) if error.code() == INCOMPATIBLE => {
                device.messengers.tell(Severity::INFO, &error.to_string());
                Err(INCOMPATIBLE)
            }
            Err(error) => Err(report(device, "a shader", &error)),
        };
        // The result belongs to the first null handle.
        result = result.and(outcome);
    }
    result
}

pub unsafe fn binary_data(
    _: vk::Device,
    shader: &ShaderObject,
    size: &mut usize,
    out: *mut c_void,
) -> VkResult<()> {
    let binary = shader.binary();
    if !out.is_null() {
        if *size < binary.len() {
            *size = 0;
            return Err(vk::Result::INCOMPLETE);
        }
        out.cast::<u8>().copy_from(binary.as_ptr(), binary.len());
    }
    *size = binary.len();
    Ok(())
}

/// Without `shaders`, this unbinds every one of the stages.
pub unsafe fn bind(
    commands: &mut CommandBuffer,
    count: u32,
    stages: *const vk::ShaderStageFlags,
    shaders: *const vk::ShaderEXT,
) {
    let shaders = array(shaders, count);
    for (index, &stage) in array(stages, count).iter().enumerate() {
        commands.bind_shader(stage, shaders.get(index).and_then(|shader| shader.try_get()));
    }
}

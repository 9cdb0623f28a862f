//! Opens the device, and checks that it has what a script asks for or plainly needs.

use std::ffi::CString;
use std::fmt::{self, Debug};

use anyhow::{Context, Result, bail};
use ash::vk;
use cranepipe_harness::{Gpu, Options};

use super::error::{CannotRun, Unsupported};
use super::script::{Pipeline, Requirement, Script, SubgroupSize};

/// Skips the script unless the device has `what`.
pub fn require(is_supported: bool, what: impl fmt::Display) -> Result<()> {
    if is_supported {
        Ok(())
    } else {
        Err(Unsupported::because(format!("the device lacks {what}")))
    }
}

pub fn require_capability(gpu: &Gpu, name: &str) -> Result<()> {
    require(has_capability(gpu, name)?, name)
}

pub fn open_device(script: &Script, validation: bool) -> Result<Gpu> {
    let mut options = Options { validation, robustness: false, ..crate::driver::chosen_driver() };
    for (_, requirement) in &script.requirements {
        match requirement {
            Requirement::Capability(name) => options.robustness |= name.contains("robust"),
            Requirement::InstanceExtension(name) => options.instance_extensions.push(name.clone()),
            Requirement::DeviceExtension(name) => {
                options.robustness |= name.to_string_lossy().contains("robustness");
                options.extensions.push(name.clone());
            }
        }
    }
    options.extensions.extend(implied_extension(script));
    let gpu = Gpu::open(&options).map_err(|error| match error.downcast_ref() {
        Some(&vk::Result::ERROR_EXTENSION_NOT_PRESENT)
            if !options.instance_extensions.is_empty() =>
        {
            let names = options.instance_extensions.iter().map(|name| name.to_string_lossy());
            let names = names.collect::<Vec<_>>().join(" or ");
            Unsupported::because(format!("the instance lacks {names}"))
        }
        Some(_) => error,
        // Not the driver's answer, so it is the loader or the layer that is absent.
        None => CannotRun::because(error),
    })?;

    for (line, requirement) in &script.requirements {
        match requirement {
            Requirement::Capability(name) => require_capability(&gpu, name).context(*line)?,
            Requirement::DeviceExtension(name) => {
                require(gpu.has_extension(name), name.to_string_lossy())?;
            }
            Requirement::InstanceExtension(_) => {}
        }
    }
    if let Some(name) = implied_extension(script) {
        require(gpu.has_extension(&name), name.to_string_lossy())?;
    }
    for pipeline in &script.pipelines {
        check_pipeline(&gpu, pipeline)?;
    }
    Ok(gpu)
}

fn implied_extension(script: &Script) -> Option<CString> {
    let mut blends = script.pipelines.iter().map(|pipeline| pipeline.blend);
    let is_advanced =
        blends.any(|blend| blend.color_blend_op.max(blend.alpha_blend_op) > vk::BlendOp::MAX);
    is_advanced.then(|| ash::ext::blend_operation_advanced::NAME.into())
}

/// Many scripts leave out what their pipelines imply, and would otherwise be invalid Vulkan.
fn check_pipeline(gpu: &Gpu, pipeline: &Pipeline) -> Result<()> {
    use vk::{PipelineShaderStageCreateFlags as Flags, ShaderStageFlags as Stage};
    let has_stage =
        |wanted: Stage| pipeline.stages.iter().any(|shader| wanted.contains(shader.stage));
    let has_flag = |flag| pipeline.stages.iter().any(|shader| shader.flags.contains(flag));
    let rasterization = &pipeline.rasterization;
    let blend = &pipeline.blend;
    let last_factor = (blend.src_color_blend_factor.max(blend.dst_color_blend_factor))
        .max(blend.src_alpha_blend_factor.max(blend.dst_alpha_blend_factor));
    let tessellation = Stage::TESSELLATION_CONTROL | Stage::TESSELLATION_EVALUATION;
    let needs = [
        ("geometryShader", has_stage(Stage::GEOMETRY)),
        ("tessellationShader", has_stage(tessellation)),
        ("fillModeNonSolid", rasterization.polygon_mode != vk::PolygonMode::FILL),
        ("depthClamp", rasterization.depth_clamp_enable == vk::TRUE),
        ("depthBiasClamp", rasterization.depth_bias_clamp != 0.0),
        ("dualSrcBlend", last_factor >= vk::BlendFactor::SRC1_COLOR),
        ("computeFullSubgroups", has_flag(Flags::REQUIRE_FULL_SUBGROUPS)),
        ("subgroupSizeControl", has_flag(Flags::ALLOW_VARYING_SUBGROUP_SIZE)),
    ];
    for (feature, is_needed) in needs {
        if is_needed {
            require_capability(gpu, feature)?;
        }
    }

    let limits = &gpu.properties().limits;
    for descriptors in &pipeline.descriptors {
        let set = descriptors.set;
        require(set < limits.max_bound_descriptor_sets, format_args!("a descriptor set {set}"))?;
    }
    for location in pipeline.colors.iter().map(|color| color.location) {
        let exists = location < limits.max_color_attachments;
        require(exists, format_args!("a colour attachment {location}"))?;
    }
    for location in pipeline.vertex_inputs.iter().map(|input| input.location) {
        let exists = location < limits.max_vertex_input_attributes;
        require(exists, format_args!("a vertex attribute {location}"))?;
    }
    let points = pipeline.patch_control_points;
    let fits = !has_stage(tessellation) || points <= limits.max_tessellation_patch_size;
    require(fits, format_args!("patches of {points} points"))
}

pub fn subgroup_size(gpu: &Gpu, stage: vk::ShaderStageFlags, size: SubgroupSize) -> Result<u32> {
    require_capability(gpu, "subgroupSizeControl")?;
    let control: vk::PhysicalDeviceSubgroupSizeControlProperties = gpu.query_properties();
    let stages = control.required_subgroup_size_stages;
    require(stages.contains(stage), format_args!("subgroup size control in {stage:?} shaders"))?;
    let size = match size {
        SubgroupSize::Smallest => control.min_subgroup_size,
        SubgroupSize::Largest => control.max_subgroup_size,
        SubgroupSize::Exactly(size) => size,
    };
    let sizes = control.min_subgroup_size..=control.max_subgroup_size;
    require(sizes.contains(&size), format_args!("subgroups of {size}"))?;
    Ok(size)
}

pub fn require_format(
    features: vk::FormatFeatureFlags,
    format: vk::Format,
    needed: vk::FormatFeatureFlags,
) -> Result<()> {
    require(features.contains(needed), format_args!("{needed:?} for {format:?}"))
}

/// Amber names a capability `member` or `Group.member`, after a member of a Vulkan structure. The
/// structures' debug text has the same names, which saves a table of two hundred.
fn has_capability(gpu: &Gpu, name: &str) -> Result<bool> {
    fn text(structure: impl Debug) -> String {
        format!("{structure:?}")
    }
    let plain = |name: &str| name.trim().to_lowercase().replace('_', "");
    let (group, member) = name.split_once('.').unwrap_or(("", name));
    let subgroups = || gpu.query_properties::<vk::PhysicalDeviceSubgroupProperties>();
    let has_flag = |all: String, supported: String| {
        let is_among = |flags: &str| flags.split('|').any(|flag| plain(flag) == plain(member));
        is_among(&all).then(|| is_among(&supported))
    };
    let is_set = |structure: String| {
        let mut fields = structure.split([',', '{', '}']).filter_map(|field| field.split_once(':'));
        let (_, value) = fields.find(|(name, _)| plain(name) == plain(member))?;
        Some(value.trim() == "1")
    };
    let features = gpu.features();
    let answer = match group {
        "SubgroupSupportedOperations" => {
            let all = vk::SubgroupFeatureFlags::from_raw(u32::MAX);
            has_flag(text(all), text(subgroups().supported_operations))
        }
        "SubgroupSupportedStages" => {
            // One at a time, since ash also has names for several stages together.
            let bits = 0..=vk::ShaderStageFlags::COMPUTE.as_raw().ilog2();
            let stages = bits.map(|bit| vk::ShaderStageFlags::from_raw(1 << bit));
            let stage = stages.into_iter().find(|stage| plain(&text(stage)) == plain(member));
            stage.map(|stage| subgroups().supported_stages.contains(stage))
        }
        "FloatControlsProperties" => {
            is_set(text(gpu.query_properties::<vk::PhysicalDeviceFloatControlsProperties>()))
        }
        "DepthClampZeroOneFeatures" => {
            is_set(text(gpu.query_features::<vk::PhysicalDeviceDepthClampZeroOneFeaturesEXT>()))
        }
        "IndexTypeUint8Features" => {
            is_set(text(gpu.query_features::<vk::PhysicalDeviceIndexTypeUint8FeaturesKHR>()))
        }
        _ => is_set(text((features.core, features.vulkan11, features.vulkan12, features.vulkan13))),
    };
    match answer {
        Some(answer) => Ok(answer),
        None => bail!("`{name}` is not a feature or property that cts-runner implements"),
    }
}

//! Chooses the extensions and features of a device: everything supported that we know by name.

use std::ffi::{CStr, CString};
use std::mem::offset_of;

use anyhow::Result;
use ash::{amd, ext, khr, vk};

use crate::Options;
use crate::instance::Instance;

/// The core features that a device was created with. Those of a later version than its own are off.
#[derive(Clone, Copy, Default)]
pub struct Features {
    pub core: vk::PhysicalDeviceFeatures,
    pub vulkan11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub vulkan12: vk::PhysicalDeviceVulkan12Features<'static>,
    pub vulkan13: vk::PhysicalDeviceVulkan13Features<'static>,
}

/// Room for the largest feature structure, that of extended dynamic state 3, which has 31.
const MAX_BOOLEANS: usize = 32;

/// Any extension's feature structure: the common header, then nothing but booleans.
#[repr(C)]
struct FeatureBlock {
    header: vk::BaseOutStructure<'static>,
    booleans: [vk::Bool32; MAX_BOOLEANS],
}

impl FeatureBlock {
    /// Turns off the features that depend on an extension which the harness does not enable.
    fn drop_unusable_features(&mut self) {
        type Mesh = vk::PhysicalDeviceMeshShaderFeaturesEXT<'static>;
        if self.header.s_type == vk::StructureType::PHYSICAL_DEVICE_MESH_SHADER_FEATURES_EXT {
            let offset = offset_of!(Mesh, primitive_fragment_shading_rate_mesh_shader)
                - offset_of!(Self, booleans);
            self.booleans[offset / size_of::<vk::Bool32>()] = vk::FALSE;
        }
    }
}

struct Extension {
    name: &'static CStr,
    features: Option<vk::StructureType>,
    /// A validation layer built on an earlier header revision than this rejects the extension.
    revision: u32,
    /// Whether it depends on extensions of the instance, and so is never enabled unasked.
    needs_request: bool,
}

impl Extension {
    const fn on_request(self) -> Self {
        Self { needs_request: true, ..self }
    }
}

/// The header revision of the oldest validation layer that we run under.
const OLDEST_REVISION: u32 = 239;

const fn plain(name: &'static CStr) -> Extension {
    Extension { name, features: None, revision: OLDEST_REVISION, needs_request: false }
}

const fn with(name: &'static CStr, features: vk::StructureType) -> Extension {
    since(OLDEST_REVISION, name, features)
}

const fn since(revision: u32, name: &'static CStr, features: vk::StructureType) -> Extension {
    Extension { name, features: Some(features), revision, needs_request: false }
}

#[rustfmt::skip]
const EXTENSIONS: &[Extension] = {
    use vk::StructureType as Type;
    &[
        plain(ext::post_depth_coverage::NAME),
        plain(ext::sample_locations::NAME),
        plain(ext::shader_stencil_export::NAME),
        plain(khr::push_descriptor::NAME),
        with(amd::shader_early_and_late_fragment_tests::NAME, Type::PHYSICAL_DEVICE_SHADER_EARLY_AND_LATE_FRAGMENT_TESTS_FEATURES_AMD),
        with(ext::_4444_formats::NAME, Type::PHYSICAL_DEVICE_4444_FORMATS_FEATURES_EXT),
        with(ext::blend_operation_advanced::NAME, Type::PHYSICAL_DEVICE_BLEND_OPERATION_ADVANCED_FEATURES_EXT),
        with(ext::color_write_enable::NAME, Type::PHYSICAL_DEVICE_COLOR_WRITE_ENABLE_FEATURES_EXT),
        with(ext::conditional_rendering::NAME, Type::PHYSICAL_DEVICE_CONDITIONAL_RENDERING_FEATURES_EXT),
        with(ext::custom_border_color::NAME, Type::PHYSICAL_DEVICE_CUSTOM_BORDER_COLOR_FEATURES_EXT),
        with(ext::depth_clamp_zero_one::NAME, Type::PHYSICAL_DEVICE_DEPTH_CLAMP_ZERO_ONE_FEATURES_EXT),
        with(ext::depth_clip_control::NAME, Type::PHYSICAL_DEVICE_DEPTH_CLIP_CONTROL_FEATURES_EXT),
        with(ext::depth_clip_enable::NAME, Type::PHYSICAL_DEVICE_DEPTH_CLIP_ENABLE_FEATURES_EXT),
        with(ext::descriptor_buffer::NAME, Type::PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_FEATURES_EXT),
        with(ext::extended_dynamic_state2::NAME, Type::PHYSICAL_DEVICE_EXTENDED_DYNAMIC_STATE_2_FEATURES_EXT),
        with(ext::extended_dynamic_state3::NAME, Type::PHYSICAL_DEVICE_EXTENDED_DYNAMIC_STATE_3_FEATURES_EXT),
        with(ext::fragment_shader_interlock::NAME, Type::PHYSICAL_DEVICE_FRAGMENT_SHADER_INTERLOCK_FEATURES_EXT),
        with(ext::graphics_pipeline_library::NAME, Type::PHYSICAL_DEVICE_GRAPHICS_PIPELINE_LIBRARY_FEATURES_EXT),
        with(ext::image_view_min_lod::NAME, Type::PHYSICAL_DEVICE_IMAGE_VIEW_MIN_LOD_FEATURES_EXT),
        with(ext::index_type_uint8::NAME, Type::PHYSICAL_DEVICE_INDEX_TYPE_UINT8_FEATURES_EXT),
        with(ext::line_rasterization::NAME, Type::PHYSICAL_DEVICE_LINE_RASTERIZATION_FEATURES_EXT),
        with(ext::mesh_shader::NAME, Type::PHYSICAL_DEVICE_MESH_SHADER_FEATURES_EXT),
        with(ext::multi_draw::NAME, Type::PHYSICAL_DEVICE_MULTI_DRAW_FEATURES_EXT),
        with(ext::multisampled_render_to_single_sampled::NAME, Type::PHYSICAL_DEVICE_MULTISAMPLED_RENDER_TO_SINGLE_SAMPLED_FEATURES_EXT),
        with(ext::non_seamless_cube_map::NAME, Type::PHYSICAL_DEVICE_NON_SEAMLESS_CUBE_MAP_FEATURES_EXT),
        with(ext::primitive_topology_list_restart::NAME, Type::PHYSICAL_DEVICE_PRIMITIVE_TOPOLOGY_LIST_RESTART_FEATURES_EXT),
        with(ext::primitives_generated_query::NAME, Type::PHYSICAL_DEVICE_PRIMITIVES_GENERATED_QUERY_FEATURES_EXT),
        with(ext::swapchain_maintenance1::NAME, Type::PHYSICAL_DEVICE_SWAPCHAIN_MAINTENANCE_1_FEATURES_EXT).on_request(),
        with(khr::present_id::NAME, Type::PHYSICAL_DEVICE_PRESENT_ID_FEATURES_KHR).on_request(),
        with(khr::present_wait::NAME, Type::PHYSICAL_DEVICE_PRESENT_WAIT_FEATURES_KHR).on_request(),
        with(ext::provoking_vertex::NAME, Type::PHYSICAL_DEVICE_PROVOKING_VERTEX_FEATURES_EXT),
        with(ext::rasterization_order_attachment_access::NAME, Type::PHYSICAL_DEVICE_RASTERIZATION_ORDER_ATTACHMENT_ACCESS_FEATURES_EXT),
        with(ext::robustness2::NAME, Type::PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT),
        with(ext::shader_atomic_float::NAME, Type::PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT),
        with(ext::shader_atomic_float2::NAME, Type::PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_2_FEATURES_EXT),
        with(ext::shader_image_atomic_int64::NAME, Type::PHYSICAL_DEVICE_SHADER_IMAGE_ATOMIC_INT64_FEATURES_EXT),
        with(ext::transform_feedback::NAME, Type::PHYSICAL_DEVICE_TRANSFORM_FEEDBACK_FEATURES_EXT),
        with(ext::vertex_attribute_divisor::NAME, Type::PHYSICAL_DEVICE_VERTEX_ATTRIBUTE_DIVISOR_FEATURES_EXT),
        with(ext::vertex_input_dynamic_state::NAME, Type::PHYSICAL_DEVICE_VERTEX_INPUT_DYNAMIC_STATE_FEATURES_EXT),
        with(khr::acceleration_structure::NAME, Type::PHYSICAL_DEVICE_ACCELERATION_STRUCTURE_FEATURES_KHR),
        with(khr::ray_query::NAME, Type::PHYSICAL_DEVICE_RAY_QUERY_FEATURES_KHR),
        with(khr::ray_tracing_maintenance1::NAME, Type::PHYSICAL_DEVICE_RAY_TRACING_MAINTENANCE_1_FEATURES_KHR),
        with(khr::ray_tracing_pipeline::NAME, Type::PHYSICAL_DEVICE_RAY_TRACING_PIPELINE_FEATURES_KHR),
        with(khr::shader_clock::NAME, Type::PHYSICAL_DEVICE_SHADER_CLOCK_FEATURES_KHR),
        with(khr::shader_subgroup_uniform_control_flow::NAME, Type::PHYSICAL_DEVICE_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR),
        with(khr::workgroup_memory_explicit_layout::NAME, Type::PHYSICAL_DEVICE_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR),
        since(255, ext::depth_bias_control::NAME, Type::PHYSICAL_DEVICE_DEPTH_BIAS_CONTROL_FEATURES_EXT),
        since(246, ext::shader_object::NAME, Type::PHYSICAL_DEVICE_SHADER_OBJECT_FEATURES_EXT),
        since(241, ext::image_sliced_view_of_3d::NAME, Type::PHYSICAL_DEVICE_IMAGE_SLICED_VIEW_OF_3D_FEATURES_EXT),
        since(255, khr::cooperative_matrix::NAME, Type::PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR),
        since(300, c"VK_NV_cooperative_matrix2", Type::from_raw(1_000_593_000)),
        since(260, khr::maintenance5::NAME, Type::PHYSICAL_DEVICE_MAINTENANCE_5_FEATURES_KHR),
        since(274, khr::maintenance6::NAME, Type::PHYSICAL_DEVICE_MAINTENANCE_6_FEATURES_KHR),
        since(276, khr::dynamic_rendering_local_read::NAME, Type::PHYSICAL_DEVICE_DYNAMIC_RENDERING_LOCAL_READ_FEATURES_KHR),
        since(276, khr::shader_expect_assume::NAME, Type::PHYSICAL_DEVICE_SHADER_EXPECT_ASSUME_FEATURES_KHR),
        since(276, khr::shader_float_controls2::NAME, Type::PHYSICAL_DEVICE_SHADER_FLOAT_CONTROLS_2_FEATURES_KHR),
        since(276, khr::shader_maximal_reconvergence::NAME, Type::PHYSICAL_DEVICE_SHADER_MAXIMAL_RECONVERGENCE_FEATURES_KHR),
        since(276, khr::shader_quad_control::NAME, Type::PHYSICAL_DEVICE_SHADER_QUAD_CONTROL_FEATURES_KHR),
        since(276, khr::shader_subgroup_rotate::NAME, Type::PHYSICAL_DEVICE_SHADER_SUBGROUP_ROTATE_FEATURES_KHR),
    ]
};

/// Each extension, and another that it needs. What that one needs comes later.
const DEPENDENCIES: [(&CStr, &CStr); 4] = [
    (ext::graphics_pipeline_library::NAME, khr::pipeline_library::NAME),
    (khr::ray_query::NAME, khr::acceleration_structure::NAME),
    (khr::ray_tracing_pipeline::NAME, khr::acceleration_structure::NAME),
    (khr::acceleration_structure::NAME, khr::deferred_host_operations::NAME),
];

fn with_dependencies<'a>(names: impl Iterator<Item = &'a CStr>) -> Vec<&'a CStr> {
    let mut names: Vec<_> = names.collect();
    for (name, needed) in DEPENDENCIES {
        if names.contains(&name) {
            names.push(needed);
        }
    }
    names
}

pub(crate) struct CreatedDevice {
    pub raw: ash::Device,
    pub features: Features,
    pub extensions: Vec<CString>,
}

pub(crate) fn create_device(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    version: u32,
    queue_family: u32,
    options: &Options,
) -> Result<CreatedDevice> {
    // SAFETY: the physical device came from this instance.
    let supported = unsafe { instance.raw.enumerate_device_extension_properties(physical) }?;
    let supported: Vec<_> =
        supported.iter().filter_map(|each| each.extension_name_as_c_str().ok()).collect();
    let requested = with_dependencies(options.extensions.iter().map(CString::as_c_str));
    let is_requested = |name: &CStr| requested.contains(&name);
    let known: Vec<_> = EXTENSIONS
        .iter()
        .filter(|_| version >= vk::API_VERSION_1_2)
        .filter(|each| (options.known_extensions && !each.needs_request) || is_requested(each.name))
        // On some drivers this one changes how ordinary descriptor sets work.
        .filter(|each| each.name != ext::descriptor_buffer::NAME || is_requested(each.name))
        .filter(|each| supported.contains(&each.name))
        .filter(|each| instance.layer_revision.is_none_or(|layer| each.revision <= layer))
        .filter(|each| options.robustness || each.name != ext::robustness2::NAME)
        .collect();
    let names = known.iter().map(|each| each.name).chain(requested.iter().copied());
    let names = with_dependencies(names.filter(|name| supported.contains(name)));
    let mut extensions: Vec<CString> =
        names.into_iter().filter(|name| supported.contains(name)).map(CString::from).collect();
    extensions.sort();
    extensions.dedup();

    let mut blocks: Vec<_> = (known.iter().filter_map(|each| each.features))
        .map(|s_type| FeatureBlock {
            header: vk::BaseOutStructure { s_type, ..Default::default() },
            booleans: [vk::FALSE; MAX_BOOLEANS],
        })
        .collect();
    let mut features = Features::default();
    let mut chain = vk::PhysicalDeviceFeatures2::default();
    for block in &mut blocks {
        block.header.p_next = chain.p_next.cast();
        chain.p_next = std::ptr::from_mut(block).cast();
    }
    if version >= vk::API_VERSION_1_2 {
        chain = chain.push_next(&mut features.vulkan11).push_next(&mut features.vulkan12);
    }
    let mut vulkan13 = vk::PhysicalDeviceVulkan13Features::default();
    // SAFETY: each chained structure is large enough, and of a version or extension of the device.
    unsafe {
        if version >= vk::API_VERSION_1_3 {
            let mut query = vk::PhysicalDeviceFeatures2::default().push_next(&mut vulkan13);
            instance.raw.get_physical_device_features2(physical, &mut query);
        }
        instance.raw.get_physical_device_features2(physical, &mut chain);
    }
    for block in &mut blocks {
        block.drop_unusable_features();
    }
    if !options.robustness {
        chain.features.robust_buffer_access = vk::FALSE;
        vulkan13.robust_image_access = vk::FALSE;
    }
    features.core = chain.features;
    features.vulkan13 = vulkan13;
    if version >= vk::API_VERSION_1_3 {
        chain = chain.push_next(&mut vulkan13);
    }

    let queues = [vk::DeviceQueueCreateInfo::default()
        .queue_family_index(queue_family)
        .queue_priorities(&[1.0])];
    let names: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
    let info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .enabled_extension_names(&names)
        .push_next(&mut chain);
    // SAFETY: only supported features and extensions are named, and the chain is still alive.
    let raw = unsafe { instance.raw.create_device(physical, &info, None) }?;
    features.vulkan11.p_next = std::ptr::null_mut();
    features.vulkan12.p_next = std::ptr::null_mut();
    Ok(CreatedDevice { raw, features, extensions })
}

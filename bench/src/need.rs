//! The optional parts of Vulkan that a workload needs. A driver that lacks one skips the workload.

use std::ffi::CStr;
use std::fmt;

use cranepipe_harness::ash::{ext, khr};
use cranepipe_harness::{Gpu, vk};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Tessellation,
    Geometry,
    TransformFeedback,
    MeshShaders,
    EightSamples,
    CooperativeMatrices,
    Halves,
    IntegerDots,
    FloatAtomics,
    RayQueries,
    RayPipelines,
}

impl Need {
    /// The extension that the device must be created with, where it is supported.
    pub fn extension(self) -> Option<&'static CStr> {
        match self {
            Self::TransformFeedback => Some(ext::transform_feedback::NAME),
            Self::MeshShaders => Some(ext::mesh_shader::NAME),
            Self::CooperativeMatrices => Some(khr::cooperative_matrix::NAME),
            Self::FloatAtomics => Some(ext::shader_atomic_float::NAME),
            Self::RayQueries => Some(khr::ray_query::NAME),
            Self::RayPipelines => Some(khr::ray_tracing_pipeline::NAME),
            Self::Tessellation
            | Self::Geometry
            | Self::EightSamples
            | Self::Halves
            | Self::IntegerDots => None,
        }
    }

    pub fn is_met(self, gpu: &Gpu) -> bool {
        if self.extension().is_some_and(|name| !gpu.has_extension(name)) {
            return false;
        }
        match self {
            Self::Tessellation => gpu.features().core.tessellation_shader == vk::TRUE,
            Self::RayQueries | Self::RayPipelines => true,
            Self::Geometry => gpu.features().core.geometry_shader == vk::TRUE,
            Self::TransformFeedback => {
                let feedback: vk::PhysicalDeviceTransformFeedbackPropertiesEXT =
                    gpu.query_properties();
                feedback.transform_feedback_draw == vk::TRUE
            }
            Self::MeshShaders => {
                let mesh: vk::PhysicalDeviceMeshShaderFeaturesEXT = gpu.query_features();
                mesh.task_shader == vk::TRUE && mesh.mesh_shader == vk::TRUE
            }
            Self::CooperativeMatrices => {
                gpu.cooperative_matrices().unwrap_or_default().iter().any(|product| {
                    let types =
                        [product.a_type, product.b_type, product.c_type, product.result_type];
                    [product.m_size, product.n_size, product.k_size] == [16; 3]
                        && types == [vk::ComponentTypeKHR::FLOAT32; 4]
                })
            }
            Self::Halves => {
                let storage: vk::PhysicalDevice16BitStorageFeatures = gpu.query_features();
                let arithmetic: vk::PhysicalDeviceShaderFloat16Int8Features = gpu.query_features();
                [storage.storage_buffer16_bit_access, arithmetic.shader_float16] == [vk::TRUE; 2]
            }
            Self::IntegerDots => {
                let dots: vk::PhysicalDeviceShaderIntegerDotProductFeatures = gpu.query_features();
                dots.shader_integer_dot_product == vk::TRUE
            }
            Self::FloatAtomics => {
                let atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT = gpu.query_features();
                atomics.shader_buffer_float32_atomic_add == vk::TRUE
            }
            Self::EightSamples => {
                let limits = &gpu.properties().limits;
                let counts = limits.framebuffer_color_sample_counts
                    & limits.framebuffer_depth_sample_counts
                    & limits.sampled_image_color_sample_counts
                    & limits.sampled_image_depth_sample_counts;
                counts.contains(vk::SampleCountFlags::TYPE_8)
            }
        }
    }
}

/// The error of a run whose driver does not meet the workload's need.
#[derive(Clone, Copy, Debug)]
pub struct Skipped(pub Need);

impl fmt::Display for Skipped {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lacking = match self.0 {
            Need::Tessellation => "tessellation shaders",
            Need::Geometry => "geometry shaders",
            Need::TransformFeedback => "transform feedback",
            Need::MeshShaders => "task and mesh shaders",
            Need::RayQueries => "ray queries",
            Need::RayPipelines => "ray-tracing pipelines",
            Need::Halves => "16-bit floats",
            Need::IntegerDots => "integer dot products",
            Need::FloatAtomics => "atomic sums of floats",
            Need::EightSamples => "8x multisampling",
            Need::CooperativeMatrices => "16x16x16 cooperative matrices of singles",
        };
        write!(formatter, "skipped: no {lacking}")
    }
}

impl std::error::Error for Skipped {}

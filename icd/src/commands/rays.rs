//! The commands of acceleration structures and ray tracing.

use super::command_groups;
use crate::api::{destroy, rays, structure};
use crate::boundary::entry_point;

command_groups! {
    Device [khr::acceleration_structure] {
        PFN_vkCreateAccelerationStructureKHR / 4 => structure::create,
        PFN_vkDestroyAccelerationStructureKHR / 3 => structure::destroy,
        PFN_vkGetAccelerationStructureDeviceAddressKHR / 2 => structure::address,
        PFN_vkGetAccelerationStructureBuildSizesKHR / 5 => structure::build_sizes,
        PFN_vkGetDeviceAccelerationStructureCompatibilityKHR / 3 => structure::compatibility,
        PFN_vkCmdBuildAccelerationStructuresKHR / 4 => structure::build,
        PFN_vkCmdBuildAccelerationStructuresIndirectKHR / 6 => structure::build_indirect,
        PFN_vkCmdCopyAccelerationStructureKHR / 2 => structure::copy,
        PFN_vkCmdCopyAccelerationStructureToMemoryKHR / 2 => structure::serialise,
        PFN_vkCmdCopyMemoryToAccelerationStructureKHR / 2 => structure::deserialise,
        PFN_vkCmdWriteAccelerationStructuresPropertiesKHR / 6 => structure::write_properties,
        PFN_vkBuildAccelerationStructuresKHR / 5 => structure::build_on_host,
        PFN_vkCopyAccelerationStructureKHR / 3 => structure::copy_on_host,
        PFN_vkCopyAccelerationStructureToMemoryKHR / 3 => structure::copy_on_host,
        PFN_vkCopyMemoryToAccelerationStructureKHR / 3 => structure::copy_on_host,
        PFN_vkWriteAccelerationStructuresPropertiesKHR / 7 => structure::query_on_host,
    }
    Device [khr::deferred_host_operations] {
        PFN_vkCreateDeferredOperationKHR / 3 => rays::create_operation,
        PFN_vkDestroyDeferredOperationKHR / 3 => destroy,
        PFN_vkDeferredOperationJoinKHR / 2 => rays::finished_operation,
        PFN_vkGetDeferredOperationResultKHR / 2 => rays::finished_operation,
        PFN_vkGetDeferredOperationMaxConcurrencyKHR / 2 => rays::operation_concurrency,
    }
    Device [khr::ray_tracing_pipeline] {
        PFN_vkCreateRayTracingPipelinesKHR / 7 => rays::create,
        PFN_vkGetRayTracingShaderGroupHandlesKHR / 6 => rays::group_handles,
        PFN_vkGetRayTracingCaptureReplayShaderGroupHandlesKHR / 6 => rays::group_handles,
        PFN_vkGetRayTracingShaderGroupStackSizeKHR / 4 => rays::stack_size,
        PFN_vkCmdSetRayTracingPipelineStackSizeKHR / 2 => rays::set_stack_size,
        PFN_vkCmdTraceRaysKHR / 8 => rays::trace,
        PFN_vkCmdTraceRaysIndirectKHR / 6 => rays::trace_indirect,
    }
    Device [khr::ray_tracing_maintenance1] {
        PFN_vkCmdTraceRaysIndirect2KHR / 2 => rays::trace_indirect2,
    }
}

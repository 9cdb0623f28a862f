//! Acceleration structures, and the commands that build and copy them.

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk::{self, Handle as _};
use cranepipe_device::{CommandBuffer, Structure, physical};
use cranepipe_memory::MemoryRange;
use cranepipe_queue::QueryPool;
use cranepipe_structure::{Build, Geometry, Ranges, Shape, StructureCommand, Triangles, Version};

use super::device::Device;
use super::{Allocator, hand_out};
use crate::boundary::AsIs;
use crate::handle::Handle;
use crate::pointers::array;

type BuildInfo<'a> = vk::AccelerationStructureBuildGeometryInfoKHR<'a>;

/// Builds use the driver's own memory, but programs make a buffer of this size, which may not be empty.
const SCRATCH_BYTES: u64 = 64;

/// A null structure has no memory.
unsafe fn memory_of(handle: vk::AccelerationStructureKHR) -> MemoryRange {
    handle.try_get().map_or(MemoryRange::EMPTY, Structure::memory)
}

pub unsafe fn create(
    _: vk::Device,
    info: &vk::AccelerationStructureCreateInfoKHR<'_>,
    allocator: Allocator,
    out: &mut vk::AccelerationStructureKHR,
) -> VkResult<()> {
    hand_out(out, allocator, Structure::new(info.buffer.get(), info.offset, info.size))
}

pub unsafe fn destroy(device: &Device, handle: vk::AccelerationStructureKHR, allocator: Allocator) {
    device.engine.set_gate.directory.forget_buffer(handle.as_raw());
    handle.destroy_with(allocator);
}

pub unsafe fn address(
    device: &Device,
    info: &vk::AccelerationStructureDeviceAddressInfoKHR<'_>,
) -> u64 {
    let memory = info.acceleration_structure.get().memory();
    device.engine.set_gate.directory.add_buffer(info.acceleration_structure.as_raw(), &memory);
    memory.address()
}

unsafe fn geometries<'a>(
    info: &BuildInfo<'a>,
) -> impl Iterator<Item = &'a vk::AccelerationStructureGeometryKHR<'a>> {
    let pointers = if info.p_geometries.is_null() { info.pp_geometries } else { std::ptr::null() };
    let pointed = array(pointers, info.geometry_count).iter().map(|&geometry| &*geometry);
    array(info.p_geometries, info.geometry_count).iter().chain(pointed)
}

pub unsafe fn build_sizes(
    _: vk::Device,
    _: vk::AccelerationStructureBuildTypeKHR,
    info: &BuildInfo<'_>,
    counts: *const u32,
    out: &mut vk::AccelerationStructureBuildSizesInfoKHR<'_>,
) {
    let primitives = array(counts, info.geometry_count).iter().copied().map(u64::from).sum();
    let are_instances =
        geometries(info).any(|it| it.geometry_type == vk::GeometryTypeKHR::INSTANCES);
    out.acceleration_structure_size = cranepipe_structure::largest_size(primitives, are_instances);
    out.build_scratch_size = SCRATCH_BYTES;
    out.update_scratch_size = SCRATCH_BYTES;
}

unsafe fn geometry(info: &vk::AccelerationStructureGeometryKHR<'_>) -> Geometry {
    let shape = match info.geometry_type {
        vk::GeometryTypeKHR::TRIANGLES => {
            let triangles = &info.geometry.triangles;
            Shape::Triangles(Triangles {
                format: triangles.vertex_format,
                vertices: triangles.vertex_data.device_address,
                stride: triangles.vertex_stride,
                index_type: triangles.index_type,
                indices: triangles.index_data.device_address,
                transform: triangles.transform_data.device_address,
            })
        }
        vk::GeometryTypeKHR::AABBS => {
            let boxes = &info.geometry.aabbs;
            Shape::Boxes { address: boxes.data.device_address, stride: boxes.stride }
        }
        _ => Shape::Instances {
            address: info.geometry.instances.data.device_address,
            are_pointers: info.geometry.instances.array_of_pointers != vk::FALSE,
        },
    };
    Geometry { is_opaque: info.flags.contains(vk::GeometryFlagsKHR::OPAQUE), shape }
}

unsafe fn record_builds(
    commands: &mut CommandBuffer,
    infos: &[BuildInfo<'_>],
    ranges: impl Iterator<Item = Ranges>,
) {
    let build = |(info, ranges): (&BuildInfo<'_>, Ranges)| Build {
        to: memory_of(info.dst_acceleration_structure),
        from: (info.mode == vk::BuildAccelerationStructureModeKHR::UPDATE)
            .then(|| memory_of(info.src_acceleration_structure)),
        is_top: info.ty == vk::AccelerationStructureTypeKHR::TOP_LEVEL,
        geometries: geometries(info).map(|info| geometry(info)).collect(),
        ranges,
    };
    commands
        .structure_command(StructureCommand::Build(infos.iter().zip(ranges).map(build).collect()));
}

pub unsafe fn build(
    commands: &mut CommandBuffer,
    count: u32,
    infos: *const BuildInfo<'_>,
    ranges: *const *const vk::AccelerationStructureBuildRangeInfoKHR,
) {
    let infos = array(infos, count);
    let ranges = infos.iter().enumerate().map(|(index, info)| {
        let start = array(ranges, count).get(index).copied().unwrap_or_default();
        Ranges::Direct(array(start, info.geometry_count).to_vec())
    });
    record_builds(commands, infos, ranges);
}

pub unsafe fn build_indirect(
    commands: &mut CommandBuffer,
    count: u32,
    infos: *const BuildInfo<'_>,
    addresses: *const u64,
    strides: *const u32,
    _: *const *const u32,
) {
    let places = array(addresses, count).iter().zip(array(strides, count));
    let ranges = places.map(|(&address, &stride)| Ranges::Indirect { address, stride });
    record_builds(commands, array(infos, count), ranges);
}

fn version() -> Version {
    [physical::build_uuid(); 2]
}

pub unsafe fn copy(commands: &mut CommandBuffer, info: &vk::CopyAccelerationStructureInfoKHR<'_>) {
    commands.structure_command(StructureCommand::Copy(memory_of(info.src), memory_of(info.dst)));
}

pub unsafe fn serialise(
    commands: &mut CommandBuffer,
    info: &vk::CopyAccelerationStructureToMemoryInfoKHR<'_>,
) {
    commands.structure_command(StructureCommand::Serialise(
        memory_of(info.src),
        info.dst.device_address,
        version(),
    ));
}

pub unsafe fn deserialise(
    commands: &mut CommandBuffer,
    info: &vk::CopyMemoryToAccelerationStructureInfoKHR<'_>,
) {
    commands.structure_command(StructureCommand::Deserialise(
        info.src.device_address,
        memory_of(info.dst),
        version(),
    ));
}

pub unsafe fn compatibility(
    _: vk::Device,
    info: &vk::AccelerationStructureVersionInfoKHR<'_>,
    out: &mut vk::AccelerationStructureCompatibilityKHR,
) {
    *out = if *info.p_version_data.cast::<Version>() == version() {
        vk::AccelerationStructureCompatibilityKHR::COMPATIBLE
    } else {
        vk::AccelerationStructureCompatibilityKHR::INCOMPATIBLE
    };
}

pub unsafe fn write_properties(
    commands: &mut CommandBuffer,
    count: u32,
    structures: *const vk::AccelerationStructureKHR,
    _: vk::QueryType,
    pool: &Arc<QueryPool>,
    first: u32,
) {
    for (query, &structure) in (first..u32::MAX).zip(array(structures, count)) {
        commands.query_structure(pool, query, memory_of(structure));
    }
}

// The commands that run on the host must exist, although `accelerationStructureHostCommands` is not reported.

fn refuse_host_command(device: &Device) -> VkResult<()> {
    device
        .messengers
        .report("acceleration structures cannot be built, copied or queried by host commands");
    Err(vk::Result::ERROR_FEATURE_NOT_PRESENT)
}

pub fn build_on_host<Infos, Ranges>(
    device: &Device,
    _: vk::DeferredOperationKHR,
    _: u32,
    _: AsIs<Infos>,
    _: AsIs<Ranges>,
) -> VkResult<()> {
    refuse_host_command(device)
}

pub fn copy_on_host<Info>(
    device: &Device,
    _: vk::DeferredOperationKHR,
    _: AsIs<Info>,
) -> VkResult<()> {
    refuse_host_command(device)
}

pub fn query_on_host(
    device: &Device,
    _: u32,
    _: *const vk::AccelerationStructureKHR,
    _: vk::QueryType,
    _: usize,
    _: *mut std::ffi::c_void,
    _: usize,
) -> VkResult<()> {
    refuse_host_command(device)
}

//! Acceleration structures (`VK_KHR_acceleration_structure`).

use std::sync::Arc;

use anyhow::{Context, Result};
use ash::vk::{self, BuildAccelerationStructureFlagsKHR as BuildFlags};
use bytemuck::{Pod, Zeroable};

use crate::{Buffer, Commands, Gpu};

/// What a structure is built from.
#[derive(Clone)]
pub struct Geometry {
    pub shape: Shape,
    pub count: u32,
    pub is_opaque: bool,
}

#[derive(Clone)]
pub enum Shape {
    /// Each vertex starts with three floats, and the indices are words.
    Triangles { vertices: Buffer, stride: usize, indices: Option<Buffer> },
    /// Six floats each.
    Boxes(Buffer),
    /// Of [`Instance`]s.
    Instances(Buffer),
}

/// `VkAccelerationStructureInstanceKHR`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Instance {
    /// Rows.
    pub transform: [[f32; 4]; 3],
    /// The mask is the top byte.
    pub custom_index_and_mask: u32,
    /// The flags are the top byte.
    pub hit_offset_and_flags: u32,
    pub structure: u64,
}

impl Instance {
    /// Unmoved, and visible to every ray.
    pub fn of(structure: &Structure) -> Self {
        Self {
            transform: [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]],
            custom_index_and_mask: 0xff << 24,
            hit_offset_and_flags: 0,
            structure: structure.device_address(),
        }
    }
}

impl Geometry {
    fn info(&self) -> vk::AccelerationStructureGeometryKHR<'static> {
        let at = |buffer: &Buffer| vk::DeviceOrHostAddressConstKHR {
            device_address: buffer.device_address(),
        };
        let mut info = vk::AccelerationStructureGeometryKHR::default();
        match &self.shape {
            Shape::Triangles { vertices, stride, indices } => {
                info.geometry.triangles =
                    vk::AccelerationStructureGeometryTrianglesDataKHR::default()
                        .vertex_format(vk::Format::R32G32B32_SFLOAT)
                        .vertex_data(at(vertices))
                        .vertex_stride(*stride as u64)
                        .max_vertex((vertices.size() / stride).saturating_sub(1) as u32)
                        .index_type(if indices.is_some() {
                            vk::IndexType::UINT32
                        } else {
                            vk::IndexType::NONE_KHR
                        })
                        .index_data(indices.as_ref().map(at).unwrap_or_default());
            }
            Shape::Boxes(boxes) => {
                info.geometry_type = vk::GeometryTypeKHR::AABBS;
                info.geometry.aabbs = vk::AccelerationStructureGeometryAabbsDataKHR::default()
                    .data(at(boxes))
                    .stride(size_of::<vk::AabbPositionsKHR>() as u64);
            }
            Shape::Instances(instances) => {
                info.geometry_type = vk::GeometryTypeKHR::INSTANCES;
                info.geometry.instances =
                    vk::AccelerationStructureGeometryInstancesDataKHR::default()
                        .data(at(instances));
            }
        }
        info.flags(if self.is_opaque { vk::GeometryFlagsKHR::OPAQUE } else { Default::default() })
    }
}

/// A structure in a buffer of its own. Clones share it. An instance does not keep its structure alive.
#[derive(Clone)]
pub struct Structure(Arc<Parts>);

struct Parts {
    gpu: Gpu,
    handle: vk::AccelerationStructureKHR,
    buffer: Buffer,
    scratch: Buffer,
    geometries: Vec<Geometry>,
    flags: BuildFlags,
}

impl Drop for Parts {
    fn drop(&mut self) {
        // SAFETY: recordings and descriptor sets keep the structures that they name.
        unsafe {
            self.gpu
                .extension_commands()
                .structures
                .destroy_acceleration_structure(self.handle, None)
        };
    }
}

/// No device asks for more.
const SCRATCH_ALIGNMENT: u64 = 256;

fn build_info<'a>(
    geometries: &'a [vk::AccelerationStructureGeometryKHR<'a>],
    flags: BuildFlags,
) -> vk::AccelerationStructureBuildGeometryInfoKHR<'a> {
    let level = match geometries.first().map(|geometry| geometry.geometry_type) {
        Some(vk::GeometryTypeKHR::INSTANCES) => vk::AccelerationStructureTypeKHR::TOP_LEVEL,
        _ => vk::AccelerationStructureTypeKHR::BOTTOM_LEVEL,
    };
    vk::AccelerationStructureBuildGeometryInfoKHR::default()
        .ty(level)
        .flags(flags)
        .geometries(geometries)
}

impl Gpu {
    /// A structure that is ready for [`Commands::build`].
    pub fn unbuilt_structure(
        &self,
        geometries: &[Geometry],
        flags: BuildFlags,
    ) -> Result<Structure> {
        let infos: Vec<_> = geometries.iter().map(Geometry::info).collect();
        let counts: Vec<_> = geometries.iter().map(|geometry| geometry.count).collect();
        let info = build_info(&infos, flags);
        let commands = &self.extension_commands().structures;
        let mut sizes = vk::AccelerationStructureBuildSizesInfoKHR::default();
        let on_device = vk::AccelerationStructureBuildTypeKHR::DEVICE;
        // SAFETY: there is a count for each geometry.
        unsafe {
            commands.get_acceleration_structure_build_sizes(on_device, &info, &counts, &mut sizes)
        };
        let buffer = self.uninitialised_buffer(sizes.acceleration_structure_size as usize)?;
        let scratch_size =
            sizes.build_scratch_size.max(sizes.update_scratch_size) + SCRATCH_ALIGNMENT;
        let scratch = self.uninitialised_buffer(scratch_size as usize)?;
        let info = vk::AccelerationStructureCreateInfoKHR::default()
            .buffer(buffer.raw())
            .size(sizes.acceleration_structure_size)
            .ty(info.ty);
        // SAFETY: the structure keeps its buffer.
        let handle = unsafe { commands.create_acceleration_structure(&info, None) }
            .context("vkCreateAccelerationStructureKHR")?;
        let geometries = geometries.to_vec();
        Ok(Structure(Arc::new(Parts {
            gpu: self.clone(),
            handle,
            buffer,
            scratch,
            geometries,
            flags,
        })))
    }

    /// A structure that is built to be traced quickly.
    pub fn structure(&self, geometries: &[Geometry]) -> Result<Structure> {
        let structure = self.unbuilt_structure(geometries, BuildFlags::PREFER_FAST_TRACE)?;
        self.run(|commands| commands.build(&structure))?;
        Ok(structure)
    }

    /// A built top-level structure.
    pub fn scene(&self, instances: &[Instance]) -> Result<Structure> {
        let shape = Shape::Instances(self.buffer_with(instances)?);
        self.structure(&[Geometry { shape, count: instances.len() as u32, is_opaque: false }])
    }
}

impl Structure {
    pub fn raw(&self) -> vk::AccelerationStructureKHR {
        self.0.handle
    }

    /// The one that it lies in.
    pub fn buffer(&self) -> &Buffer {
        &self.0.buffer
    }

    pub fn device_address(&self) -> u64 {
        let info = vk::AccelerationStructureDeviceAddressInfoKHR::default()
            .acceleration_structure(self.raw());
        // SAFETY: the structure's buffer has memory.
        unsafe {
            self.0
                .gpu
                .extension_commands()
                .structures
                .get_acceleration_structure_device_address(&info)
        }
    }
}

impl Commands {
    /// Builds the structure from what its geometries' buffers hold then.
    pub fn build(&mut self, structure: &Structure) {
        self.build_in_mode(structure, vk::BuildAccelerationStructureModeKHR::BUILD);
    }

    /// The same in place, for a built structure that allows updates.
    pub fn update(&mut self, structure: &Structure) {
        self.build_in_mode(structure, vk::BuildAccelerationStructureModeKHR::UPDATE);
    }

    fn build_in_mode(
        &mut self,
        structure: &Structure,
        mode: vk::BuildAccelerationStructureModeKHR,
    ) {
        self.keep(structure);
        let Parts { handle, scratch, geometries, flags, .. } = &*structure.0;
        let infos: Vec<_> = geometries.iter().map(Geometry::info).collect();
        let range = |geometry: &Geometry| {
            vk::AccelerationStructureBuildRangeInfoKHR::default().primitive_count(geometry.count)
        };
        let ranges: Vec<_> = geometries.iter().map(range).collect();
        let device_address = scratch.device_address().next_multiple_of(SCRATCH_ALIGNMENT);
        let info = build_info(&infos, *flags)
            .mode(mode)
            .src_acceleration_structure(*handle)
            .dst_acceleration_structure(*handle)
            .scratch_data(vk::DeviceOrHostAddressKHR { device_address });
        let commands = &self.gpu.extension_commands().structures;
        // SAFETY: the command buffer is recording, and keeps the structure with its buffers.
        unsafe { commands.cmd_build_acceleration_structures(self.handle, &[info], &[&ranges]) };
        self.barrier();
    }
}

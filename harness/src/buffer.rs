//! Mapped buffers, and views of them as texels.

use anyhow::{Context, Result};
use ash::vk;
use bytemuck::Pod;

use crate::{Gpu, Owned};

/// A buffer with every usage, in mapped memory of its own. Clones share it.
#[derive(Clone)]
pub struct Buffer {
    handle: Owned<vk::Buffer>,
    _memory: Owned<vk::DeviceMemory>,
    mapping: usize,
    size: usize,
}

/// A buffer seen as texels of one format.
#[derive(Clone)]
pub struct BufferView {
    handle: Owned<vk::BufferView>,
    _buffer: Buffer,
}

impl Gpu {
    /// A buffer of `size` zero bytes.
    pub fn buffer(&self, size: usize) -> Result<Buffer> {
        let buffer = self.uninitialised_buffer(size)?;
        // SAFETY: the mapping covers `size` bytes, and nothing else uses it yet.
        unsafe { buffer.pointer().write_bytes(0, size) };
        Ok(buffer)
    }

    /// A buffer that holds `contents`.
    pub fn buffer_with<T: Pod>(&self, contents: &[T]) -> Result<Buffer> {
        let buffer = self.uninitialised_buffer(size_of_val(contents))?;
        buffer.write(0, contents);
        Ok(buffer)
    }

    /// A buffer that holds whatever the driver leaves in fresh memory.
    pub fn uninitialised_buffer(&self, size: usize) -> Result<Buffer> {
        use vk::BufferUsageFlags as Usage;
        let mut usage = Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::UNIFORM_TEXEL_BUFFER
            | Usage::STORAGE_TEXEL_BUFFER
            | Usage::UNIFORM_BUFFER
            | Usage::STORAGE_BUFFER
            | Usage::INDEX_BUFFER
            | Usage::VERTEX_BUFFER
            | Usage::INDIRECT_BUFFER;
        let mut flags = vk::MemoryAllocateFlags::empty();
        if self.features().vulkan12.buffer_device_address == vk::TRUE {
            usage |= Usage::SHADER_DEVICE_ADDRESS;
            flags |= vk::MemoryAllocateFlags::DEVICE_ADDRESS;
        }
        if self.has_extension(ash::ext::descriptor_buffer::NAME) {
            usage |= Usage::RESOURCE_DESCRIPTOR_BUFFER_EXT | Usage::SAMPLER_DESCRIPTOR_BUFFER_EXT;
        }
        if self.has_extension(ash::ext::conditional_rendering::NAME) {
            usage |= Usage::CONDITIONAL_RENDERING_EXT;
        }
        if self.has_extension(ash::ext::transform_feedback::NAME) {
            usage |=
                Usage::TRANSFORM_FEEDBACK_BUFFER_EXT | Usage::TRANSFORM_FEEDBACK_COUNTER_BUFFER_EXT;
        }
        if self.has_extension(ash::khr::acceleration_structure::NAME) {
            usage |= Usage::ACCELERATION_STRUCTURE_STORAGE_KHR
                | Usage::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR;
        }
        if self.has_extension(ash::khr::ray_tracing_pipeline::NAME) {
            usage |= Usage::SHADER_BINDING_TABLE_KHR;
        }
        let info = vk::BufferCreateInfo::default().size(size.max(1) as u64).usage(usage);
        let device = self.raw();
        // SAFETY: the memory meets the buffer's requirements, and Vulkan promises a host-visible,
        // coherent memory type for every buffer.
        unsafe {
            let handle = self.adopt(
                "vkCreateBuffer",
                device.create_buffer(&info, None),
                ash::Device::destroy_buffer,
            )?;
            let memory =
                self.allocate(device.get_buffer_memory_requirements(handle.raw()), flags)?;
            device
                .bind_buffer_memory(handle.raw(), memory.raw(), 0)
                .context("vkBindBufferMemory")?;
            let mapping = device
                .map_memory(memory.raw(), 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())
                .context("vkMapMemory")?;
            Ok(Buffer { handle, _memory: memory, mapping: mapping.expose_provenance(), size })
        }
    }
}

impl Buffer {
    pub fn raw(&self) -> vk::Buffer {
        self.handle.raw()
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The address by which shaders reach the buffer.
    pub fn device_address(&self) -> u64 {
        let info = vk::BufferDeviceAddressInfo::default().buffer(self.raw());
        // SAFETY: the buffer has this usage wherever the device has the feature.
        unsafe { self.handle.gpu().raw().get_buffer_device_address(&info) }
    }

    /// Copies `contents` to a byte offset. Panics if they do not fit.
    pub fn write<T: Pod>(&self, offset: usize, contents: &[T]) {
        let bytes: &[u8] = bytemuck::cast_slice(contents);
        assert!(
            offset <= self.size && bytes.len() <= self.size - offset,
            "a write past the end of the buffer"
        );
        // SAFETY: the range lies in the mapping.
        unsafe { self.pointer().add(offset).copy_from(bytes.as_ptr(), bytes.len()) };
    }

    /// Copies out as many whole elements as the buffer holds.
    pub fn read<T: Pod>(&self) -> Vec<T> {
        let mut contents = vec![T::zeroed(); self.size / size_of::<T>()];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut contents);
        // SAFETY: the range lies in the mapping.
        unsafe { self.pointer().copy_to(bytes.as_mut_ptr(), bytes.len()) };
        contents
    }

    /// The whole buffer as texels.
    pub fn view(&self, format: vk::Format) -> Result<BufferView> {
        self.view_range(format, 0, vk::WHOLE_SIZE)
    }

    /// A range of bytes as texels.
    pub fn view_range(&self, format: vk::Format, offset: u64, range: u64) -> Result<BufferView> {
        let gpu = self.handle.gpu();
        let info = vk::BufferViewCreateInfo::default()
            .buffer(self.raw())
            .format(format)
            .offset(offset)
            .range(range);
        // SAFETY: the view keeps the buffer alive.
        let handle = unsafe {
            gpu.adopt(
                "vkCreateBufferView",
                gpu.raw().create_buffer_view(&info, None),
                ash::Device::destroy_buffer_view,
            )
        }?;
        Ok(BufferView { handle, _buffer: self.clone() })
    }

    fn pointer(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.mapping)
    }
}

impl BufferView {
    pub fn raw(&self) -> vk::BufferView {
        self.handle.raw()
    }
}

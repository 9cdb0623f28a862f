//! Memory that comes from outside the device, or is shared with another process.

mod sync;

use std::ffi::c_void;
use std::io;
use std::ptr::NonNull;

use ash::prelude::VkResult;
use ash::vk::{self, ExternalMemoryHandleTypeFlags as MemoryHandle};
use cranepipe_device::DeviceMemory;
use cranepipe_device::physical::ORDINARY_MEMORY;
use cranepipe_host::{
    FileHandle, HAS_FILE_DESCRIPTORS, Purpose, SharedFile, close_handle, is_readable, page_size,
};
use cranepipe_memory::Allocation;

pub use self::sync::*;
use super::device::Device;
use crate::handle::Handle;
use crate::pointers::find;

const INVALID_HANDLE: vk::Result = vk::Result::ERROR_INVALID_EXTERNAL_HANDLE;
const OUT_OF_MEMORY: vk::Result = vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
const WRONG_TYPE: &str = "its handle type is not supported";

/// Says what could not be done and why, and gives `result`.
fn refuse(device: &Device, action: &str, cause: impl ToString, result: vk::Result) -> vk::Result {
    device.messengers.report(&format!("cannot {action}: {}", cause.to_string()));
    result
}

/// What can be done with a resource's memory by a handle of this type, if anything.
pub fn memory_properties(
    handle_type: MemoryHandle,
    is_sparse: bool,
) -> Option<vk::ExternalMemoryProperties> {
    use vk::ExternalMemoryFeatureFlags as Feature;
    let (features, exports) = match handle_type {
        MemoryHandle::OPAQUE_FD if HAS_FILE_DESCRIPTORS => {
            (Feature::IMPORTABLE | Feature::EXPORTABLE, handle_type)
        }
        MemoryHandle::HOST_ALLOCATION_EXT if !is_sparse => {
            (Feature::IMPORTABLE, MemoryHandle::empty())
        }
        _ => return None,
    };
    Some(vk::ExternalMemoryProperties {
        external_memory_features: features,
        export_from_imported_handle_types: exports,
        compatible_handle_types: handle_type,
    })
}

pub fn buffer_properties(
    _: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceExternalBufferInfo<'_>,
    out: &mut vk::ExternalBufferProperties<'_>,
) {
    // Vulkan has every handle type compatible with itself, supported or not.
    let unsupported =
        vk::ExternalMemoryProperties::default().compatible_handle_types(info.handle_type);
    let is_sparse = info.flags.contains(vk::BufferCreateFlags::SPARSE_BINDING);
    out.external_memory_properties =
        memory_properties(info.handle_type, is_sparse).unwrap_or(unsupported);
}

/// The memory that `info` asks for, if it is imported or can be exported.
pub(super) unsafe fn allocate(
    device: &Device,
    info: &vk::MemoryAllocateInfo<'_>,
    flags: vk::MemoryAllocateFlags,
) -> VkResult<Option<DeviceMemory>> {
    let size = info.allocation_size;
    let file_size = Allocation::size_with_slack(size).map_err(|_| OUT_OF_MEMORY)?;
    let pointer = find::<vk::ImportMemoryHostPointerInfoEXT>(info.p_next);
    let export = find::<vk::ExportMemoryAllocateInfo>(info.p_next);
    let memory = if let Some(import) = imported_file(info) {
        let file = match import.handle_type {
            MemoryHandle::OPAQUE_FD => SharedFile::open(import.fd, Purpose::Memory, file_size),
            _ => Err(io::Error::other(WRONG_TYPE)),
        };
        let action = format!("import device memory from descriptor {}", import.fd);
        let file = file.map_err(|error| refuse(device, &action, error, INVALID_HANDLE))?;
        DeviceMemory::in_file(file, flags)?
    } else if let Some(import) = pointer.filter(|import| !import.handle_type.is_empty()) {
        let start = check_pointer(device, import.handle_type, import.p_host_pointer, size)?;
        let allocation = Allocation::borrowed(start, size).map_err(|_| OUT_OF_MEMORY)?;
        let mut memory = DeviceMemory::of(allocation, flags)?;
        // Vertex buffers ask for their slack, but some programs import just the buffer's size.
        if !is_readable(start.as_ptr().wrapping_add(file_size - 1)) {
            memory.keep_slack_inside();
        }
        memory
    } else if export.is_some_and(|export| export.handle_types.contains(MemoryHandle::OPAQUE_FD)) {
        let file = SharedFile::create(Purpose::Memory, file_size);
        let action = "allocate exportable memory";
        DeviceMemory::in_file(
            file.map_err(|error| refuse(device, action, error, OUT_OF_MEMORY))?,
            flags,
        )?
    } else {
        return Ok(None);
    };
    Ok(Some(memory))
}

unsafe fn imported_file<'a>(
    info: &vk::MemoryAllocateInfo<'a>,
) -> Option<&'a vk::ImportMemoryFdInfoKHR<'a>> {
    find::<vk::ImportMemoryFdInfoKHR>(info.p_next).filter(|import| !import.handle_type.is_empty())
}

/// A descriptor becomes the driver's only once nothing more can fail.
pub(super) unsafe fn finish_allocation(info: &vk::MemoryAllocateInfo<'_>) {
    if let Some(import) = imported_file(info) {
        close_handle(import.fd);
    }
}

fn check_pointer(
    device: &Device,
    handle_type: MemoryHandle,
    pointer: *mut c_void,
    size: u64,
) -> VkResult<NonNull<u8>> {
    let start = pointer.cast::<u8>();
    let last = start.wrapping_add(size.saturating_sub(1) as usize);
    let cause = match NonNull::new(start) {
        _ if handle_type != MemoryHandle::HOST_ALLOCATION_EXT => WRONG_TYPE,
        _ if !start.addr().is_multiple_of(page_size()) => "it does not start a page",
        Some(start) if is_readable(start.as_ptr()) && is_readable(last) => return Ok(start),
        _ => "it is not all mapped",
    };
    Err(refuse(device, &format!("import the host's memory at {pointer:p}"), cause, INVALID_HANDLE))
}

pub fn host_pointer_properties(
    device: &Device,
    handle_type: MemoryHandle,
    pointer: *const c_void,
    out: &mut vk::MemoryHostPointerPropertiesEXT<'_>,
) -> VkResult<()> {
    check_pointer(device, handle_type, pointer.cast_mut(), 1)?;
    out.memory_type_bits = 1 << ORDINARY_MEMORY;
    Ok(())
}

/// Vulkan forbids this query for opaque descriptors, and there is no other kind.
pub fn file_properties(
    _: vk::Device,
    _: MemoryHandle,
    _: FileHandle,
    _: *mut vk::MemoryFdPropertiesKHR<'_>,
) -> vk::Result {
    INVALID_HANDLE
}

fn export(
    device: &Device,
    purpose: Purpose,
    handle: Option<io::Result<FileHandle>>,
    out: &mut FileHandle,
) -> VkResult<()> {
    let action = || format!("export {}", purpose.name());
    let cause = "it was not created for export by that type of handle";
    *out = handle
        .ok_or_else(|| refuse(device, &action(), cause, vk::Result::ERROR_UNKNOWN))?
        .map_err(|error| refuse(device, &action(), error, vk::Result::ERROR_TOO_MANY_OBJECTS))?;
    Ok(())
}

pub unsafe fn export_memory(
    device: &Device,
    info: &vk::MemoryGetFdInfoKHR<'_>,
    out: &mut FileHandle,
) -> VkResult<()> {
    let file = info.memory.get().file().filter(|_| info.handle_type == MemoryHandle::OPAQUE_FD);
    export(device, Purpose::Memory, file.map(SharedFile::export), out)
}

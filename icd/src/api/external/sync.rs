//! The import and export of fences and semaphores.
//!
//! Only a kernel driver can make a sync file. So one is exported or imported only once it has signalled,
//! when Vulkan lets -1 stand for it.

use std::io;
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk::{
    self, ExternalFenceHandleTypeFlags as FenceHandle,
    ExternalSemaphoreHandleTypeFlags as SemaphoreHandle,
};
use cranepipe_host::{FileHandle, HAS_FILE_DESCRIPTORS, Purpose, close_handle, wait_for_sync_file};
use cranepipe_queue::{Awaited, Payload};

use super::{INVALID_HANDLE, WRONG_TYPE, export, refuse};
use crate::api::device::Device;
use crate::api::sync::wait;
use crate::handle::Handle;
use crate::pointers::find;

const SIGNALLED_SYNC_FILE: FileHandle = -1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum HandleKind {
    Opaque,
    SyncFile,
}

fn fence_kind(handle_type: FenceHandle) -> Option<HandleKind> {
    match handle_type {
        _ if !HAS_FILE_DESCRIPTORS => None,
        FenceHandle::OPAQUE_FD => Some(HandleKind::Opaque),
        FenceHandle::SYNC_FD => Some(HandleKind::SyncFile),
        _ => None,
    }
}

fn semaphore_kind(handle_type: SemaphoreHandle, is_timeline: bool) -> Option<HandleKind> {
    match handle_type {
        _ if !HAS_FILE_DESCRIPTORS => None,
        SemaphoreHandle::OPAQUE_FD => Some(HandleKind::Opaque),
        SemaphoreHandle::SYNC_FD if !is_timeline => Some(HandleKind::SyncFile),
        _ => None,
    }
}

pub fn fence_properties(
    _: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceExternalFenceInfo<'_>,
    out: &mut vk::ExternalFenceProperties<'_>,
) {
    use vk::ExternalFenceFeatureFlags as Feature;
    *out = vk::ExternalFenceProperties { p_next: out.p_next, ..Default::default() };
    if fence_kind(info.handle_type).is_some() {
        out.external_fence_features = Feature::IMPORTABLE | Feature::EXPORTABLE;
        out.compatible_handle_types = info.handle_type;
        out.export_from_imported_handle_types = info.handle_type;
    }
}

pub unsafe fn semaphore_properties(
    _: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceExternalSemaphoreInfo<'_>,
    out: &mut vk::ExternalSemaphoreProperties<'_>,
) {
    use vk::ExternalSemaphoreFeatureFlags as Feature;
    *out = vk::ExternalSemaphoreProperties { p_next: out.p_next, ..Default::default() };
    let kind = find::<vk::SemaphoreTypeCreateInfo>(info.p_next).map(|info| info.semaphore_type);
    if semaphore_kind(info.handle_type, kind == Some(vk::SemaphoreType::TIMELINE)).is_some() {
        out.external_semaphore_features = Feature::IMPORTABLE | Feature::EXPORTABLE;
        out.compatible_handle_types = info.handle_type;
        out.export_from_imported_handle_types = info.handle_type;
    }
}

pub fn make_exportable(device: &Device, payload: &Payload) -> VkResult<()> {
    payload.make_exportable().map_err(|error| {
        let action = format!("create {} for export", payload.purpose().name());
        refuse(device, &action, error, vk::Result::ERROR_OUT_OF_HOST_MEMORY)
    })
}

pub unsafe fn export_fence(
    device: &Device,
    info: &vk::FenceGetFdInfoKHR<'_>,
    out: &mut FileHandle,
) -> VkResult<()> {
    let fence = info.fence.get();
    let handle = match fence_kind(info.handle_type) {
        Some(HandleKind::SyncFile) => {
            wait(device, Awaited::Fence, u64::MAX, true, [fence.point()])?;
            fence.reset();
            Some(Ok(SIGNALLED_SYNC_FILE))
        }
        kind => kind.and_then(|_| fence.payload().export()),
    };
    export(device, Purpose::Fence, handle, out)
}

pub unsafe fn export_semaphore(
    device: &Device,
    info: &vk::SemaphoreGetFdInfoKHR<'_>,
    out: &mut FileHandle,
) -> VkResult<()> {
    let semaphore = info.semaphore.get();
    let handle = match semaphore_kind(info.handle_type, !semaphore.is_binary()) {
        Some(HandleKind::SyncFile) => {
            wait(device, Awaited::Semaphore, u64::MAX, true, [semaphore.wait_point(0)])?;
            Some(Ok(SIGNALLED_SYNC_FILE))
        }
        kind => kind.and_then(|_| semaphore.payload().export()),
    };
    export(device, semaphore.payload().purpose(), handle, out)
}

/// The kernel requires every sync file to signal in the end, whatever any program does.
fn await_sync_file(device: &Device, handle: FileHandle) -> io::Result<()> {
    const PERIOD: Duration = Duration::from_millis(250);
    let limit = device.engine.limit_on_wait(Duration::MAX);
    let start = Instant::now();
    while handle != SIGNALLED_SYNC_FILE && !wait_for_sync_file(handle, PERIOD)? {
        if limit.is_some_and(|limit| start.elapsed() >= limit) {
            return Err(io::Error::other(format!(
                "it did not signal for {}",
                device.engine.overrun()
            )));
        }
    }
    Ok(())
}

unsafe fn import(
    device: &Device,
    payload: &Payload,
    handle: FileHandle,
    kind: Option<HandleKind>,
    is_temporary: bool,
) -> VkResult<()> {
    let outcome = match kind {
        Some(HandleKind::Opaque) => payload.import(handle, is_temporary),
        Some(HandleKind::SyncFile) => await_sync_file(device, handle).map(|()| {
            device.engine.host_sees_all_submitted();
            payload.import_signalled();
        }),
        None => Err(io::Error::other(WRONG_TYPE)),
    };
    outcome.map_err(|error| {
        let action = format!("import {} from descriptor {handle}", payload.purpose().name());
        refuse(device, &action, error, INVALID_HANDLE)
    })?;
    if handle != SIGNALLED_SYNC_FILE {
        close_handle(handle);
    }
    Ok(())
}

pub unsafe fn import_fence(device: &Device, info: &vk::ImportFenceFdInfoKHR<'_>) -> VkResult<()> {
    let is_temporary = info.flags.contains(vk::FenceImportFlags::TEMPORARY);
    import(device, info.fence.get().payload(), info.fd, fence_kind(info.handle_type), is_temporary)
}

pub unsafe fn import_semaphore(
    device: &Device,
    info: &vk::ImportSemaphoreFdInfoKHR<'_>,
) -> VkResult<()> {
    let semaphore = info.semaphore.get();
    let kind = semaphore_kind(info.handle_type, !semaphore.is_binary());
    let is_temporary = info.flags.contains(vk::SemaphoreImportFlags::TEMPORARY);
    import(device, semaphore.payload(), info.fd, kind, is_temporary)
}

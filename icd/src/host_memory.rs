//! Where handles get their memory: the application's allocation callbacks, or the system.
//!
//! What an object owns beyond its handle may outlive it, and so always comes from the system.

use std::alloc::Layout;
use std::ffi::c_void;
use std::ptr::NonNull;

use ash::prelude::VkResult;
use ash::vk;

use crate::boundary::FromC;

/// Callbacks in one of these came from the application, and are valid while their objects live.
#[derive(Clone, Copy)]
pub struct Allocator {
    allocate: vk::PFN_vkAllocationFunction,
    free: vk::PFN_vkFreeFunction,
    user_data: *mut c_void,
}

impl FromC<*const vk::AllocationCallbacks<'_>> for Allocator {
    unsafe fn from_c(callbacks: *const vk::AllocationCallbacks<'_>) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { callbacks.as_ref() }.map_or(Self::SYSTEM, |callbacks| Self {
            allocate: callbacks.pfn_allocation,
            free: callbacks.pfn_free,
            user_data: callbacks.p_user_data,
        })
    }
}

impl Allocator {
    pub const SYSTEM: Self = Self { allocate: None, free: None, user_data: std::ptr::null_mut() };

    /// `other`, if both are the application's.
    pub fn replaced_by(self, other: Self) -> Self {
        if self.allocate.is_some() && other.allocate.is_some() { other } else { self }
    }

    pub fn allocate(
        self,
        layout: Layout,
        scope: vk::SystemAllocationScope,
    ) -> VkResult<NonNull<u8>> {
        assert!(layout.size() > 0);
        // SAFETY: the size is not zero, and the callback is valid.
        let block = unsafe {
            match self.allocate {
                Some(allocate) => {
                    allocate(self.user_data, layout.size(), layout.align(), scope).cast()
                }
                None => std::alloc::alloc(layout),
            }
        };
        NonNull::new(block).ok_or(vk::Result::ERROR_OUT_OF_HOST_MEMORY)
    }

    /// # Safety
    /// The block came from this allocator or a compatible one, with this layout.
    pub unsafe fn free(self, block: *mut u8, layout: Layout) {
        // SAFETY: passed on to the caller.
        unsafe {
            match (self.allocate, self.free) {
                (None, _) => std::alloc::dealloc(block, layout),
                (Some(_), Some(free)) => free(self.user_data, block.cast()),
                (Some(_), None) => {}
            }
        }
    }
}

//! Reads and fills the arrays, strings and `pNext` chains that commands point to.
//!
//! Each function is safe if its pointers are what Vulkan's rules of valid usage require.

use std::ffi::{CStr, c_char, c_void};

use ash::vk::{self, TaggedStructure};

/// An array, which is empty if its pointer is null.
pub unsafe fn array<'a, T>(start: *const T, count: u32) -> &'a [T] {
    // SAFETY: passed on to the caller.
    unsafe { array_of(start, count as usize) }
}

pub unsafe fn bytes<'a>(start: *const c_void, size: usize) -> &'a [u8] {
    // SAFETY: passed on to the caller.
    unsafe { array_of(start.cast(), size) }
}

unsafe fn array_of<'a, T>(start: *const T, count: usize) -> &'a [T] {
    if start.is_null() || count == 0 {
        return &[];
    }
    // SAFETY: passed on to the caller.
    unsafe { std::slice::from_raw_parts(start, count) }
}

pub unsafe fn array_mut<'a, T>(start: *mut T, count: u32) -> &'a mut [T] {
    if start.is_null() || count == 0 {
        return &mut [];
    }
    // SAFETY: passed on to the caller.
    unsafe { std::slice::from_raw_parts_mut(start, count as usize) }
}

/// Element `index` of an array whose elements are `stride` bytes apart.
pub unsafe fn strided<T>(start: *const T, stride: usize, index: usize) -> T {
    // SAFETY: passed on to the caller.
    unsafe { start.byte_add(stride * index).read_unaligned() }
}

/// A string, which is empty if its pointer is null.
pub unsafe fn string<'a>(start: *const c_char) -> &'a CStr {
    // SAFETY: passed on to the caller.
    if start.is_null() { c"" } else { unsafe { CStr::from_ptr(start) } }
}

/// The structures of a `pNext` chain.
pub unsafe fn chain(next: *const c_void) -> impl Iterator<Item = (vk::StructureType, *mut c_void)> {
    let mut next = next.cast::<vk::BaseOutStructure>().cast_mut();
    std::iter::from_fn(move || {
        // SAFETY: every structure in a chain starts with its type and its own `pNext`.
        let header = unsafe { next.as_ref()? };
        Some((header.s_type, std::mem::replace(&mut next, header.p_next).cast()))
    })
}

unsafe fn find_type(next: *const c_void, wanted: vk::StructureType) -> *mut c_void {
    // SAFETY: passed on to the caller.
    let found = unsafe { chain(next) }.find(|&(structure, _)| structure == wanted);
    found.map_or(std::ptr::null_mut(), |(_, pointer)| pointer)
}

/// The structure of type `T` in a chain.
pub unsafe fn find<'a, T: TaggedStructure>(next: *const c_void) -> Option<&'a T> {
    // SAFETY: the structure's type says that it is a `T`.
    unsafe { find_type(next, T::STRUCTURE_TYPE).cast::<T>().as_ref() }
}

pub unsafe fn find_mut<'a, T: TaggedStructure>(next: *mut c_void) -> Option<&'a mut T> {
    // SAFETY: the structure's type says that it is a `T`.
    unsafe { find_type(next, T::STRUCTURE_TYPE).cast::<T>().as_mut() }
}

/// Answers a query that is made once for the count, and again for the items.
pub unsafe fn enumerate<T: Copy>(count: &mut u32, out: *mut T, items: &[T]) -> vk::Result {
    // SAFETY: passed on to the caller.
    unsafe { enumerate_into(count, out, items, |slot, item| *slot = *item) }
}

/// As [`enumerate`], for items that are structures with a header to keep.
pub unsafe fn enumerate_into<T, Slot>(
    count: &mut u32,
    out: *mut Slot,
    items: &[T],
    fill: impl Fn(&mut Slot, &T),
) -> vk::Result {
    let available = items.len() as u32;
    *count = if out.is_null() { available } else { available.min(*count) };
    // SAFETY: `out` is null or has room for the count that came in.
    let slots = unsafe { array_mut(out, *count) };
    for (slot, item) in slots.iter_mut().zip(items) {
        fill(slot, item);
    }
    if *count < available { vk::Result::INCOMPLETE } else { vk::Result::SUCCESS }
}

//! Private data: values that the application attaches to handles.

use std::sync::atomic::{AtomicU64, Ordering};

use ash::prelude::VkResult;
use ash::vk;

use super::{Allocator, hand_out};
use crate::handle::header;

/// An identity that is never used again, so a new slot cannot see a destroyed one's values.
pub struct Slot(u64);

pub fn create_slot(
    _: vk::Device,
    _: *const vk::PrivateDataSlotCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::PrivateDataSlot,
) -> VkResult<()> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    hand_out(out, allocator, Slot(NEXT.fetch_add(1, Ordering::Relaxed)))
}

pub unsafe fn set(
    _: vk::Device,
    _: vk::ObjectType,
    handle: u64,
    slot: &Slot,
    value: u64,
) -> VkResult<()> {
    let mut values = header(handle).private_data.lock();
    values.retain(|&(identity, _)| identity != slot.0);
    values.push((slot.0, value));
    Ok(())
}

pub unsafe fn get(_: vk::Device, _: vk::ObjectType, handle: u64, slot: &Slot, out: &mut u64) {
    let values = header(handle).private_data.lock();
    *out = values.iter().find(|&&(identity, _)| identity == slot.0).map_or(0, |&(_, value)| value);
}

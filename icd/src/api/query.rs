//! Query pools, and the device's clock.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_device::{Buffer, CommandBuffer};
use cranepipe_queue::{QueryPool, ResultRequest};

use super::device::Device;
use super::{Allocator, device_lost, hand_out, out_of_memory};
use crate::boundary::AsIs;
use crate::pointers::{array, array_mut};

fn range(first: u32, count: u32) -> Range<u32> {
    first..first.saturating_add(count)
}

pub fn create_pool(
    _: vk::Device,
    info: &vk::QueryPoolCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::QueryPool,
) -> VkResult<()> {
    let pool = QueryPool::new(info.query_type, info.query_count, info.pipeline_statistics);
    hand_out(out, allocator, pool.map_err(out_of_memory)?)
}

pub fn reset(_: vk::Device, pool: &Arc<QueryPool>, first: u32, count: u32) {
    pool.reset(range(first, count));
}

pub unsafe fn results(
    device: &Device,
    pool: &Arc<QueryPool>,
    first: u32,
    count: u32,
    size: usize,
    out: *mut c_void,
    stride: u64,
    flags: vk::QueryResultFlags,
) -> VkResult<()> {
    let mut write = |offset: u64, bytes: &[u8]| {
        if offset.saturating_add(bytes.len() as u64) <= size as u64 {
            out.cast::<u8>().add(offset as usize).copy_from(bytes.as_ptr(), bytes.len());
        }
    };
    let request = ResultRequest { queries: range(first, count), stride, flags };
    let all_available = pool.results(&device.engine, &request, &mut write).map_err(device_lost)?;
    all_available.then_some(()).ok_or(vk::Result::NOT_READY)
}

/// One reading of the device's clock, and one of the system's, serve for all.
pub unsafe fn calibrated_timestamps(
    _: vk::Device,
    count: u32,
    infos: *const vk::CalibratedTimestampInfoKHR<'_>,
    out: *mut u64,
    max_deviation: &mut u64,
) -> VkResult<()> {
    let device = cranepipe_queue::timestamp();
    let system = cranepipe_host::system_clock();
    *max_deviation = (cranepipe_queue::timestamp() - device).max(1);
    for (time, info) in array_mut(out, count).iter_mut().zip(array(infos, count)) {
        *time = if info.time_domain == vk::TimeDomainKHR::DEVICE { device } else { system };
    }
    Ok(())
}

pub fn cmd_begin(
    commands: &mut CommandBuffer,
    pool: &Arc<QueryPool>,
    query: u32,
    _: vk::QueryControlFlags,
) {
    commands.begin_query(pool, query, 0);
}

pub fn cmd_begin_indexed(
    commands: &mut CommandBuffer,
    pool: &Arc<QueryPool>,
    query: u32,
    _: vk::QueryControlFlags,
    stream: u32,
) {
    commands.begin_query(pool, query, stream);
}

pub fn cmd_end_indexed(
    commands: &mut CommandBuffer,
    pool: &Arc<QueryPool>,
    query: u32,
    _stream: u32,
) {
    commands.end_query(pool, query);
}

pub fn cmd_reset(commands: &mut CommandBuffer, pool: &Arc<QueryPool>, first: u32, count: u32) {
    commands.reset_queries(pool, range(first, count));
}

pub fn cmd_write_timestamp<Stage>(
    commands: &mut CommandBuffer,
    _: AsIs<Stage>,
    pool: &Arc<QueryPool>,
    query: u32,
) {
    commands.write_timestamp(pool, query);
}

pub fn cmd_copy_results(
    commands: &mut CommandBuffer,
    pool: &Arc<QueryPool>,
    first: u32,
    count: u32,
    buffer: &Buffer,
    offset: u64,
    stride: u64,
    flags: vk::QueryResultFlags,
) {
    let request = ResultRequest { queries: range(first, count), stride, flags };
    commands.copy_query_results(pool, request, buffer.range(offset, vk::WHOLE_SIZE));
}

//! Query pools, and the layout of their results.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;
use cranepipe_draw::Counters;
use cranepipe_memory::OutOfMemory;

use crate::{DeviceLost, Engine};

/// The bits of `VkQueryPipelineStatisticFlagBits` in core Vulkan.
const STATISTICS: usize = 11;

/// Running totals of everything that a query can count. A query is the difference of two.
#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub samples_passed: u64,
    /// In the order of the bits of `VkQueryPipelineStatisticFlagBits`.
    pub statistics: [u64; STATISTICS],
}

impl Totals {
    pub(crate) fn add_draws(&mut self, counters: Counters) {
        use vk::QueryPipelineStatisticFlags as Statistic;
        self.samples_passed = self.samples_passed.wrapping_add(counters.samples_passed);
        self.add(Statistic::INPUT_ASSEMBLY_VERTICES, counters.input_vertices);
        self.add(Statistic::INPUT_ASSEMBLY_PRIMITIVES, counters.input_primitives);
        self.add(Statistic::VERTEX_SHADER_INVOCATIONS, counters.vertex_invocations);
        self.add(Statistic::CLIPPING_INVOCATIONS, counters.clipping_invocations);
        self.add(Statistic::CLIPPING_PRIMITIVES, counters.clipping_primitives);
        self.add(Statistic::FRAGMENT_SHADER_INVOCATIONS, counters.fragment_invocations);
    }

    pub(crate) fn add(&mut self, statistic: vk::QueryPipelineStatisticFlags, count: u64) {
        let total = &mut self.statistics[statistic.as_raw().trailing_zeros() as usize];
        *total = total.wrapping_add(count);
    }
}

/// The device's clock, in nanoseconds of `CLOCK_MONOTONIC`.
pub fn timestamp() -> u64 {
    cranepipe_host::monotonic_nanoseconds()
}

pub struct QueryPool {
    kind: vk::QueryType,
    statistics: vk::QueryPipelineStatisticFlags,
    /// For each query, whether it is available and then its values.
    words: Vec<AtomicU64>,
    words_per_query: usize,
}

/// Which queries to read, and how to lay out their results.
#[derive(Clone)]
pub struct ResultRequest {
    pub queries: Range<u32>,
    pub stride: u64,
    pub flags: vk::QueryResultFlags,
}

impl QueryPool {
    pub fn new(
        kind: vk::QueryType,
        count: u32,
        statistics: vk::QueryPipelineStatisticFlags,
    ) -> Result<Self, OutOfMemory> {
        let values = match kind {
            vk::QueryType::PIPELINE_STATISTICS => statistics.as_raw().count_ones() as usize,
            _ => 1,
        };
        let words_per_query = 1 + values;
        let mut words = Vec::new();
        words.try_reserve_exact(words_per_query * count as usize).map_err(|_| OutOfMemory)?;
        words.resize_with(words_per_query * count as usize, AtomicU64::default);
        Ok(Self { kind, statistics, words, words_per_query })
    }

    /// Each query's availability and values. Queries past the pool's end are left out.
    fn queries(&self, range: Range<u32>) -> impl Iterator<Item = (&AtomicU64, &[AtomicU64])> {
        let all = self.words.chunks_exact(self.words_per_query);
        all.skip(range.start as usize).take(range.len()).filter_map(<[_]>::split_first)
    }

    pub fn reset(&self, queries: Range<u32>) {
        for (available, values) in self.queries(queries) {
            available.store(0, Ordering::Release);
            for value in values {
                value.store(0, Ordering::Relaxed);
            }
        }
    }

    /// Makes `queries` available. Under multiview there are several, and the first has the results.
    fn finish(&self, queries: Range<u32>, mut results: impl Iterator<Item = u64>) {
        for (available, values) in self.queries(queries) {
            for value in values {
                value.store(results.next().unwrap_or(0), Ordering::Relaxed);
            }
            available.store(1, Ordering::Release);
        }
    }

    pub(crate) fn finish_timestamps(&self, queries: Range<u32>) {
        self.finish(queries, std::iter::repeat(timestamp()));
    }

    pub(crate) fn finish_counts(&self, queries: Range<u32>, begin: &Totals, end: &Totals) {
        if self.kind == vk::QueryType::OCCLUSION {
            let samples = end.samples_passed.wrapping_sub(begin.samples_passed);
            self.finish(queries, [samples].into_iter());
        } else {
            let bits =
                (0..end.statistics.len()).filter(|bit| self.statistics.as_raw() >> bit & 1 != 0);
            self.finish(
                queries,
                bits.map(|bit| end.statistics[bit].wrapping_sub(begin.statistics[bit])),
            );
        }
    }

    pub(crate) fn are_available(&self, queries: Range<u32>) -> bool {
        self.queries(queries).all(|(available, _)| available.load(Ordering::Acquire) != 0)
    }

    /// Passes each result to `write` with its byte offset, and says whether all were available.
    pub fn results(
        &self,
        engine: &Engine,
        request: &ResultRequest,
        write: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<bool, DeviceLost> {
        let has = |flag| request.flags.contains(flag);
        let ready = || self.are_available(request.queries.clone());
        if has(vk::QueryResultFlags::WAIT) {
            engine.wait_forever(ready)?;
        } else {
            engine.wait(std::time::Duration::ZERO, ready)?;
        }
        let size =
            if has(vk::QueryResultFlags::TYPE_64) { size_of::<u64>() } else { size_of::<u32>() };
        let mut all_available = true;
        for (index, (available, values)) in self.queries(request.queries.clone()).enumerate() {
            let start = request.stride.saturating_mul(index as u64);
            let mut put = |position: usize, value: u64| {
                write(start.saturating_add((position * size) as u64), &value.to_le_bytes()[..size]);
            };
            let available = available.load(Ordering::Acquire);
            all_available &= available != 0;
            if available != 0 || has(vk::QueryResultFlags::PARTIAL) {
                for (position, value) in values.iter().enumerate() {
                    put(position, value.load(Ordering::Relaxed));
                }
            }
            if has(vk::QueryResultFlags::WITH_AVAILABILITY) {
                put(values.len(), available);
            }
        }
        Ok(all_available)
    }
}

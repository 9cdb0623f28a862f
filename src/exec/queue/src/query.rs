//! Query pools, and the layout of their results.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;
use cranepipe_draw::Counters;
use cranepipe_memory::{MemoryRange, OutOfMemory};
use smallvec::{SmallVec, smallvec};

use crate::{Awaited, DeviceLost, Engine};

/// The device's clock, in nanoseconds of the system's monotonic one.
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
            vk::QueryType::TRANSFORM_FEEDBACK_STREAM_EXT => 2,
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

    pub(crate) fn finish_property(&self, query: u32, structure: &MemoryRange) {
        self.finish(
            query..query + 1,
            [cranepipe_structure::property(structure, self.kind)].into_iter(),
        );
    }

    /// A query's result is the difference between the running totals at its beginning and its end.
    pub(crate) fn finish_counts(
        &self,
        queries: Range<u32>,
        stream: usize,
        begin: &Counters,
        end: &Counters,
    ) {
        let counts = self.counted(end, stream).into_iter().zip(self.counted(begin, stream));
        self.finish(queries, counts.map(|(end, begin)| end.wrapping_sub(begin)));
    }

    /// The totals that this kind of query counts, in the order of its values.
    fn counted(&self, totals: &Counters, stream: usize) -> SmallVec<[u64; 2]> {
        match self.kind {
            vk::QueryType::OCCLUSION => smallvec![totals.samples_passed],
            vk::QueryType::TRANSFORM_FEEDBACK_STREAM_EXT => {
                smallvec![totals.captured[stream], totals.offered[stream]]
            }
            vk::QueryType::PRIMITIVES_GENERATED_EXT => smallvec![totals.generated[stream]],
            vk::QueryType::MESH_PRIMITIVES_GENERATED_EXT => smallvec![totals.mesh_primitives],
            _ => {
                let statistics = (0..).zip(totals.statistics);
                statistics
                    .filter(|(bit, _)| self.statistics.as_raw() >> bit & 1 != 0)
                    .map(|(_, total)| total)
                    .collect()
            }
        }
    }

    pub(crate) fn are_available(&self, queries: Range<u32>) -> bool {
        self.queries(queries).all(|(available, _)| available.load(Ordering::Acquire) != 0)
    }

    /// As [`Self::write_results`], for the application, which first waits if the request says so.
    pub fn results(
        &self,
        engine: &Engine,
        request: &ResultRequest,
        write: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<bool, DeviceLost> {
        let ready = || self.are_available(request.queries.clone());
        if request.flags.contains(vk::QueryResultFlags::WAIT) {
            engine.wait_until(Awaited::Query, ready)?;
        } else {
            engine.poll(ready)?;
        }
        // A result tells the program that the work before its query has finished.
        engine.host_sees_all_submitted();
        Ok(self.write_results(request, write))
    }

    /// Passes each result to `write` with its byte offset, and says whether all were available.
    pub(crate) fn write_results(
        &self,
        request: &ResultRequest,
        write: &mut dyn FnMut(u64, &[u8]),
    ) -> bool {
        let has = |flag| request.flags.contains(flag);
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
        all_available
    }
}

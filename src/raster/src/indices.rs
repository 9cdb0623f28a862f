//! Index buffers, and the spans into which a draw's vertices are cut.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use crate::Topology;

/// An index buffer. Indices past its end read as zero.
#[derive(Clone, Copy, Debug)]
pub struct Indices<'a> {
    start: *const u8,
    count: u32,
    bytes_each: u32,
    memory: PhantomData<&'a u8>,
}

// SAFETY: the memory is only read.
unsafe impl Sync for Indices<'_> {}

impl Indices<'_> {
    /// # Safety
    /// `bytes` bytes at `start` stay readable for the lifetime. `bytes_each` is 1, 2 or 4.
    pub unsafe fn new(start: *const u8, bytes: u32, bytes_each: u32) -> Self {
        Self { start, count: bytes / bytes_each, bytes_each, memory: PhantomData }
    }

    /// The same indices, with a size that the compiler can see.
    #[inline(always)]
    pub(crate) fn if_of_size<const BYTES: u32>(self) -> Option<Self> {
        (self.bytes_each == BYTES).then_some(Self { bytes_each: BYTES, ..self })
    }

    #[inline(always)]
    pub(crate) fn get(&self, position: u32) -> u32 {
        if position >= self.count {
            return 0;
        }
        let position = position as usize;
        // SAFETY: the position lies within the bytes that `new` was promised.
        unsafe {
            match self.bytes_each {
                1 => self.start.add(position).read().into(),
                2 => self.start.cast::<u16>().add(position).read_unaligned().into(),
                _ => self.start.cast::<u32>().add(position).read_unaligned(),
            }
        }
    }

    pub(crate) fn find_restart(&self, positions: Range<u32>) -> Option<u32> {
        let positions = positions.start..positions.end.min(self.count);
        // SAFETY: the positions were just cut to the buffer, and each type has the indices' size.
        unsafe {
            match self.bytes_each {
                1 => self.find(u8::MAX, positions),
                2 => self.find(u16::MAX, positions),
                _ => self.find(u32::MAX, positions),
            }
        }
    }

    /// A long draw is searched once on a single thread, so whole runs are compared at a time.
    ///
    /// # Safety
    /// `positions` ends within the buffer, whose indices are of this type.
    unsafe fn find<Index: Pod + Eq>(
        &self,
        wanted: Index,
        mut positions: Range<u32>,
    ) -> Option<u32> {
        const RUN: usize = 32;
        let address = |position: u32| self.start.cast::<Index>().wrapping_add(position as usize);
        while positions.len() >= RUN {
            // SAFETY: these positions lie within the bytes that `new` was promised.
            let run = unsafe { address(positions.start).cast::<[Index; RUN]>().read_unaligned() };
            if run.into_iter().fold(false, |found, index| found | (index == wanted)) {
                break;
            }
            positions.start += RUN as u32;
        }
        // SAFETY: as above.
        positions.find(|&position| unsafe { address(position).read_unaligned() } == wanted)
    }
}

/// How a draw names its vertices. Positions count from the draw's first vertex or index.
#[derive(Clone, Copy, Debug)]
pub struct IndexSource<'a> {
    pub topology: Topology,
    pub indices: Option<Indices<'a>>,
    pub restarts: bool,
    pub provoking_last: bool,
    /// Added to each index, or to each position if there are no indices.
    pub base_vertex: u32,
    /// The vertices or indices of the whole draw.
    pub count: u32,
}

/// The primitives of a draw whose last vertex lies at a position from `start` up to `end`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub(crate) start: u32,
    pub end: u32,
    /// Where the run of vertices that `start` lies in began, after a restart or at zero.
    run_start: u32,
    /// The number of primitives before this span.
    pub first_primitive: u32,
}

impl Span {
    pub fn first(length: u32) -> Self {
        Self { end: length, ..Self::default() }
    }

    pub fn length(&self) -> u32 {
        self.end - self.start
    }
}

impl IndexSource<'_> {
    /// Visits each run's start and its primitives within the span.
    #[inline(always)]
    pub(crate) fn for_each_run(&self, span: Span, mut visit: impl FnMut(u32, Range<u32>)) {
        let mut run_start = span.run_start;
        let mut start = span.start;
        let restarting = self.indices.filter(|_| self.restarts);
        loop {
            let restart = restarting.and_then(|indices| indices.find_restart(start..span.end));
            let count = |end| self.topology.primitives_in(end - run_start);
            visit(run_start, count(start)..count(restart.unwrap_or(span.end)));
            let Some(restart) = restart else { return };
            run_start = restart + 1;
            start = restart + 1;
        }
    }

    #[inline(always)]
    pub(crate) fn index_at(&self, position: u32) -> u32 {
        self.indices.map_or(position, |indices| indices.get(position))
    }

    /// Whether the draw has all these positions, with no restart among them.
    pub(crate) fn continues_through(&self, positions: Range<u32>) -> bool {
        let restarting = self.indices.filter(|_| self.restarts);
        positions.end <= self.count
            && restarting.and_then(|indices| indices.find_restart(positions)).is_none()
    }

    /// The span of `length` positions that follows `span`.
    pub fn span_after(&self, span: Span, length: u32) -> Span {
        let mut next = Span { start: span.end, end: span.end + length, ..span };
        self.for_each_run(span, |run_start, primitives| {
            next.run_start = run_start;
            next.first_primitive += primitives.len() as u32;
        });
        next
    }
}

//! The queue of a render pass: its draws and clears, cut into pieces of a fixed size.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use cranepipe_format::Texel;
use cranepipe_graphics::FragmentStage;
use cranepipe_host::stats::{self, Activity};
use cranepipe_raster::{IndexSource, Indices, Rect};
use cranepipe_shader::check::counting;

use crate::Draw;
use crate::feedback::Feedback;
use crate::footprint::bytes_of_index;
use crate::geometry::{MeshPart, PatchPart, VertexPart};
use crate::plan::Plan;

/// The vertices or indices in a piece, and in a chunk of small pieces.
pub(crate) const PIECE_SIZE: u32 = 3072;
/// What starting a piece costs, in vertices.
const PIECE_OVERHEAD: u32 = 48;
const MAX_PIECES: usize = 1 << 15;
/// The most that queued pieces may keep of what control and task shaders made.
const MAX_HELD_BYTES: usize = 16 << 20;
const UNKNOWN_VARIANT: u8 = u8::MAX;

pub(crate) enum Item<'a> {
    Draw(QueuedDraw<'a>),
    Clear { attachment: usize, value: Texel, rect: Rect },
}

pub(crate) struct QueuedDraw<'a> {
    pub draw: Draw<'a>,
    pub plan: &'a Plan,
    variant: AtomicU8,
    nanoseconds: AtomicU64,
}

impl<'a> QueuedDraw<'a> {
    /// # Safety
    /// As for [`crate::RenderPass::draw`]. Everything that runs a queued draw relies on it.
    pub unsafe fn new(draw: Draw<'a>, plan: &'a Plan) -> Self {
        Self { draw, plan, variant: AtomicU8::new(UNKNOWN_VARIANT), nanoseconds: AtomicU64::new(0) }
    }

    /// The same draw, with no work done on it yet.
    pub fn again(&self) -> Self {
        // SAFETY: `self` was made with that promise.
        unsafe { Self::new(self.draw, self.plan) }
    }

    /// Adds the time that the draw took to its pipeline's statistics.
    pub fn charge_pipeline(&self) {
        let time = Duration::from_nanos(self.nanoseconds.load(Ordering::Relaxed));
        stats::add_to_pipeline(&self.draw.name.lock(), self.draw.program, time);
    }

    /// Found by the first worker that shades the draw.
    pub fn variant(&self, stage: &FragmentStage) -> u8 {
        let mut variant = self.variant.load(Ordering::Acquire);
        if variant == UNKNOWN_VARIANT {
            // SAFETY: `new` was promised live sets of the program's layout.
            variant = unsafe { stage.specialise(&self.draw.bindings) };
            self.variant.store(variant, Ordering::Release);
        }
        variant
    }

    /// Runs `task`, and charges its time to `activity` and to this draw if statistics are on.
    #[inline(always)]
    pub fn timed<T>(&self, activity: Activity, task: impl FnOnce() -> T) -> T {
        let start = (stats::enabled() || counting::is_on()).then(Instant::now);
        let result = task();
        if let Some(time) = start.map(|start| start.elapsed()) {
            stats::add(activity, time);
            self.draw.program.charge(activity, time);
            self.nanoseconds.fetch_add(time.as_nanos() as u64, Ordering::Relaxed);
        }
        result
    }
}

pub(crate) fn index_source<'a>(draw: &Draw<'a>, plan: &Plan) -> IndexSource<'a> {
    let indices = draw.indices.map(|(memory, index_type)| {
        let bytes_each = bytes_of_index(index_type);
        let start = (u64::from(draw.range.first) * u64::from(bytes_each)).min(memory.size());
        // SAFETY: the bytes are the end of a range that the draw borrows.
        unsafe {
            Indices::new(
                memory.as_ptr().add(start as usize),
                (memory.size() - start) as u32,
                bytes_each,
            )
        }
    });
    IndexSource {
        topology: plan.topology,
        indices,
        restarts: draw.state.primitive_restart,
        provoking_last: draw.state.provoking_vertex_last,
        base_vertex: if indices.is_some() {
            draw.range.vertex_offset as u32
        } else {
            draw.range.first
        },
        count: draw.range.count,
    }
}

/// Part of one view of an item.
pub(crate) struct Piece {
    pub item: u32,
    pub view: u32,
    pub part: Part,
    /// Its turn among the pieces that transform feedback captures.
    pub ticket: Option<u32>,
}

pub(crate) enum Part {
    Vertices(VertexPart),
    Patches(PatchPart),
    Meshes(MeshPart),
    /// Of a clear.
    Layers(Range<u32>),
}

#[derive(Default)]
pub(crate) struct Work<'a> {
    pub items: Vec<Item<'a>>,
    pub pieces: Vec<Piece>,
    /// The first piece of each chunk, which is what a worker takes at a time.
    chunk_starts: Vec<u32>,
    room_in_chunk: u32,
    /// Whether a shader reads attachments, which must then be cleared in memory.
    pub reads_attachments: bool,
    /// What the pieces keep of what control and task shaders made.
    pub held_bytes: usize,
    /// Set while transform feedback is active.
    pub feedback: Option<Feedback>,
    /// The pieces that it has been given.
    pub tickets: u32,
}

impl Work<'_> {
    /// Adds a piece of the latest item. `cost` is in vertices.
    #[inline]
    pub fn add_piece(&mut self, part: Part, view: u32, cost: u32, is_captured: bool) {
        if self.room_in_chunk == 0 {
            self.chunk_starts.push(self.pieces.len() as u32);
            self.room_in_chunk = PIECE_SIZE;
        }
        self.room_in_chunk = self.room_in_chunk.saturating_sub(cost.saturating_add(PIECE_OVERHEAD));
        let ticket = is_captured.then_some(self.tickets);
        self.tickets = self.tickets.wrapping_add(is_captured.into());
        self.pieces.push(Piece { item: self.items.len() as u32 - 1, view, part, ticket });
    }

    pub fn is_full(&self) -> bool {
        self.pieces.len() >= MAX_PIECES || self.held_bytes >= MAX_HELD_BYTES
    }

    pub fn chunks(&self) -> usize {
        self.chunk_starts.len()
    }

    pub fn pieces_of(&self, chunk: usize) -> Range<u32> {
        self.chunk_starts[chunk]
            ..self.chunk_starts.get(chunk + 1).copied().unwrap_or(self.pieces.len() as u32)
    }

    /// The memory of an empty queue, for another pass.
    pub fn recycle(self) -> Work<'static> {
        // `clear` would keep the items' lifetime in the type. Collecting none of them into a vector
        // of another lifetime reuses the allocation too.
        let items = self.items.into_iter().map_while(|_| None).collect();
        Work { items, pieces: self.pieces, chunk_starts: self.chunk_starts, ..Work::default() }
    }

    fn charge_pipelines(&self) {
        for item in &self.items {
            if let Item::Draw(queued) = item {
                queued.charge_pipeline();
            }
        }
    }

    pub fn clear(&mut self) {
        if stats::enabled() {
            self.charge_pipelines();
        }
        self.items.clear();
        self.pieces.clear();
        self.chunk_starts.clear();
        self.room_in_chunk = 0;
        self.reads_attachments = false;
        self.held_bytes = 0;
    }
}

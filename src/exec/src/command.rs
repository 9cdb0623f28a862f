//! Recorded commands. They own all that they name, and carry the state that they run with.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use cranepipe_abi::Bindings;
use cranepipe_draw::{AttachmentClear, GraphicsProgram, GraphicsState, Rendering};
use cranepipe_jit::ComputeProgram;
use cranepipe_jit::check::{Message, Observer, Robustness};
use cranepipe_memory::{DescriptorSet, MemoryRange};
use parking_lot::Mutex;

use crate::{Flag, QueryPool, ResultRequest, Transfer};

/// What check mode needs to know of a device.
#[derive(Clone)]
pub struct Checking {
    pub robustness: Robustness,
    pub send: Arc<Sender>,
}

/// Passes a message to the application's debug messengers.
type Sender = dyn Fn(Message, &str) + Send + Sync;

/// A pipeline's code, and the name that messages call it by.
pub struct Named<Program> {
    pub program: Program,
    pub name: Arc<Mutex<String>>,
    /// In check mode, where the code reports its faults.
    observer: Option<Arc<Observer>>,
}

impl<Program> Named<Program> {
    pub fn new(program: Program, checking: Option<&Checking>) -> Arc<Self> {
        let name = Arc::<Mutex<String>>::default();
        let observer = checking.cloned().map(|Checking { robustness, send }| {
            let name = name.clone();
            Arc::new(Observer {
                robustness,
                pipeline_name: Box::new(move || name.lock().clone()),
                send: Box::new(move |kind, text| send(kind, text)),
            })
        });
        Arc::new(Self { program, name, observer })
    }

    /// What goes in [`Bindings::observer`].
    pub fn observer_address(&self) -> u64 {
        self.observer.as_ref().map_or(0, |observer| Arc::as_ptr(observer) as u64)
    }
}

/// The contents of a command buffer. Commands refer by index to the tables, so that those with the
/// same state share one copy of it.
#[derive(Default)]
pub struct CommandList {
    pub commands: Vec<Command>,
    pub bindings: Vec<Bindings>,
    /// The sets whose addresses are in `bindings`.
    pub descriptor_sets: Vec<Arc<DescriptorSet>>,
    pub graphics: Vec<(Arc<Named<GraphicsProgram>>, GraphicsState)>,
    pub vertex_buffers: Vec<MemoryRange>,
    pub index_buffers: Vec<(MemoryRange, vk::IndexType)>,
}

impl CommandList {
    /// Empties the list, and keeps its memory.
    pub fn clear(&mut self) {
        self.commands.clear();
        self.bindings.clear();
        self.descriptor_sets.clear();
        self.graphics.clear();
        self.vertex_buffers.clear();
        self.index_buffers.clear();
    }
}

pub enum Command {
    Execute(Arc<CommandList>),
    Barrier,
    SetEvent(Flag),
    ResetEvent(Flag),
    WaitForEvent(Flag),
    Transfer(Box<Transfer>),
    Dispatch { program: Arc<Named<Arc<ComputeProgram>>>, bindings: u32, groups: Groups },
    BeginRendering(Box<Rendering>),
    EndRendering,
    Draw(DrawInputs, DrawRange),
    DrawIndirect(DrawInputs, Box<IndirectDraws>),
    ClearAttachment(AttachmentClear),
    BeginConditional { predicate: MemoryRange, inverted: bool },
    EndConditional,
    BeginQuery(Arc<QueryPool>, u32),
    EndQuery(Arc<QueryPool>, u32),
    WriteTimestamp(Arc<QueryPool>, u32),
    ResetQueries(Arc<QueryPool>, Range<u32>),
    CopyQueryResults(Arc<QueryPool>, ResultRequest, MemoryRange),
}

/// The workgroups of a dispatch.
pub enum Groups {
    Direct { base: [u32; 3], count: [u32; 3] },
    Indirect(MemoryRange),
}

/// Where a draw's state is in the list's tables.
#[derive(Clone)]
pub struct DrawInputs {
    pub graphics: u32,
    pub bindings: u32,
    pub vertex_buffers: Range<u32>,
    /// `None` for a draw without indices.
    pub index_buffer: Option<u32>,
}

#[derive(Clone, Copy, Default)]
pub struct DrawRange {
    /// The first vertex, or the first index.
    pub first: u32,
    pub count: u32,
    pub vertex_offset: i32,
    pub first_instance: u32,
    pub instance_count: u32,
    pub draw_index: u32,
}

pub struct IndirectDraws {
    pub parameters: MemoryRange,
    pub stride: u32,
    pub max_count: u32,
    /// Holds the count, if it is not simply `max_count`.
    pub count: Option<MemoryRange>,
}

impl IndirectDraws {
    /// Reads the draws. Those whose parameters start past the buffer's end are left out.
    pub(crate) fn ranges(&self, is_indexed: bool) -> impl Iterator<Item = DrawRange> {
        let count = self.count.as_ref().map_or(u32::MAX, |count| count.read(0)).min(self.max_count);
        (0..count).map_while(move |draw_index| {
            let offset = u64::from(draw_index) * u64::from(self.stride);
            let [count, instance_count, first, fourth, fifth]: [u32; 5] =
                self.parameters.read(offset);
            let (vertex_offset, first_instance) =
                if is_indexed { (fourth as i32, fifth) } else { (0, fourth) };
            let range = DrawRange {
                first,
                count,
                vertex_offset,
                first_instance,
                instance_count,
                draw_index,
            };
            (offset < self.parameters.size()).then_some(range)
        })
    }
}

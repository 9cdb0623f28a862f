//! Recorded commands. They own all that they name, and carry the state that they run with.

use std::collections::{HashSet, TryReserveError};
use std::fmt::{self, Display};
use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use cranepipe_abi::{Bindings, Descriptors, READABLE_PUSH_CONSTANT_BYTES};
use cranepipe_compute::ComputeProgram;
pub use cranepipe_draw::DrawRange;
use cranepipe_draw::{
    AttachmentClear, GraphicsProgram, GraphicsState, MAX_FEEDBACK_BUFFERS, Rendering,
};
use cranepipe_host::sync::Mutex;
use cranepipe_memory::{BufferedSet, DescriptorSet, MemoryRange, SetUser};
use cranepipe_rays::RayProgram;
use cranepipe_shader::Stage;
use cranepipe_shader::check::{Observer, Robustness, Sender, StageRobustness};
use cranepipe_structure::StructureCommand;

use crate::{Engine, Flag, QueryPool, Rays, ResultRequest, Transfer};

/// What check mode needs to know of a device.
#[derive(Clone)]
pub struct Checking {
    pub robustness: Robustness,
    pub send: Arc<Sender>,
}

/// A pipeline's code, and the name that messages call it by.
pub struct Named<Program> {
    pub program: Program,
    pub name: Arc<Mutex<String>>,
    /// In check mode, where the code reports its faults.
    observer: Option<Arc<Observer>>,
}

impl<Program> Named<Program> {
    pub fn new(
        program: Program,
        checking: Option<&Checking>,
        stages: Vec<(Stage, StageRobustness)>,
    ) -> Arc<Self> {
        let name = Arc::<Mutex<String>>::default();
        let observer = checking.cloned().map(|Checking { robustness, send }| {
            let name = name.clone();
            Arc::new(Observer {
                robustness,
                stages,
                pipeline_name: Box::new(move || name.lock().clone()),
                send: Box::new(move |kind, text| send(kind, text)),
            })
        });
        Arc::new(Self { program, name, observer })
    }

    pub(crate) fn bindings<'a>(
        &self,
        list: &'a CommandList,
        inputs: ShaderInputs,
        command: u64,
        engine: &'a Engine,
    ) -> Bindings<'a> {
        let push_constants = list.push_constants[inputs.push_constants as usize..].first_chunk();
        Bindings {
            descriptors: &list.descriptors[inputs.descriptors as usize],
            push_constants: push_constants.expect("a finished list has slack at the end"),
            observer: self.observer.as_ref().map_or(0, |observer| Arc::as_ptr(observer) as u64),
            command,
            addresses: &engine.set_gate.directory.address_book,
        }
    }
}

impl<Program: Display> Display for Named<Program> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.lock().as_str() {
            "" => write!(formatter, "an unnamed pipeline of {}", self.program),
            name => write!(formatter, "pipeline {name:?} of {}", self.program),
        }
    }
}

/// The contents of a command buffer. Commands refer by index to the tables, so that those with the
/// same state share one copy of it.
#[derive(Default)]
pub struct CommandList {
    pub commands: Vec<Command>,
    pub descriptors: Vec<Descriptors>,
    /// One state after another, each only as long as its shaders read.
    pub push_constants: Vec<u8>,
    /// The sets whose addresses are in `descriptors`.
    pub descriptor_sets: Vec<Arc<DescriptorSet>>,
    pub buffered_sets: Vec<BufferedSet>,
    pub graphics: Vec<(Arc<Named<GraphicsProgram>>, GraphicsState)>,
    pub vertex_buffers: Vec<MemoryRange>,
    pub index_buffers: Vec<(MemoryRange, vk::IndexType)>,
}

impl CommandList {
    /// Readies the list for running, after its last command.
    ///
    /// # Safety
    /// Generated code follows the addresses in `descriptors`. Wherever a command pairs an entry with
    /// a program, each of the entry's sets must be null, or be one of `descriptor_sets` or
    /// `buffered_sets` that has the layout which the program was compiled for. Its table must be null,
    /// or be that of one of `buffered_sets`.
    pub unsafe fn finish(mut self) -> Result<Arc<FinishedList>, TryReserveError> {
        if !self.descriptors.is_empty() {
            self.push_constants.try_reserve_exact(READABLE_PUSH_CONSTANT_BYTES)?;
            self.push_constants.extend([0; READABLE_PUSH_CONSTANT_BYTES]);
        }
        Ok(Arc::new(FinishedList(self)))
    }

    pub fn reserved_bytes(&self) -> usize {
        fn bytes<T>(table: &Vec<T>) -> usize {
            table.capacity() * size_of::<T>()
        }
        bytes(&self.commands)
            + bytes(&self.descriptors)
            + bytes(&self.push_constants)
            + bytes(&self.descriptor_sets)
            + bytes(&self.buffered_sets)
            + bytes(&self.graphics)
            + bytes(&self.vertex_buffers)
            + bytes(&self.index_buffers)
    }

    /// Moves the contents to the memory of an empty list, and gives back the memory that they had.
    pub fn move_into(&mut self, mut empty: Self) -> Self {
        fn relocate<T>(table: &mut Vec<T>, empty: &mut Vec<T>) {
            if empty.try_reserve(table.len()).is_ok() {
                empty.append(table);
                std::mem::swap(table, empty);
            }
        }
        relocate(&mut self.commands, &mut empty.commands);
        relocate(&mut self.descriptors, &mut empty.descriptors);
        relocate(&mut self.push_constants, &mut empty.push_constants);
        relocate(&mut self.descriptor_sets, &mut empty.descriptor_sets);
        relocate(&mut self.buffered_sets, &mut empty.buffered_sets);
        relocate(&mut self.graphics, &mut empty.graphics);
        relocate(&mut self.vertex_buffers, &mut empty.vertex_buffers);
        relocate(&mut self.index_buffers, &mut empty.index_buffers);
        empty
    }

    /// Empties the list, and keeps its memory.
    pub fn clear(&mut self) {
        self.commands.clear();
        self.descriptors.clear();
        self.push_constants.clear();
        self.descriptor_sets.clear();
        self.buffered_sets.clear();
        self.graphics.clear();
        self.vertex_buffers.clear();
        self.index_buffers.clear();
    }
}

/// A list that can no longer change, and is safe to run.
pub struct FinishedList(CommandList);

impl FinishedList {
    /// Gives the list back, so that its memory can be used again.
    pub fn into_list(self) -> CommandList {
        self.0
    }

    pub(crate) fn list(&self) -> &CommandList {
        &self.0
    }
}

impl SetUser for FinishedList {
    fn add_sets(&self, addresses: &mut HashSet<usize>) {
        addresses.extend(self.0.descriptor_sets.iter().map(|set| Arc::as_ptr(set).addr()));
        for command in &self.0.commands {
            // A list's own address marks it as seen, since it may be executed many times.
            if let Command::Execute(inner) = command
                && addresses.insert(Arc::as_ptr(inner).addr())
            {
                inner.add_sets(addresses);
            }
        }
    }
}

pub enum Command {
    Execute(Arc<FinishedList>),
    Barrier,
    SetEvent(Flag),
    ResetEvent(Flag),
    WaitForEvent(Flag),
    Transfer(Box<Transfer>),
    Dispatch {
        program: Arc<Named<Arc<ComputeProgram>>>,
        inputs: ShaderInputs,
        groups: Groups,
    },
    Structure(Box<StructureCommand>),
    /// Answers the query with a property of an acceleration structure.
    QueryStructure(Arc<QueryPool>, u32, MemoryRange),
    TraceRays {
        program: Arc<Named<RayProgram>>,
        inputs: ShaderInputs,
        rays: Box<Rays>,
    },
    BeginRendering(Box<Rendering>),
    EndRendering,
    Draw(DrawInputs, DrawRange),
    DrawIndirect(DrawInputs, Box<IndirectDraws>),
    DrawByteCount(DrawInputs, Box<ByteCountDraw>),
    DrawMeshes(DrawInputs, [u32; 3]),
    DrawMeshesIndirect(DrawInputs, Box<IndirectDraws>),
    /// With the buffers, and the counters to resume from.
    BeginFeedback(Box<[FeedbackRanges; 2]>),
    /// With the counters to leave each buffer's end in.
    EndFeedback(Box<FeedbackRanges>),
    ClearAttachment(AttachmentClear),
    BeginConditional {
        predicate: MemoryRange,
        inverted: bool,
    },
    EndConditional,
    /// With the query, and the stream that it counts.
    BeginQuery(Arc<QueryPool>, u32, u32),
    EndQuery(Arc<QueryPool>, u32),
    WriteTimestamp(Arc<QueryPool>, u32),
    ResetQueries(Arc<QueryPool>, Range<u32>),
    CopyQueryResults(Arc<QueryPool>, ResultRequest, MemoryRange),
}

/// One for each transform feedback buffer, empty where there is none.
pub type FeedbackRanges = [MemoryRange; MAX_FEEDBACK_BUFFERS];

/// The workgroups of a dispatch.
pub enum Groups {
    Direct { base: [u32; 3], count: [u32; 3] },
    Indirect(MemoryRange),
}

/// Where the descriptors and push constants of a draw or a dispatch are in the list's tables.
#[derive(Clone, Copy)]
pub struct ShaderInputs {
    pub descriptors: u32,
    pub push_constants: u32,
}

/// Where a draw's state is in the list's tables.
#[derive(Clone)]
pub struct DrawInputs {
    pub graphics: u32,
    pub shader: ShaderInputs,
    pub vertex_buffers: Range<u32>,
    /// `None` for a draw without indices.
    pub index_buffer: Option<u32>,
}

pub struct IndirectDraws {
    pub parameters: MemoryRange,
    pub stride: u32,
    pub max_count: u32,
    /// Holds the count, if it is not simply `max_count`.
    pub count: Option<MemoryRange>,
}

/// A draw of the vertices that transform feedback wrote.
pub struct ByteCountDraw {
    pub counter: MemoryRange,
    /// The bytes before the first vertex.
    pub counter_offset: u32,
    pub stride: u32,
    pub first_instance: u32,
    pub instance_count: u32,
}

impl ByteCountDraw {
    pub(crate) fn range(&self) -> DrawRange {
        let Self { first_instance, instance_count, .. } = *self;
        let bytes = self.counter.read::<u32>(0).saturating_sub(self.counter_offset);
        let count = bytes.checked_div(self.stride).unwrap_or(0);
        DrawRange { count, first_instance, instance_count, ..DrawRange::default() }
    }
}

impl IndirectDraws {
    /// Each draw's index, and the words that its parameters start with. Those that start past the
    /// buffer's end are left out.
    pub(crate) fn read<const WORDS: usize>(&self) -> impl Iterator<Item = (u32, [u32; WORDS])> {
        let count = self.count.as_ref().map_or(u32::MAX, |count| count.read(0)).min(self.max_count);
        (0..count).map_while(|draw_index| {
            let offset = u64::from(draw_index) * u64::from(self.stride);
            (offset < self.parameters.size()).then(|| (draw_index, self.parameters.read(offset)))
        })
    }

    pub(crate) fn ranges(&self, is_indexed: bool) -> impl Iterator<Item = DrawRange> {
        self.read().map(move |(draw_index, [count, instance_count, first, fourth, fifth])| {
            // The indexed form has a vertex offset before the first instance, and so one word more.

            let (vertex_offset, first_instance) =
                if is_indexed { (fourth as i32, fifth) } else { (0, fourth) };
            DrawRange { first, count, vertex_offset, first_instance, instance_count, draw_index }
        })
    }
}

//! Command buffers. State is resolved while recording, so each command carries all that it needs.

mod bindings;
mod graphics;
mod reorder;
mod shaders;
mod spares;

use std::ops::Range;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_memory::MemoryRange;
use cranepipe_queue::{
    Command, CommandList, FinishedList, Flag, Groups, QueryPool, Rays, ResultRequest, Transfer,
};
use cranepipe_structure::StructureCommand;

use crate::{ComputePipeline, Pipeline, RayPipeline};
use bindings::BoundResources;
use graphics::GraphicsRecorder;
pub use spares::SpareLists;

pub struct CommandBuffer {
    pub is_secondary: bool,
    spares: Arc<SpareLists>,
    list: CommandList,
    /// The list, once recording has ended. Submissions share it.
    finished: Option<Arc<FinishedList>>,
    error: Option<vk::Result>,
    compute_pipeline: Option<Arc<ComputePipeline>>,
    compute_resources: BoundResources,
    graphics_resources: BoundResources,
    ray_pipeline: Option<Arc<RayPipeline>>,
    /// Made by the first command that binds for the ray stages.
    ray_resources: Option<Box<BoundResources>>,
    /// Their addresses, which all bind points share.
    descriptor_buffers: [u64; cranepipe_abi::MAX_BOUND_SETS],
    /// Large, and so made by the first command that needs it.
    graphics: Option<Box<GraphicsRecorder>>,
}

impl Drop for CommandBuffer {
    fn drop(&mut self) {
        let list = self.take_list();
        self.spares.give(list);
    }
}

impl CommandBuffer {
    pub fn new(spares: Arc<SpareLists>) -> Self {
        Self {
            is_secondary: false,
            spares,
            list: CommandList::default(),
            finished: None,
            error: None,
            compute_pipeline: None,
            compute_resources: BoundResources::default(),
            graphics_resources: BoundResources::default(),
            ray_pipeline: None,
            ray_resources: None,
            descriptor_buffers: Default::default(),
            graphics: None,
        }
    }

    pub fn secondary(spares: Arc<SpareLists>) -> Self {
        let mut commands = Self::new(spares);
        commands.is_secondary = true;
        commands
    }

    /// A new command buffer of the same level.
    fn blank(&self) -> Self {
        let make = if self.is_secondary { Self::secondary } else { Self::new };
        make(self.spares.clone())
    }

    /// Empty if a submission still has the list.
    fn take_list(&mut self) -> CommandList {
        let finished = self.finished.take().and_then(Arc::into_inner);
        finished.map_or_else(|| std::mem::take(&mut self.list), FinishedList::into_list)
    }

    /// Forgets all commands and state. Unless `release` is set, the memory is kept for reuse.
    pub fn reset(&mut self, release: bool) {
        let mut list = self.take_list();
        *self = self.blank();
        if !release {
            list.clear();
            self.list = list;
        }
    }

    pub fn end(&mut self) -> VkResult<()> {
        let mut list = std::mem::take(&mut self.list);
        let error = self.error;
        *self = self.blank();
        if let Some(error) = error {
            return Err(error);
        }
        if let Some(variation) = cranepipe_shader::check::variation() {
            reorder::unordered_commands(&mut list.commands, variation);
        }
        self.spares.reclaim(&mut list);
        #[allow(unsafe_code)]
        // SAFETY: only `BoundResources` makes entries. It leaves null any set whose layout is not
        // the pipeline's, and every set that it is given goes through `keep_alive`.
        let finished = unsafe { list.finish() };
        self.finished = Some(finished.map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?);
        Ok(())
    }

    /// Makes `end` return `error`.
    pub fn fail(&mut self, error: vk::Result) {
        self.error.get_or_insert(error);
    }

    /// What to submit. `None` unless recording ended well.
    pub fn list(&self) -> Option<Arc<FinishedList>> {
        self.finished.clone()
    }

    fn push(&mut self, command: Command) {
        self.spares.make_room(&mut self.list);
        if self.list.commands.try_reserve(1).is_ok() {
            self.list.commands.push(command);
        } else {
            self.fail(vk::Result::ERROR_OUT_OF_HOST_MEMORY);
        }
    }

    pub fn execute(&mut self, secondary: &Self) {
        if let Some(list) = secondary.list() {
            self.push(Command::Execute(list));
        }
    }

    pub fn bind_pipeline(&mut self, pipeline: &Pipeline) {
        match pipeline {
            Pipeline::Compute(pipeline) => self.compute_pipeline = Some(pipeline.clone()),
            Pipeline::Graphics(pipeline) => self.graphics().bind_pipeline(pipeline),
            Pipeline::Rays(pipeline) => self.ray_pipeline = Some(pipeline.clone()),
            Pipeline::Library(_) => self.fail(vk::Result::ERROR_UNKNOWN),
        }
    }

    pub fn dispatch(&mut self, groups: Groups) {
        let Some(pipeline) = &self.compute_pipeline else { return };
        let program = pipeline.program.clone();
        let pushed = program.program.shader().ir.push_constant_bytes;
        match self.compute_resources.snapshot(&pipeline.layout, pushed, &mut self.list) {
            Some(inputs) => self.push(Command::Dispatch { program, inputs, groups }),
            None => self.fail(vk::Result::ERROR_OUT_OF_HOST_MEMORY),
        }
    }

    pub fn trace_rays(&mut self, rays: Rays) {
        let Some(pipeline) = &self.ray_pipeline else { return };
        let program = pipeline.program.clone();
        let pushed = program.program.push_constant_bytes;
        match self.ray_resources.get_or_insert_default().snapshot(
            &pipeline.layout,
            pushed,
            &mut self.list,
        ) {
            Some(inputs) => self.push(Command::TraceRays { program, inputs, rays: Box::new(rays) }),
            None => self.fail(vk::Result::ERROR_OUT_OF_HOST_MEMORY),
        }
    }

    pub fn structure_command(&mut self, command: StructureCommand) {
        self.push(Command::Structure(Box::new(command)));
    }

    pub fn query_structure(&mut self, pool: &Arc<QueryPool>, query: u32, structure: MemoryRange) {
        self.push(Command::QueryStructure(pool.clone(), query, structure));
    }

    pub fn transfer(&mut self, transfer: Transfer) {
        self.push(Command::Transfer(Box::new(transfer)));
    }

    pub fn barrier(&mut self) {
        if !matches!(self.list.commands.last(), Some(Command::Barrier)) {
            self.push(Command::Barrier);
        }
    }

    pub fn set_event(&mut self, event: &Flag) {
        self.push(Command::SetEvent(event.clone()));
    }

    pub fn reset_event(&mut self, event: &Flag) {
        self.push(Command::ResetEvent(event.clone()));
    }

    pub fn wait_for_event(&mut self, event: &Flag) {
        self.push(Command::WaitForEvent(event.clone()));
    }

    pub fn begin_conditional(&mut self, predicate: MemoryRange, inverted: bool) {
        self.push(Command::BeginConditional { predicate, inverted });
    }

    pub fn end_conditional(&mut self) {
        self.push(Command::EndConditional);
    }

    pub fn begin_query(&mut self, pool: &Arc<QueryPool>, query: u32, stream: u32) {
        self.push(Command::BeginQuery(pool.clone(), query, stream));
    }

    pub fn end_query(&mut self, pool: &Arc<QueryPool>, query: u32) {
        self.push(Command::EndQuery(pool.clone(), query));
    }

    pub fn write_timestamp(&mut self, pool: &Arc<QueryPool>, query: u32) {
        self.push(Command::WriteTimestamp(pool.clone(), query));
    }

    pub fn reset_queries(&mut self, pool: &Arc<QueryPool>, queries: Range<u32>) {
        self.push(Command::ResetQueries(pool.clone(), queries));
    }

    pub fn copy_query_results(
        &mut self,
        pool: &Arc<QueryPool>,
        request: ResultRequest,
        to: MemoryRange,
    ) {
        self.push(Command::CopyQueryResults(pool.clone(), request, to));
    }
}

/// Adds an entry to one of a list's tables, and gives its index. `None` means out of memory.
fn append<T>(table: &mut Vec<T>, entry: T) -> Option<u32> {
    table.try_reserve(1).ok()?;
    table.push(entry);
    u32::try_from(table.len() - 1).ok()
}

//! Records render passes and draws, and tracks the state that draws use.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use cranepipe_draw::{
    AttachmentClear, ColorLocations, GraphicsState, MAX_VERTEX_BINDINGS, Rendering,
};
use cranepipe_memory::MemoryRange;
use cranepipe_queue::{
    ByteCountDraw, Command, CommandList, DrawInputs, DrawRange, FeedbackRanges, IndirectDraws,
};
use rustc_hash::FxHashMap;

use super::shaders::BoundShaders;
use super::{CommandBuffer, append};
use crate::{GraphicsPipeline, PassInstance};

/// A hash table with room for this many entries is cleared in a few stores.
const SMALL_TABLE: usize = 128;

/// Each `*_snapshot` is the entry of the list's table that is up to date, if there is one.
#[derive(Default)]
pub(super) struct GraphicsRecorder {
    pass: Option<PassInstance>,
    /// The one that is bound, or else that of `shaders` once they have been drawn with.
    pub(super) pipeline: Option<Arc<GraphicsPipeline>>,
    pub(super) shaders: BoundShaders,
    /// What the `vkCmdSet*` commands have set.
    dynamic_state: GraphicsState,
    state_snapshot: Option<u32>,
    /// The snapshots made since dynamic state last changed, by the address of their program, which
    /// the list keeps alive. A return to a pipeline then costs no new one.
    earlier_snapshots: FxHashMap<usize, u32>,
    vertex_buffers: Vec<MemoryRange>,
    vertex_snapshot: Option<Range<u32>>,
    index_buffer: (MemoryRange, vk::IndexType),
    index_snapshot: Option<u32>,
    feedback_buffers: FeedbackRanges,
}

impl GraphicsRecorder {
    pub(super) fn bind_pipeline(&mut self, pipeline: &Arc<GraphicsPipeline>) {
        self.shaders.clear();
        self.use_pipeline(pipeline.clone());
    }

    pub(super) fn use_pipeline(&mut self, pipeline: Arc<GraphicsPipeline>) {
        self.state_snapshot =
            self.earlier_snapshots.get(&Arc::as_ptr(&pipeline.program).addr()).copied();
        self.pipeline = Some(pipeline);
    }

    fn snapshot_state(&mut self, list: &mut CommandList) -> Option<u32> {
        if self.state_snapshot.is_none() {
            let pipeline = self.pipeline.as_ref()?;
            let fixed = pipeline.fixed.as_deref();
            let base = fixed.map_or(&self.dynamic_state, |fixed| &fixed.state);
            let index = append(&mut list.graphics, (pipeline.program.clone(), base.clone()))?;
            let state = &mut list.graphics[index as usize].1;
            if let Some(fixed) = fixed {
                fixed.dynamic.apply(state, &self.dynamic_state);
                fixed.formats.hide_others(state);
            }
            self.earlier_snapshots.insert(Arc::as_ptr(&pipeline.program).addr(), index);
            self.state_snapshot = Some(index);
        }
        self.state_snapshot
    }

    fn snapshot_vertex_buffers(&mut self, list: &mut CommandList) -> Option<Range<u32>> {
        if self.vertex_snapshot.is_none() {
            let start = list.vertex_buffers.len() as u32;
            list.vertex_buffers.try_reserve(self.vertex_buffers.len()).ok()?;
            list.vertex_buffers.extend_from_slice(&self.vertex_buffers);
            self.vertex_snapshot = Some(start..u32::try_from(list.vertex_buffers.len()).ok()?);
        }
        self.vertex_snapshot.clone()
    }

    fn snapshot_index_buffer(&mut self, list: &mut CommandList) -> Option<u32> {
        if self.index_snapshot.is_none() {
            self.index_snapshot = append(&mut list.index_buffers, self.index_buffer.clone());
        }
        self.index_snapshot
    }
}

impl CommandBuffer {
    pub(super) fn graphics(&mut self) -> &mut GraphicsRecorder {
        self.graphics.get_or_insert_default()
    }

    /// The dynamic state, for changing.
    pub fn dynamic_state(&mut self) -> &mut GraphicsState {
        let graphics = self.graphics();
        graphics.state_snapshot = None;
        // Clearing a table takes as long as it once was large.
        if graphics.earlier_snapshots.capacity() > SMALL_TABLE {
            graphics.earlier_snapshots = FxHashMap::default();
        }
        graphics.earlier_snapshots.clear();
        &mut graphics.dynamic_state
    }

    pub fn bind_vertex_buffer(&mut self, binding: usize, memory: MemoryRange) {
        if binding < MAX_VERTEX_BINDINGS {
            let graphics = self.graphics();
            let count = graphics.vertex_buffers.len().max(binding + 1);
            graphics.vertex_buffers.resize(count, MemoryRange::EMPTY);
            graphics.vertex_buffers[binding] = memory;
            graphics.vertex_snapshot = None;
        }
    }

    pub fn set_vertex_stride(&mut self, binding: usize, stride: u32) {
        let current = self.graphics().dynamic_state.vertex_bindings.get(binding);
        if current.is_some_and(|current| current.stride != stride) {
            self.dynamic_state().vertex_bindings[binding].stride = stride;
        }
    }

    pub fn bind_index_buffer(&mut self, memory: MemoryRange, index_type: vk::IndexType) {
        let graphics = self.graphics();
        graphics.index_buffer = (memory, index_type);
        graphics.index_snapshot = None;
    }

    /// `None` if nothing is bound, or recording has failed.
    fn draw_inputs(&mut self, is_indexed: bool) -> Option<DrawInputs> {
        if self.graphics.as_ref()?.pipeline.is_none() {
            self.link_shaders();
        }
        let graphics = self.graphics.as_mut()?;
        let list = &mut self.list;
        let pipeline = graphics.pipeline.as_ref()?;
        let pushed = pipeline.program.program.push_constant_bytes();
        let shader = self.graphics_resources.snapshot(&pipeline.layout, pushed, list);
        let inputs = shader.and_then(|shader| {
            Some(DrawInputs {
                graphics: graphics.snapshot_state(list)?,
                shader,
                vertex_buffers: graphics.snapshot_vertex_buffers(list)?,
                index_buffer: if is_indexed {
                    Some(graphics.snapshot_index_buffer(list)?)
                } else {
                    None
                },
            })
        });
        if inputs.is_none() {
            self.fail(vk::Result::ERROR_OUT_OF_HOST_MEMORY);
        }
        inputs
    }

    pub fn draw(&mut self, is_indexed: bool, range: DrawRange) {
        if let Some(inputs) = self.draw_inputs(is_indexed) {
            self.push(Command::Draw(inputs, range));
        }
    }

    pub fn draw_indirect(&mut self, is_indexed: bool, draws: IndirectDraws) {
        if let Some(inputs) = self.draw_inputs(is_indexed) {
            self.push(Command::DrawIndirect(inputs, Box::new(draws)));
        }
    }

    pub fn draw_byte_count(&mut self, draw: ByteCountDraw) {
        if let Some(inputs) = self.draw_inputs(false) {
            self.push(Command::DrawByteCount(inputs, Box::new(draw)));
        }
    }

    pub fn draw_meshes(&mut self, grid: [u32; 3]) {
        if let Some(inputs) = self.draw_inputs(false) {
            self.push(Command::DrawMeshes(inputs, grid));
        }
    }

    pub fn draw_meshes_indirect(&mut self, draws: IndirectDraws) {
        if let Some(inputs) = self.draw_inputs(false) {
            self.push(Command::DrawMeshesIndirect(inputs, Box::new(draws)));
        }
    }

    pub fn bind_feedback_buffer(&mut self, binding: usize, memory: MemoryRange) {
        if let Some(buffer) = self.graphics().feedback_buffers.get_mut(binding) {
            *buffer = memory;
        }
    }

    pub fn begin_feedback(&mut self, counters: FeedbackRanges) {
        let buffers = self.graphics().feedback_buffers.clone();
        self.push(Command::BeginFeedback(Box::new([buffers, counters])));
    }

    pub fn end_feedback(&mut self, counters: FeedbackRanges) {
        self.push(Command::EndFeedback(Box::new(counters)));
    }

    pub fn clear_attachment(&mut self, clear: AttachmentClear) {
        self.push(Command::ClearAttachment(clear));
    }

    pub fn set_color_locations(&mut self, locations: ColorLocations) {
        if self.graphics().dynamic_state.color_locations != locations {
            self.dynamic_state().color_locations = locations;
        }
    }

    pub fn begin_rendering(&mut self, rendering: Rendering) {
        self.set_color_locations(ColorLocations::default());
        self.push(Command::BeginRendering(Box::new(rendering)));
    }

    pub fn end_rendering(&mut self) {
        self.push(Command::EndRendering);
    }

    /// Begins the current subpass of `pass`.
    pub fn begin_subpass(&mut self, pass: PassInstance) {
        // Only check mode and `--vary` act on these barriers. Subpasses always count as ordered.
        if pass.pass.follows_earlier_commands || pass.subpass > 0 {
            self.barrier();
        }
        for clear in pass.separate_clears() {
            self.begin_rendering(clear);
            self.end_rendering();
        }
        if let Some(rendering) = pass.rendering() {
            self.begin_rendering(rendering);
        }
        self.graphics().pass = Some(pass);
    }

    pub fn end_render_pass(&mut self) {
        self.end_rendering();
        if self.graphics().pass.take().is_some_and(|it| it.pass.precedes_later_commands) {
            self.barrier();
        }
    }

    pub fn next_subpass(&mut self) {
        if let Some(pass) = self.graphics().pass.take() {
            self.end_rendering();
            self.begin_subpass(PassInstance { subpass: pass.subpass + 1, ..pass });
        }
    }
}

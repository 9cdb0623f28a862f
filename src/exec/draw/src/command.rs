//! What a render pass is given, and what it gives back.

use std::sync::Arc;

use ash::vk;
use cranepipe_abi::Bindings;
use cranepipe_host::sync::Mutex;
use cranepipe_memory::{ImageView, MemoryRange};

use crate::{GraphicsProgram, GraphicsState};

/// `VkRenderingInfo`.
#[derive(Clone, Debug, Default)]
pub struct Rendering {
    pub area: vk::Rect2D,
    pub layers: u32,
    /// Zero without multiview.
    pub view_mask: u32,
    /// The samples that attachments with only one are drawn with. Zero unless that was asked for.
    pub implicit_samples: u32,
    pub colors: Vec<Option<Attachment>>,
    pub depth: Option<Attachment>,
    pub stencil: Option<Attachment>,
}

#[derive(Clone, Debug)]
pub struct Attachment {
    pub view: Arc<ImageView>,
    /// The bits of a `VkClearColorValue`; a depth's bits or a stencil value go in the first word.
    pub clear: Option<[u32; 4]>,
    /// False only for `VK_ATTACHMENT_STORE_OP_DONT_CARE`.
    pub store: bool,
    pub resolve: Option<Arc<ImageView>>,
    /// Also for the resolve of [`Rendering::implicit_samples`].
    pub resolve_mode: vk::ResolveModeFlags,
}

/// One direct draw. What it borrows is read when the pass is flushed.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    pub program: &'a GraphicsProgram,
    /// The pipeline's debug name, for statistics.
    pub name: &'a Mutex<String>,
    pub state: &'a GraphicsState,
    /// The memory that it names must live until the pass ends.
    pub bindings: Bindings<'a>,
    /// By binding. Those that are missing read as null.
    pub vertex_buffers: &'a [MemoryRange],
    pub indices: Option<(&'a MemoryRange, vk::IndexType)>,
    pub range: DrawRange,
    /// Whether any query is active. Other draws may go uncounted.
    pub counted: bool,
}

#[derive(Clone, Copy, Default)]
pub struct DrawRange {
    /// The first vertex, or the first index.
    pub first: u32,
    pub count: u32,
    /// Added to each index.
    pub vertex_offset: i32,
    pub first_instance: u32,
    pub instance_count: u32,
    pub draw_index: u32,
}

/// One attachment and one rectangle of `vkCmdClearAttachments`.
#[derive(Clone, Copy, Debug)]
pub struct AttachmentClear {
    pub target: ClearTarget,
    /// As [`Attachment::clear`].
    pub value: [u32; 4],
    pub rect: vk::ClearRect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClearTarget {
    Color(u32),
    Depth,
    Stencil,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum DrawError {
    /// The pool was cancelled, or another piece of the work failed.
    #[error("drawing was cancelled")]
    Cancelled,
    #[error("out of memory while drawing")]
    OutOfMemory,
    #[error(transparent)]
    Compile(#[from] cranepipe_codegen::Error),
}

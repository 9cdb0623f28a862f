//! What a shader before the rasteriser declares about the primitives that it takes, makes and captures.

use crate::Slot;

pub const MAX_STREAMS: usize = 4;
pub const MAX_FEEDBACK_BUFFERS: usize = 4;

/// Execution modes. Zero or `None` where the shader has none: the two tessellation shaders may each
/// declare any of theirs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PrimitiveModes {
    /// The vertices that a geometry shader is given.
    pub input_vertices: u32,
    /// How many times a geometry shader runs for each primitive.
    pub invocations: u32,
    /// The vertices of a patch, or the most that a geometry or mesh shader makes.
    pub output_vertices: u32,
    /// The most that a mesh shader makes.
    pub output_primitives: u32,
    /// One for points, two for lines and three for triangles.
    pub output_corners: u32,
    pub domain: Option<Domain>,
    pub spacing: Option<Spacing>,
    pub is_clockwise: bool,
    pub makes_points: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    Triangles,
    Quads,
    Isolines,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spacing {
    Equal,
    FractionalEven,
    FractionalOdd,
}

/// What transform feedback writes to one buffer for each vertex.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FeedbackBuffer {
    pub stream: u8,
    pub stride: u32,
    /// Each word's byte offset, and the output that it holds.
    pub words: Vec<(u32, Slot)>,
}

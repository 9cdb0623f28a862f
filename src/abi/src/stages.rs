//! The parameters of the functions that run before the rasteriser.
//!
//! Each takes a [`StageCall`], and then the inputs of its own kind. Every array that has an element
//! for each invocation has room for whole groups of [`crate::VERTEX_GROUP`], with valid elements.

use bytemuck::{Pod, Zeroable};

use crate::Projection;

/// The most task or mesh workgroups of one launch: along each axis, and in all.
pub const MAX_MESH_WORKGROUP_COUNT: u32 = 65535;
pub const MAX_MESH_WORKGROUP_TOTAL: u32 = 1 << 22;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct StageCall {
    pub bindings: u64,
    /// Where it writes its records, or its [`crate::Vertex`]es if it feeds the rasteriser.
    pub outputs: u64,
    /// For the rasteriser: a `u32` for each vertex, and the [`crate::VertexGroup`]s.
    pub outcodes: u64,
    pub groups: u64,
    /// The vertices, primitives, runs of points or workgroups that it is given.
    pub count: u32,
    pub draw_index: u32,
    pub view: u32,
    pub projection: Projection,
}

/// Where a vertex attribute's elements are. Sixteen bytes are readable at each, and at `address`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct AttributeStream {
    pub address: u64,
    pub stride: u32,
    /// Elements from this one on read as zero.
    pub count: u32,
    /// Never zero.
    pub divisor: u32,
    pub reserved: u32,
}

/// For a vertex shader.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct VertexInputs {
    /// A `u32` for each vertex.
    pub vertex_indices: u64,
    /// A `u32` for each vertex, or only one if the function takes one instance at a time.
    pub instance_indices: u64,
    /// An [`AttributeStream`] for each attribute that it reads.
    pub streams: u64,
    pub base_vertex: u32,
    pub base_instance: u32,
}

/// For a tessellation control or a geometry shader, which have a patch or a primitive in each lane.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct PrimitiveInputs {
    /// Those of the vertices.
    pub records: u64,
    /// A row for each corner, with the `u32` byte offset of each primitive's vertex in `records`.
    pub corners: u64,
    /// A `u32` for each primitive.
    pub ids: u64,
    /// For a geometry shader: an [`emission_mark`] for each vertex, in the order of their records.
    pub marks: u64,
    /// For a geometry shader: a `u32` for each invocation, which counts its vertices.
    pub emitted: u64,
    pub corner_count: u32,
    /// The size of a row of `corners`.
    pub row_bytes: u32,
}

/// The low bits of a mark are the vertex's stream, and the rest are its place in its strip.
pub const MARK_STREAM_BITS: u32 = 2;

/// The stream of an emitted vertex, and its place in its strip.
pub const fn emission_mark(mark: u32) -> (usize, u32) {
    (mark as usize % (1 << MARK_STREAM_BITS), mark >> MARK_STREAM_BITS)
}

/// For a tessellation evaluation shader.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct PointInputs {
    /// What the control shader wrote.
    pub records: u64,
    pub runs: u64,
    /// An `f32` for each point.
    pub u: u64,
    pub v: u64,
}

/// The points of one patch. A run starts a new batch of lanes, so the patch is the same in all.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct PointRun {
    /// In bytes, among the records.
    pub patch_offset: u32,
    pub patch_id: u32,
    pub first: u32,
    pub end: u32,
}

/// For a task or a mesh shader.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct WorkgroupInputs {
    pub workgroups: u64,
    pub payloads: u64,
    pub workgroup_memory: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Workgroup {
    pub id: [u32; 3],
    /// The size of the grid that it belongs to.
    pub grid: [u32; 3],
    /// In bytes, among the payloads.
    pub payload_offset: u32,
}

/// For the function that turns records into vertices for the rasteriser.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct ProjectionInputs {
    pub records: u64,
    /// For each vertex, the `u32` byte offset of its record.
    pub vertex_offsets: u64,
    /// The same for the record of the primitive that it provokes, if primitives have outputs.
    pub primitive_offsets: u64,
}

//! What the generated stages of a draw read and write.
//!
//! A tile holds each attachment as planes of 32-bit words, one plane for each word of each sample.
//! A plane is rows of 4x4 blocks, a block is four 2x2 quads, and both are in reading order.

use bytemuck::{Pod, Zeroable};

pub const MAX_VERTEX_ATTRIBUTES: usize = 32;
pub const MAX_VERTEX_BINDINGS: usize = 32;
pub const MAX_VIEWPORTS: usize = 16;
pub const MAX_COLOR_ATTACHMENTS: usize = 8;
/// The colours, then depth, then stencil.
pub const MAX_ATTACHMENTS: usize = MAX_COLOR_ATTACHMENTS + 2;
pub const MAX_CLIP_DISTANCES: usize = 8;
pub const MAX_SAMPLES: usize = 8;

pub const SUBPIXEL_BITS: u32 = 8;
/// Primitives are clipped to this range of pixels on each axis, which keeps an edge function's change
/// across a tile below 2^30, with room left for the width of a point or a line.
pub const GUARD_BAND: [f32; 2] = [-7680.0, 24064.0];

pub const TILE_SIZE: u32 = 64;
pub const BLOCK_PIXELS: u32 = 16;
pub const TILE_BLOCKS: usize = (TILE_SIZE * TILE_SIZE / BLOCK_PIXELS) as usize;
/// The offset of a block past each plane's pixels, to which the padding of a batch points.
pub const SPARE_BLOCK_OFFSET: u16 = (TILE_SIZE * TILE_SIZE * 4) as u16;
pub const PLANE_WORDS: usize = (TILE_SIZE * TILE_SIZE + BLOCK_PIXELS) as usize;

/// The position of a block's `lane`th pixel.
pub const fn pixel_in_block(lane: u32) -> [u32; 2] {
    [(lane & 1) | (lane >> 1 & 2), (lane >> 1 & 1) | (lane >> 2 & 2)]
}

/// The first plane of each kind of attachment. Colour attachments follow one another, and within an
/// attachment the words of one sample are together.
pub const DEPTH_PLANE: u32 = 0;
pub const STENCIL_PLANE: u32 = MAX_SAMPLES as u32;
pub const FIRST_COLOR_PLANE: u32 = 2 * MAX_SAMPLES as u32;

/// Some pixels of one primitive: a 4x4 block, or a 2x2 quad.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Block<Coverage> {
    pub place: BlockPlace,
    /// Sixteen bits for each sample, one for each pixel: a `u64`, or a `u128` where
    /// [`has_wide_coverage`] says so.
    pub coverage: Coverage,
}

pub const fn has_wide_coverage(samples: u32) -> bool {
    samples * BLOCK_PIXELS > u64::BITS
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct BlockPlace {
    /// The offset in bytes of the primitive's [`Setup`].
    pub setup: u32,
    /// Of the first pixel, within the tile.
    pub x: u8,
    pub y: u8,
    /// Of the first pixel, in bytes within a plane.
    pub offset: u16,
}

/// How values vary over one primitive. Each gradient is an x and a y slope per pixel, and is applied
/// to the distance from the first vertex, which is the provoking one.
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Setup {
    /// The distance from the first vertex to the centre of the tile's first pixel.
    pub origin: [f32; 2],
    /// Of 1/w, scaled to be one at the first vertex.
    pub inverse_w_gradient: [f32; 2],
    /// Of the second and third vertices' weights, each times that scaled 1/w.
    pub perspective_gradients: [[f32; 2]; 2],
    /// Of the second and third vertices' weights on the screen.
    pub linear_gradients: [[f32; 2]; 2],
    pub depth: f32,
    pub depth_gradient: [f32; 2],
    pub inverse_w: f32,
    pub depth_range: [f32; 2],
    /// Of a smooth line: its length and half its width, in pixels.
    pub line_size: [f32; 2],
    pub is_back_facing: u32,
    pub primitive_id: u32,
    /// The address of each [`Vertex`].
    pub vertices: [u64; 3],
}

/// A shaded vertex. Its varyings follow it, padded to a multiple of its size.
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Vertex {
    /// In subpixels.
    pub position: [i32; 2],
    pub depth: f32,
    pub inverse_w: f32,
}

/// The bits that say which boundaries a vertex lies outside.
pub mod outcode {
    pub const LEFT: u32 = 1 << 0;
    pub const RIGHT: u32 = 1 << 1;
    pub const TOP: u32 = 1 << 2;
    pub const BOTTOM: u32 = 1 << 3;
    pub const SIDES: u32 = LEFT | RIGHT | TOP | BOTTOM;
    pub const NEAR: u32 = 1 << 4;
    pub const FAR: u32 = 1 << 5;
    /// Outside the guard band, behind the eye, or not a number: the vertex has no position.
    pub const UNPROJECTED: u32 = 1 << 6;
    pub const FIRST_CLIP_DISTANCE: u32 = 1 << 8;
    pub const CLIP_DISTANCES: u32 = 0xff * FIRST_CLIP_DISTANCE;
    pub const FIRST_CULL_DISTANCE: u32 = 1 << 16;
    pub const CULL_DISTANCES: u32 = 0xff * FIRST_CULL_DISTANCE;
}

pub const VERTEX_GROUP: usize = 16;

/// The outputs of a group of vertices that are not needed once their primitives are binned.
#[repr(C, align(64))]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct VertexGroup {
    pub position: [[f32; VERTEX_GROUP]; 4],
    pub point_size: [f32; VERTEX_GROUP],
    pub layer: [u32; VERTEX_GROUP],
    pub viewport: [u32; VERTEX_GROUP],
    pub primitive_id: [u32; VERTEX_GROUP],
    pub clip_distances: [[f32; VERTEX_GROUP]; MAX_CLIP_DISTANCES],
}

/// From normalised device coordinates to subpixels and depth: a product, rounded, and then a sum.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Projection {
    pub scale: [f32; 3],
    pub offset: [f32; 3],
    /// The normalised depth of the near plane.
    pub near: f32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct StencilConstants {
    pub reference: u32,
    pub compare_mask: u32,
    pub write_mask: u32,
}

/// The state that the fragment operations read as data.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct OutputConstants {
    pub blend: [f32; 4],
    pub depth_bounds: [f32; 2],
    /// Front, then back.
    pub stencil: [StencilConstants; 2],
    /// Each sample's distance from its pixel's centre: all the x, then all the y.
    pub sample_offsets: [[f32; MAX_SAMPLES]; 2],
    /// The address of each attachment's first texel. It is compared, and never followed.
    pub attachments: [u64; MAX_ATTACHMENTS],
}

/// The first parameter of a fragment function or a depth and stencil test. The second is the address
/// of its [`Block`]s, and the third their size in bytes, which is not zero.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct FragmentCall {
    pub bindings: u64,
    pub constants: u64,
    pub setups: u64,
    pub planes: u64,
    /// The address of a `u32` to which a function that counts adds the samples that pass.
    pub samples_passed: u64,
    pub tile_origin: [u32; 2],
    pub layer: u32,
    pub view: u32,
}

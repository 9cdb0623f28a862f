//! An acceleration structure in memory: an array of slots, each of four quads of words.
//!
//! | Slot | First quad | Other quads |
//! |---|---|---|
//! | Header | [`MAGIC`], the slots up to the tree's end, the number of instances | The bounds |
//! | Node | [`IS_NODE`], its axes and its first child; an origin | For x, y and z, each child's two planes |
//! | Triangle | Its flags and geometry, its index | A vertex each |
//! | Box | The same | The low corner, the high corner |
//! | Instance | Its flags and mask, its index, its custom index, its offset in the hit table | World to object |
//! | Details of an instance | Object to world, in three quads | The sealed descriptor of its structure |
//!
//! The tree starts at [`ROOT`], and a node's children are consecutive and come after it. The details follow
//! the tree, in the order of the instances' indices. A slot of zeros is a leaf that no ray meets.
//!
//! A word of planes holds two offsets from the node's origin, as the top halves of floats: the low plane in
//! its low half, and the high one in its high half. The high plane is read with the low one as its last digits.

pub const BYTES: u32 = 64;
pub const QUAD_BYTES: u32 = 16;
pub const ROOT: u32 = 1;
pub const CHILDREN: usize = 4;
/// No path from the root has more nodes.
pub const MOST_DEPTH: u32 = 24;

/// Starts the header of a structure of primitives, and of one of instances.
pub const MAGIC: [u32; 2] = [u32::from_le_bytes(*b"crB1"), u32::from_le_bytes(*b"crT1")];
/// In the header's first quad.
pub const TREE_END: usize = 1;

/// In a slot's first word.
pub const IS_NODE: u32 = 1;
/// Two bits for each gap between neighbouring children: the axis along which they are in order.
pub const AXES_SHIFT: u32 = 1;
pub const FIRST_CHILD_SHIFT: u32 = 7;

pub const IS_OPAQUE: u32 = 2;
pub const IS_BOX: u32 = 4;
pub const GEOMETRY_SHIFT: u32 = 8;

/// An instance's flags are Vulkan's, shifted by this.
pub const INSTANCE_FLAGS_SHIFT: u32 = 1;
pub const IS_NEVER_CULLED: u32 = 1 << INSTANCE_FLAGS_SHIFT;
pub const IS_FLIPPED: u32 = 2 << INSTANCE_FLAGS_SHIFT;
pub const FORCES_OPAQUE: u32 = 4 << INSTANCE_FLAGS_SHIFT;
pub const FORCES_NO_OPAQUE: u32 = 8 << INSTANCE_FLAGS_SHIFT;
pub const MASK_SHIFT: u32 = 24;

/// The other words of a leaf's first quad.
pub const INDEX: usize = 1;
pub const CUSTOM_INDEX: usize = 2;
pub const HIT_TABLE_OFFSET: usize = 3;

pub const DESCRIPTOR_QUAD: u32 = 3;

/// Boxes grow by this share of their size, and of their distance from a ray's origin. That is several times
/// what rounding can move a plane or a vertex, so no box hides a triangle that the ray meets.
pub const MARGIN: f32 = 1.0 / (1 << 19) as f32;

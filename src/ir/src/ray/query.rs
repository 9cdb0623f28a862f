//! The words of a ray query, which lie in a private array. An address takes two, the low one first.

use super::slot::MOST_DEPTH;

pub const STRUCTURE: u32 = 0;
pub const STRUCTURE_BYTES: u32 = STRUCTURE + 2;
pub const FLAGS: u32 = STRUCTURE_BYTES + 1;
pub const CULL_MASK: u32 = FLAGS + 1;
pub const ORIGIN: u32 = CULL_MASK + 1;
pub const DIRECTION: u32 = ORIGIN + 3;
pub const T_MIN: u32 = DIRECTION + 3;
/// One of [`phase`].
pub const PHASE: u32 = T_MIN + 1;
/// Its distance is the ray's far end, even while it is of no kind.
pub const COMMITTED: u32 = PHASE + 1;
/// Its instance is the one that the traversal is in.
pub const CANDIDATE: u32 = COMMITTED + hit::WORDS;

/// The rest is the traversal's own: what it has yet to visit among the instances, and in one of them.
pub const TOP_STACK: u32 = CANDIDATE + hit::WORDS;
pub const BOTTOM_STACK: u32 = TOP_STACK + STACK_WORDS;
/// A stack's newest entry, its recent ones, how many older ones there are, and those.
const STACK_WORDS: u32 = 1 + RECENT_ENTRIES + 1 + MOST_DEPTH;
pub const RECENT_ENTRIES: u32 = 6;
/// All the lanes of these words together hold one stack. A batch has at least four.
pub const SHARED_STACK: u32 = BOTTOM_STACK + STACK_WORDS;
pub const WORDS: u32 = SHARED_STACK + MOST_DEPTH.div_ceil(4);

pub mod phase {
    pub const DONE: u32 = 0;
    pub const FRESH: u32 = 1;
    /// Stopped at a candidate.
    pub const WAITING: u32 = 2;
    /// Between instances. Only the traversal sees this.
    pub const SEEKING: u32 = 3;
}

/// The words of the committed hit, and of the candidate.
pub mod hit {
    /// [`NONE`], [`TRIANGLE`] or [`BOX`].
    pub const KIND: u32 = 0;
    pub const DISTANCE: u32 = 1;
    pub const BARYCENTRICS: u32 = 2;
    /// [`FRONT_FACING`], [`BACK_FACING`] or what an intersection shader reported.
    pub const HIT_KIND: u32 = 4;
    pub const IS_OPAQUE: u32 = 5;
    /// These are the addresses of slots, or zero.
    pub const PRIMITIVE: u32 = 6;
    pub const INSTANCE: u32 = 8;
    pub const DETAILS: u32 = 10;
    pub const WORDS: u32 = 12;

    pub const NONE: u32 = 0;
    pub const TRIANGLE: u32 = 1;
    pub const BOX: u32 = 2;
    pub const FRONT_FACING: u32 = 0xfe;
    pub const BACK_FACING: u32 = 0xff;
}

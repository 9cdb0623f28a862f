//! What a word of memory remembers of an access.
//!
//! From its low bits up, a stamp holds the bytes of the word that were touched, a flag, a number that
//! rises with each command and each of its invocations, and the queue. Zero means untouched.

use super::QUEUE_COUNT;

pub const WORD_BYTES: u32 = 4;
pub const ALL_BYTES: u32 = 0xf;
/// In the stamp of a write: that it was atomic.
pub const ATOMIC: u32 = 1 << 4;
/// In the stamp of a read: that another invocation made one too.
pub const SHARED: u32 = 1 << 4;
/// In a stamp that is passed to the host: that it is the stamp of a read.
pub const WAS_READ: u32 = 1 << 4;
pub const NUMBER_SHIFT: u32 = 5;
/// The bits that tell who made the access.
pub const MAKER: u32 = !0 << NUMBER_SHIFT;
pub const QUEUE_SHIFT: u32 = u32::BITS - QUEUE_COUNT.ilog2();
/// How many numbers a queue has.
pub const NUMBERS: u32 = 1 << (QUEUE_SHIFT - NUMBER_SHIFT);

pub const fn new(queue: usize, number: u32) -> u32 {
    (queue as u32) << QUEUE_SHIFT | number << NUMBER_SHIFT
}

pub const fn queue_of(stamp: u32) -> usize {
    (stamp >> QUEUE_SHIFT) as usize
}

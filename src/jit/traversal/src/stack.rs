//! What a ray has yet to visit in one tree, among its query's words. Every way of walking starts from this
//! form and leaves it behind, so a ray can change from one to another at any step.

use cranepipe_ir::ray::query::RECENT_ENTRIES;
use cranepipe_ir::ray::slot::MOST_DEPTH;
use cranepipe_ir::{Bool, Int};

use crate::node::Entry;
use crate::rows::Rows;

/// From the top down: the newest entry, the recent ones, and the older ones.
#[derive(Clone, Copy)]
pub struct Stack<'b> {
    pub rows: Rows<'b>,
    /// The word of the newest entry, which may be empty.
    pub newest_word: u32,
}

impl<'b> Stack<'b> {
    /// The newer come first. The last may be vacant and hold zero, but no other is empty.
    pub fn recent_words(self) -> [u32; RECENT_ENTRIES as usize] {
        std::array::from_fn(|index| self.newest_word + 1 + index as u32)
    }

    /// Holds the number of older entries.
    pub fn depth_word(self) -> u32 {
        self.newest_word + 1 + RECENT_ENTRIES
    }

    /// The word of an older entry, which may be empty. Only a damaged tree is deep enough to lose any.
    pub fn older_word(self, depth: Int<'b>) -> Int<'b> {
        depth.min(MOST_DEPTH - 1) + (self.depth_word() + 1)
    }

    /// Leaves `newest` on top of the first `depth` older entries.
    pub fn reset(self, lanes: Bool<'b>, newest: Int<'b>, depth: Int<'b>) {
        self.rows.set(lanes, self.newest_word, newest);
        for word in self.recent_words() {
            self.rows.set(lanes, word, lanes.0.u32(0));
        }
        self.rows.set(lanes, self.depth_word(), depth);
    }

    pub fn start_at_root(self, lanes: Bool<'b>) {
        self.reset(lanes, lanes.0.u32(Entry::ROOT), lanes.0.u32(0));
    }
}

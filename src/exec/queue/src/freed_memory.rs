//! Keeps freed memory mapped while work that may hold its device addresses is unfinished.
//!
//! A command keeps alive all that it names, but an address is a plain number that nothing can trace.

use std::collections::VecDeque;
use std::sync::Arc;

use cranepipe_host::sync::Mutex;
use cranepipe_memory::Allocation;

use crate::order::{Order, Ticket};

/// A submission may wait for ever, so past this much address space the oldest memory goes anyway.
/// Only small allocations cost more than address space: large ones have given their pages back.
const MAX_KEPT_BYTES: u64 = 4 << 30;
/// Each allocation counts as at least this much, which also bounds their number.
const MIN_CHARGE: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct FreedMemory(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// Oldest first, each with the ticket of the first submission that was made after it was freed.
    allocations: VecDeque<(Ticket, Arc<Allocation>)>,
    charge: u64,
}

fn charge_of(allocation: &Allocation) -> u64 {
    allocation.size().max(MIN_CHARGE)
}

impl FreedMemory {
    pub(crate) fn keep(&self, allocation: Arc<Allocation>, order: &Order) {
        let mut kept = self.0.lock();
        kept.charge += charge_of(&allocation);
        kept.allocations.push_back((order.next_ticket(), allocation));
        drop(kept);
        self.release(order);
    }

    /// Lets go of the memory that no unfinished submission can know of.
    pub(crate) fn release(&self, order: &Order) {
        let mut kept = self.0.lock();
        while let Some((horizon, allocation)) = kept.allocations.front()
            && (kept.charge > MAX_KEPT_BYTES || *horizon <= order.oldest_unfinished())
        {
            kept.charge -= charge_of(allocation);
            kept.allocations.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Weak;

    use super::*;

    fn free(freed: &FreedMemory, order: &Order) -> Weak<Allocation> {
        let allocation = Allocation::new(16).unwrap();
        let watcher = Arc::downgrade(&allocation);
        freed.keep(allocation, order);
        watcher
    }

    #[test]
    fn memory_stays_only_for_the_submissions_made_before_it_was_freed() {
        let order = Order::default();
        let freed = FreedMemory::default();
        assert_eq!(free(&freed, &order).strong_count(), 0);
        order.set_head(0, Some(order.take_ticket()));
        let memory = free(&freed, &order);
        order.set_head(1, Some(order.take_ticket()));
        freed.release(&order);
        assert_eq!(memory.strong_count(), 1);
        order.set_head(0, None);
        freed.release(&order);
        assert_eq!(memory.strong_count(), 0);
    }

    #[test]
    fn a_submission_that_never_ends_keeps_a_bounded_amount() {
        let order = Order::default();
        let freed = FreedMemory::default();
        order.set_head(0, Some(order.take_ticket()));
        let all: Vec<_> = (0..10_000).map(|_| free(&freed, &order)).collect();
        let kept: usize = all.iter().map(Weak::strong_count).sum();
        assert_eq!(kept as u64, MAX_KEPT_BYTES / MIN_CHARGE);
        assert_eq!(all.last().unwrap().strong_count(), 1);
    }
}

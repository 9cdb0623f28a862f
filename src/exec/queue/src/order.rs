//! The order of a device's submissions, across all its queues.
//!
//! Vulkan lets queues run side by side, but programs that were only tested on drivers with one
//! real queue rely on more. So a submission starts only after all that were made before it, except
//! those that are waiting for something, and whatever stands behind those in their own queues.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cranepipe_host::sync::Mutex;

use crate::{QUEUE_COUNT, QueryPool, TimelinePoint};

/// A submission's place among all of its device's. Earlier ones have smaller tickets.
pub(crate) type Ticket = u64;
/// Later than every submission.
pub(crate) const END: Ticket = Ticket::MAX;

/// What a submission is waiting for.
#[derive(Clone)]
pub(crate) enum Obstacle {
    Point(TimelinePoint),
    Queries(Arc<QueryPool>, Range<u32>),
}

impl Obstacle {
    pub(crate) fn points(&self) -> &[TimelinePoint] {
        match self {
            Self::Point(point) => std::slice::from_ref(point),
            Self::Queries(..) => &[],
        }
    }

    pub(crate) fn is_gone(&self) -> bool {
        match self {
            Self::Point(point) => point.is_reached(),
            Self::Queries(pool, queries) => pool.are_available(queries.clone()),
        }
    }
}

/// The oldest unfinished submission of a queue.
struct Head {
    ticket: Ticket,
    /// Others test the obstacle itself, since the queue's thread may be slow to see that it is gone.
    obstacle: Option<Obstacle>,
    /// Set once it has seemed stuck, after which nothing waits for it.
    is_overtaken: bool,
}

impl Head {
    fn can_run(&self) -> bool {
        self.obstacle.as_ref().is_none_or(Obstacle::is_gone)
    }
}

#[derive(Default)]
pub(crate) struct Order {
    next_ticket: AtomicU64,
    /// One lock for all, so that nobody misses the moment when one queue hands over to another.
    heads: Mutex<[Option<Head>; QUEUE_COUNT]>,
}

impl Order {
    pub(crate) fn take_ticket(&self) -> Ticket {
        self.next_ticket.fetch_add(1, Ordering::Relaxed)
    }

    /// Later than every submission so far.
    pub(crate) fn next_ticket(&self) -> Ticket {
        self.next_ticket.load(Ordering::Relaxed)
    }

    /// Names a queue's oldest unfinished submission.
    pub(crate) fn set_head(&self, queue: usize, ticket: Option<Ticket>) {
        self.heads.lock()[queue] =
            ticket.map(|ticket| Head { ticket, obstacle: None, is_overtaken: false });
    }

    /// Says what a queue's oldest submission is waiting for, and gives its ticket.
    pub(crate) fn set_obstacle(&self, queue: usize, obstacle: Option<Obstacle>) -> Ticket {
        let mut heads = self.heads.lock();
        let Some(head) = &mut heads[queue] else { return END };
        head.obstacle = obstacle;
        head.ticket
    }

    /// Lets later submissions start without waiting for this one.
    pub(crate) fn overtake(&self, ticket: Ticket) {
        for head in self.heads.lock().iter_mut().flatten() {
            head.is_overtaken |= head.ticket == ticket;
        }
    }

    /// The oldest submission that the one with `ticket` has to let go first.
    pub(crate) fn ahead_of(&self, ticket: Ticket) -> Option<Ticket> {
        self.oldest_where(|head| head.ticket < ticket && !head.is_overtaken && head.can_run())
    }

    /// Whether a submission before `ticket` is running, or soon will be.
    pub(crate) fn can_any_run_before(&self, ticket: Ticket) -> bool {
        self.oldest_where(|head| head.ticket < ticket && head.can_run()).is_some()
    }

    /// Every submission before this ticket has finished.
    pub(crate) fn oldest_unfinished(&self) -> Ticket {
        self.oldest_where(|_| true).unwrap_or(END)
    }

    /// Whether a queue waits for something that another device or process could signal.
    pub(crate) fn waits_for_outside(&self) -> bool {
        let waits = |head: &Head| {
            let mut points = head.obstacle.iter().flat_map(Obstacle::points);
            points.any(TimelinePoint::may_be_signalled_outside)
        };
        self.oldest_where(waits).is_some()
    }

    pub(crate) fn oldest_waits_for_queries(&self) -> bool {
        let heads = self.heads.lock();
        let oldest = heads.iter().flatten().min_by_key(|head| head.ticket);
        oldest.is_some_and(|head| matches!(head.obstacle, Some(Obstacle::Queries(..))))
    }

    fn oldest_where(&self, holds: impl Fn(&Head) -> bool) -> Option<Ticket> {
        self.heads.lock().iter().flatten().filter(|head| holds(head)).map(|head| head.ticket).min()
    }
}

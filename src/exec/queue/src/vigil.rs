//! Finds the waits that will never end, and turns them into messages.
//!
//! A long wait is no proof: another of the program's threads may yet signal, or submit, and so may
//! a process that shares a fence or a semaphore. So a wait loses the device only where Vulkan's rules, or
//! the lack of such a thread or process, exclude that.

use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::engine::ENDLESS;
use crate::order::{END, Order, Ticket};
use crate::{Engine, TimelinePoint};

/// What a wait is for.
#[derive(Clone, Copy)]
pub enum Awaited {
    Fence,
    Semaphore,
    /// The end of work that is already submitted.
    Queue,
    Query,
    SwapchainImage,
    Presentation,
}

impl Awaited {
    /// Whether Vulkan requires what ends the wait to have been submitted before it.
    fn needs_earlier_work(self) -> bool {
        matches!(self, Self::Query | Self::SwapchainImage)
    }

    fn description(self) -> &'static str {
        match self {
            Self::Fence => "a fence that no submission is going to signal",
            Self::Semaphore => "a semaphore that no submission is going to signal",
            Self::Queue => "a queue",
            Self::Query => "a query that no submission is going to write",
            Self::SwapchainImage => "a swapchain image, all of which are acquired",
            Self::Presentation => "a presentation that has not been asked for",
        }
    }
}

/// For waits on things outside the device, which keep their own watch.
impl Engine {
    /// When to give up a wait with this time-out, if that is endless and the user has left a limit.
    pub fn limit_on_wait(&self, timeout: Duration) -> Option<Duration> {
        self.watchdog.limit().filter(|_| timeout >= ENDLESS)
    }

    /// How long a wait was that reached the limit, for a message.
    pub fn overrun(&self) -> String {
        self.watchdog.overrun()
    }
}

/// Measures for how long a condition has held without a break.
#[derive(Default)]
struct Streak {
    since: Option<Duration>,
}

impl Streak {
    fn length(&mut self, holds: bool, now: Duration) -> Option<Duration> {
        self.since = holds.then(|| self.since.unwrap_or(now));
        self.since.map(|since| now - since)
    }
}

/// Watches over one wait that has no time limit of its own.
pub(crate) struct Vigil {
    awaited: Awaited,
    is_application: bool,
    /// The submissions before this ticket were made before the wait.
    horizon: Ticket,
    /// Of all those submissions having finished.
    orphaned: Streak,
    /// Once the time is up, the submissions made by then still get to finish.
    last_chance: Option<Ticket>,
    /// Of the device having nothing that it can run.
    standstill: Streak,
}

impl Vigil {
    pub(crate) fn of_application(awaited: Awaited, order: &Order) -> Self {
        Self { awaited, is_application: true, ..Self::of_query_copy(order.next_ticket()) }
    }

    /// For a copy of query results in the submission with `ticket`.
    pub(crate) fn of_query_copy(ticket: Ticket) -> Self {
        Self {
            awaited: Awaited::Query,
            is_application: false,
            horizon: ticket,
            orphaned: Streak::default(),
            last_chance: None,
            standstill: Streak::default(),
        }
    }

    /// Called now and then for as long as `ready` does not hold.
    pub(crate) fn review(
        &mut self,
        engine: &Engine,
        points: &[TimelinePoint],
        ready: &dyn Fn() -> bool,
    ) {
        let Some(limit) = engine.watchdog.limit() else { return };
        let order = &engine.order;
        let now = engine.watchdog.now(&engine.pool);
        let is_too_long = |length: Option<Duration>| length.is_some_and(|length| length >= limit);
        let waiter = if self.is_application { "the program" } else { "vkCmdCopyQueryPoolResults" };
        let complaint =
            |what: &str| format!("{waiter} waited {} for {what}", engine.watchdog.overrun());

        let is_orphaned =
            self.awaited.needs_earlier_work() && order.oldest_unfinished() >= self.horizon;
        if is_too_long(self.orphaned.length(is_orphaned, now)) {
            let last_chance = *self.last_chance.get_or_insert_with(|| order.next_ticket());
            if !order.can_any_run_before(last_chance) && !ready() {
                engine.lose(complaint(self.awaited.description()));
            }
            return;
        }

        // A copy of query results keeps a vigil of its own, which names the cause better.
        let is_settled_otherwise = is_orphaned || order.oldest_waits_for_queries();
        let stands_still =
            self.is_application && !is_settled_otherwise && !order.can_any_run_before(END);
        if is_too_long(self.standstill.length(stands_still, now)) && !ready() {
            self.standstill = Streak::default();
            let complaint = complaint(match order.oldest_unfinished() {
                END => self.awaited.description(),
                _ => "a submission that is itself waiting for a semaphore or an event",
            });
            let has_peer = order.waits_for_outside()
                || points.iter().any(TimelinePoint::may_be_signalled_outside);
            let rescuer = if has_peer {
                "the process or device that it shares with"
            } else {
                "another of its threads"
            };
            if !has_peer && cranepipe_host::is_only_application_thread() {
                engine.lose(complaint);
            } else if !engine.has_warned_of_wait.swap(true, Ordering::Relaxed) {
                cranepipe_host::print_message(format_args!(
                    "{complaint}; only {rescuer} can end the wait"
                ));
            }
        }
    }
}

//! Tells check mode what the host and the queues learn, from signals and waits, of each other's work.

use cranepipe_shader::check::tracking::{Clock, Position};

use crate::{Engine, TimelinePoint};

impl Engine {
    pub(crate) fn known_to_host(&self) -> Clock {
        self.tracker.as_ref().map(|tracker| tracker.host_clock()).unwrap_or_default()
    }

    /// What has finished once `point` is reached.
    fn known_at(&self, point: &TimelinePoint) -> Clock {
        match point.timeline.shared() {
            // Another process may have waited for anything.
            Some(_) => Clock::before_submission(self.order.next_ticket()),
            None => point.timeline.history.at(point.value),
        }
    }

    /// Call it when the program is told that `point` has been reached.
    pub fn host_sees(&self, point: &TimelinePoint) {
        if let Some(tracker) = &self.tracker {
            tracker.host_learns(self.known_at(point));
        }
    }

    pub(crate) fn host_sees_idle(&self, queue: usize) {
        if let Some(tracker) = &self.tracker {
            let end = Position::start_of(self.order.next_ticket());
            tracker.host_learns(tracker.clock_at(queue, end));
        }
    }

    /// Call it when the program learns that some work has finished, and it is not known which.
    pub fn host_sees_all_submitted(&self) {
        if let Some(tracker) = &self.tracker {
            tracker.host_learns(Clock::before_submission(self.order.next_ticket()));
        }
    }

    /// Orders the queue's further work after `known`, and after the signals of `waits`.
    pub(crate) fn queue_sees(&self, queue: usize, known: Clock, waits: &[TimelinePoint]) {
        if let Some(tracker) = &self.tracker {
            let clocks = waits.iter().map(|point| self.known_at(point));
            tracker.queue_learns(queue, clocks.fold(known, Clock::joined));
        }
    }

    /// Signals after the queue's work before `position`. Follow it with [`Self::notify`].
    pub(crate) fn signal_from_queue(
        &self,
        queue: usize,
        position: Position,
        points: &[TimelinePoint],
    ) {
        for TimelinePoint { timeline, value } in points {
            if let Some(tracker) = &self.tracker {
                timeline.history.note(*value, tracker.clock_at(queue, position));
            }
            timeline.raise(*value);
        }
    }
}

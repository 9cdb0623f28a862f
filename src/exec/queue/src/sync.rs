//! Fences, events and semaphores, each a thin layer over a timeline.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cranepipe_host::Purpose;
use smallvec::SmallVec;

use crate::shared_timeline::SharedTimeline;
use crate::{Engine, Payload, Timeline};

/// A value that a timeline is to reach.
#[derive(Clone, Debug)]
pub struct TimelinePoint {
    pub timeline: Arc<Timeline>,
    pub value: u64,
}

/// Few waits name more than this many.
pub type TimelinePoints = SmallVec<[TimelinePoint; 4]>;

impl TimelinePoint {
    pub fn is_reached(&self) -> bool {
        self.timeline.has_reached(self.value)
    }

    /// The timeline, if it has yet to get here and something outside the device could raise it.
    pub(crate) fn pending_outside(&self) -> Option<&SharedTimeline> {
        self.timeline.shared().filter(|_| !self.is_reached())
    }

    pub(crate) fn may_be_signalled_outside(&self) -> bool {
        self.pending_outside().is_some_and(SharedTimeline::may_have_other_holders)
    }
}

/// A fence or an event.
#[derive(Clone, Debug)]
pub struct Flag(Arc<Payload>);

impl Flag {
    pub fn new(is_set: bool) -> Self {
        Self(Arc::new(Payload::new(Purpose::Fence, is_set.into())))
    }

    pub fn payload(&self) -> &Payload {
        &self.0
    }

    pub fn is_set(&self) -> bool {
        self.point().is_reached()
    }

    pub fn set(&self, engine: &Engine) {
        engine.signal(&self.0.current(), 1);
    }

    pub fn reset(&self) {
        self.0.restore();
        self.0.current().reset();
    }

    /// The point that is reached while the flag is set.
    pub fn point(&self) -> TimelinePoint {
        TimelinePoint { timeline: self.0.current(), value: 1 }
    }
}

pub struct Semaphore(Payload);

impl Semaphore {
    pub fn binary() -> Self {
        Self(Payload::new(Purpose::BinarySemaphore, 0))
    }

    pub fn with_timeline(value: u64) -> Self {
        Self(Payload::new(Purpose::TimelineSemaphore, value))
    }

    pub fn payload(&self) -> &Payload {
        &self.0
    }

    pub fn is_binary(&self) -> bool {
        self.0.purpose() == Purpose::BinarySemaphore
    }

    pub fn timeline(&self) -> Arc<Timeline> {
        self.0.current()
    }

    /// What a wait that is submitted now waits for. A binary semaphore ignores `value`.
    pub fn wait_point(&self, value: u64) -> TimelinePoint {
        if !self.is_binary() {
            return TimelinePoint { timeline: self.timeline(), value };
        }
        let timeline = self.0.restore();
        let value = timeline.counters().binary_signals.load(Ordering::Relaxed);
        TimelinePoint { timeline, value }
    }

    /// What a signal that is submitted now reaches. A binary semaphore ignores `value`.
    pub fn signal_point(&self, value: u64) -> TimelinePoint {
        let timeline = self.timeline();
        let signals = &timeline.counters().binary_signals;
        let count = || signals.fetch_add(1, Ordering::Relaxed).wrapping_add(1);
        let value = if self.is_binary() { count() } else { value };
        TimelinePoint { timeline, value }
    }
}

//! Fences, events and semaphores, each a thin layer over a timeline.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Engine, Timeline};

/// A value that a timeline is to reach.
#[derive(Clone, Debug)]
pub struct TimelinePoint {
    pub timeline: Arc<Timeline>,
    pub value: u64,
}

impl TimelinePoint {
    pub fn is_reached(&self) -> bool {
        self.timeline.has_reached(self.value)
    }
}

/// A fence or an event.
#[derive(Clone, Debug)]
pub struct Flag(Arc<Timeline>);

impl Flag {
    pub fn new(is_set: bool) -> Self {
        Self(Arc::new(Timeline::new(is_set.into())))
    }

    pub fn is_set(&self) -> bool {
        self.0.has_reached(1)
    }

    pub fn set(&self, engine: &Engine) {
        engine.signal(&self.0, 1);
    }

    pub fn reset(&self) {
        self.0.reset();
    }

    /// The point that is reached while the flag is set.
    pub fn point(&self) -> TimelinePoint {
        TimelinePoint { timeline: self.0.clone(), value: 1 }
    }
}

pub struct Semaphore {
    timeline: Arc<Timeline>,
    /// For a binary semaphore, the signals submitted so far. Vulkan has a signal submitted before
    /// its wait, so a wait is for the latest of them.
    binary_signals: Option<AtomicU64>,
}

impl Semaphore {
    pub fn binary() -> Self {
        Self { timeline: Arc::default(), binary_signals: Some(AtomicU64::new(0)) }
    }

    pub fn with_timeline(value: u64) -> Self {
        Self { timeline: Arc::new(Timeline::new(value)), binary_signals: None }
    }

    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    /// What a wait that is submitted now waits for. A binary semaphore ignores `value`.
    pub fn wait_point(&self, value: u64) -> TimelinePoint {
        let count = self.binary_signals.as_ref();
        self.point(count.map_or(value, |count| count.load(Ordering::Relaxed)))
    }

    /// What a signal that is submitted now reaches. A binary semaphore ignores `value`.
    pub fn signal_point(&self, value: u64) -> TimelinePoint {
        let count = self.binary_signals.as_ref();
        self.point(count.map_or(value, |count| count.fetch_add(1, Ordering::Relaxed) + 1))
    }

    fn point(&self, value: u64) -> TimelinePoint {
        TimelinePoint { timeline: self.timeline.clone(), value }
    }
}

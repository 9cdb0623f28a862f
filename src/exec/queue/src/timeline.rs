//! The one primitive under fences, events and semaphores: a counter that threads wait on.

use std::sync::atomic::{AtomicU64, Ordering};

use cranepipe_shader::check::tracking::SignalHistory;

use crate::shared_timeline::SharedTimeline;

#[repr(C)]
#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub value: AtomicU64,
    /// For a binary semaphore, the signals submitted so far. Vulkan has a signal submitted before
    /// its wait, so a wait is for the latest of them.
    pub binary_signals: AtomicU64,
}

/// A counter that may be waited on before anything is due to signal it.
#[derive(Debug, Default)]
pub struct Timeline {
    own: Counters,
    /// Holds the counters instead, if other devices and processes can have the timeline too.
    shared: Option<Box<SharedTimeline>>,
    /// Empty outside check mode.
    pub(crate) history: SignalHistory,
}

impl Timeline {
    pub fn new(value: u64) -> Self {
        Self { own: Counters { value: value.into(), ..Counters::default() }, ..Self::default() }
    }

    pub(crate) fn sharing(shared: SharedTimeline) -> Self {
        Self { shared: Some(Box::new(shared)), ..Self::default() }
    }

    pub(crate) fn shared(&self) -> Option<&SharedTimeline> {
        self.shared.as_deref()
    }

    pub(crate) fn counters(&self) -> &Counters {
        self.shared().map_or(&self.own, SharedTimeline::counters)
    }

    pub fn value(&self) -> u64 {
        self.counters().value.load(Ordering::Acquire)
    }

    pub fn has_reached(&self, value: u64) -> bool {
        self.value() >= value
    }

    /// Raises the counter to at least `value`. Follow it with [`Engine::notify`](crate::Engine::notify).
    pub fn raise(&self, value: u64) {
        self.counters().value.fetch_max(value, Ordering::Release);
        if let Some(shared) = self.shared() {
            shared.wake();
        }
    }

    pub fn reset(&self) {
        if let Some(shared) = self.shared() {
            shared.promise(0);
        }
        self.counters().value.store(0, Ordering::Release);
    }
}

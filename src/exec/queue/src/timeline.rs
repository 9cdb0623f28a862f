//! The one primitive under fences, events and semaphores: a counter that threads wait on.

use std::sync::atomic::{AtomicU64, Ordering};

/// A counter that may be waited on before anything is due to signal it.
#[derive(Debug, Default)]
pub struct Timeline(AtomicU64);

impl Timeline {
    pub fn new(value: u64) -> Self {
        Self(AtomicU64::new(value))
    }

    pub fn value(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    pub fn has_reached(&self, value: u64) -> bool {
        self.value() >= value
    }

    /// Raises the counter to at least `value`. Follow it with [`Engine::notify`](crate::Engine::notify).
    pub fn raise(&self, value: u64) {
        self.0.fetch_max(value, Ordering::Release);
    }

    pub fn reset(&self) {
        self.0.store(0, Ordering::Release);
    }
}

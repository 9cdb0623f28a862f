//! The time that does not count towards a submission's time-out.

use std::time::{Duration, Instant};

use crate::sync::Mutex;

/// Runs while any thread is inside [`UntimedClock::count`].
#[derive(Default)]
pub(crate) struct UntimedClock(Mutex<State>);

#[derive(Default)]
struct State {
    threads: usize,
    running_since: Option<Instant>,
    total: Duration,
}

impl State {
    fn read(&self) -> Duration {
        self.total + self.running_since.map(|start| start.elapsed()).unwrap_or_default()
    }
}

impl UntimedClock {
    pub(crate) fn count<T>(&self, task: impl FnOnce() -> T) -> T {
        let mut state = self.0.lock();
        state.threads += 1;
        state.running_since.get_or_insert_with(Instant::now);
        drop(state);
        scopeguard::defer! {
            let mut state = self.0.lock();
            state.threads -= 1;
            if state.threads == 0 {
                state.total = state.read();
                state.running_since = None;
            }
        }
        task()
    }

    pub(crate) fn total(&self) -> Duration {
        self.0.lock().read()
    }
}

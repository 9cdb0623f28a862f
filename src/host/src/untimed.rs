//! The time that does not count towards a submission's time-out.

use std::cell::Cell;
use std::ptr;
use std::time::{Duration, Instant};

use crate::sync::Mutex;

thread_local! {
    /// The clock of the pool that this thread is working for, or null.
    static CURRENT: Cell<*const UntimedClock> = const { Cell::new(ptr::null()) };
}

/// Runs `task`, and stops the time-out's clock meanwhile if this thread is working for a pool.
/// The pool is found through the thread, since a running shader may compile a routine.
pub fn untimed<T>(task: impl FnOnce() -> T) -> T {
    // SAFETY: `UntimedClock::lend` borrows the clock for as long as it is the current one.
    match unsafe { CURRENT.get().as_ref() } {
        Some(clock) => clock.count(task),
        None => task(),
    }
}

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
    fn count<T>(&self, task: impl FnOnce() -> T) -> T {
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

    /// Makes this the clock that [`untimed`] finds during `task`.
    pub(crate) fn lend<T>(&self, task: impl FnOnce() -> T) -> T {
        let outer = CURRENT.replace(self);
        scopeguard::defer!(CURRENT.set(outer));
        task()
    }
}

//! The pool that this thread is working for.
//!
//! A running shader may compile a routine, and has no other way to reach its pool.

use std::cell::Cell;
use std::fmt::Display;
use std::ptr;

use crate::{Pool, print_message};

thread_local! {
    static CURRENT: Cell<*const Pool> = const { Cell::new(ptr::null()) };
}

/// Makes `pool` this thread's during `task`.
pub(crate) fn work_for<T>(pool: &Pool, task: impl FnOnce() -> T) -> T {
    let outer = CURRENT.replace(pool);
    scopeguard::defer!(CURRENT.set(outer));
    task()
}

fn with_pool<T>(task: impl FnOnce(Option<&Pool>) -> T) -> T {
    // SAFETY: `work_for` borrows the pool for as long as it is the current one.
    task(unsafe { CURRENT.get().as_ref() })
}

/// Runs `task`, and stops the time-out's clock meanwhile if this thread is working for a pool.
pub fn untimed<T>(task: impl FnOnce() -> T) -> T {
    with_pool(|pool| match pool {
        Some(pool) => pool.untimed.count(task),
        None => task(),
    })
}

/// Cancels the work that this thread is doing, and leaves the cause in [`Pool::failure`].
pub fn fail_work(cause: impl Display) {
    with_pool(|pool| match pool {
        Some(pool) => pool.fail(cause.to_string()),
        None => print_message(cause),
    });
}

pub fn is_work_cancelled() -> bool {
    with_pool(|pool| pool.is_some_and(Pool::is_cancelled))
}

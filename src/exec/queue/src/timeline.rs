//! The one primitive under fences, events, semaphores and query availability: a counter that
//! threads wait on, with device loss waking them all.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use cranepipe_host::sync::{Condvar, Mutex};
use cranepipe_host::{Pool, spin_until};

use crate::transfer::DecodedImages;
use crate::watchdog::{Verdict, Watchdog};

/// The device is lost, and runs nothing more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceLost;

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

    /// Raises the counter to at least `value`. Follow it with [`Engine::notify`].
    pub fn raise(&self, value: u64) {
        self.0.fetch_max(value, Ordering::Release);
    }

    pub fn reset(&self) {
        self.0.store(0, Ordering::Release);
    }
}

/// What the queues of one device share with each other and with the application's threads.
pub struct Engine {
    pub pool: Pool,
    pub(crate) watchdog: Watchdog,
    pub decoded_images: DecodedImages,
    lost: AtomicBool,
    lock: Mutex<()>,
    changed: Condvar,
}

impl Engine {
    pub fn new(pool: Pool) -> Self {
        Self {
            pool,
            watchdog: Watchdog::from_settings(),
            decoded_images: DecodedImages::default(),
            lost: AtomicBool::new(false),
            lock: Mutex::new(()),
            changed: Condvar::new(),
        }
    }

    /// Wakes every waiter, to look again at its condition.
    pub fn notify(&self) {
        // Taking the lock waits out a thread that has tested its condition but is not yet asleep.
        drop(self.lock.lock());
        self.changed.notify_all();
    }

    pub fn signal(&self, timeline: &Timeline, value: u64) {
        timeline.raise(value);
        self.notify();
    }

    /// Waits until `ready` holds, and says whether it did within `timeout`.
    ///
    /// Waiters also keep the watchdog's clock, which therefore needs no thread.
    pub fn wait(&self, timeout: Duration, ready: impl Fn() -> bool) -> Result<bool, DeviceLost> {
        self.wait_for(timeout, &ready)
    }

    pub fn wait_forever(&self, ready: impl Fn() -> bool) -> Result<(), DeviceLost> {
        self.wait_for(Duration::MAX, &ready).map(drop)
    }

    fn wait_for(&self, timeout: Duration, ready: &dyn Fn() -> bool) -> Result<bool, DeviceLost> {
        let is_over = || ready() || self.is_lost();
        if !is_over() {
            let deadline = Instant::now().checked_add(timeout);
            if !timeout.is_zero() {
                spin_until(is_over);
            }
            while !is_over() {
                self.watch();
                let now = Instant::now();
                let left = deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(now));
                if left.is_zero() {
                    break;
                }
                let mut guard = self.lock.lock();
                if !is_over() {
                    self.changed.wait_for(&mut guard, left.min(self.watchdog.period()));
                }
            }
        }
        self.status().map(|()| ready())
    }

    fn watch(&self) {
        match self.watchdog.verdict(&self.pool) {
            Verdict::InTime => {}
            // The queue's thread reports the loss once it is back, since it knows what it ran.
            Verdict::Late => self.pool.cancel(),
            Verdict::Stuck => self.lose(self.watchdog.complaint()),
        }
    }

    pub fn is_lost(&self) -> bool {
        self.lost.load(Ordering::Acquire)
    }

    pub fn status(&self) -> Result<(), DeviceLost> {
        if self.is_lost() { Err(DeviceLost) } else { Ok(()) }
    }

    /// Loses the device, with one message however often it is called.
    pub fn lose(&self, cause: impl Display) {
        let guard = self.lock.lock();
        if !self.is_lost() {
            cranepipe_host::print_message(format_args!("device lost: {cause}"));
            self.lost.store(true, Ordering::Release);
        }
        drop(guard);
        self.shut_down();
    }

    /// Stops all work and all waits, without a message.
    pub fn shut_down(&self) {
        self.lost.store(true, Ordering::Release);
        self.pool.cancel();
        self.notify();
    }
}

//! What a device's queues share with each other and with the application's threads: waiting and
//! waking, and the loss of the device, which ends all waits.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cranepipe_host::sync::{Condvar, Mutex};
use cranepipe_host::{Pool, spin_until};
use cranepipe_memory::{Allocation, ImageView, SetGate};
use cranepipe_shader::check::tracking::Tracker;

use crate::freed_memory::FreedMemory;
use crate::order::{Obstacle, Order, Ticket};
use crate::vigil::Vigil;
use crate::watchdog::{Verdict, Watchdog};
use crate::{Awaited, Timeline, TimelinePoint};

/// Programs spell "no time limit" in many ways, all of them longer than a year.
pub(crate) const ENDLESS: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// A sleep on a shared timeline misses all else: this long for the loss of the device or of a peer.
const SHARED_SLEEP: Duration = Duration::from_millis(50);
/// And this long for the other timelines of the same wait.
const SHARED_SLEEP_AMONG_OTHERS: Duration = Duration::from_millis(1);

/// The device is lost, and runs nothing more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceLost;

pub struct Engine {
    pub pool: Pool,
    pub set_gate: SetGate,
    /// Whether depth may leave the range from zero to one.
    pub allows_any_depth: bool,
    /// In check mode, knows what orders the device's commands.
    pub tracker: Option<Arc<Tracker>>,
    pub(crate) watchdog: Watchdog,
    pub(crate) order: Order,
    pub(crate) freed_memory: FreedMemory,
    /// Whether any view could write a compressed image's blocks. Few programs have one.
    pub(crate) has_block_views: AtomicBool,
    pub(crate) has_warned_of_wait: AtomicBool,
    lost: AtomicBool,
    lock: Mutex<()>,
    changed: Condvar,
}

impl Engine {
    pub fn new(pool: Pool) -> Self {
        Self {
            pool,
            set_gate: SetGate::default(),
            allows_any_depth: false,
            tracker: None,
            watchdog: Watchdog::from_settings(),
            order: Order::default(),
            freed_memory: FreedMemory::default(),
            has_block_views: AtomicBool::new(false),
            has_warned_of_wait: AtomicBool::new(false),
            lost: AtomicBool::new(false),
            lock: Mutex::new(()),
            changed: Condvar::default(),
        }
    }

    /// Takes note of a new view, before any command can name it.
    pub fn add_view(&self, view: &ImageView) {
        if view.can_write_blocks() {
            self.has_block_views.store(true, Ordering::Relaxed);
        }
    }

    /// Keeps memory that is being freed until the work submitted so far, which may hold its device
    /// addresses, has finished.
    pub fn keep_for_submitted_work(&self, allocation: Arc<Allocation>) {
        self.freed_memory.keep(allocation, &self.order);
    }

    /// Wakes every waiter, to look again at its condition.
    pub fn notify(&self) {
        // Taking the lock waits out a thread that has tested its condition but is not yet asleep.
        drop(self.lock.lock());
        self.changed.notify_all();
    }

    /// Signals from the host.
    pub fn signal(&self, timeline: &Timeline, value: u64) {
        if let Some(tracker) = &self.tracker {
            timeline.history.note(value, tracker.host_clock());
        }
        timeline.raise(value);
        self.notify();
    }

    /// Says whether `ready` holds. A program that only polls must still see a time-out.
    pub fn poll(&self, ready: impl Fn() -> bool) -> Result<bool, DeviceLost> {
        self.sleep_until(Duration::ZERO, &ready, &mut || {})
    }

    /// Makes the application wait until `ready` holds, and says whether it did within `timeout`.
    pub fn wait_for(
        &self,
        awaited: Awaited,
        timeout: Duration,
        ready: impl Fn() -> bool,
    ) -> Result<bool, DeviceLost> {
        self.wait_for_points(awaited, timeout, &[], ready)
    }

    /// As [`Self::wait_for`], where `ready` depends on `points`, which another process may signal.
    pub fn wait_for_points(
        &self,
        awaited: Awaited,
        timeout: Duration,
        points: &[TimelinePoint],
        ready: impl Fn() -> bool,
    ) -> Result<bool, DeviceLost> {
        let mut vigil = (timeout >= ENDLESS).then(|| Vigil::of_application(awaited, &self.order));
        self.sleep_on_points(timeout, points, &ready, &mut || {
            if let Some(vigil) = &mut vigil {
                vigil.review(self, points, &ready);
            }
        })
    }

    pub fn wait_until(&self, awaited: Awaited, ready: impl Fn() -> bool) -> Result<(), DeviceLost> {
        self.wait_for(awaited, Duration::MAX, ready).map(drop)
    }

    /// Makes a queue wait, and lets the other queues go ahead meanwhile.
    pub(crate) fn wait_out(&self, queue: usize, obstacle: Obstacle) -> Result<(), DeviceLost> {
        let ticket = self.order.set_obstacle(queue, Some(obstacle.clone()));
        self.notify();
        let is_gone = || obstacle.is_gone();
        // The application may signal a semaphore or an event at any time, but never writes a query.
        let mut vigil =
            matches!(obstacle, Obstacle::Queries(..)).then(|| Vigil::of_query_copy(ticket));
        let outcome = self.sleep_on_points(Duration::MAX, obstacle.points(), &is_gone, &mut || {
            if let Some(vigil) = &mut vigil {
                vigil.review(self, &[], &is_gone);
            }
        });
        self.order.set_obstacle(queue, None);
        outcome.map(drop)
    }

    /// Waits until the submission with `ticket` may start.
    ///
    /// A shader ahead of it may be spinning on memory that this very submission will write. So one
    /// that goes for a while without starting any new piece of work is overtaken.
    pub(crate) fn wait_for_turn(&self, ticket: Ticket) -> Result<(), DeviceLost> {
        let mut last_seen = None;
        let mut last_time = Duration::ZERO;
        let mut stalled = Duration::ZERO;
        let mut overtake_if_stalled = || {
            let Some(ahead) = self.order.ahead_of(ticket) else { return };
            let seen = Some((ahead, self.pool.progress()));
            let time = self.watchdog.now(&self.pool);
            // One long sleep, as in a debugger, says nothing about the shader.
            let step = (time - last_time).min(self.watchdog.period());
            stalled = if seen == last_seen { stalled + step } else { Duration::ZERO };
            last_seen = seen;
            last_time = time;
            if stalled >= self.watchdog.patience() {
                self.order.overtake(ahead);
                self.notify();
            }
        };
        let is_turn = || self.order.ahead_of(ticket).is_none();
        if is_turn() {
            return Ok(());
        }
        self.sleep_until(Duration::MAX, &is_turn, &mut overtake_if_stalled).map(drop)
    }

    /// Waits until `ready` holds, and says whether it did within `timeout`. Calls `on_waking` at
    /// least once in each of the watchdog's periods.
    ///
    /// Waiters also keep the watchdog's clock, which therefore needs no thread.
    pub(crate) fn sleep_until(
        &self,
        timeout: Duration,
        ready: &dyn Fn() -> bool,
        on_waking: &mut dyn FnMut(),
    ) -> Result<bool, DeviceLost> {
        self.sleep_on_points(timeout, &[], ready, on_waking)
    }

    fn sleep_on_points(
        &self,
        timeout: Duration,
        points: &[TimelinePoint],
        ready: &dyn Fn() -> bool,
        on_waking: &mut dyn FnMut(),
    ) -> Result<bool, DeviceLost> {
        let is_over = || ready() || self.is_lost();
        if !is_over() {
            let deadline = Instant::now().checked_add(timeout);
            if !timeout.is_zero() {
                spin_until(is_over);
            }
            while !is_over() {
                self.watch();
                self.watch_peers(points);
                on_waking();
                let now = Instant::now();
                let left = deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(now));
                if left.is_zero() {
                    break;
                }
                self.sleep(left.min(self.watchdog.period()), points, &is_over);
            }
        }
        self.status().map(|()| ready())
    }

    /// Sleeps once, for at most `time`. No other process can reach the condition variable.
    fn sleep(&self, time: Duration, points: &[TimelinePoint], is_over: &dyn Fn() -> bool) {
        let outside = points.iter().find_map(|point| Some((point.pending_outside()?, point.value)));
        if let Some((timeline, value)) = outside {
            let longest = if points.len() == 1 { SHARED_SLEEP } else { SHARED_SLEEP_AMONG_OTHERS };
            return timeline.sleep(value, time.min(longest));
        }
        let mut guard = self.lock.lock();
        if !is_over() {
            self.changed.wait_for(&mut guard, time);
        }
    }

    fn watch_peers(&self, points: &[TimelinePoint]) {
        let mut timelines = points.iter().filter_map(TimelinePoint::pending_outside);
        if timelines.any(|timeline| timeline.is_abandoned()) {
            self.lose("a process or device that shares a fence or a semaphore ended before it signalled what it had submitted");
        }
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

//! A parallel loop over chunks, in which the caller works beside the worker threads.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::helpers::{Helpers, Job};
use crate::sync::Mutex;
use crate::untimed::UntimedClock;
use crate::worker::{MIN_SCRATCH_SIZE, Scratch};
use crate::{DriverFloatMode, Pages, Worker, current};

/// One device's handle on the process's worker threads, with that device's cancel flag.
///
/// The threads start at the first loop that can use them, and are joined when the last pool goes.
/// Any number of threads may run loops at once.
pub struct Pool {
    helpers: Arc<Helpers>,
    pub(crate) cancel: AtomicU32,
    /// Whether any work has started since [`Pool::progress`] was last read.
    has_progressed: AtomicBool,
    progress: AtomicU64,
    /// Scratch for the threads that call in, which have none of their own.
    spare_scratch: Mutex<Vec<Scratch>>,
    pub(crate) untimed: UntimedClock,
    failure: OnceLock<String>,
}

thread_local! {
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
}

/// While this lives, the thread that made it runs every chunk of its loops itself, in order.
pub struct Alone {
    was_alone: bool,
}

impl Alone {
    pub fn begin() -> Self {
        Self { was_alone: IS_ALONE.replace(true) }
    }
}

impl Drop for Alone {
    fn drop(&mut self) {
        IS_ALONE.set(self.was_alone);
    }
}

impl Pool {
    /// A pool on the shared threads, as many as `CRANEPIPE_THREADS` says.
    pub fn shared() -> Self {
        Self::on(Helpers::shared())
    }

    /// A pool with threads of its own. The count includes the caller.
    pub fn with_threads(threads: usize) -> Self {
        Self::on(Arc::new(Helpers::new(threads.max(1))))
    }

    fn on(helpers: Arc<Helpers>) -> Self {
        Self {
            helpers,
            cancel: AtomicU32::new(0),
            has_progressed: AtomicBool::new(false),
            progress: AtomicU64::new(0),
            spare_scratch: Mutex::default(),
            untimed: UntimedClock::default(),
            failure: OnceLock::new(),
        }
    }

    /// The number of workers, the caller included. Every [`Worker::index`] is below it.
    pub fn threads(&self) -> usize {
        self.helpers.threads()
    }

    /// Calls `task(worker, chunk)` for each chunk in `0..chunks`, and returns when all are done.
    ///
    /// Chunks start in increasing order, under the driver's floating-point mode. Within one call
    /// no two threads have the same worker index, and the caller's is 0. A single chunk runs on the
    /// caller and wakes nobody. After [`Pool::cancel`], chunks that have not started are skipped.
    /// A panic in any worker resumes on the caller.
    pub fn for_each(&self, chunks: usize, task: impl Fn(&mut Worker<'_>, usize) + Sync) {
        self.run(chunks, &task);
    }

    /// As [`Pool::for_each`], giving the results in chunk order. Cancelling skips none of them.
    pub fn map<T: Send>(&self, chunks: usize, task: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let results: Vec<_> = (0..chunks).map(|_| Mutex::new(None)).collect();
        self.for_each(chunks, |_, chunk| *results[chunk].lock() = Some(task(chunk)));
        let results = results.into_iter().map(Mutex::into_inner).enumerate();
        results.map(|(chunk, result)| result.unwrap_or_else(|| task(chunk))).collect()
    }

    /// Runs `task` on the caller alone, as worker 0.
    pub fn on_caller<T>(&self, task: impl FnOnce(&mut Worker<'_>) -> T) -> T {
        let _mode = DriverFloatMode::enter();
        self.note_progress();
        let mut scratch = self.spare_scratch.lock().pop().unwrap_or_default();
        let result = task(&mut Worker::new(0, &self.cancel, &mut scratch));
        self.spare_scratch.lock().push(scratch);
        result
    }

    /// Whether the system would now give every worker `size` bytes of scratch. Asking beforehand
    /// turns what would be a lost device into an error that the application can handle.
    pub fn can_have_scratch(&self, size: usize) -> bool {
        if size <= MIN_SCRATCH_SIZE {
            return true;
        }
        // All are held at once, as they would be in a dispatch.
        let trial: Option<Vec<Pages>> = (0..self.threads()).map(|_| Pages::new(size)).collect();
        trial.is_some()
    }

    /// Runs a submission, in which [`untimed`](crate::untimed) adds to this pool's total, and
    /// [`fail_work`](crate::fail_work) cancels this pool.
    pub fn timed<T>(&self, submission: impl FnOnce() -> T) -> T {
        current::work_for(self, submission)
    }

    /// All the time so far that this pool's submissions and helpers spent inside [`untimed`](crate::untimed).
    pub fn untimed_total(&self) -> Duration {
        self.untimed.total()
    }

    /// A number that changes from one reading to the next if a loop or a chunk started in between.
    pub fn progress(&self) -> u64 {
        let step = self.has_progressed.swap(false, Ordering::Relaxed).into();
        self.progress.fetch_add(step, Ordering::Relaxed) + step
    }

    /// Nearly always this only reads, so that the workers do not fight over the cache line.
    #[inline]
    pub(crate) fn note_progress(&self) {
        if !self.has_progressed.load(Ordering::Relaxed) {
            self.has_progressed.store(true, Ordering::Relaxed);
        }
    }

    /// Makes generated code leave its loops, and skips all further chunks. It is never undone.
    pub fn cancel(&self) {
        self.cancel.store(1, Ordering::Relaxed);
    }

    pub(crate) fn fail(&self, cause: String) {
        self.failure.get_or_init(|| cause);
        // Whoever sees the cancellation must see its cause too.
        self.cancel.store(1, Ordering::Release);
    }

    /// Why the pool's own work cancelled it, if it did.
    pub fn failure(&self) -> Option<&str> {
        std::sync::atomic::fence(Ordering::Acquire);
        self.failure.get().map(String::as_str)
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed) != 0
    }

    fn run(&self, chunks: usize, task: &(dyn Fn(&mut Worker<'_>, usize) + Sync)) {
        let job = Job::new(chunks, task, self);
        self.on_caller(|worker| self.helpers.run(job, worker, IS_ALONE.get()));
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::sync::Barrier;
    use std::sync::atomic::AtomicUsize;

    use super::*;
    use crate::untimed;

    #[test]
    fn every_chunk_runs_once_with_many_callers() {
        let pool = Pool::with_threads(3);
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    for chunks in 0..100 {
                        let runs: Vec<_> = (0..chunks).map(|_| AtomicUsize::new(0)).collect();
                        pool.for_each(chunks, |_, chunk| {
                            runs[chunk].fetch_add(1, Ordering::Relaxed);
                        });
                        assert!(runs.into_iter().all(|count| count.into_inner() == 1));
                    }
                });
            }
        });
    }

    #[test]
    fn all_workers_take_part_under_their_own_index() {
        let pool = Pool::with_threads(4);
        let barrier = Barrier::new(4);
        let seen = AtomicUsize::new(0);
        pool.for_each(4, |worker, _| {
            barrier.wait();
            seen.fetch_or(1 << worker.index(), Ordering::Relaxed);
        });
        assert_eq!(seen.into_inner(), 0b1111);
    }

    #[test]
    fn a_helper_panic_reaches_the_caller_and_the_pool_survives() {
        let pool = Pool::with_threads(2);
        let barrier = Barrier::new(2);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            pool.for_each(2, |worker, _| {
                barrier.wait();
                assert_eq!(worker.index(), 0);
            });
        }));
        assert!(outcome.is_err());
        assert_eq!(pool.map(3, |chunk| chunk * 2), [0, 2, 4]);
    }

    #[test]
    fn only_a_pools_own_workers_stop_its_clock() {
        const PAUSE: Duration = Duration::from_millis(2);
        let pool = Pool::with_threads(2);
        let barrier = Barrier::new(2);
        let pause = || untimed(|| std::thread::sleep(PAUSE));
        for index in [0, 1] {
            let before = pool.untimed_total();
            let task = |worker: &mut Worker<'_>, _| {
                barrier.wait();
                if worker.index() == index {
                    pause();
                }
            };
            pool.timed(|| pool.for_each(2, task));
            assert!(pool.untimed_total() >= before + PAUSE);
        }
        let before = pool.untimed_total();
        pause();
        Pool::with_threads(1).timed(pause);
        assert_eq!(pool.untimed_total(), before);
    }

    #[test]
    fn a_failure_on_any_worker_cancels_its_pool_and_no_other() {
        let bystander = Pool::with_threads(1);
        for index in [0, 1] {
            let pool = Pool::with_threads(2);
            let barrier = Barrier::new(2);
            let task = |worker: &mut Worker<'_>, _| {
                barrier.wait();
                if worker.index() == index {
                    crate::fail_work("the cause");
                }
            };
            bystander.timed(|| pool.timed(|| pool.for_each(2, task)));
            assert!(pool.is_cancelled());
            assert_eq!(pool.failure(), Some("the cause"));
        }
        assert!(!bystander.is_cancelled());
    }

    #[test]
    fn cancelling_skips_the_remaining_chunks() {
        let pool = Pool::with_threads(1);
        let runs = AtomicUsize::new(0);
        pool.for_each(10, |_, _| {
            runs.fetch_add(1, Ordering::Relaxed);
            pool.cancel();
        });
        assert_eq!(runs.into_inner(), 1);
    }
}

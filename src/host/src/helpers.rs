//! The threads that help callers with their loops, and how loops are handed to them.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::JoinHandle;

use crate::sync::{Condvar, Mutex, PerProcess};
use crate::worker::{Scratch, Worker};
use crate::{Pool, process_id, settings, spawn_thread, spin_until};

type Task<'a> = &'a (dyn Fn(&mut Worker<'_>, usize) + Sync);

/// One parallel loop. It lives on its caller's stack.
pub(crate) struct Job<'a> {
    task: Task<'a>,
    pool: &'a Pool,
    chunks: usize,
    next_chunk: CacheLine<AtomicUsize>,
    /// The helpers that hold a reference to this job.
    helping: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Keeps a counter that all threads hammer away from the fields that they only read.
#[repr(align(64))]
#[derive(Default)]
struct CacheLine<T>(T);

impl<'a> Job<'a> {
    pub(crate) fn new(chunks: usize, task: Task<'a>, pool: &'a Pool) -> Self {
        Self {
            task,
            pool,
            chunks,
            next_chunk: CacheLine::default(),
            helping: AtomicUsize::new(0),
            panic: Mutex::new(None),
        }
    }

    fn has_work(&self) -> bool {
        self.next_chunk.0.load(Ordering::Relaxed) < self.chunks
    }

    fn work(&self, worker: &mut Worker<'_>) {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            while !worker.is_cancelled() {
                let chunk = self.next_chunk.0.fetch_add(1, Ordering::Relaxed);
                if chunk >= self.chunks {
                    break;
                }
                self.pool.note_progress();
                (self.task)(worker, chunk);
            }
        }));
        // After a panic or a cancellation, nobody else should start a chunk either.
        self.next_chunk.0.fetch_max(self.chunks, Ordering::Relaxed);
        if let Err(payload) = outcome {
            self.panic.lock().get_or_insert(payload);
        }
    }
}

/// Where callers post jobs and helpers look for them.
#[derive(Default)]
struct Board {
    state: Mutex<BoardState>,
    /// Counts postings, so that a helper can poll without the lock.
    postings: CacheLine<AtomicUsize>,
    posted: Condvar,
    left: Condvar,
}

#[derive(Default)]
struct BoardState {
    jobs: Vec<PostedJob>,
    closed: bool,
}

/// A job that stays valid while it is on the board, or while its `helping` count is not zero.
struct PostedJob(*const Job<'static>);

// SAFETY: `Job` is `Sync`.
unsafe impl Send for PostedJob {}

impl Board {
    fn help(&self, index: usize) {
        let mut scratch = Scratch::default();
        while let Some(job) = self.take_job() {
            // SAFETY: `take_job` counted us in, and the caller waits until we count ourselves out.
            let job = unsafe { &*job.0 };
            job.pool.timed(|| job.work(&mut Worker::new(index, &job.pool.cancel, &mut scratch)));
            let state = self.state.lock();
            job.helping.fetch_sub(1, Ordering::Release);
            drop(state);
            self.left.notify_all();
        }
    }

    /// Waits for a job with chunks left, and joins it. `None` means that the pool is closing.
    fn take_job(&self) -> Option<PostedJob> {
        let mut state = self.state.lock();
        while !state.closed {
            // SAFETY: we hold the lock, so these jobs stay on the board.
            let mut jobs = state.jobs.iter().map(|job| unsafe { &*job.0 });
            if let Some(job) = jobs.find(|job| job.has_work()) {
                job.helping.fetch_add(1, Ordering::Relaxed);
                return Some(PostedJob(job));
            }
            let seen = self.postings.0.load(Ordering::Relaxed);
            let has_news = || self.postings.0.load(Ordering::Relaxed) != seen;
            drop(state);
            spin_until(has_news);
            state = self.state.lock();
            if !has_news() {
                self.posted.wait(&mut state);
            }
        }
        None
    }

    fn post(&self, change: impl FnOnce(&mut BoardState)) {
        let mut state = self.state.lock();
        change(&mut state);
        self.postings.0.fetch_add(1, Ordering::Relaxed);
    }
}

pub(crate) struct Helpers {
    threads: usize,
    process: u32,
    board: Arc<Board>,
    started: OnceLock<Vec<JoinHandle<()>>>,
}

impl Helpers {
    pub(crate) fn new(threads: usize) -> Self {
        Self { threads, process: process_id(), board: Arc::default(), started: OnceLock::new() }
    }

    pub(crate) fn shared() -> Arc<Self> {
        static SHARED: PerProcess<Mutex<Weak<Helpers>>> = PerProcess::new(Mutex::default);
        let mut shared = SHARED.lock();
        shared.upgrade().unwrap_or_else(|| {
            let helpers = Arc::new(Self::new(settings::thread_count()));
            *shared = Arc::downgrade(&helpers);
            helpers
        })
    }

    /// Threads do not follow a `fork`.
    fn are_in_this_process(&self) -> bool {
        self.process == process_id()
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    pub(crate) fn run(&self, job: Job<'_>, caller: &mut Worker<'_>, is_alone: bool) {
        if job.chunks > 1 && self.threads > 1 && !is_alone {
            self.share(&job, caller);
        } else {
            job.work(caller);
        }
        if let Some(payload) = job.panic.into_inner() {
            resume_unwind(payload);
        }
    }

    fn share(&self, job: &Job<'_>, caller: &mut Worker<'_>) {
        let board = &self.board;
        let pointer = std::ptr::from_ref(job).cast::<Job<'static>>();
        self.started.get_or_init(|| self.start());
        board.post(|state| state.jobs.push(PostedJob(pointer)));
        for _ in 1..job.chunks.min(self.threads) {
            board.posted.notify_one();
        }
        job.work(caller);

        board.state.lock().jobs.retain(|posted| posted.0 != pointer);
        let is_alone = || job.helping.load(Ordering::Acquire) == 0;
        spin_until(is_alone);
        // Taking the lock also waits out a helper that is still inside its `fetch_sub`.
        let mut state = board.state.lock();
        while !is_alone() {
            board.left.wait(&mut state);
        }
    }

    /// If the system refuses a thread, the others do its share.
    fn start(&self) -> Vec<JoinHandle<()>> {
        let spawn = |index| {
            let board = self.board.clone();
            spawn_thread(&format!("cranepipe-{index}"), move || board.help(index)).ok()
        };
        (1..self.threads).map_while(spawn).collect()
    }
}

impl Drop for Helpers {
    fn drop(&mut self) {
        if !self.are_in_this_process() {
            std::mem::forget(self.started.take());
            return;
        }
        self.board.post(|state| state.closed = true);
        self.board.posted.notify_all();
        for thread in self.started.take().into_iter().flatten() {
            // Helpers catch every panic, so there is no error to pass on.
            let _ = thread.join();
        }
    }
}

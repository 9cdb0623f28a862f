//! A queue: submissions in order, and the thread that runs them.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;

use cranepipe_draw::Renderer;
use cranepipe_host::sync::{Condvar, Mutex};
use cranepipe_host::{spawn_thread, spin_until};
use smallvec::SmallVec;

use crate::replay::replay;
use crate::{DeviceLost, Engine, FinishedList, Timeline, TimelinePoint};

pub const QUEUE_COUNT: usize = 4;

#[derive(Default)]
pub struct Submission {
    pub waits: SmallVec<[TimelinePoint; 1]>,
    pub command_lists: SmallVec<[Arc<FinishedList>; 2]>,
    /// Runs after the commands and before the signals. Presentation is done this way.
    pub callback: Option<Box<dyn FnOnce() + Send>>,
    pub signals: SmallVec<[TimelinePoint; 2]>,
}

pub struct Queue {
    shared: Arc<Shared>,
    /// Started by the first submission that needs it.
    thread: Mutex<Option<JoinHandle<()>>>,
}

struct Shared {
    engine: Arc<Engine>,
    index: usize,
    pending: Mutex<VecDeque<Submission>>,
    arrived: Condvar,
    submitted: AtomicU64,
    completed: Timeline,
}

impl Queue {
    /// `index` is below [`QUEUE_COUNT`], and unique on this engine.
    pub fn new(engine: Arc<Engine>, index: usize) -> Self {
        let shared = Shared {
            engine,
            index,
            pending: Mutex::default(),
            arrived: Condvar::new(),
            submitted: AtomicU64::new(0),
            completed: Timeline::default(),
        };
        Self { shared: Arc::new(shared), thread: Mutex::default() }
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.shared.engine
    }

    pub fn submit(&self, submission: Submission) -> Result<(), DeviceLost> {
        let shared = &self.shared;
        shared.engine.status()?;
        if self.is_idle() && submission.only_signals() {
            for point in &submission.signals {
                point.timeline.raise(point.value);
            }
            shared.engine.notify();
            return Ok(());
        }
        let mut pending = shared.pending.lock();
        pending.push_back(submission);
        shared.submitted.fetch_add(1, Ordering::Relaxed);
        drop(pending);
        shared.arrived.notify_one();
        self.start_thread()
    }

    fn start_thread(&self) -> Result<(), DeviceLost> {
        let mut thread = self.thread.lock();
        if thread.is_none() {
            let shared = self.shared.clone();
            match spawn_thread("cranepipe-queue", move || shared.serve()) {
                Ok(started) => *thread = Some(started),
                Err(error) => self.engine().lose(format_args!("cannot start a thread: {error}")),
            }
        }
        self.engine().status()
    }

    fn is_idle(&self) -> bool {
        self.shared.completed.has_reached(self.shared.submitted.load(Ordering::Relaxed))
    }

    pub fn wait_idle(&self) -> Result<(), DeviceLost> {
        self.engine().wait_forever(|| self.is_idle())
    }
}

/// Queues go only with their device, so this abandons whatever the device is still doing.
impl Drop for Queue {
    fn drop(&mut self) {
        self.engine().shut_down();
        let pending = self.shared.pending.lock();
        // This ends the thread's polling at once.
        self.shared.submitted.fetch_add(1, Ordering::Relaxed);
        drop(pending);
        self.shared.arrived.notify_one();
        if let Some(thread) = self.thread.get_mut().take() {
            // The thread catches every panic, so there is no error to pass on.
            let _ = thread.join();
        }
    }
}

impl Submission {
    /// Whether there is nothing to run or wait for, so that no other thread is needed.
    fn only_signals(&self) -> bool {
        self.callback.is_none()
            && self.command_lists.iter().all(|list| list.list().commands.is_empty())
            && self.waits.iter().all(TimelinePoint::is_reached)
    }
}

impl Shared {
    fn serve(&self) {
        let mut renderer = Renderer::default();
        while let Some(submission) = self.next() {
            if catch_unwind(AssertUnwindSafe(|| self.run(submission, &mut renderer))).is_err() {
                self.engine.lose("the driver failed while running a submission");
            }
        }
    }

    fn next(&self) -> Option<Submission> {
        spin_until(|| self.submitted.load(Ordering::Relaxed) > self.completed.value());
        let mut pending = self.pending.lock();
        while !self.engine.is_lost() {
            if let Some(submission) = pending.pop_front() {
                return Some(submission);
            }
            self.arrived.wait(&mut pending);
        }
        None
    }

    fn run(&self, submission: Submission, renderer: &mut Renderer) -> Result<(), DeviceLost> {
        let Submission { waits, command_lists, callback, signals } = submission;
        if !waits.is_empty() {
            self.engine.wait_forever(|| waits.iter().all(TimelinePoint::is_reached))?;
        }
        replay(&self.engine, self.index, renderer, &command_lists)?;
        // Letting go first means that a command buffer can reuse its list once it is signalled.
        drop(command_lists);
        if let Some(callback) = callback {
            callback();
        }
        for point in &signals {
            point.timeline.raise(point.value);
        }
        self.engine.signal(&self.completed, self.completed.value() + 1);
        Ok(())
    }
}

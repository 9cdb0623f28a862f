//! A queue: submissions in order, and the thread that runs them.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use cranepipe_draw::Renderer;
use cranepipe_host::sync::{Condvar, Mutex};
use cranepipe_host::{spawn_thread, spin_until};
use cranepipe_shader::check::tracking::{self, Clock, Position};
use smallvec::SmallVec;

use crate::order::{END, Obstacle, Ticket};
use crate::replay::replay;
use crate::{Awaited, DeviceLost, Engine, FinishedList, TimelinePoint};

pub const QUEUE_COUNT: usize = tracking::QUEUE_COUNT;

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

struct Pending {
    ticket: Ticket,
    submission: Submission,
    /// What the host knew to have finished when it submitted this.
    known: Clock,
}

struct Shared {
    engine: Arc<Engine>,
    index: usize,
    /// The submissions that the thread has yet to take.
    pending: Mutex<VecDeque<Pending>>,
    arrived: Condvar,
    /// Whether any submission is unfinished. It changes only while `pending` is locked.
    is_busy: AtomicBool,
}

impl Queue {
    /// `index` is below [`QUEUE_COUNT`], and unique on this engine.
    pub fn new(engine: Arc<Engine>, index: usize) -> Self {
        let shared = Shared {
            engine,
            index,
            pending: Mutex::default(),
            arrived: Condvar::new(),
            is_busy: AtomicBool::new(false),
        };
        Self { shared: Arc::new(shared), thread: Mutex::default() }
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.shared.engine
    }

    pub fn submit(&self, submission: Submission) -> Result<(), DeviceLost> {
        let shared = &self.shared;
        shared.engine.status()?;
        let order = &shared.engine.order;
        let known = shared.engine.known_to_host();
        if submission.only_signals() && self.could_start(&submission) {
            shared.engine.queue_sees(shared.index, known, &submission.waits);
            let end = Position::start_of(order.next_ticket());
            shared.engine.signal_from_queue(shared.index, end, &submission.signals);
            shared.engine.notify();
            return Ok(());
        }
        for point in &submission.signals {
            if let Some(timeline) = point.timeline.shared() {
                timeline.promise(point.value);
            }
        }
        let mut pending = shared.pending.lock();
        let ticket = order.take_ticket();
        pending.push_back(Pending { ticket, submission, known });
        if self.is_idle() {
            order.set_head(shared.index, Some(ticket));
            shared.is_busy.store(true, Ordering::Relaxed);
        }
        drop(pending);
        shared.arrived.notify_one();
        self.start_thread()
    }

    /// Whether `submission` would have nothing to wait for, if it were made now.
    pub fn could_start(&self, submission: &Submission) -> bool {
        self.is_idle()
            && submission.waits.iter().all(TimelinePoint::is_reached)
            && self.engine().order.ahead_of(END).is_none()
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
        !self.shared.is_busy.load(Ordering::Acquire)
    }

    pub fn wait_idle(&self) -> Result<(), DeviceLost> {
        self.engine().wait_until(Awaited::Queue, || self.is_idle())?;
        self.engine().host_sees_idle(self.shared.index);
        Ok(())
    }
}

/// Queues go only with their device, so this abandons whatever the device is still doing.
impl Drop for Queue {
    fn drop(&mut self) {
        self.engine().shut_down();
        // Taking the lock waits out a thread that has not seen the loss but is not yet asleep.
        drop(self.shared.pending.lock());
        self.shared.arrived.notify_one();
        if let Some(thread) = self.thread.get_mut().take() {
            // The thread catches every panic, so there is no error to pass on.
            let _ = thread.join();
        }
    }
}

impl Submission {
    /// Whether there is nothing to run, so that no other thread is needed.
    fn only_signals(&self) -> bool {
        self.callback.is_none()
            && self.command_lists.iter().all(|list| list.list().commands.is_empty())
    }
}

impl Shared {
    fn serve(&self) {
        let mut renderer = Renderer::new(self.engine.allows_any_depth);
        while let Some(pending) = self.next() {
            let run = || self.run(pending, &mut renderer);
            if catch_unwind(AssertUnwindSafe(run)).is_err() {
                self.engine.lose("the driver failed while running a submission");
            }
        }
    }

    fn next(&self) -> Option<Pending> {
        spin_until(|| self.is_busy.load(Ordering::Relaxed) || self.engine.is_lost());
        let mut pending = self.pending.lock();
        while !self.engine.is_lost() {
            if let Some(submission) = pending.pop_front() {
                return Some(submission);
            }
            self.arrived.wait(&mut pending);
        }
        None
    }

    fn run(&self, pending: Pending, renderer: &mut Renderer) -> Result<(), DeviceLost> {
        let Pending { ticket, submission, known } = pending;
        let Submission { waits, command_lists, callback, signals } = submission;
        for point in waits.iter().filter(|point| !point.is_reached()) {
            self.engine.wait_out(self.index, Obstacle::Point(point.clone()))?;
        }
        self.engine.queue_sees(self.index, known, &waits);
        drop(waits);
        self.engine.wait_for_turn(ticket)?;
        replay(&self.engine, self.index, ticket, renderer, &command_lists)?;
        // Letting go first means that a command buffer can reuse its list once it is signalled.
        drop(command_lists);
        if let Some(callback) = callback {
            callback();
        }
        self.engine.signal_from_queue(self.index, Position::start_of(ticket + 1), &signals);
        self.move_on();
        self.engine.notify();
        self.engine.freed_memory.release(&self.engine.order);
        Ok(())
    }

    /// Makes the next submission the queue's oldest unfinished one.
    fn move_on(&self) {
        let pending = self.pending.lock();
        let next = pending.front().map(|pending| pending.ticket);
        self.engine.order.set_head(self.index, next);
        self.is_busy.store(next.is_some(), Ordering::Release);
    }
}

//! A device's recent commands, and what its queues and its host know to have finished.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Weak};

use cranepipe_host::sync::Mutex;

use super::command::Samplings;
use super::stamp::{self, NUMBERS};
use super::{Clock, Position, QUEUE_COUNT, Region, Work};
use crate::Sender;

/// For each queue. A command that is older counts as ordered before every other.
const REMEMBERED_COMMANDS: usize = 1 << 16;

/// A command that has begun.
#[derive(Clone)]
pub(super) struct Entry {
    pub work: Work,
    pub queue: usize,
    pub position: Position,
    /// Those of the command and of its invocations.
    pub stamps: Range<u32>,
}

pub struct Tracker {
    state: Mutex<State>,
    pub(super) send: Arc<Sender>,
    /// Taken before `state`, if both are.
    pub(super) samplings: Mutex<Samplings>,
}

#[derive(Default)]
struct State {
    host: Clock,
    queues: [QueueHistory; QUEUE_COUNT],
    regions: Vec<Weak<Region>>,
    running_commands: usize,
    /// A bit for each queue that the program has asked for.
    queues_in_use: u32,
}

#[derive(Default)]
struct QueueHistory {
    /// What is ordered before the queue's next command.
    known: Clock,
    entries: VecDeque<Entry>,
    last_number: u32,
}

impl Tracker {
    pub fn new(send: Arc<Sender>) -> Self {
        Self { state: Mutex::default(), send, samplings: Mutex::default() }
    }

    pub(crate) fn add_region(&self, region: &Arc<Region>) {
        let regions = &mut self.state.lock().regions;
        if regions.len() == regions.capacity() {
            regions.retain(|region| region.strong_count() > 0);
        }
        regions.push(Arc::downgrade(region));
    }

    pub fn hand_out_queue(&self, queue: usize) {
        self.state.lock().queues_in_use |= 1 << queue;
    }

    /// Whether the program has no other queue, and all of this one's commands are ordered before its next.
    pub(super) fn is_settled(&self, queue: usize) -> bool {
        let state = self.state.lock();
        let QueueHistory { known, entries, .. } = &state.queues[queue];
        state.queues_in_use == 1 << queue
            && entries.back().is_none_or(|last| last.position < known.0[queue])
    }

    pub fn host_clock(&self) -> Clock {
        self.state.lock().host
    }

    pub fn host_learns(&self, clock: Clock) {
        let host = &mut self.state.lock().host;
        *host = host.joined(clock);
    }

    pub fn queue_learns(&self, queue: usize, clock: Clock) {
        let known = &mut self.state.lock().queues[queue].known;
        *known = known.joined(clock);
    }

    /// What a signal or a barrier at this position of the queue comes after.
    pub fn clock_at(&self, queue: usize, position: Position) -> Clock {
        self.state.lock().queues[queue].known.advanced(queue, position)
    }

    /// Gives the command `numbers` stamps. With its entry comes, for each queue, the first stamp that
    /// is not ordered before it. Follow it with [`Self::end`], unless there was no room.
    pub(super) fn begin(
        &self,
        work: Work,
        queue: usize,
        position: Position,
        numbers: u32,
    ) -> Option<(Entry, [u32; QUEUE_COUNT])> {
        let mut samplings = self.samplings.lock();
        let state = &mut *self.state.lock();
        if state.queues[queue].last_number + numbers + 1 >= NUMBERS {
            // A running command would go on leaving stamps of the old numbering.
            if state.running_commands > 0 {
                return None;
            }
            state.start_numbering_again();
            samplings.clear();
        }
        state.running_commands += 1;
        let horizons = state.horizons(queue);
        let history = &mut state.queues[queue];
        let first = history.last_number + 1;
        history.last_number += numbers;
        let stamps = stamp::new(queue, first)..stamp::new(queue, first + numbers);
        let entry = Entry { work, queue, position, stamps };
        if history.entries.len() == REMEMBERED_COMMANDS {
            history.entries.pop_front();
        }
        history.entries.push_back(entry.clone());
        Some((entry, horizons))
    }

    pub(super) fn end(&self) {
        self.state.lock().running_commands -= 1;
    }

    pub(super) fn maker_of(&self, stamp: u32) -> Option<Entry> {
        let state = self.state.lock();
        let entries = &state.queues[stamp::queue_of(stamp)].entries;
        let entry = entries.get(entries.partition_point(|entry| entry.stamps.end <= stamp))?;
        entry.stamps.contains(&stamp).then(|| entry.clone())
    }
}

impl State {
    fn horizons(&self, queue: usize) -> [u32; QUEUE_COUNT] {
        let Clock(known) = self.queues[queue].known;
        std::array::from_fn(|other| {
            let QueueHistory { entries, last_number, .. } = &self.queues[other];
            let ordered = entries.partition_point(|entry| entry.position < known[other]);
            let next = stamp::new(other, last_number + 1);
            entries.get(ordered).map_or(next, |entry| entry.stamps.start)
        })
    }

    fn start_numbering_again(&mut self) {
        for region in self.regions.iter().filter_map(Weak::upgrade) {
            region.forget();
        }
        for history in &mut self.queues {
            history.entries.clear();
            history.last_number = 0;
        }
    }
}

//! Vector clocks: how far into each queue the work is known to have finished.

use std::collections::VecDeque;

use cranepipe_host::sync::Mutex;

pub const QUEUE_COUNT: usize = 4;

/// A place in a queue's work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// Among all of the device's submissions.
    pub submission: u64,
    /// How many of its dispatches, transfers and render passes come before.
    pub command: u32,
}

impl Position {
    pub const fn start_of(submission: u64) -> Self {
        Self { submission, command: 0 }
    }
}

/// For each queue, the position before which everything has finished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock(pub(super) [Position; QUEUE_COUNT]);

impl Clock {
    pub fn before_submission(submission: u64) -> Self {
        Self([Position::start_of(submission); QUEUE_COUNT])
    }

    #[must_use]
    pub fn joined(self, other: Self) -> Self {
        Self(std::array::from_fn(|queue| self.0[queue].max(other.0[queue])))
    }

    #[must_use]
    pub fn advanced(mut self, queue: usize, position: Position) -> Self {
        self.0[queue] = self.0[queue].max(position);
        self
    }
}

/// What was known at the latest signals of a fence, an event or a semaphore, by rising value.
#[derive(Debug, Default)]
pub struct SignalHistory(Mutex<VecDeque<(u64, Clock)>>);

impl SignalHistory {
    /// A wait for an older signal learns too much, which can only hide a report.
    const LENGTH: usize = 256;

    pub fn note(&self, value: u64, clock: Clock) {
        let mut signals = self.0.lock();
        match signals.back_mut() {
            Some((latest, known)) if *latest >= value => *known = known.joined(clock),
            _ => {
                // A timeline never falls, so this signal also comes after the one before it.
                let earlier = signals.back().map(|&(_, known)| known).unwrap_or_default();
                signals.push_back((value, clock.joined(earlier)));
            }
        }
        if signals.len() > Self::LENGTH {
            signals.pop_front();
        }
    }

    /// What a wait for `value` learns.
    pub fn at(&self, value: u64) -> Clock {
        let signals = self.0.lock();
        let signal = signals.iter().find(|&&(reached, _)| reached >= value && value > 0);
        signal.map(|&(_, clock)| clock).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_learns_of_the_first_signal_that_ends_it_and_of_no_later_one() {
        let history = SignalHistory::default();
        history.note(2, Clock::before_submission(10));
        history.note(5, Clock::before_submission(20));
        let learnt = [0, 1, 2, 3, 5].map(|value| history.at(value));
        assert_eq!(learnt, [0, 10, 10, 20, 20].map(Clock::before_submission));
    }
}

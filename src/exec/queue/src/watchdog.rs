//! Decides when a submission has run for longer than `CRANEPIPE_TIMEOUT`.

use std::time::{Duration, Instant};

use cranepipe_host::sync::Mutex;
use cranepipe_host::{Pool, setting};

use crate::QUEUE_COUNT;

const DEFAULT_LIMIT: Duration = Duration::from_secs(120);
/// How long cancelled work gets to come back before the device is given up without it.
const GRACE: Duration = Duration::from_secs(10);

pub(crate) enum Verdict {
    InTime,
    Late,
    Stuck,
}

pub(crate) struct Watchdog {
    limit: Option<Duration>,
    /// For each queue that is running a submission, its clock.
    clocks: [Mutex<Option<Clock>>; QUEUE_COUNT],
}

struct Clock {
    started: Instant,
    /// The time that the submission had used when the clock started.
    used: Duration,
    /// The pool's untimed total when the clock started.
    untimed: Duration,
}

impl Clock {
    fn read(&self, pool: &Pool) -> Duration {
        let untimed = pool.untimed_total().saturating_sub(self.untimed);
        self.used + self.started.elapsed().saturating_sub(untimed)
    }
}

impl Watchdog {
    pub(crate) fn from_settings() -> Self {
        let parse = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
        let valid = "a number of seconds, or 0 for no limit";
        let limit = setting("CRANEPIPE_TIMEOUT", valid, parse).unwrap_or(DEFAULT_LIMIT);
        Self { limit: (!limit.is_zero()).then_some(limit), clocks: Default::default() }
    }

    /// Starts a queue's clock at `used`.
    pub(crate) fn start(&self, queue: usize, used: Duration, pool: &Pool) {
        let clock = Clock { started: Instant::now(), used, untimed: pool.untimed_total() };
        *self.clocks[queue].lock() = Some(clock);
    }

    /// Stops a queue's clock, and gives its reading.
    pub(crate) fn stop(&self, queue: usize, pool: &Pool) -> Duration {
        self.clocks[queue].lock().take().map_or(Duration::ZERO, |clock| clock.read(pool))
    }

    pub(crate) fn verdict(&self, pool: &Pool) -> Verdict {
        let readings =
            self.clocks.iter().filter_map(|clock| Some(clock.lock().as_ref()?.read(pool)));
        let overrun =
            readings.max().zip(self.limit).and_then(|(used, limit)| used.checked_sub(limit));
        match overrun {
            None => Verdict::InTime,
            Some(overrun) if overrun < GRACE || !pool.is_cancelled() => Verdict::Late,
            Some(_) => Verdict::Stuck,
        }
    }

    pub(crate) fn is_too_long(&self, used: Duration) -> bool {
        self.limit.is_some_and(|limit| used >= limit)
    }

    /// How often a sleeping waiter asks for a verdict.
    pub(crate) fn period(&self) -> Duration {
        let period = self.limit.map_or(Duration::MAX, |limit| limit / 8);
        period.clamp(Duration::from_millis(1), Duration::from_secs(1))
    }

    pub(crate) fn complaint(&self) -> String {
        let seconds = self.limit.unwrap_or_default().as_secs_f64();
        format!("a submission ran for more than {seconds} s (CRANEPIPE_TIMEOUT; 0 turns it off)")
    }
}

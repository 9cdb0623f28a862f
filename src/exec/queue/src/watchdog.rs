//! The device's own clock, and the verdict on a submission that has run for longer than
//! `CRANEPIPE_TIMEOUT`.

use std::time::{Duration, Instant};

use cranepipe_host::sync::Mutex;
use cranepipe_host::{Pool, setting};

use crate::QUEUE_COUNT;

const DEFAULT_LIMIT: Duration = Duration::from_secs(120);
/// How long cancelled work gets to come back before the device is given up without it.
const GRACE: Duration = Duration::from_secs(10);

// Each of these is shortened to a fraction of a short limit.
/// How often a sleeping waiter reads the clock.
const PERIOD: Duration = Duration::from_millis(250);
/// The most that the clock moves between two readings. Waiters read it far more often, so a longer
/// gap means that the process was stopped, or that nobody cared.
const LONGEST_STEP: Duration = Duration::from_secs(2);
/// How long a submission may go without progress before later ones stop waiting for it. A piece of
/// ordinary work takes milliseconds.
const PATIENCE: Duration = Duration::from_secs(1);
/// A shorter sleep would be a busy wait.
const SHORTEST_PERIOD: Duration = Duration::from_millis(1);

pub(crate) enum Verdict {
    InTime,
    Late,
    Stuck,
}

pub(crate) struct Watchdog {
    limit: Option<Duration>,
    clock: Mutex<Clock>,
}

/// Counts time, less what is spent compiling or stopped.
struct Clock {
    time: Duration,
    last_reading: Instant,
    /// The pool's untimed total at the last reading.
    last_untimed: Duration,
    longest_step: Duration,
    /// For each queue that is running a submission, when that would have started had it never waited.
    starts: [Option<Duration>; QUEUE_COUNT],
}

impl Clock {
    fn read(&mut self, pool: &Pool) -> Duration {
        let reading = Instant::now();
        let untimed = pool.untimed_total();
        let step =
            (reading - self.last_reading).saturating_sub(untimed.saturating_sub(self.last_untimed));
        self.time += step.min(self.longest_step);
        self.last_reading = reading;
        self.last_untimed = untimed;
        self.time
    }
}

/// `usual`, or one of so many parts of the limit if that is shorter.
fn shortened(usual: Duration, limit: Option<Duration>, parts: u32) -> Duration {
    limit.map_or(usual, |limit| (limit / parts).clamp(SHORTEST_PERIOD, usual))
}

impl Watchdog {
    pub(crate) fn from_settings() -> Self {
        let parse = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
        let valid = "a number of seconds, or 0 for no limit";
        let limit = setting("CRANEPIPE_TIMEOUT", valid, parse).unwrap_or(DEFAULT_LIMIT);
        let limit = (!limit.is_zero()).then_some(limit);
        let clock = Clock {
            time: Duration::ZERO,
            last_reading: Instant::now(),
            last_untimed: Duration::ZERO,
            longest_step: shortened(LONGEST_STEP, limit, 4),
            starts: [None; QUEUE_COUNT],
        };
        Self { limit, clock: Mutex::new(clock) }
    }

    pub(crate) fn limit(&self) -> Option<Duration> {
        self.limit
    }

    pub(crate) fn period(&self) -> Duration {
        shortened(PERIOD, self.limit, 8)
    }

    pub(crate) fn patience(&self) -> Duration {
        shortened(PATIENCE, self.limit, 4)
    }

    pub(crate) fn now(&self, pool: &Pool) -> Duration {
        self.clock.lock().read(pool)
    }

    /// Starts timing a queue's submission, which has already run for `used`.
    pub(crate) fn start(&self, queue: usize, used: Duration, pool: &Pool) {
        let mut clock = self.clock.lock();
        clock.starts[queue] = Some(clock.read(pool).saturating_sub(used));
    }

    /// Stops timing a queue's submission, and says for how long it has run.
    pub(crate) fn stop(&self, queue: usize, pool: &Pool) -> Duration {
        let mut clock = self.clock.lock();
        let now = clock.read(pool);
        clock.starts[queue].take().map_or(Duration::ZERO, |start| now - start)
    }

    pub(crate) fn verdict(&self, pool: &Pool) -> Verdict {
        let mut clock = self.clock.lock();
        let (Some(&start), Some(limit)) = (clock.starts.iter().flatten().min(), self.limit) else {
            return Verdict::InTime;
        };
        match (clock.read(pool) - start).checked_sub(limit) {
            None => Verdict::InTime,
            Some(overrun) if overrun < GRACE || !pool.is_cancelled() => Verdict::Late,
            Some(_) => Verdict::Stuck,
        }
    }

    pub(crate) fn is_too_long(&self, used: Duration) -> bool {
        self.limit.is_some_and(|limit| used >= limit)
    }

    /// The limit, in words that also say how to change it.
    pub(crate) fn overrun(&self) -> String {
        let seconds = self.limit.unwrap_or_default().as_secs_f64();
        format!("more than {seconds} s (CRANEPIPE_TIMEOUT; 0 turns it off)")
    }

    pub(crate) fn complaint(&self) -> String {
        format!("a submission ran for {}", self.overrun())
    }
}

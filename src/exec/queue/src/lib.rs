//! Replays commands: the queue, timelines, dispatches and queries.

mod command;
mod dispatch;
mod query;
mod queue;
mod replay;
mod sync;
mod timeline;
mod transfer;
mod watchdog;

pub use command::*;
pub use query::{QueryPool, ResultRequest, timestamp};
pub use queue::{QUEUE_COUNT, Queue, Submission};
pub use sync::{Flag, Semaphore, TimelinePoint};
pub use timeline::{DeviceLost, Engine, Timeline};
pub use transfer::{DecodedImages, Transfer};

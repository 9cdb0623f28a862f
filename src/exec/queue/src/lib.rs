//! Replays commands: the queue, timelines, dispatches and queries.

mod block_writes;
mod command;
mod dispatch;
mod engine;
mod freed_memory;
mod knowledge;
mod order;
mod payload;
mod query;
mod queue;
mod rays;
mod replay;
mod shared_timeline;
mod sync;
mod timeline;
mod trace;
mod transfer;
mod vigil;
mod watchdog;

pub use command::*;
pub use cranepipe_transfer as copies;
pub use engine::{DeviceLost, Engine};
pub use payload::Payload;
pub use query::{QueryPool, ResultRequest, timestamp};
pub use queue::{QUEUE_COUNT, Queue, Submission};
pub use rays::Rays;
pub use sync::{Flag, Semaphore, TimelinePoint, TimelinePoints};
pub use timeline::Timeline;
pub use transfer::Transfer;
pub use vigil::Awaited;

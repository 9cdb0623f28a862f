//! Follows the accesses to device memory, to find those that nothing orders.
//!
//! Each word of memory has a [`stamp`] of its last write and one of its last read, which name a command
//! or one of its invocations. A [`Tracker`] knows which commands are ordered before the one that runs.
//! Generated code compares the stamps itself, and calls the host only to report.

mod clock;
mod code;
mod command;
mod ledger;
mod region;
mod stamp;
mod view;

pub use clock::{Clock, Position, QUEUE_COUNT, SignalHistory};
pub(crate) use code::{Spot, StampChecks, Where};
pub use command::{Grid, RunningCommand, Touch, Work};
pub use ledger::Tracker;
pub(crate) use region::Region;
pub(crate) use view::texel_spot;

use crate::Kind;

/// Whether accesses leave stamps. If so, a command whose shaders write memory must run on one thread,
/// since the order of its accesses decides which of them is reported.
#[inline]
pub fn leaves_stamps() -> bool {
    Kind::Race.is_on() || Kind::Hazard.is_on()
}

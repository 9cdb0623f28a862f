//! Check mode: finds and reports the faults in a shader that a GPU would hide.
//!
//! The checks are built into a shader's IR before any pass has changed it, so with the mode off they
//! cost nothing.

mod addresses;
mod checker;
mod instrument;
mod intervals;
mod primitives;
mod print;
mod report;
mod robustness;
mod shadow;
mod site;
mod taint_flow;
mod workgroup;

use cranepipe_host::setting;
use cranepipe_host::sync::Lazy;

pub use addresses::AddressRange;
pub use instrument::instrument;
pub use report::{Message, Observer, flush};
pub use robustness::{Robustness, StageRobustness};

/// Whether `CRANEPIPE_CHECK` is on.
pub fn enabled() -> bool {
    static ENABLED: Lazy<bool> = Lazy::new(|| {
        let parse = |text: &str| match text.parse() {
            Ok(0u8) => Some(false),
            Ok(1) => Some(true),
            _ => None,
        };
        setting("CRANEPIPE_CHECK", "0 or 1", parse).unwrap_or(false)
    });
    *ENABLED
}

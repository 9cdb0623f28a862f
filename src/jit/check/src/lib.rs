//! Check mode, which finds and reports the faults that a GPU would hide; the counts behind coverage and
//! the profile; and the choices of `--vary`.
//!
//! Checks and counters are built into a shader's IR before any pass has changed it, so when they are off
//! they cost nothing.

mod addresses;
mod checker;
pub mod counting;
mod device_memory;
mod fresh;
mod instrument;
mod intervals;
mod kinds;
mod primitives;
mod print;
mod publish;
mod rays;
mod record;
mod report;
mod robustness;
mod saving;
mod shadow;
mod site;
mod suppressions;
mod taint;
mod taint_flow;
pub mod tracking;
mod variation;
mod workgroup;

use cranepipe_host::setting;
use cranepipe_host::sync::Lazy;

pub use addresses::AddressRange;
pub use fresh::{UNWRITTEN, Watch};
pub use instrument::instrument;
pub use kinds::{Kind, Kinds, UnknownKind, kinds};
pub use publish::{Message, Party, Report, SUPPRESSIONS_SETTING, Sender};
pub use record::{RECORDS_SETTING, Record, RecordedParty};
pub use report::{Observer, flush};
pub use robustness::{Robustness, StageRobustness};
pub use saving::save_if_asked;
pub use suppressions::{Suppression, Suppressions};
pub use variation::{Permutation, Variation, chosen_subgroup_size, variation};

/// Reads the settings now, so that a bad one is reported at start-up.
pub fn read_settings() {
    kinds();
    variation();
    if enabled() {
        publish::suppressions();
    }
}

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

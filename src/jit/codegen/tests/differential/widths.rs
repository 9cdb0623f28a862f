//! The widths that can be tested on this CPU.

use std::cell::Cell;

use cranepipe_codegen::{Width, cpu_width};

/// The first time that a test asks, each width that the CPU lacks is reported as not run.
pub fn widths() -> impl Iterator<Item = Width> {
    thread_local!(static HAS_REPORTED: Cell<bool> = const { Cell::new(false) });
    let (present, lacking): (Vec<_>, Vec<_>) =
        Width::ALL.into_iter().partition(|&width| width <= cpu_width());
    if !HAS_REPORTED.replace(true) {
        let thread = std::thread::current();
        let test = thread.name().unwrap_or("a test");
        for bits in lacking.into_iter().map(|width| width.bytes() * u8::BITS) {
            // The test runner hides what a passing test prints with `eprintln!`, but not this.
            let line = format!("NOT RUN at {bits} bits, which this CPU lacks: {test}\n");
            cranepipe_host::print_text(&line);
        }
    }
    present.into_iter()
}

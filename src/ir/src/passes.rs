//! The passes, and the order in which they run. Each takes time linear in the function's size and
//! keeps every result's bits, but for contraction, which a shader allows, and NaN payloads.
//!
//! They need the default floating-point mode, and recurse once for each level of nesting.

mod addresses;
mod dead_code;
mod halves;
mod merge;
mod private;
mod rebuild;
mod sums;
mod tables;
mod trips;
mod unroll;
mod variables;
mod widen;

use crate::builder::Goal;
use crate::{Function, verify};

pub use halves::keep_halves_in_singles;
pub use private::MOST_PROMOTED_WORDS;
pub use sums::find_accumulations;

/// Simplifies the front end's output, once for each shader. The result has no variables and no
/// `Loose` operations, so how it rounds no longer depends on the stage that inlines it.
pub fn prepare_shader(mut function: Function) -> Function {
    check(&function, "the front end");
    simplify(&mut function, Goal::Shader, None);
    if let Some(with_tables) = tables::extract(&function) {
        function = with_tables;
        simplify(&mut function, Goal::Shader, None);
    }
    if let Some(plan) = unroll::Plan::new(&function) {
        simplify(&mut function, Goal::Shader, Some(plan));
    }
    if private::promote(&mut function) {
        simplify(&mut function, Goal::Shader, None);
    }
    function
}

/// Readies a complete function for lowering. The result has no variables, no `Math`, no narrow
/// types, no `FloatToU`, `FloatToS` or `UToFloat`, and no `SToFloat` or high product of an `I64`. AArch64
/// keeps its conversions of singles to words, which are one instruction there.
/// Set [`Function::lane_count`] first, where it is known.
pub fn optimise(mut function: Function) -> Function {
    check(&function, "its builder");
    simplify(&mut function, Goal::Legal, None);
    // The first rebuild uncovers invariant parameters and cheap ifs, which the second acts on.
    simplify(&mut function, Goal::Final, None);
    function
}

fn simplify(function: &mut Function, goal: Goal, unrolling: Option<unroll::Plan>) {
    variables::promote(function);
    check(function, "promoting variables");
    *function = rebuild::rebuild(function, goal, unrolling);
    check(function, "rebuilding");
    if goal == Goal::Final {
        merge::accesses(function);
        check(function, "merging accesses");
    }
    dead_code::remove(function);
    check(function, "removing dead code");
}

fn check(function: &Function, after: &str) {
    if cfg!(debug_assertions)
        && let Err(error) = verify(function)
    {
        panic!("invalid IR after {after}: {error}\n{function}");
    }
}

//! For `--vary`: changes the order of the commands that nothing orders.

use std::ops::Range;

use cranepipe_queue::{Command, Transfer};
use cranepipe_shader::check::Variation;

/// Reorders each run of dispatches, launches, builds, transfers and render passes. Any other command ends a run.
pub(super) fn unordered_commands(commands: &mut Vec<Command>, variation: Variation) {
    let mut order = Vec::with_capacity(commands.len());
    let mut next = 0;
    while next < commands.len() {
        let mut run = Vec::new();
        while let Some(unit) = movable_unit(commands, next) {
            next = unit.end;
            run.push(unit);
        }
        order.extend(reordered(commands, run, variation).flatten());
        if next < commands.len() {
            order.push(next);
            next += 1;
        }
    }
    let mut unplaced: Vec<_> = commands.drain(..).map(Some).collect();
    commands.extend(order.into_iter().filter_map(|index| unplaced[index].take()));
}

/// The one command, or whole render pass, that starts here and may be moved.
fn movable_unit(commands: &[Command], start: usize) -> Option<Range<usize>> {
    let length = match commands.get(start)? {
        Command::Transfer(transfer) if matches!(**transfer, Transfer::Decode(..)) => return None,
        Command::Transfer(_)
        | Command::Dispatch { .. }
        | Command::Structure(_)
        | Command::TraceRays { .. } => 1,
        Command::BeginRendering(_) => {
            let draws =
                commands[start + 1..].iter().take_while(|command| is_drawing(command)).count();
            matches!(commands.get(start + 1 + draws)?, Command::EndRendering)
                .then_some(draws + 2)?
        }
        _ => return None,
    };
    Some(start..start + length)
}

fn is_drawing(command: &Command) -> bool {
    matches!(
        command,
        Command::Draw(..)
            | Command::DrawIndirect(..)
            | Command::DrawMeshes(..)
            | Command::DrawMeshesIndirect(..)
            | Command::ClearAttachment(_)
    )
}

/// Render passes keep their order among themselves, as they do in check mode: one may resume another.
fn reordered(
    commands: &[Command],
    mut run: Vec<Range<usize>>,
    variation: Variation,
) -> impl Iterator<Item = Range<usize>> {
    let is_pass = |unit: &Range<usize>| matches!(commands[unit.start], Command::BeginRendering(_));
    let mut passes =
        run.iter().filter(|unit| is_pass(unit)).cloned().collect::<Vec<_>>().into_iter();
    variation.reorder(&mut run);
    run.into_iter().filter_map(move |unit| if is_pass(&unit) { passes.next() } else { Some(unit) })
}

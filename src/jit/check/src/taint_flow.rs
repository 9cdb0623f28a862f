//! Finds the variables that a doubtful value can reach. The others need no shadow, which keeps
//! loops small enough to unroll.

use cranepipe_ir::{Alu, Function, Instruction, Op};
use rustc_hash::FxHashSet;

/// Gives the sources of the loads from the variables that the results of such instructions can reach.
pub fn loads_reached_from(
    function: &Function,
    is_doubtful: &dyn Fn(&Instruction) -> bool,
) -> FxHashSet<u32> {
    // The nodes are the values, then the variables.
    let first_variable = function.values.len();
    let mut users = vec![Vec::new(); first_variable + function.variables.len()];
    let mut pending = Vec::new();
    let mut loads = Vec::new();
    function.body.for_each_instruction(&mut |instruction| {
        let Instruction { op, args, results, source } = instruction;
        if let Op::StoreVariable(variable) = op {
            users[args[0].index()].push(first_variable + variable.index());
        } else if let Op::LoadVariable(variable) = op {
            users[first_variable + variable.index()].push(results[0].index());
            loads.push((results[0].index(), *source));
        } else if let (Op::Alu(_) | Op::Math(_) | Op::Lane(_), [result]) = (op, &results[..]) {
            for arg in args {
                users[arg.index()].push(result.index());
            }
        }
        if is_doubtful(instruction) {
            pending.extend(results.iter().map(|result| result.index()));
        }
    });
    let mut is_reached = vec![false; users.len()];
    while let Some(node) = pending.pop() {
        is_reached[node] = true;
        pending.append(&mut users[node]);
    }
    loads.into_iter().filter(|&(value, _)| is_reached[value]).map(|(_, source)| source).collect()
}

pub fn may_be_undefined(function: &Function, Instruction { op, args, .. }: &Instruction) -> bool {
    match op {
        Op::Alu(Alu::UDiv | Alu::SDiv | Alu::URem | Alu::SRem) => {
            function.constant(args[1]).is_none_or(|divisor| divisor == 0)
        }
        Op::Alu(Alu::Shl | Alu::UShr | Alu::SShr) => {
            let width = function.type_of(args[0]).bits();
            function.constant(args[1]).is_none_or(|count| count >= width.into())
        }
        _ => false,
    }
}

//! Finds the variables that a ray stage uses. Slang leaves payloads out of the entry point's list of them.

use rspirv::spirv::Op;
use rustc_hash::FxHashSet;

use crate::instruction::instructions;
use crate::module::Module;

/// The pointers that a function, and those that it calls, take as operands.
pub fn pointers_used_from(module: &Module, entry: u32) -> Vec<u32> {
    let mut pointers = Vec::new();
    let mut reached = FxHashSet::from_iter([entry]);
    let mut pending = vec![entry];
    while let Some(function) = pending.pop() {
        let body = module.functions.get(&function).cloned().unwrap_or_default();
        for instruction in instructions(&module.words, body).flatten() {
            match (instruction.op, instruction.operands) {
                (
                    Op::Load | Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject,
                    &[_, _, pointer, ..],
                )
                | (Op::Store, &[pointer, ..])
                | (Op::TraceRayKHR | Op::ExecuteCallableKHR, &[.., pointer]) => {
                    pointers.push(pointer)
                }
                (Op::CopyMemory, &[to, from, ..]) => pointers.extend([to, from]),
                (Op::FunctionCall, &[_, _, callee, ref arguments @ ..]) => {
                    pointers.extend(arguments);
                    pending.extend(reached.insert(callee).then_some(callee));
                }
                _ => {}
            }
        }
    }
    pointers
}

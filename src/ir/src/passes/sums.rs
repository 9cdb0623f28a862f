//! Finds the atomic float additions whose old value is unused, and so whose order no one can follow.

use crate::{AtomicOp, Block, Function, Node, Op, Sharing, Type};

/// Leaves workgroup memory alone: one thread updates that, in an order that is the same on every run.
pub fn find_accumulations(function: &mut Function) {
    let mut has_sums = false;
    function.body.for_each_instruction(&mut |instruction| {
        has_sums |= matches!(instruction.op, Op::Atomic(AtomicOp::FAdd, _));
    });
    if has_sums {
        let is_single = function.values.iter().map(|data| data.ty == Type::F32);
        let mut is_unused_single: Vec<bool> = is_single.collect();
        strike_used(&function.body, &mut is_unused_single);
        replace(&mut function.body, &is_unused_single);
    }
}

fn strike_used(block: &Block, flags: &mut [bool]) {
    for node in &block.nodes {
        let used = match node {
            Node::Instruction(instruction) => &instruction.args[..],
            Node::Loop { initial, .. } => initial,
            _ => &[],
        };
        for value in used {
            flags[value.index()] = false;
        }
        for inner in node.blocks() {
            strike_used(inner, flags);
        }
    }
    for value in block.exit.values() {
        flags[value.index()] = false;
    }
}

fn replace(block: &mut Block, is_unused_single: &[bool]) {
    for node in &mut block.nodes {
        if let Node::Instruction(instruction) = node
            && let Op::Atomic(op @ AtomicOp::FAdd, access) = &mut instruction.op
            && access.sharing == Sharing::Shared
            && is_unused_single[instruction.results[0].index()]
        {
            *op = AtomicOp::FAccumulate;
        }
        for inner in node.blocks_mut() {
            replace(inner, is_unused_single);
        }
    }
}

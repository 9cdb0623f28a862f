//! Turns private arrays whose indices are all constant into variables.

use std::collections::BTreeMap;

use crate::{Block, Function, Instruction, Node, Op, Type, Value, Values, Variable};

/// A larger array would only move from scratch memory to the stack.
pub(super) const MOST_WORDS: u32 = 512;

/// The type at each word that is accessed.
type Layout = BTreeMap<u64, Type>;

/// Whether any array was promoted.
pub(super) fn promote(function: &mut Function) -> bool {
    if function.private_arrays.is_empty() {
        return false;
    }
    let variables_of = |layout: Layout| {
        let variable = |(word, ty)| {
            function.variables.push(ty);
            (word, Variable(function.variables.len() as u32 - 1))
        };
        layout.into_iter().map(variable).collect()
    };
    let layouts = layouts(&function.body, &function.private_arrays, &function.values);
    let arrays: Vec<Option<BTreeMap<u64, Variable>>> = {
        let mut variables_of = variables_of;
        layouts.into_iter().map(|layout| layout.map(&mut variables_of)).collect()
    };
    if arrays.iter().all(Option::is_none) {
        return false;
    }
    let mut body = std::mem::take(&mut function.body);
    replace(function, &mut body, &arrays);
    function.body = body;
    true
}

/// `None` for an array with a run-time index, an index out of range, or words read as two types.
fn layouts(body: &Block, lengths: &[u32], values: &[crate::ValueData]) -> Vec<Option<Layout>> {
    let mut layouts: Vec<_> =
        lengths.iter().map(|&words| (words <= MOST_WORDS).then(Layout::new)).collect();
    body.for_each_instruction(&mut |instruction| {
        let (array, element) = match instruction.op {
            Op::LoadPrivate(array) => (array, instruction.results[0]),
            Op::StorePrivate(array) => (array, instruction.args[1]),
            _ => return,
        };
        let ty = values[element.index()].ty;
        let end = |word: u64, ty: Type| word + u64::from(ty.words());
        layouts[array.index()].take_if(|layout| {
            let Some(word) = values[instruction.args[0].index()].constant else {
                return true;
            };
            let last_before = layout.range(..end(word, ty)).next_back();
            let clashes = last_before
                .is_some_and(|(&at, &other)| (at, other) != (word, ty) && end(at, other) > word);
            layout.insert(word, ty);
            clashes || end(word, ty) > lengths[array.index()].into()
        });
    });
    layouts
}

fn replace(function: &mut Function, block: &mut Block, arrays: &[Option<BTreeMap<u64, Variable>>]) {
    for mut node in std::mem::take(&mut block.nodes) {
        node.blocks_mut().for_each(|inner| replace(function, inner, arrays));
        if let Node::Instruction(instruction) = &mut node
            && let Op::LoadPrivate(array) | Op::StorePrivate(array) | Op::ClearPrivate(array) =
                instruction.op
            && let Some(variables) = &arrays[array.index()]
        {
            if let Op::ClearPrivate(_) = instruction.op {
                for &variable in variables.values() {
                    let zero = function.add_constant(function.variables[variable.index()], 0);
                    block.nodes.push(store(variable, zero));
                }
                continue;
            }
            let word =
                function.constant(instruction.args.remove(0)).expect("every index is constant");
            instruction.op = match instruction.op {
                Op::LoadPrivate(_) => Op::LoadVariable(variables[&word]),
                _ => Op::StoreVariable(variables[&word]),
            };
        }
        block.nodes.push(node);
    }
}

fn store(variable: Variable, value: Value) -> Node {
    let (op, args) = (Op::StoreVariable(variable), Values::from_slice(&[value]));
    Node::Instruction(Instruction { op, args, results: Values::new(), source: 0 })
}

//! Turns private arrays whose indices are all constant into variables.

use std::collections::BTreeMap;

use crate::{Block, Function, Instruction, Node, Op, Type, Value, Values, Variable};

/// A larger array would only move from scratch memory to the stack.
pub const MOST_PROMOTED_WORDS: u32 = 512;

/// The type at each word that is accessed.
type Layout = BTreeMap<u64, Type>;

/// Whether any array was promoted.
pub(super) fn promote(function: &mut Function) -> bool {
    if function.private_arrays.is_empty() {
        return false;
    }
    let layouts = layouts(&function.body, &function.private_arrays, &function.values);
    let arrays: Vec<Option<BTreeMap<u64, Variable>>> =
        layouts.into_iter().map(|layout| Some(variables_for(function, layout?))).collect();
    if arrays.iter().all(Option::is_none) {
        return false;
    }
    let mut body = std::mem::take(&mut function.body);
    replace(function, &mut body, &arrays);
    function.body = body;
    true
}

/// Makes a variable for each word of the layout.
fn variables_for(function: &mut Function, layout: Layout) -> BTreeMap<u64, Variable> {
    let mut variables = BTreeMap::new();
    for (word, ty) in layout {
        variables.insert(word, Variable(function.variables.len() as u32));
        function.variables.push(ty);
    }
    variables
}

/// `None` for an array with a run-time index, an index out of range, words read as two types, or an
/// address that is taken.
fn layouts(body: &Block, lengths: &[u32], values: &[crate::ValueData]) -> Vec<Option<Layout>> {
    let mut layouts: Vec<_> =
        lengths.iter().map(|&words| (words <= MOST_PROMOTED_WORDS).then(Layout::new)).collect();
    body.for_each_instruction(&mut |instruction| {
        let (array, element) = match instruction.op {
            Op::LoadPrivate(array, _) => (array, instruction.results[0]),
            Op::StorePrivate(array, _) => (array, instruction.args[1]),
            Op::PrivateAddress(array) => return layouts[array.index()] = None,
            _ => return,
        };
        let ty = values[element.index()].ty;
        let word = values[instruction.args[0].index()].constant;
        let length = lengths[array.index()];
        if let Some(layout) = &mut layouts[array.index()]
            && !word.is_some_and(|word| add_access(layout, word, ty, length))
        {
            layouts[array.index()] = None;
        }
    });
    layouts
}

/// Gives whether the access is in range, and overlaps no other but those that are just like it.
fn add_access(layout: &mut Layout, word: u64, ty: Type, length: u32) -> bool {
    let end = |word: u64, ty: Type| word + u64::from(ty.words());
    let last_before = layout.range(..end(word, ty)).next_back();
    let clashes =
        last_before.is_some_and(|(&at, &other)| (at, other) != (word, ty) && end(at, other) > word);
    layout.insert(word, ty);
    !clashes && end(word, ty) <= length.into()
}

fn replace(function: &mut Function, block: &mut Block, arrays: &[Option<BTreeMap<u64, Variable>>]) {
    for mut node in std::mem::take(&mut block.nodes) {
        node.blocks_mut().for_each(|inner| replace(function, inner, arrays));
        if let Node::Instruction(instruction) = &mut node
            && let Op::LoadPrivate(array, _) | Op::StorePrivate(array, _) | Op::ClearPrivate(array) =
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
                Op::LoadPrivate(..) => Op::LoadVariable(variables[&word]),
                _ => Op::StoreVariable(variables[&word]),
            };
        }
        block.nodes.push(node);
    }
}

fn store(variable: Variable, value: Value) -> Node {
    let op = Op::StoreVariable(variable);
    let args = Values::from_slice(&[value]);
    Node::Instruction(Instruction { op, args, results: Values::new(), source: 0 })
}

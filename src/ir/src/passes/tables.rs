//! Turns private arrays that only ever hold one list of constants into tables that all invocations
//! share, so that no invocation has to fill its own copy.

use std::collections::BTreeMap;

use crate::{
    Alu, Block, Builder, Function, Instruction, Int, Memory, Node, Op, Sharing, Type, Value,
    Values, rewrite,
};

/// Lowering may read this far past an element.
const SLACK_WORDS: u32 = 8;
/// A table must not be much larger than the stores that it replaces.
const MOST_WORDS_PER_STORE: usize = 16;

#[derive(Clone, Default)]
struct Candidate {
    words: BTreeMap<u32, u32>,
    /// The run of stores that is filling it: its block's depth, its length in words, and its last word.
    run: Option<(u32, usize, u32)>,
}

impl Candidate {
    fn is_filled(&self) -> bool {
        self.run.is_some_and(|(_, length, _)| length == self.words.len())
    }
}

/// `None` if there is no such array.
pub(super) fn extract(function: &Function) -> Option<Function> {
    function.private_arrays.first()?;
    let mut candidates = vec![Some(Candidate::default()); function.private_arrays.len()];
    function
        .body
        .for_each_instruction(&mut |instruction| collect(function, instruction, &mut candidates));
    for (candidate, &words) in candidates.iter_mut().zip(&function.private_arrays) {
        candidate
            .take_if(|candidate| candidate.words.len() * MOST_WORDS_PER_STORE < words as usize);
    }
    check_order(function, &function.body, 0, &mut candidates);
    candidates.iter().flatten().next()?;

    let mut tables = vec![None; candidates.len()];
    Some(rewrite(function, |builder, op, args, types| {
        let (Op::LoadPrivate(array) | Op::StorePrivate(array) | Op::ClearPrivate(array)) = op
        else {
            return None;
        };
        let (words, length) =
            (&candidates[array.index()].as_ref()?.words, function.private_arrays[array.index()]);
        let Some(&ty) = types.first() else {
            return Some(Values::new());
        };
        let contents = || {
            (0..length + SLACK_WORDS).map(|word| words.get(&word).copied().unwrap_or(0)).collect()
        };
        let table = *tables[array.index()].get_or_insert_with(|| builder.table(contents()));
        Some(Values::from_slice(&[load(
            builder,
            Op::Table(table),
            length,
            Int(builder, args[0]),
            ty,
        )]))
    }))
}

fn load<'b>(builder: &'b Builder, table: Op, length: u32, word: Int<'b>, ty: Type) -> Value {
    let base = Int(builder, builder.emit_one(table, &[], Type::I64));
    let memory = Memory::checked(base, builder.u32(length * 4), Sharing::Constant);
    let offset = word.min(length) * 4;
    match ty {
        Type::Bool => builder.alu(Alu::NotEqual, &[memory.load_u32(offset).1, builder.u32(0).1]),
        _ => memory.load(offset, ty, 1)[0],
    }
}

/// The index and contents of each word that a store writes, if both are constant.
fn stored_words(function: &Function, args: &[Value]) -> Option<impl Iterator<Item = (u32, u32)>> {
    let (first, bits) = (function.constant(args[0])? as u32, function.constant(args[1])?);
    let words = 0..function.type_of(args[1]).words();
    Some(words.map(move |word| (first.saturating_add(word), (bits >> (32 * word)) as u32)))
}

fn collect(function: &Function, instruction: &Instruction, candidates: &mut [Option<Candidate>]) {
    let Op::StorePrivate(array) = instruction.op else {
        return;
    };
    let length = function.private_arrays[array.index()];
    candidates[array.index()].take_if(|candidate| {
        let mut agrees =
            |(word, bits)| word < length && *candidate.words.entry(word).or_insert(bits) == bits;
        !stored_words(function, &instruction.args).is_some_and(|mut words| words.all(&mut agrees))
    });
}

/// Drops each candidate that might be read before one block has stored all its words, in order.
fn check_order(
    function: &Function,
    block: &Block,
    depth: u32,
    candidates: &mut [Option<Candidate>],
) {
    let mut begun = Vec::new();
    for node in &block.nodes {
        let Node::Instruction(Instruction { op, args, .. }) = node else {
            node.blocks().for_each(|inner| check_order(function, inner, depth + 1, candidates));
            continue;
        };
        match *op {
            Op::LoadPrivate(array) => drop(candidates[array.index()].take_if(|it| !it.is_filled())),
            Op::ClearPrivate(array) => {
                drop(candidates[array.index()].take_if(|it| it.run.is_some()))
            }
            Op::StorePrivate(array) => {
                let Some(candidate) =
                    candidates[array.index()].as_mut().filter(|it| !it.is_filled())
                else {
                    continue;
                };
                for (word, _) in stored_words(function, args).into_iter().flatten() {
                    let continued =
                        candidate.run.filter(|&(at, _, last)| at == depth && last < word);
                    candidate.run =
                        Some((depth, continued.map_or(1, |(_, length, _)| length + 1), word));
                }
                begun.push(array);
            }
            _ => {}
        }
    }
    for array in begun {
        if let Some(candidate) = &mut candidates[array.index()] {
            candidate.run = None;
        }
    }
}

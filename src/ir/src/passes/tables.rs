//! Turns private arrays that only ever hold one list of constants into tables that all invocations
//! share, so that no invocation has to fill its own copy.

use std::collections::BTreeMap;

use crate::{
    Alu, Block, Builder, Function, Instruction, Int, Memory, Node, Op, Table, Type, Typed, Value,
    Values, rewrite,
};

/// A table must not be much larger than the stores that it replaces.
const MOST_WORDS_PER_STORE: usize = 16;

#[derive(Clone, Default)]
struct Candidate {
    /// The contents of each word that is stored.
    words: BTreeMap<u32, u32>,
    /// The stores that are filling it, at the point that [`check_order`] has reached.
    run: Option<Run>,
}

/// Stores to rising words, all in one block.
#[derive(Clone, Copy)]
struct Run {
    /// How deeply the block is nested.
    depth: u32,
    words: usize,
    last_word: u32,
}

impl Candidate {
    fn is_filled(&self) -> bool {
        self.run.is_some_and(|run| run.words == self.words.len())
    }
}

/// `None` if there is no such array.
pub(super) fn extract(function: &Function) -> Option<Function> {
    if function.private_arrays.is_empty() {
        return None;
    }
    let mut candidates = vec![Some(Candidate::default()); function.private_arrays.len()];
    function
        .body
        .for_each_instruction(&mut |instruction| collect(function, instruction, &mut candidates));
    for (candidate, &words) in candidates.iter_mut().zip(&function.private_arrays) {
        candidate
            .take_if(|candidate| candidate.words.len() * MOST_WORDS_PER_STORE < words as usize);
    }
    check_order(function, &function.body, 0, &mut candidates);
    if candidates.iter().all(Option::is_none) {
        return None;
    }

    let mut tables = vec![None; candidates.len()];
    Some(rewrite(function, |builder, op, args, types| {
        let (Op::LoadPrivate(array, _) | Op::StorePrivate(array, _) | Op::ClearPrivate(array)) = op
        else {
            return None;
        };
        let words = &candidates[array.index()].as_ref()?.words;
        let length = function.private_arrays[array.index()];
        // Stores and clears have no results, and are dropped.
        let Some(&ty) = types.first() else {
            return Some(Values::new());
        };
        let contents = (0..length).map(|word| words.get(&word).copied().unwrap_or(0));
        let table = *tables[array.index()].get_or_insert_with(|| builder.padded_table(contents));
        Some(Values::from_slice(&[load(builder, table, length, Int(builder, args[0]), ty)]))
    }))
}

fn load<'b>(builder: &'b Builder, table: Table, length: u32, word: Int<'b>, ty: Type) -> Value {
    let memory = Memory::table(builder, table, length);
    // Clamping keeps a huge index from wrapping back into the table.
    let offset = word.min(length) * 4;
    match ty {
        Type::Bool => {
            builder.alu(Alu::NotEqual, &[memory.load_u32(offset).value(), builder.u32(0).value()])
        }
        _ => memory.load(offset, ty, 1)[0],
    }
}

/// The index and contents of each word that a store writes, if both are constant.
fn stored_words(function: &Function, args: &[Value]) -> Option<impl Iterator<Item = (u32, u32)>> {
    let first = function.constant(args[0])? as u32;
    let bits = function.constant(args[1])?;
    let words = 0..function.type_of(args[1]).words();
    Some(words.map(move |word| (first.saturating_add(word), (bits >> (32 * word)) as u32)))
}

/// Records a store. An array is no candidate if any word gets a run-time value, or two constants.
fn collect(function: &Function, instruction: &Instruction, candidates: &mut [Option<Candidate>]) {
    let Op::StorePrivate(array, _) = instruction.op else {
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
            Op::LoadPrivate(array, _) => {
                candidates[array.index()].take_if(|candidate| !candidate.is_filled());
            }
            Op::PrivateAddress(array) => candidates[array.index()] = None,
            Op::ClearPrivate(array) => {
                candidates[array.index()].take_if(|candidate| candidate.run.is_some());
            }
            Op::StorePrivate(array, _) => {
                let Some(candidate) =
                    candidates[array.index()].as_mut().filter(|candidate| !candidate.is_filled())
                else {
                    continue;
                };
                for (word, _) in stored_words(function, args).into_iter().flatten() {
                    let earlier_words = match candidate.run {
                        Some(run) if run.depth == depth && run.last_word < word => run.words,
                        _ => 0,
                    };
                    candidate.run = Some(Run { depth, words: earlier_words + 1, last_word: word });
                }
                begun.push(array);
            }
            _ => {}
        }
    }
    // Code after this block may run without it.
    for array in begun {
        if let Some(candidate) = &mut candidates[array.index()] {
            candidate.run = None;
        }
    }
}

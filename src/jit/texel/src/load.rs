//! Loads the texels that a filter reads, in as few accesses as it can: gathers are slow.

use cranepipe_ir::{Bounds, Int, Memory, Type, Values};

use crate::codec::Words;
use crate::descriptor::Level;
use crate::filter::replace_if;
use crate::window::Window;

/// Whole words that hold `bytes` bytes. An image's padding covers what they read beyond that.
pub(crate) fn load<'b>(memory: Memory<'b>, offset: Int<'b>, bytes: u32) -> Words<'b> {
    let words = memory.load(offset, Type::I32, bytes.div_ceil(4) as usize);
    words.into_iter().map(|word| Int(offset.0, word)).collect()
}

fn flatten(rows: &[Words<'_>]) -> Values {
    rows.iter().flatten().map(|word| word.1).collect()
}

fn overwrite(rows: &mut [Words<'_>], values: Values) {
    for (word, value) in rows.iter_mut().flatten().zip(values) {
        word.1 = value;
    }
}

/// Each row's two texels, end to end: in one word if they are narrow, else in whole words each.
/// One access reads both unless they lie apart, which they never do if `is_adjacent`.
pub(crate) fn gather_pairs<'b>(
    level: &Level<'b>,
    rows: &[[Int<'b>; 2]],
    bytes: u32,
    is_adjacent: bool,
) -> Vec<Words<'b>> {
    let memory = level.memory();
    if !matches!(bytes, 1 | 2 | 4 | 8) {
        let load_both = |row: &[Int<'b>; 2]| {
            row.iter().flat_map(|&offset| load(memory, offset, bytes)).collect()
        };
        return rows.iter().map(load_both).collect();
    }
    let mut pairs: Vec<_> = rows.iter().map(|row| load(memory, row[0], 2 * bytes)).collect();
    let lie_apart = rows.iter().map(|row| (row[1] - row[0]).ne(bytes)).reduce(|any, row| any | row);
    if let Some(lie_apart) = lie_apart.filter(|_| !is_adjacent) {
        // A load that is safe in every lane could be hoisted out of this rare branch. These cannot.
        let memory = Memory { bounds: Bounds::ActiveLanes, ..memory };
        let reload = |(pair, row): (&Words<'b>, &[Int<'b>; 2])| {
            let second = load(memory, row[1], bytes);
            match pair[..] {
                [both] => {
                    let bits = u8::BITS * bytes;
                    let first = both & ((1 << bits) - 1);
                    Words::from_slice(&[first | second[0] << bits])
                }
                _ => pair[..second.len()].iter().copied().chain(second).collect(),
            }
        };
        let reload_all = || flatten(&pairs.iter().zip(rows).map(reload).collect::<Vec<_>>());
        let values = replace_if(lie_apart.any(), &flatten(&pairs), reload_all);
        overwrite(&mut pairs, values);
    }
    pairs
}

/// The two texels of a row from [`gather_pairs`].
pub(crate) fn split_pair<'b>(words: &[Int<'b>], bytes: u32) -> [Words<'b>; 2] {
    match *words {
        [both] => [both, both >> (8 * bytes)].map(|word| Words::from_slice(&[word])),
        _ => [&words[..words.len() / 2], &words[words.len() / 2..]].map(Words::from_slice),
    }
}

/// The rows that `gather` gives, through the window whenever it holds them.
pub(crate) fn load_through<'b>(
    window: Option<Window<'b>>,
    gather: impl FnOnce() -> Vec<Words<'b>>,
) -> Vec<Words<'b>> {
    let Some(window) = window else { return gather() };
    let builder = window.holds_all.0;
    builder.begin_if(window.holds_all.1);
    builder.begin_else(&flatten(&window.load()));
    let mut rows = gather();
    let values = builder.end(&flatten(&rows));
    overwrite(&mut rows, values);
    rows
}

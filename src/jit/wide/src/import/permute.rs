//! Finds the cheapest shuffle for a permutation.
//!
//! A block is 128 bits, or four lanes. Shuffles that stay within blocks are the cheapest, and those
//! whose pattern fits an immediate byte need no register of indices.

use crate::graph::{Graph, Id, Op};
use crate::table::Simple;

/// For each lane, its source among the lanes of one or two registers, unless any will do.
type Pattern<'a> = &'a [Option<usize>];

/// The one choice for each of `COUNT` slots that all lanes agree on. `choice(lane, source)` gives a
/// lane's slot and what it needs there, or nothing if the instruction cannot serve it.
fn agree<const COUNT: usize>(
    pattern: Pattern<'_>,
    choice: impl Fn(usize, usize) -> Option<(usize, usize)>,
) -> Option<[usize; COUNT]> {
    let mut slots = [None; COUNT];
    for (lane, source) in pattern.iter().enumerate() {
        let Some(source) = *source else { continue };
        let (slot, needed) = choice(lane, source)?;
        if *slots[slot].get_or_insert(needed) != needed {
            return None;
        }
    }
    Some(slots.map(Option::unwrap_or_default))
}

fn follows(pattern: Pattern<'_>, rule: impl Fn(usize, usize) -> bool) -> bool {
    pattern.iter().enumerate().all(|(lane, source)| source.is_none_or(|source| rule(lane, source)))
}

/// Four two-bit fields.
fn immediate(fields: [usize; 4]) -> u8 {
    fields.iter().rev().fold(0, |bits, &field| bits << 2 | field as u8)
}

impl Graph {
    fn pattern(&self, indices: Id, sources: usize) -> Option<Vec<Option<usize>>> {
        let lanes = &self.as_lanes(indices)?[..self.lane_count()];
        Some(lanes.iter().map(|&index| Some(index as usize % (sources * lanes.len()))).collect())
    }

    fn indices(&mut self, pattern: Pattern<'_>) -> Id {
        self.constant(|lane| pattern[lane].unwrap_or(lane) as u32)
    }

    /// The simplest value with the same low five bits, which are all that an index is read for.
    fn low_bits_of(&self, indices: Id) -> Id {
        let [value, mask, ..] = self[indices].args;
        match (self[indices].op, self[value].op) {
            (Op::Simple(Simple::And, _), _)
                if self.as_repeated(mask).is_some_and(|mask| mask & 31 == 31) =>
            {
                value
            }
            // Shifting up and down again by at most 27 keeps the low five bits.
            (
                Op::Simple(Simple::ShiftRight32, right @ ..=27),
                Op::Simple(Simple::ShiftLeft32, left),
            ) if left == right => self[value].args[0],
            _ => indices,
        }
    }

    pub(super) fn permute(&mut self, value: Id, indices: Id) -> Id {
        match self.pattern(indices, 1) {
            Some(pattern) => self.shuffle(value, &pattern),
            None => self.simple(Simple::Permute, &[self.low_bits_of(indices), value]),
        }
    }

    pub(super) fn permute_two(&mut self, first: Id, second: Id, indices: Id) -> Id {
        if let Some(pattern) = self.pattern(indices, 2) {
            return self.shuffle_two(first, second, &pattern);
        }
        let indices = self.low_bits_of(indices);
        if self.has_avx512() {
            return self.push(Op::PermuteTwo, &[indices, first, second]);
        }
        let [first, second] = [first, second].map(|value| self.permute(value, indices));
        // Bit 3 of an index picks the register, and AVX2 blends by bit 31 alone.
        let picks_second = self.simple_with(Simple::ShiftLeft32, &[indices], 28);
        self.push(Op::Select, &[picks_second, second, first])
    }

    pub(super) fn shuffle(&mut self, value: Id, pattern: Pattern<'_>) -> Id {
        if follows(pattern, |lane, source| lane == source) || self[value].op == Op::Splat {
            return value;
        }
        if let Some(&lanes) = self.as_lanes(value) {
            return self.constant(|lane| lanes[pattern[lane].unwrap_or(lane)]);
        }
        if follows(pattern, |lane, source| lane / 4 == source / 4) {
            if let Some(fields) = agree(pattern, |lane, source| Some((lane % 4, source % 4))) {
                return self.simple_with(Simple::ShuffleWords, &[value], immediate(fields));
            }
            let indices = self.indices(pattern);
            return self.simple(Simple::ShuffleWordsEach, &[value, indices]);
        }
        if follows(pattern, |_, source| source == 0) {
            return self.simple(Simple::BroadcastFirst, &[value]);
        }
        let in_longs = |lane, source| (lane % 2 == source % 2).then_some((lane / 2, source / 2));
        let in_blocks = |lane, source| (lane % 4 == source % 4).then_some((lane / 4, source / 4));
        if self.has_avx512() {
            if let Some(fields) = agree(pattern, in_blocks) {
                return self.simple_with(Simple::ShuffleBlocks, &[value, value], immediate(fields));
            }
        } else if let Some(fields) = agree(pattern, in_longs) {
            return self.simple_with(Simple::ShuffleLongs, &[value], immediate(fields));
        }
        let indices = self.indices(pattern);
        self.simple(Simple::Permute, &[indices, value])
    }

    pub(super) fn shuffle_two(&mut self, first: Id, second: Id, pattern: Pattern<'_>) -> Id {
        let count = pattern.len();
        let mapped = |map: &dyn Fn(usize) -> Option<usize>| -> Vec<_> {
            pattern.iter().map(|source| source.and_then(map)).collect()
        };
        for (value, side) in [(first, 0), (second, 1)] {
            if first == second || follows(pattern, |_, source| source / count == side) {
                return self.shuffle(value, &mapped(&|source| Some(source % count)));
            }
        }
        let found = self.shuffle_two_in_order(first, second, pattern).or_else(|| {
            self.shuffle_two_in_order(second, first, &mapped(&|source| Some(source ^ count)))
        });
        if let Some(found) = found {
            return found;
        }
        if self.has_avx512() {
            let indices = self.indices(pattern);
            return self.push(Op::PermuteTwo, &[indices, first, second]);
        }
        let [first, second] = [(first, 0), (second, 1)].map(|(value, side)| {
            self.shuffle(
                value,
                &mapped(&|source| (source / count == side).then_some(source % count)),
            )
        });
        let picks_second =
            self.constant(|lane| if pattern[lane] >= Some(count) { u32::MAX } else { 0 });
        self.select(picks_second, second, first)
    }

    fn shuffle_two_in_order(&mut self, first: Id, second: Id, pattern: Pattern<'_>) -> Option<Id> {
        let count = pattern.len();
        let both = [first, second];
        for (operation, start) in [(Simple::InterleaveLow, 0), (Simple::InterleaveHigh, 2)] {
            let source_of = |lane| lane % 2 * count + lane / 4 * 4 + start + lane % 4 / 2;
            if follows(pattern, |lane, source| source == source_of(lane)) {
                return Some(self.simple(operation, &both));
            }
        }
        // In each block, two lanes from that block of the first register and two of the second's.
        let in_pairs = |lane: usize, source: usize| {
            (source / 4 == (lane % 4 / 2 * count + lane) / 4).then_some((lane % 4, source % 4))
        };
        if let Some(fields) = agree(pattern, in_pairs) {
            return Some(self.simple_with(Simple::ShuffleTwo, &both, immediate(fields)));
        }
        if self.has_avx512() {
            let fields = agree(pattern, |lane, source| {
                (lane % 4 == source % 4 && lane / 8 == source / 16)
                    .then_some((lane / 4, source / 4 % 4))
            })?;
            return Some(self.simple_with(Simple::ShuffleBlocks, &both, immediate(fields)));
        }
        // No lane moves, so the caller's blend is cheaper than any shuffle.
        if follows(pattern, |lane, source| lane == source % count) {
            return None;
        }
        let in_blocks = |lane, source| (lane % 4 == source % 4).then_some((lane / 4, source / 4));
        if let Some([low, high]) = agree(pattern, in_blocks) {
            return Some(self.simple_with(Simple::ShuffleBlocks, &both, (high << 4 | low) as u8));
        }
        // Two lanes from each block in turn, as in taking the even lanes of both registers.
        let fields = agree(pattern, |lane, source| {
            (source / 4 == lane / 2).then_some((lane / 4 * 2 + lane % 2, source % 4))
        })?;
        let pairs = self.simple_with(Simple::ShuffleTwo, &both, immediate(fields));
        Some(self.simple_with(Simple::ShuffleLongs, &[pairs], immediate([0, 2, 1, 3])))
    }

    /// `source(lane)` says where each lane comes from.
    pub(super) fn shuffle_by(
        &mut self,
        values: [Id; 2],
        source: impl Fn(usize) -> Option<usize>,
    ) -> Id {
        let pattern: Vec<_> = (0..self.lane_count()).map(source).collect();
        self.shuffle_two(values[0], values[1], &pattern)
    }
}

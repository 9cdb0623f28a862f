//! Chooses where in memory each vector is kept while it has no register.
//!
//! A parameter shares its slot with what is passed to it, unless both are alive at once, so that a
//! jump seldom copies from memory to memory. Slots that are never needed at once share an address.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

use regalloc2::VReg;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::is_vector;
use super::liveness::{Liveness, distance_of};
use crate::machine::{Address, Arg, Base, Program, span};

/// Each two values of a slot are compared, so there may not be many.
const MOST_SHARING: usize = 32;
/// What the moves of one jump may need beside the values' own slots.
pub(super) const SPARE_SLOTS: [u32; 2] = [0, 1];

pub(super) struct Slots {
    of_values: Vec<u32>,
    /// For each slot, the first and last instructions at which it may be in use.
    lives: Vec<RangeInclusive<usize>>,
}

/// Answers whether two values that jumps pass or receive are ever alive at once.
struct Overlaps<'a> {
    liveness: &'a Liveness,
    /// By value and block.
    last_uses: FxHashMap<(VReg, usize), usize>,
}

impl<'a> Overlaps<'a> {
    fn new(program: &Program, liveness: &'a Liveness) -> Self {
        let mut is_passed = vec![false; program.register_count];
        for value in &program.passed {
            is_passed[value.vreg()] = is_vector(*value);
        }
        let mentions = mentions(program).filter(|(value, ..)| is_passed[value.vreg()]);
        let last_uses = mentions.map(|(value, block, index)| ((value, block), index)).collect();
        Self { liveness, last_uses }
    }

    /// In SSA form, two values overlap only if one is alive where the other is defined.
    fn is_alive_at_definition(&self, value: VReg, defined: VReg) -> bool {
        let liveness = self.liveness;
        let (block, position) = liveness.definitions[defined.vreg()];
        let (own_block, own_position) = liveness.definitions[value.vreg()];
        let has_begun = distance_of(&liveness.at_entry[block], value).is_some()
            || (own_block == block && own_position <= position);
        let goes_on = distance_of(&liveness.at_exit[block], value).is_some()
            || self.last_uses.get(&(value, block)).is_some_and(|&last| last >= position);
        has_begun && goes_on
    }

    fn are_apart(&self, first: &[VReg], second: &[VReg]) -> bool {
        let overlap = |one, other| {
            self.is_alive_at_definition(one, other) || self.is_alive_at_definition(other, one)
        };
        !first.iter().any(|&one| second.iter().any(|&other| overlap(one, other)))
    }
}

/// Each vector operand, with its block and instruction.
fn mentions(program: &Program) -> impl Iterator<Item = (VReg, usize, usize)> {
    let blocks = program.blocks.iter().enumerate();
    let instructions =
        blocks.flat_map(|(block, own)| own.instructions.clone().map(move |index| (block, index)));
    instructions.flat_map(|(block, index)| {
        let operands = &program.operands[span(&program.instructions[index].operands)];
        let vectors =
            operands.iter().map(|operand| operand.vreg()).filter(|&value| is_vector(value));
        vectors.map(move |value| (value, block, index))
    })
}

impl Slots {
    pub fn of(program: &Program, liveness: &Liveness) -> Self {
        let first = SPARE_SLOTS.len() as u32;
        let mut slots = Self {
            of_values: (first..first + program.register_count as u32).collect(),
            lives: vec![
                RangeInclusive::new(usize::MAX, 0);
                first as usize + program.register_count
            ],
        };
        slots.share(program, liveness);
        slots.find_lives(program, liveness);
        slots
    }

    pub fn count(&self) -> usize {
        self.lives.len()
    }

    pub fn of_value(&self, value: VReg) -> u32 {
        self.of_values[value.vreg()]
    }

    fn share(&mut self, program: &Program, liveness: &Liveness) {
        let overlaps = Overlaps::new(program, liveness);
        let mut members = FxHashMap::<u32, SmallVec<[VReg; 4]>>::default();
        // The jumps that run most have the first choice: those back round a loop, then other hot ones.
        let mut jumps: Vec<_> = (0..program.blocks.len())
            .filter(|&block| !program.jump_args(block).is_empty())
            .collect();
        let target = |block: usize| program.places[block].successors[0].index();
        jumps.sort_by_key(|&block| (program.places[block].is_cold, target(block) > block));
        for block in jumps {
            for (&parameter, &arg) in
                program.parameters(target(block)).iter().zip(program.jump_args(block))
            {
                let pair = [parameter, arg];
                let [kept, merged] = pair.map(|value| self.of_value(value));
                if !is_vector(parameter) || kept == merged {
                    continue;
                }
                let [mut first, second] = pair.map(|value| {
                    members.get(&self.of_value(value)).cloned().unwrap_or(smallvec![value])
                });
                if first.len() + second.len() <= MOST_SHARING && overlaps.are_apart(&first, &second)
                {
                    for value in second {
                        self.of_values[value.vreg()] = kept;
                        first.push(value);
                    }
                    members.insert(kept, first);
                }
            }
        }
    }

    fn find_lives(&mut self, program: &Program, liveness: &Liveness) {
        for spare in SPARE_SLOTS {
            self.lives[spare as usize] = 0..=program.instructions.len();
        }
        let mut include = |value: VReg, index: usize| {
            let life = &mut self.lives[self.of_values[value.vreg()] as usize];
            *life = index.min(*life.start())..=index.max(*life.end());
        };
        for (value, _, index) in mentions(program) {
            include(value, index);
        }
        for (block, place) in program.places.iter().enumerate() {
            let instructions = &program.blocks[block].instructions;
            for &(value, _) in &liveness.at_entry[block] {
                include(value, instructions.start);
            }
            let received =
                place.successors.iter().flat_map(|next| program.parameters(next.index()));
            for &value in liveness.at_exit[block].iter().map(|(value, _)| value).chain(received) {
                include(value, instructions.end - 1);
            }
        }
    }

    /// Replaces the numbers of the slots that `program` uses with their offsets.
    pub fn place(&self, program: &mut Program) {
        let mut displacements: Vec<&mut i32> = (program.args.iter_mut())
            .filter_map(|arg| match arg {
                Arg::Memory(Address { base: Base::Slots, displacement, .. }) => Some(displacement),
                _ => None,
            })
            .collect();
        let life = |slot: i32| &self.lives[slot as usize];
        displacements.sort_unstable_by_key(|slot| (*life(**slot).start(), **slot));
        // Offsets, with the end of the life of the slot that has each.
        let mut taken = BinaryHeap::<Reverse<(usize, u32)>>::new();
        for uses in displacements.chunk_by_mut(|one, other| one == other) {
            let life = life(*uses[0]);
            let is_over = taken.peek().is_some_and(|Reverse((end, _))| end < life.start());
            let offset = match is_over.then(|| taken.pop()).flatten() {
                Some(Reverse((_, offset))) => offset,
                None => taken.len() as u32 * program.width.bytes(),
            };
            taken.push(Reverse((*life.end(), offset)));
            for displacement in uses {
                **displacement = offset as i32;
            }
        }
        program.slot_bytes = taken.len() as u32 * program.width.bytes();
    }
}

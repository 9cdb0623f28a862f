//! Finds the vectors that are alive at each block's ends, and how soon each is next used.

use regalloc2::{OperandKind, VReg};

use super::{REGISTERS, is_vector};
use crate::machine::{Kind, Program, span};

pub(super) const NEVER: u32 = u32::MAX;
/// In instructions: what a use counts as further away if it is after the loop, or in rare code.
pub(super) const AFTER_LOOP: u32 = 1 << 16;
const IN_COLD_CODE: u32 = 1 << 18;
/// Leaves room to add a position.
const FURTHEST: u32 = 1 << 30;

/// Values, in order, with the instructions that run before each is used.
pub(super) type Distances = Vec<(VReg, u32)>;

pub(super) fn distance_of(distances: &Distances, value: VReg) -> Option<u32> {
    let found = distances.binary_search_by_key(&value, |&(value, _)| value);
    found.ok().map(|index| distances[index].1)
}

/// Sorts the values, and keeps the least distance of each.
fn tidy(distances: &mut Distances) {
    distances.sort();
    distances.dedup_by_key(|&mut (value, _)| value);
}

pub(super) struct Liveness {
    /// For each block. Its parameters are alive at its entry, and what it passes on at its exit.
    pub at_entry: Vec<Distances>,
    pub at_exit: Vec<Distances>,
    /// For each operand, the position of its value's first use after that instruction.
    pub next_use: Vec<u32>,
    /// For each block, the most vectors that are alive at once.
    pub pressure: Vec<usize>,
    /// For each value, the block that defines it, and the first instruction that can read it.
    pub definitions: Vec<(usize, usize)>,
}

impl Liveness {
    pub fn of(program: &Program) -> Self {
        let blocks = program.blocks.len();
        let mut liveness = Self {
            at_entry: vec![Vec::new(); blocks],
            at_exit: vec![Vec::new(); blocks],
            next_use: vec![NEVER; program.operands.len()],
            pressure: vec![0; blocks],
            definitions: vec![(0, 0); program.register_count],
        };
        let first_uses: Vec<_> = (0..blocks).map(|block| liveness.scan(program, block)).collect();
        let mut is_stale = vec![true; blocks];
        while is_stale.contains(&true) {
            for block in (0..blocks).rev() {
                if std::mem::take(&mut is_stale[block])
                    && liveness.update(program, block, &first_uses[block])
                {
                    for predecessor in &program.places[block].predecessors {
                        is_stale[predecessor.index()] = true;
                    }
                }
            }
        }
        let mut upcoming = vec![NEVER; program.register_count];
        for block in 0..blocks {
            liveness.find_next_uses(program, block, &mut upcoming);
        }
        liveness
    }

    /// Notes what a block defines, and gives the first uses of the values that it receives.
    fn scan(&mut self, program: &Program, block: usize) -> Distances {
        let instructions = program.blocks[block].instructions.clone();
        let start = instructions.start;
        for parameter in program.parameters(block) {
            self.definitions[parameter.vreg()] = (block, start);
        }
        let mut uses = Distances::new();
        for index in instructions {
            let operands = &program.operands[span(&program.instructions[index].operands)];
            for operand in operands.iter().filter(|operand| is_vector(operand.vreg())) {
                let definition = &mut self.definitions[operand.vreg().vreg()];
                match operand.kind() {
                    OperandKind::Def => *definition = (block, index + 1),
                    OperandKind::Use if definition.1 <= start => {
                        uses.push((operand.vreg(), (index - start) as u32))
                    }
                    OperandKind::Use => {}
                }
            }
        }
        tidy(&mut uses);
        uses
    }

    /// Says whether the block's entry has changed.
    fn update(&mut self, program: &Program, block: usize, first_uses: &Distances) -> bool {
        let place = &program.places[block];
        let mut at_exit = Distances::new();
        for successor in place.successors.iter().map(|successor| successor.index()) {
            let turns_cold = program.places[successor].is_cold && !place.is_cold;
            let detour = AFTER_LOOP * u32::from(successor > place.loop_end)
                + IN_COLD_CODE * u32::from(turns_cold);
            let before_jump = |&(value, distance): &(VReg, u32)| {
                (program.passed_as(block, successor, value), (distance + detour).min(FURTHEST))
            };
            at_exit.extend(self.at_entry[successor].iter().map(before_jump));
        }
        tidy(&mut at_exit);
        let instructions = &program.blocks[block].instructions;
        let passing = at_exit
            .iter()
            .filter(|(value, _)| self.definitions[value.vreg()].1 <= instructions.start);
        let mut at_entry = first_uses.clone();
        at_entry.extend(
            passing.map(|&(value, distance)| (value, distance + instructions.len() as u32)),
        );
        tidy(&mut at_entry);
        self.at_exit[block] = at_exit;
        let has_changed = at_entry != self.at_entry[block];
        self.at_entry[block] = at_entry;
        has_changed
    }

    /// `upcoming` is scratch, which holds [`NEVER`] for every value before and after.
    fn find_next_uses(&mut self, program: &Program, block: usize, upcoming: &mut [u32]) {
        let instructions = program.blocks[block].instructions.clone();
        for &(value, distance) in &self.at_exit[block] {
            upcoming[value.vreg()] = instructions.end as u32 + distance;
        }
        let mut alive = self.at_exit[block].len();
        let mut most = alive;
        for index in instructions.rev() {
            let instruction = &program.instructions[index];
            let vectors = span(&instruction.operands)
                .filter(|&operand| is_vector(program.operands[operand].vreg()));
            for operand in vectors.clone() {
                self.next_use[operand] = upcoming[program.operands[operand].vreg().vreg()];
            }
            for operand in vectors.map(|operand| program.operands[operand]) {
                let next = &mut upcoming[operand.vreg().vreg()];
                alive -= usize::from(*next != NEVER);
                *next = if operand.kind() == OperandKind::Use { index as u32 } else { NEVER };
                alive += usize::from(*next != NEVER);
            }
            // A call needs every register.
            most = most.max(alive + if instruction.kind == Kind::Call { REGISTERS } else { 0 });
        }
        self.pressure[block] = most;
        for (value, _) in &self.at_entry[block] {
            upcoming[value.vreg()] = NEVER;
        }
    }
}

//! The decorations of a module's ids and structure members.

use rspirv::spirv::{Decoration, Op};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::error::Outcome;
use crate::instruction::{Instruction, split};

/// One target's decorations, each with its first operand.
#[derive(Clone, Debug, Default)]
pub struct Decorations(SmallVec<[(Decoration, u32); 3]>);

impl Decorations {
    pub fn get(&self, wanted: Decoration) -> Option<u32> {
        let found = self.0.iter().find(|(decoration, _)| *decoration == wanted);
        found.map(|&(_, operand)| operand)
    }

    pub fn has(&self, wanted: Decoration) -> bool {
        self.get(wanted).is_some()
    }

    fn add(&mut self, decoration: Decoration, operand: u32) {
        if !self.has(decoration) {
            self.0.push((decoration, operand));
        }
    }
}

/// Stands for the member where a decoration applies to the id itself.
const WHOLE: u32 = u32::MAX;

#[derive(Debug, Default)]
pub struct DecorationTable {
    targets: FxHashMap<(u32, u32), Decorations>,
    none: Decorations,
}

impl DecorationTable {
    pub fn of(&self, id: u32) -> &Decorations {
        self.of_member(id, WHOLE)
    }

    pub fn of_member(&self, id: u32, member: u32) -> &Decorations {
        self.targets.get(&(id, member)).unwrap_or(&self.none)
    }

    pub fn record(&mut self, instruction: Instruction<'_>) -> Outcome {
        let ([id], rest) = split(instruction.operands)?;
        match instruction.op {
            Op::Decorate => self.decorate((id, WHOLE), rest)?,
            Op::MemberDecorate => {
                let ([member], rest) = split(rest)?;
                self.decorate((id, member), rest)?;
            }
            Op::GroupDecorate => self.share(id, rest.iter().map(|&target| (target, WHOLE))),
            _ => self.share(id, rest.chunks_exact(2).map(|pair| (pair[0], pair[1]))),
        }
        Ok(())
    }

    fn decorate(&mut self, target: (u32, u32), operands: &[u32]) -> Outcome {
        let ([number], rest) = split(operands)?;
        // Of those after `NoContraction`, only one affects translation.
        let known = Decoration::from_u32(number).filter(|&known| {
            known <= Decoration::NoContraction || known == Decoration::PerPrimitiveEXT
        });
        if let Some(decoration) = known {
            let operand = rest.first().copied().unwrap_or(0);
            self.targets.entry(target).or_default().add(decoration, operand);
        }
        Ok(())
    }

    fn share(&mut self, group: u32, targets: impl Iterator<Item = (u32, u32)>) {
        let shared = self.of(group).clone();
        for target in targets {
            let decorations = self.targets.entry(target).or_default();
            for &(decoration, operand) in &shared.0 {
                decorations.add(decoration, operand);
            }
        }
    }
}

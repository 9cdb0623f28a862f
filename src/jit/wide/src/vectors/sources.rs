//! Reorders interchangeable sources, so that one that is in memory is read in place, and one that is
//! not needed again is the one overwritten.

use iced_x86::Code;
use regalloc2::VReg;

use super::{Assigner, is_vector};
use crate::fma::fma_with_order;
use crate::machine::{Arg, Kind};
use crate::table::is_commutative;

impl Assigner<'_> {
    pub(super) fn arrange_sources(&self, kind: Kind, args: &mut [Arg]) -> Kind {
        let Kind::Plain(code) = kind else { return kind };
        match args {
            [Arg::Write(..), Arg::Read(first, _), Arg::ReadAnywhere(last, _)]
                if is_vector(*first)
                    && self.is_in_memory(*first)
                    && !self.is_in_memory(*last)
                    && is_commutative(code) =>
            {
                std::mem::swap(first, last);
                kind
            }
            [Arg::Modify(result, first, _), Arg::Read(second, _), last] if is_vector(*result) => {
                let mut sources = vec![first, second];
                if let Arg::ReadAnywhere(third, _) = last {
                    sources.push(third);
                }
                Kind::Plain(self.arrange_fma(code, *result, &mut sources))
            }
            _ => kind,
        }
    }

    fn is_in_memory(&self, value: VReg) -> bool {
        self.file.find(value).is_none()
    }

    /// `sources` lacks the third if that is a load or a constant.
    fn arrange_fma(&self, code: Code, result: VReg, sources: &mut [&mut VReg]) -> Code {
        let hint = self.hints[self.slots.of_value(result) as usize];
        let merit = |&index: &usize| {
            let register = self.file.find(*sources[index]);
            let is_spent = register.is_some() && self.dies(*sources[index]);
            let is_at_destination =
                is_spent && register.is_some_and(|register| hint >> register & 1 != 0);
            // Failing those, a load into the result's register is no dearer than a copy.
            (is_at_destination, is_spent, register.is_none())
        };
        let mut order = [0, 1, 2];
        // Among equals, the first stays where it is.
        order.swap(0, (0..sources.len()).rev().max_by_key(merit).unwrap_or(0));
        if sources.len() == order.len()
            && self.is_in_memory(*sources[order[1]])
            && !self.is_in_memory(*sources[order[2]])
        {
            order.swap(1, 2);
        }
        let Some(arranged) = fma_with_order(code, order) else { return code };
        let values = order.map(|index| sources.get(index).map(|value| **value));
        for (source, value) in sources.iter_mut().zip(values.into_iter().flatten()) {
            **source = value;
        }
        arranged
    }
}

//! Makes scalar addresses: each lane's own, and ones with a displacement.

use cranelift_codegen::ir::{InstructionData, Opcode, Value, types};

use crate::emit::Emitter;
use crate::value::{Lanes, Part};
use crate::{Intrinsic, Width};

const LINE_BYTES: u64 = 64;
/// A constant term of an offset becomes a displacement if its magnitude is below this.
const SMALL_TERM_LIMIT: u32 = 1 << 20;

impl Emitter<'_> {
    /// The two terms of a sum whose second is a small constant.
    pub(super) fn without_small_term(&self, sum: Value) -> Option<(Value, u32)> {
        let InstructionData::Binary { opcode: Opcode::Iadd, args } = self.definition(sum)? else {
            return None;
        };
        let term = self.integer_of(args[1])? as u32;
        (term.cast_signed().unsigned_abs() < SMALL_TERM_LIMIT).then_some((args[0], term))
    }

    /// Gives what loads a lane's address, until the spill area is next used.
    pub(super) fn list_addresses(&self, addresses: Part) -> impl Fn(u32) -> Value {
        let list = self.spill_area(2);
        for (index, register) in (0..).zip(self.interleave(&addresses, self.target.width.lanes())) {
            self.store(register, list.plus(index * self.target.width.bytes()));
        }
        move |lane| self.load(types::I64, list.plus(lane * types::I64.bytes()))
    }

    pub fn prefetch(&self, addresses: &Lanes, lines: u64) {
        let prefetch_from = |address: Value| {
            for line in 0..lines {
                let address = self.scalar_with(Opcode::Iadd, address, line * LINE_BYTES);
                self.call_intrinsic(Intrinsic::Prefetch, &[address]);
            }
        };
        match addresses.scalars.first() {
            Some(&address) if self.is_uniform(addresses.shape) => prefetch_from(address),
            _ if self.target.width == Width::Bits128 => {}
            _ => {
                for part in self.vectors(addresses) {
                    (0..self.target.width.lanes())
                        .map(self.list_addresses(part))
                        .for_each(prefetch_from);
                }
            }
        }
    }
}

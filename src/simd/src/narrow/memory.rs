//! Masked moves, gathers and scatters at 128 bits, where each lane takes an access of its own.

use cranelift_codegen::ir::types::{I8X16, I32, I32X4, I64, I64X2};
use cranelift_codegen::ir::{
    InstBuilder, MemFlagsData, StackSlotData, StackSlotKey, StackSlotKind, Type, Value,
};

use super::{Narrow, ins};
use crate::{Architecture, Intrinsic};

const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();
/// Marks the stack slot that lanes that are off read and write instead of memory.
const NOWHERE: u64 = 1;

impl Narrow<'_, '_> {
    pub(super) fn access_memory(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Option<Value> {
        use Intrinsic::*;
        let a = args[0];
        let b = args[args.len().min(2) - 1];
        Some(match intrinsic {
            MaskedLoad | MaskedStore => {
                let offsets = self.words([0, 4, 8, 12]);
                return match *args {
                    [base, mask] => Some(self.gather(base, offsets, mask, I32X4, 0)),
                    _ => self.expand(Scatter, &[a, offsets, b, args[2]]),
                };
            }
            Gather => self.gather(a, b, args[2], I32X4, 0),
            GatherLowerPairs => self.gather(a, b, args[2], I64X2, 0),
            GatherUpperPairs => self.gather(a, b, args[2], I64X2, 2),
            Scatter => {
                for lane in 0..4 {
                    let address = self.lane_address(a, b, args[3], lane);
                    let value = ins!(self.extractlane(args[2], lane));
                    self.builder.ins().store(MEMORY, value, address, 0);
                }
                return None;
            }
            LoadBytes => {
                let bytes =
                    ins!(self.scalar_to_vector(I32X4, self.builder.ins().load(I32, MEMORY, a, 0)));
                ins!(self.uwiden_low(ins!(self.uwiden_low(self.cast(bytes, I8X16)))))
            }
            LoadHalves => ins!(self.uload16x4(MEMORY, a, 0)),
            StoreBytes | StoreHalves => {
                let (size, ty) = if intrinsic == StoreBytes { (1, I32X4) } else { (2, I64X2) };
                let packed = self.shuffle_bytes([b, b], |byte| byte / size % 4 * 4 + byte % size);
                let value = ins!(self.extractlane(self.cast(packed, ty), 0));
                self.builder.ins().store(MEMORY, value, a, 0);
                return None;
            }
            _ => unreachable!("{intrinsic:?} touches no memory"),
        })
    }

    /// A lane that is off gets an address on the stack, which saves a branch.
    fn lane_address(&mut self, base: Value, offsets: Value, mask: Value, lane: u8) -> Value {
        let offset = match self.known_words(offsets) {
            Some(offsets) => ins!(self.iconst(I64, i64::from(offsets[usize::from(lane)] as i32))),
            None => ins!(self.sextend(I64, ins!(self.extractlane(offsets, lane)))),
        };
        let address = ins!(self.iadd(base, offset));
        if self.known_words(mask).is_some_and(|mask| mask[usize::from(lane)] != 0) {
            return address;
        }
        let key = StackSlotKey::new(NOWHERE);
        let found =
            self.builder.func.sized_stack_slots.iter().find(|(_, slot)| slot.key == Some(key));
        let slot = found.map(|(slot, _)| slot).unwrap_or_else(|| {
            // Room for the widest element, aligned to its size.
            let slot = StackSlotData::new_with_key(StackSlotKind::ExplicitSlot, 8, 3, key);
            self.builder.create_sized_stack_slot(slot)
        });
        let is_on = match Architecture::HOST {
            Architecture::X86_64 => {
                ins!(self.band_imm_u(ins!(self.vhigh_bits(I32, mask)), 1i64 << lane))
            }
            Architecture::AArch64 => ins!(self.extractlane(mask, lane)),
        };
        ins!(self.select(is_on, address, ins!(self.stack_addr(I64, slot, 0))))
    }

    fn gather(&mut self, base: Value, offsets: Value, mask: Value, ty: Type, first: u8) -> Value {
        let loaded = self.by_lane(ty, |this, lane| {
            let address = this.lane_address(base, offsets, mask, first + lane);
            this.builder.ins().load(ty.lane_type(), MEMORY, address, 0)
        });
        if self.known_words(mask) == Some([u32::MAX; 4]) {
            return loaded;
        }
        let lanes = [0, 0, 1, 1].map(|lane| u32::from(first) + lane);
        let mask = if ty == I32X4 { mask } else { self.shuffle([mask, mask], lanes) };
        ins!(self.band(self.cast(loaded, I32X4), mask))
    }
}

//! Loads, stores and atomics, on byte slices that stand at chosen addresses.

use super::{Fault, Machine, Run, each};
use crate::evaluate::to_f64;
use crate::function::read_table;
use crate::{Alu, AtomicOp, Bounds, Instruction, Op, Type, evaluate};

#[derive(Default)]
pub(super) struct Regions<'m>(Vec<(u64, &'m mut [u8])>);

impl<'m> Regions<'m> {
    pub fn map(&mut self, base: u64, bytes: &'m mut [u8]) {
        self.0.push((base, bytes));
    }

    fn at(&mut self, address: u64, length: usize) -> Result<&mut [u8], Fault> {
        let mut regions = self.0.iter_mut();
        regions
            .find_map(|(base, bytes)| {
                bytes.get_mut(address.checked_sub(*base)? as usize..)?.get_mut(..length)
            })
            .ok_or(Fault::Unmapped(address))
    }
}

fn read(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn write(bytes: &mut [u8], bits: u64) {
    bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
}

impl Run<'_> {
    /// Tables stand at their real addresses.
    fn table_entry(&self, op: Op, address: u64) -> Option<u64> {
        let Op::Load(access) = op else { return None };
        self.function.tables.iter().find_map(|words| {
            let start = address.checked_sub(words.address())? as usize;
            read_table(words, start..start.checked_add(access.bytes.into())?)
        })
    }

    pub(super) fn access(
        &mut self,
        instruction: &Instruction,
        machine: &mut Machine<'_>,
    ) -> Result<(), Fault> {
        let Instruction { op, args, results, .. } = instruction;
        let (Op::Load(access) | Op::Store(access) | Op::Atomic(_, access)) = *op else {
            return Err(Fault::Unsupported(*op));
        };
        let elements = if results.is_empty() { &args[3..] } else { &results[..] };
        // A trusted load reads in every lane, which checks that promise.
        let is_unmasked = matches!(op, Op::Load(_)) && access.bounds == Bounds::Trusted;
        let lanes = if is_unmasked { machine.all_lanes() } else { self.active };
        for lane in each(lanes) {
            let operand =
                |index: usize| args.get(index).map_or(0, |arg| self.values[arg.index()][lane]);
            let [base, offset, size, value, comparator] = std::array::from_fn(operand);
            for (index, element) in elements.iter().enumerate() {
                let offset = (offset as u32).wrapping_add(index as u32 * u32::from(access.bytes));
                let address = match access.bounds {
                    Bounds::Checked if u64::from(offset) + u64::from(access.bytes) > size => None,
                    Bounds::Checked => Some(base.wrapping_add(offset.into())),
                    _ => Some(base.wrapping_add_signed((offset as i32).into())),
                };
                if let Some(bits) = address.and_then(|address| self.table_entry(*op, address)) {
                    self.values[element.index()][lane] = bits;
                    continue;
                }
                let bytes = match address {
                    Some(address) => machine.regions.at(address, access.bytes.into())?,
                    None => &mut [],
                };
                let old = read(bytes);
                let bits = &mut self.values[element.index()][lane];
                match *op {
                    Op::Store(_) => write(bytes, *bits),
                    Op::Atomic(op, _) => {
                        write(
                            bytes,
                            combine(op, self.function.type_of(*element), old, value, comparator),
                        );
                        *bits = old;
                    }
                    _ => *bits = old,
                }
            }
        }
        Ok(())
    }
}

fn combine(op: AtomicOp, ty: Type, old: u64, value: u64, comparator: u64) -> u64 {
    let alu = match op {
        AtomicOp::Exchange => return value,
        AtomicOp::CompareExchange => return if old == comparator { value } else { old },
        AtomicOp::FMin | AtomicOp::FMax if to_f64(ty, old).is_nan() => return value,
        AtomicOp::FMin => Alu::FMin,
        AtomicOp::FMax => Alu::FMax,
        AtomicOp::FAdd | AtomicOp::FAccumulate => Alu::FAdd,
        AtomicOp::Add => Alu::Add,
        AtomicOp::And => Alu::And,
        AtomicOp::Or => Alu::Or,
        AtomicOp::Xor => Alu::Xor,
        AtomicOp::UMin => Alu::UMin,
        AtomicOp::UMax => Alu::UMax,
        AtomicOp::SMin => Alu::SMin,
        AtomicOp::SMax => Alu::SMax,
    };
    evaluate(alu, ty, ty, [value, old, 0])
}

//! How a value changes from lane to lane, and how each operation passes that on.

use cranepipe_ir::{Alu, LanePattern, Type, Typing};

/// Below this, a scalar for each group costs more than it saves.
const SMALLEST_GROUP: u32 = 4;
/// A larger constant factor is taken for part of a hash.
const LARGEST_INDEX_FACTOR: u64 = 1 << 20;

/// The batch is cut into groups of `group` lanes, and lane `i` of a group holds that group's base plus
/// `i * stride`, wrapping. One group with no stride is *uniform*, and one with a stride is *affine*.
/// Several groups describe the rows of a narrow workgroup, or quads. Groups of one lane are *varying*.
///
/// Only integers have a stride or several groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub group: u32,
    pub stride: i64,
    /// How many low bits of every base are known to be zero.
    pub zeros: u32,
    /// A guess that neighbouring lanes often hold neighbouring values, because the value follows from
    /// the lane index and not from loaded data or a hash.
    pub is_coherent: bool,
}

impl Shape {
    pub const VARYING: Self = Self { group: 1, stride: 0, zeros: 0, is_coherent: false };

    pub const fn groups_of(group: u32) -> Self {
        Self { group, stride: 0, zeros: 0, is_coherent: true }
    }

    pub const fn constant(lanes: u32, bits: u64) -> Self {
        Self { zeros: bits.trailing_zeros(), ..Self::groups_of(lanes) }
    }

    pub fn of_pattern(lanes: u32, pattern: LanePattern) -> Self {
        let entry = |lane| i64::from(pattern.entry(lane));
        let stride = entry(1) - entry(0);
        let fits = |&group: &u32| {
            (0..lanes).all(|lane| {
                entry(lane) == entry(lane - lane % group) + stride * i64::from(lane % group)
            })
        };
        group_sizes(lanes)
            .find(fits)
            .map_or(Self::groups_of(1), |group| Self { stride, ..Self::groups_of(group) })
    }

    pub const fn is_grouped(self) -> bool {
        self.group > 1
    }

    pub const fn is_uniform(self, lanes: u32) -> bool {
        self.group == lanes && self.stride == 0
    }

    /// The same value seen as smaller groups.
    fn regroup(self, group: u32) -> Self {
        let step = if group < self.group { self.stride.wrapping_mul(group.into()) } else { 0 };
        Self { group, zeros: self.zeros.min(step.trailing_zeros()), ..self }
    }

    /// The shape of a value that is one or the other in all lanes at once.
    pub fn join(self, other: Self) -> Self {
        let group = self.group.min(other.group);
        let is_coherent = self.is_coherent && other.is_coherent;
        if group == 1 || self.stride != other.stride {
            return Self { is_coherent, ..Self::VARYING };
        }
        Self { group, zeros: self.regroup(group).zeros.min(other.regroup(group).zeros), ..self }
    }

    /// Bitwise operations keep a stride only where adding a lane's offset to the base cannot carry,
    /// which is when the offset uses only bits that are zero in the base. This finds the largest groups
    /// for which that holds, and for which `stride_after`, given those bits, knows the result's stride.
    fn without_carries(self, stride_after: impl Fn(u64) -> Option<i64>) -> Option<Self> {
        let stride = u64::try_from(self.stride).ok().filter(|stride| stride.is_power_of_two())?;
        group_sizes(self.group).find_map(|group| {
            let span = stride.checked_mul(group.into()).filter(|&span| span <= 1 << 31)?;
            if self.zeros < span.ilog2() {
                return None;
            }
            let offset_bits = span - stride;
            let stride = stride_after(offset_bits)?;
            Some(Self { stride, ..self.regroup(group) })
        })
    }

    /// The shape of an operation's result. `constant` is its second operand, if that is one.
    pub fn after(
        op: Alu,
        ty: Type,
        operands: &[(Type, Shape)],
        constant: Option<u64>,
        lanes: u32,
    ) -> Self {
        let group = operands.iter().map(|(_, shape)| shape.group).min().unwrap_or(lanes);
        let is_hash = op == Alu::Xor
            || (op == Alu::Mul && constant.is_some_and(|factor| factor > LARGEST_INDEX_FACTOR));
        let is_coherent = !is_hash && operands.iter().all(|(_, shape)| shape.is_coherent);
        let on_scalars = runs_on_scalars(op, ty, operands[0].0) && ty != Type::Bool;
        let shape = if group > 1 && on_scalars {
            let shape = |index: usize| operands[index.min(operands.len() - 1)].1;
            match op {
                Alu::Select if shape(0).is_uniform(lanes) => Some(shape(1).join(shape(2))),
                Alu::Select => None,
                _ => {
                    integer_rule(op, ty, shape(0).regroup(group), shape(1).regroup(group), constant)
                }
            }
        } else {
            operands
                .iter()
                .all(|(_, shape)| shape.is_uniform(lanes))
                .then_some(Self::groups_of(lanes))
        };
        match shape {
            Some(shape) if ty == Type::I32 => {
                Self { stride: (shape.stride as i32).into(), ..shape }
            }
            Some(shape) => shape,
            None => Self { is_coherent, ..Self::VARYING },
        }
    }
}

fn group_sizes(largest: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(largest), |group| Some(group / 2))
        .take_while(|&group| group >= SMALLEST_GROUP)
}

/// Whether the operation has a form for scalar registers. `operand` is its first operand's type.
pub fn runs_on_scalars(op: Alu, ty: Type, operand: Type) -> bool {
    let is_packed = op.typing() == Typing::Word && !matches!(op, Alu::PopCount | Alu::LeadingZeros);
    !ty.is_float() && !operand.is_float() && !is_packed
}

/// Every rule keeps this true: the operation on the operands' bases gives the result's base.
fn integer_rule(op: Alu, ty: Type, a: Shape, b: Shape, constant: Option<u64>) -> Option<Shape> {
    let count = constant.map(|count| count as u32 % ty.bits());
    let zeros = match (op, count) {
        (Alu::Add | Alu::Sub | Alu::Or | Alu::Xor, _) => a.zeros.min(b.zeros),
        (Alu::Mul, _) => (a.zeros + b.zeros).min(64),
        (Alu::Shl, _) => (a.zeros + count.unwrap_or(0)).min(64),
        (Alu::And, _) => a.zeros.max(b.zeros),
        (Alu::UShr | Alu::SShr, Some(count)) => a.zeros.min(ty.bits()).saturating_sub(count),
        (Alu::UConvert | Alu::SConvert, _) => a.zeros,
        _ => 0,
    };
    let with_stride = |stride| Some(Shape { stride, zeros, ..a });
    match (op, constant, count) {
        _ if a.stride == 0 && b.stride == 0 => with_stride(0),
        (Alu::Add, ..) => with_stride(a.stride.wrapping_add(b.stride)),
        (Alu::Sub, ..) => with_stride(a.stride.wrapping_sub(b.stride)),
        (Alu::Not, ..) => with_stride(a.stride.wrapping_neg()),
        (Alu::Mul, Some(factor), _) => with_stride(a.stride.wrapping_mul(factor as i64)),
        (Alu::Shl, _, Some(count)) => with_stride(a.stride << count),
        (Alu::UConvert | Alu::SConvert, ..) if ty == Type::I32 => with_stride(a.stride),
        (Alu::UConvert | Alu::SConvert, ..) => a.without_carries(|_| Some(a.stride)),
        (Alu::And, Some(mask), _) => {
            // The mask must keep all of the lane's offset, or none of it.
            let shape = a.without_carries(|offset_bits| match offset_bits & mask {
                kept if kept == offset_bits => Some(a.stride),
                0 => Some(0),
                _ => None,
            })?;
            // Only the bits that the mask keeps can be set in a base.
            let possible = mask & u64::MAX.checked_shl(shape.zeros).unwrap_or(0);
            Some(Shape { zeros: possible.trailing_zeros(), ..shape })
        }
        (Alu::Or | Alu::Xor, ..) if a.stride == 0 || b.stride == 0 => {
            let (strided, flat) = if b.stride == 0 { (a, b) } else { (b, a) };
            let shape = strided.without_carries(|offset_bits| {
                (flat.zeros > offset_bits.ilog2()).then_some(strided.stride)
            })?;
            Some(Shape { zeros: shape.zeros.min(flat.zeros), ..shape })
        }
        (Alu::UShr | Alu::SShr, _, Some(count)) => {
            let shape = a.without_carries(|offset_bits| match offset_bits >> count {
                0 => Some(0),
                _ => (count <= offset_bits.trailing_zeros()).then_some(a.stride >> count),
            })?;
            Some(Shape { zeros: shape.zeros.min(ty.bits()).saturating_sub(count), ..shape })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LANES: u32 = 16;

    /// A local invocation index: a multiple of 16, plus the lane.
    const INDEX: Shape = Shape { stride: 1, zeros: 4, ..Shape::groups_of(LANES) };

    fn with_constant(op: Alu, shape: Shape, constant: u64) -> Shape {
        let operands = [(Type::I32, shape), (Type::I32, Shape::constant(LANES, constant))];
        Shape::after(op, Type::I32, &operands, Some(constant), LANES)
    }

    fn group_and_stride(shape: Shape) -> (u32, i64) {
        (shape.group, shape.stride)
    }

    #[test]
    fn an_index_splits_into_rows_and_columns() {
        assert_eq!(group_and_stride(with_constant(Alu::And, INDEX, 7)), (8, 1));
        assert_eq!(group_and_stride(with_constant(Alu::UShr, INDEX, 3)), (8, 0));
        assert_eq!(group_and_stride(with_constant(Alu::And, INDEX, 31)), (16, 1));
        assert!(with_constant(Alu::UShr, INDEX, 4).is_uniform(LANES));
    }

    #[test]
    fn an_index_that_may_carry_does_not_split() {
        let shifted = with_constant(Alu::Add, INDEX, 1);
        assert_eq!(group_and_stride(shifted), (16, 1));
        assert!(!with_constant(Alu::And, shifted, 7).is_grouped());
        assert!(!with_constant(Alu::UShr, shifted, 3).is_grouped());
    }

    #[test]
    fn scaling_an_index_scales_its_stride() {
        assert_eq!(with_constant(Alu::Mul, INDEX, 12).stride, 12);
        assert_eq!(with_constant(Alu::Mul, INDEX, u32::MAX.into()).stride, -1);
    }
}

//! Value ranges and known bits. They follow from operations alone, so they hold in inactive lanes too.

use crate::{Alu, Type, evaluate};

/// The value's bits, read as unsigned, lie in `min..=max` and are zero outside `ones`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Facts {
    pub min: u64,
    pub max: u64,
    pub ones: u64,
}

/// Every bit up to the highest one of `bits`.
pub(crate) fn smear(bits: u64) -> u64 {
    u64::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0)
}

impl Facts {
    #[inline]
    pub fn any(ty: Type) -> Self {
        Self { min: 0, max: ty.mask(), ones: ty.mask() }
    }

    #[inline]
    pub fn exactly(bits: u64) -> Self {
        Self { min: bits, max: bits, ones: bits }
    }

    pub fn between(min: u64, max: u64) -> Self {
        Self { min, max, ones: smear(max) }
    }

    /// Adds the knowledge that no bit outside `ones` is set.
    pub fn with_ones(self, ones: u64) -> Self {
        let ones = self.ones & ones;
        // Every possible value is a multiple of the lowest bit that may be set.
        let step = (ones & ones.wrapping_neg()).max(1);
        Self { min: self.min, max: self.max.min(ones) & !(step - 1), ones }
    }

    /// For a value of which both hold.
    pub fn and(self, other: Self) -> Self {
        Self::between(self.min.max(other.min), self.max.min(other.max))
            .with_ones(self.ones & other.ones)
    }

    /// For a value of which either holds.
    pub fn or(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            ones: self.ones | other.ones,
        }
    }

    #[inline]
    pub fn constant(self) -> Option<u64> {
        (self.min == self.max).then_some(self.min)
    }

    /// Whether the value is never negative, so that signed and unsigned operations agree on it.
    pub fn is_natural(self, ty: Type) -> bool {
        self.max < ty.sign_bit()
    }

    /// The range of a result that would lie in `min..=max` if the type never overflowed. It is still
    /// a range if both ends overflow the same number of times; otherwise nothing is known.
    fn wrapped(ty: Type, min: i128, max: i128) -> Self {
        if min >> ty.bits() == max >> ty.bits() {
            Self::between(min as u64 & ty.mask(), max as u64 & ty.mask())
        } else {
            Self::any(ty)
        }
    }

    fn with_trailing_zeros(self, count: u32) -> Self {
        self.with_ones(u64::MAX.checked_shl(count).unwrap_or(0))
    }

    fn product(ty: Type, a: Self, b: Self) -> Self {
        let range = match a.max.checked_mul(b.max) {
            Some(max) => Self::wrapped(ty, (a.min * b.min).into(), max.into()),
            None => Self::any(ty),
        };
        range.with_trailing_zeros(a.ones.trailing_zeros() + b.ones.trailing_zeros())
    }

    /// What is known of the result, of type `ty`, when the first operand has type `operand`.
    pub fn of(op: Alu, operand: Type, ty: Type, [a, b, c]: [Self; 3]) -> Self {
        let any = Self::any(ty);
        let wide = i128::from;
        let either = a.ones | b.ones;
        let count = b.constant().map(|count| count as u32 % ty.bits());
        let natural = a.is_natural(operand) && b.is_natural(operand);
        let decided = |always: bool, never: bool| Self::between(always.into(), (!never).into());
        match op {
            Alu::Add => {
                let sum = Self::wrapped(ty, wide(a.min) + wide(b.min), wide(a.max) + wide(b.max));
                // Operands with no bit in common cannot carry.
                match a.ones & b.ones {
                    0 => sum.with_ones(either),
                    _ => sum.with_trailing_zeros(either.trailing_zeros()),
                }
            }
            Alu::Sub => Self::wrapped(ty, wide(a.min) - wide(b.max), wide(a.max) - wide(b.min))
                .with_trailing_zeros(either.trailing_zeros()),
            Alu::Mul => Self::product(ty, a, b),
            Alu::UMulHigh => {
                Self::between(0, ((u128::from(a.max) * u128::from(b.max)) >> ty.bits()) as u64)
            }
            Alu::UDiv if b.min > 0 => Self::between(a.min / b.max, a.max / b.min),
            Alu::URem if b.min > 0 => Self::between(0, a.max.min(b.max - 1)),
            Alu::URem => Self::between(0, a.max),
            Alu::UMin => Self::between(a.min.min(b.min), a.max.min(b.max)).with_ones(either),
            Alu::UMax => Self::between(a.min.max(b.min), a.max.max(b.max)).with_ones(either),
            Alu::SMin if natural => Self::of(Alu::UMin, operand, ty, [a, b, c]),
            Alu::SMax if a.is_natural(ty) || b.is_natural(ty) => {
                Self::between(0, a.max.max(b.max).min(ty.sign_bit() - 1))
            }
            Alu::PopCount | Alu::LeadingZeros => Self::between(0, 32),
            Alu::And => Self::between(0, a.max.min(b.max)).with_ones(a.ones & b.ones),
            Alu::Or => {
                Self::between(a.min.max(b.min), a.max.saturating_add(b.max)).with_ones(either)
            }
            Alu::Xor => Self::between(0, a.max.saturating_add(b.max)).with_ones(either),
            Alu::Shl => match count {
                Some(count) => {
                    Self::product(ty, a, Self::exactly(1 << count)).with_ones(a.ones << count)
                }
                None => any.with_trailing_zeros(a.ones.trailing_zeros()),
            },
            Alu::UShr => match count {
                Some(count) => {
                    Self::between(a.min >> count, a.max >> count).with_ones(a.ones >> count)
                }
                None => Self::between(0, a.max),
            },
            Alu::Equal | Alu::NotEqual if a.max < b.min || b.max < a.min => {
                Self::exactly((op == Alu::NotEqual).into())
            }
            Alu::ULess => decided(a.max < b.min, a.min >= b.max),
            Alu::ULessEqual => decided(a.max <= b.min, a.min > b.max),
            Alu::SLess if natural => Self::of(Alu::ULess, operand, ty, [a, b, c]),
            Alu::SLessEqual if natural => Self::of(Alu::ULessEqual, operand, ty, [a, b, c]),
            Alu::Select => b.or(c),
            Alu::UConvert => Self::wrapped(ty, wide(a.min), wide(a.max)).with_ones(a.ones),
            Alu::HighWord => Self::between(a.min >> 32, a.max >> 32).with_ones(a.ones >> 32),
            // The second operand is a constant, and each bit of the result is a copy of one bit.
            Alu::ShuffleBytes | Alu::Shl16x2 | Alu::UShr16x2 => {
                any.with_ones(evaluate(op, ty, ty, [a.ones, b.min, 0]))
            }
            Alu::FloatToHalfBits => Self::between(0, 0xffff),
            _ => any,
        }
    }
}

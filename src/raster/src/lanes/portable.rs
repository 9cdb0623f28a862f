//! Sixteen integers in plain Rust, which the compiler vectorises for x86-64's SSE2.

use super::Lanes;

#[derive(Clone, Copy)]
pub struct Baseline([i32; 16]);

impl Baseline {
    #[inline(always)]
    fn zip(mut self, other: Self, combine: impl Fn(i32, i32) -> i32) -> Self {
        for lane in 0..16 {
            self.0[lane] = combine(self.0[lane], other.0[lane]);
        }
        self
    }
}

impl Lanes for Baseline {
    #[inline(always)]
    fn from_array(numbers: [i32; 16]) -> Self {
        Self(numbers)
    }

    #[inline(always)]
    fn splat(number: i32) -> Self {
        Self([number; 16])
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.zip(other, i32::wrapping_add)
    }

    #[inline(always)]
    fn multiply(self, other: Self) -> Self {
        self.zip(other, i32::wrapping_mul)
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        self.zip(other, |left, right| left | right)
    }

    #[inline(always)]
    fn signs(self) -> u32 {
        (0..16).fold(0, |bits, lane| bits | u32::from(self.0[lane] < 0) << lane)
    }
}

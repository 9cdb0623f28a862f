//! Sixteen integers at a time, for each instruction set that coverage is compiled for.

/// The widest instructions that may be used. The CPU must have them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    Baseline,
    /// With BMI 1 and 2.
    Avx2,
    /// F, BW, DQ and VL.
    Avx512,
}

/// Arithmetic wraps. A type's methods may only run where its instruction set is enabled, which the
/// one place that names the type sees to.
pub(crate) trait Lanes: Copy {
    fn from_array(numbers: [i32; 16]) -> Self;
    fn splat(number: i32) -> Self;
    fn add(self, other: Self) -> Self;
    fn multiply(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    /// A bit for each lane that is negative.
    fn signs(self) -> u32;
}

#[derive(Clone, Copy)]
pub(crate) struct Portable([i32; 16]);

impl Portable {
    #[inline(always)]
    fn zip(mut self, other: Self, combine: impl Fn(i32, i32) -> i32) -> Self {
        for lane in 0..16 {
            self.0[lane] = combine(self.0[lane], other.0[lane]);
        }
        self
    }
}

impl Lanes for Portable {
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

#[cfg(target_arch = "x86_64")]
pub(crate) use x86::{Avx2, Avx512};

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::Lanes;

    macro_rules! lanes {
        ($name:ident, $parts:literal x $register:ty, $splat:ident, $add:ident, $multiply:ident, $or:ident, $signs:expr) => {
            #[derive(Clone, Copy)]
            pub(crate) struct $name([$register; $parts]);

            impl Lanes for $name {
                #[inline(always)]
                fn from_array(numbers: [i32; 16]) -> Self {
                    // SAFETY: both are 64 bytes of plain integers.
                    Self(unsafe { std::mem::transmute::<[i32; 16], [$register; $parts]>(numbers) })
                }

                #[inline(always)]
                fn splat(number: i32) -> Self {
                    // SAFETY: the instruction set is enabled, as the trait requires.
                    Self([unsafe { $splat(number) }; $parts])
                }

                lanes!(add, $add, $parts);
                lanes!(multiply, $multiply, $parts);
                lanes!(or, $or, $parts);

                #[inline(always)]
                fn signs(self) -> u32 {
                    // SAFETY: the instruction set is enabled, as the trait requires.
                    unsafe { $signs(self.0) }
                }
            }
        };
        ($method:ident, $intrinsic:ident, $parts:literal) => {
            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for part in 0..$parts {
                    // SAFETY: the instruction set is enabled, as the trait requires.
                    self.0[part] = unsafe { $intrinsic(self.0[part], other.0[part]) };
                }
                self
            }
        };
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn avx2_signs([low, high]: [__m256i; 2]) -> u32 {
        let signs = |half| _mm256_movemask_ps(_mm256_castsi256_ps(half)) as u32;
        signs(low) | signs(high) << 8
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512dq")]
    fn avx512_signs([all]: [__m512i; 1]) -> u32 {
        _mm512_movepi32_mask(all).into()
    }

    lanes!(Avx2, 2 x __m256i, _mm256_set1_epi32, _mm256_add_epi32, _mm256_mullo_epi32, _mm256_or_si256, avx2_signs);
    lanes!(Avx512, 1 x __m512i, _mm512_set1_epi32, _mm512_add_epi32, _mm512_mullo_epi32, _mm512_or_si512, avx512_signs);
}

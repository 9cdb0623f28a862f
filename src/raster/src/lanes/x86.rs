//! Sixteen integers in AVX2 or AVX-512 registers.

use std::arch::x86_64::*;

use super::{Lanes, Task};

macro_rules! instruction_set {
    ($run:ident, $lanes:ident: $($feature:tt),*) => {
        $(#[target_feature(enable = $feature)])*
        pub fn $run<T: Task>(task: T) -> T::Output {
            task.run::<$lanes>()
        }
    };
}

instruction_set!(run_with_avx2, Avx2: "avx2", "bmi1", "bmi2", "popcnt");
instruction_set!(run_with_avx512, Avx512: "avx512f", "avx512bw", "avx512dq", "avx512vl", "bmi1", "bmi2", "popcnt");

macro_rules! lanes {
    ($name:ident, $parts:literal x $register:ty, $splat:ident, $add:ident, $multiply:ident, $or:ident, $signs:expr) => {
        #[derive(Clone, Copy)]
        struct $name([$register; $parts]);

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

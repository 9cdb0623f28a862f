//! Compiles the rasteriser's loops for each instruction set, with sixteen integers at a time.

/// The widest vector instructions to use, which the CPU has.
#[derive(Clone, Copy, Debug, Default)]
pub struct InstructionSet(Level);

#[derive(Clone, Copy, Debug, Default)]
enum Level {
    #[default]
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// Work that is compiled for each instruction set. `run` must be `#[inline(always)]`.
pub(crate) trait Task {
    type Output;

    fn run<L: Lanes>(self) -> Self::Output;
}

impl InstructionSet {
    /// As wide as the generated code.
    #[inline]
    pub fn host() -> Self {
        Self::within(u32::MAX)
    }

    /// The widest that may be used whose vectors are at most this many bytes.
    #[inline]
    pub fn within(bytes: u32) -> Self {
        Self(match bytes.min(cranepipe_host::vector_bytes()) {
            #[cfg(target_arch = "x86_64")]
            64.. => Level::Avx512,
            #[cfg(target_arch = "x86_64")]
            32.. => Level::Avx2,
            _ => Level::Baseline,
        })
    }

    /// Runs a closure, which must be `#[inline(always)]` for the instruction set to apply to it.
    #[inline(always)]
    pub fn vectorise<T>(self, closure: impl FnOnce() -> T) -> T {
        struct Plain<F>(F);
        impl<T, F: FnOnce() -> T> Task for Plain<F> {
            type Output = T;

            #[inline(always)]
            fn run<L: Lanes>(self) -> T {
                self.0()
            }
        }
        self.run(Plain(closure))
    }

    #[inline(always)]
    pub(crate) fn run<T: Task>(self, task: T) -> T::Output {
        match self.0 {
            Level::Baseline => task.run::<Portable>(),
            // SAFETY: vectors of this size promise these instructions.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { x86::run_with_avx2(task) },
            // SAFETY: vectors of this size promise these instructions.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { x86::run_with_avx512(task) },
        }
    }
}

#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is only a hint, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
}

/// Arithmetic wraps. A type's methods may only run where its instruction set is enabled, which
/// [`InstructionSet::run`] sees to.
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
struct Portable([i32; 16]);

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
mod x86 {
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
}

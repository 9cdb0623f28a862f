//! Compiles the rasteriser's loops for each instruction set, with sixteen integers at a time.

#[cfg_attr(target_arch = "aarch64", path = "lanes/neon.rs")]
#[cfg_attr(not(target_arch = "aarch64"), path = "lanes/portable.rs")]
mod baseline;
#[cfg(target_arch = "x86_64")]
mod x86;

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
            Level::Baseline => task.run::<baseline::Baseline>(),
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
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch is only a hint, whatever the address.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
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

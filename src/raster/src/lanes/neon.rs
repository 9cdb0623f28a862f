//! Sixteen integers in four NEON registers.

use std::arch::aarch64::*;

use super::Lanes;

#[derive(Clone, Copy)]
pub struct Baseline([int32x4_t; 4]);

macro_rules! in_each_part {
    ($method:ident, $intrinsic:ident) => {
        #[inline(always)]
        fn $method(mut self, other: Self) -> Self {
            for part in 0..4 {
                // SAFETY: every AArch64 CPU has NEON.
                self.0[part] = unsafe { $intrinsic(self.0[part], other.0[part]) };
            }
            self
        }
    };
}

impl Lanes for Baseline {
    #[inline(always)]
    fn from_array(numbers: [i32; 16]) -> Self {
        // SAFETY: both are 64 bytes of plain integers.
        Self(unsafe { std::mem::transmute::<[i32; 16], [int32x4_t; 4]>(numbers) })
    }

    #[inline(always)]
    fn splat(number: i32) -> Self {
        Self::from_array([number; 16])
    }

    in_each_part!(add, vaddq_s32);
    in_each_part!(multiply, vmulq_s32);
    in_each_part!(or, vorrq_s32);

    /// Packs each lane's top half into two registers, gives each its own bit, and adds those up.
    #[inline(always)]
    fn signs(self) -> u32 {
        const BITS: [u16; 16] = {
            let mut bits = [0; 16];
            let mut lane = 0;
            while lane < 16 {
                bits[lane] = 1 << lane;
                lane += 1;
            }
            bits
        };
        // SAFETY: every AArch64 CPU has NEON, and each load is of eight of the table's entries.
        unsafe {
            let eight = |first: usize| {
                let low = vreinterpretq_s16_s32(self.0[first / 4]);
                let high = vreinterpretq_s16_s32(self.0[first / 4 + 1]);
                vandq_u16(vcltzq_s16(vuzp2q_s16(low, high)), vld1q_u16(BITS[first..].as_ptr()))
            };
            vaddvq_u16(vorrq_u16(eight(0), eight(8))).into()
        }
    }
}

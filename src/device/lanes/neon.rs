//! Four lanes of NEON.
#![allow(unsafe_code, reason = "SIMD intrinsics")]

use std::arch::aarch64::*;

use super::{Floats, Lanes, Words, methods, operators};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Neon(());
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct F(float32x4_t);
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct W(uint32x4_t);

impl Neon {
    /// NEON is used only on little-endian CPUs, because the byte shuffles assume that order.
    pub fn detect() -> Option<Self> {
        cfg!(all(target_feature = "neon", target_endian = "little")).then_some(Self(()))
    }
}

impl Lanes for Neon {
    const COUNT: usize = 4;
    type F = F;
    type W = W;

    fn name(self) -> &'static str {
        "neon"
    }

    #[inline(never)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    methods! {
        fn float(self, value: f32) -> F { F(vdupq_n_f32(value)) }
        fn word(self, value: u32) -> W { W(vdupq_n_u32(value)) }
        fn floats(self, values: &[f32]) -> F { F(vld1q_f32(values[..4].as_ptr())) }
        fn whole(self, values: F) -> W { W(vcvtq_u32_f32(values.0)) }
        fn cursor(self, bits: W) -> [W; 2] {
            let byte = vmulq_n_u32(vshrq_n_u32::<3>(bits.0), 0x0101_0101);
            // NEON shifts right by a negative count.
            let shift = vsubq_u32(self.word(0).0, (bits & self.word(7)).0);
            [W(byte) + self.word(0x0302_0100), W(shift)]
        }
        fn window(self, pattern: &[u8; 16], cursor: [W; 2]) -> W {
            let bytes = vqtbl1q_u8(vld1q_u8(pattern.as_ptr()), vreinterpretq_u8_u32(cursor[0].0));
            W(vshlq_u32(vreinterpretq_u32_u8(bytes), vreinterpretq_s32_u32(cursor[1].0)))
        }
        fn members(self, set: &[u8; 16], values: &[u8; 128]) -> [u8; 16] {
            let set = vld1q_u8(set.as_ptr());
            let bits = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
            let mut found = [0; 16];
            for (found, values) in found.chunks_exact_mut(2).zip(values.chunks_exact(16)) {
                let values = vld1q_u8(values.as_ptr());
                let bit = vqtbl1q_u8(bits, vandq_u8(values, vdupq_n_u8(7)));
                let held = vandq_u8(vtstq_u8(vqtbl1q_u8(set, vshrq_n_u8::<3>(values)), bit), bits);
                (found[0], found[1]) = (vaddv_u8(vget_low_u8(held)), vaddv_u8(vget_high_u8(held)));
            }
            found
        }
    }
}

operators!(F: Add add vaddq_f32, Sub sub vsubq_f32, Mul mul vmulq_f32, Div div vdivq_f32);
operators!(W: Add add vaddq_u32, BitAnd bitand vandq_u32, BitOr bitor vorrq_u32, BitXor bitxor veorq_u32);

impl Floats for F {
    methods! {
        fn mul_add(self, factor: F, term: F) -> F { F(vfmaq_f32(term.0, self.0, factor.0)) }
        fn min(self, other: F) -> F { F(vminq_f32(self.0, other.0)) }
        fn max(self, other: F) -> F { F(vmaxq_f32(self.0, other.0)) }
        fn abs(self) -> F { F(vabsq_f32(self.0)) }
        fn negated(self) -> F { F(vnegq_f32(self.0)) }
        fn sqrt(self) -> F { F(vsqrtq_f32(self.0)) }
        fn with_sign_of(self, other: F) -> F { F(vbslq_f32(vdupq_n_u32(1 << 31), other.0, self.0)) }
        fn floor(self) -> F { F(vrndmq_f32(self.0)) }
        fn above(self, other: F) -> u32 { W(vcgtq_f32(self.0, other.0)).occupied() }
        fn pack(self, kept: u32) -> F {
            let positions = vmovl_u8(vld1_u8(super::POSITIONS[kept as usize % 256].as_ptr()));
            let bytes = vmulq_n_u32(vmovl_u16(vget_low_u16(positions)), 0x0404_0404);
            let bytes = vreinterpretq_u8_u32(vaddq_u32(bytes, vdupq_n_u32(0x0302_0100)));
            F(vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(self.0), bytes)))
        }
        fn lanes(&self) -> &[f32] { &*std::ptr::from_ref(self).cast::<[f32; 4]>() }
    }
}

impl Words for W {
    methods! {
        fn without(self, other: W) -> W { W(vbicq_u32(self.0, other.0)) }
        fn shift_left(self, counts: W) -> W { W(vshlq_u32(self.0, vreinterpretq_s32_u32(counts.0))) }
        fn count_ones(self) -> W { W(vpaddlq_u16(vpaddlq_u8(vcntq_u8(vreinterpretq_u8_u32(self.0))))) }
        fn occupied(self) -> u32 {
            vaddvq_u32(vandq_u32(vtstq_u32(self.0, self.0), vld1q_u32([1, 2, 4, 8].as_ptr())))
        }
        fn lanes(&self) -> &[u32] { &*std::ptr::from_ref(self).cast::<[u32; 4]>() }
    }
}

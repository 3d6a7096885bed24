//! The few vector operations that the sieve is written in. An instruction set supplies only these.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
#[cfg(target_arch = "aarch64")]
pub(crate) mod neon;
pub(crate) mod portable;

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Sub};

/// The most lanes that any instruction set has.
pub(crate) const MAX_LANES: usize = 16;

/// The words of a set that [`Lanes::bits`] looks into.
pub(crate) const SET_WORDS: usize = 128;

/// Adding this and taking it off again rounds a number below 2²² to a whole one.
pub(crate) const ROUNDER: f32 = 12_582_912.0;

/// An instruction set. Holding one proves that the CPU has it, and vectors come only from one.
///
/// Code that uses vectors must be inlined into [`Lanes::run`], so it is `#[inline(always)]` and
/// has no closures.
pub(crate) trait Lanes: Copy {
    const COUNT: usize;
    type F: Floats;
    type W: Words;

    fn name(self) -> &'static str;
    /// Calls `work`, compiled for this instruction set.
    fn run<T>(self, work: impl FnOnce() -> T) -> T;

    fn float(self, value: f32) -> Self::F;
    fn word(self, value: u32) -> Self::W;
    /// The first [`Lanes::COUNT`] values.
    fn floats(self, values: &[f32]) -> Self::F;
    /// The first [`Lanes::COUNT`] words.
    fn words(self, values: &[u32]) -> Self::W;
    /// Rounds values from 0 to 2²² down.
    fn whole(self, values: Self::F) -> Self::W;

    /// Prepares to read patterns from these bits on, which are below 128.
    fn cursor(self, bits: Self::W) -> [Self::W; 2];
    /// At least 25 bits of `pattern` from each lane's cursor on, with zeros after its end.
    fn window(self, pattern: &[u8; 16], cursor: [Self::W; 2]) -> Self::W;
    /// Bit k is bit `values[k]` of `set`. Each value is below 128.
    fn members(self, set: &[u8; 16], values: &[u8; 128]) -> [u8; 16];
    /// Bit `indices` of `set`, as 0 or 1, in each lane whose index is below `size`.
    fn bits(self, set: &[u32; SET_WORDS], size: u32, indices: Self::W) -> Self::W;
}

/// Asks for memory that will be used soon: a cache line for each 64 bytes. Only x86-64 does so.
#[inline(always)]
#[allow(unsafe_code, reason = "an SSE intrinsic")]
pub(crate) fn prefetch<T>(_value: &T) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of::<T>()).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let line = std::ptr::from_ref(_value).cast::<i8>().wrapping_add(offset);
        // SAFETY: every x86-64 has SSE, and a prefetch changes nothing that a program can see.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line) }
    }
}

/// Single-precision numbers, never NaN.
pub(crate) trait Floats:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// `self·factor + term`, rounded once or twice.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn abs(self) -> Self;
    fn negated(self) -> Self;
    fn sqrt(self) -> Self;
    /// `self`, which is not negative, with the sign of `other`.
    fn with_sign_of(self, other: Self) -> Self;
    /// Rounds down. Beyond ±2²² the result is only near.
    fn floor(self) -> Self;
    /// A bit for each lane that is greater than that of `other`.
    fn above(self, other: Self) -> u32;
    /// The lanes whose bits are set in `kept`, moved to the front in order, then any lanes.
    fn pack(self, kept: u32) -> Self;
    fn lanes(&self) -> &[f32];
}

/// For each set of eight bits, their positions in order.
static POSITIONS: [[u8; 8]; 256] = {
    let (mut table, mut set) = ([[0; 8]; 256], 0);
    while set < 256 {
        let (mut bits, mut slot) = (set as u8, 0);
        while bits != 0 {
            table[set][slot] = bits.trailing_zeros() as u8;
            (bits, slot) = (bits & (bits - 1), slot + 1);
        }
        set += 1;
    }
    table
};

/// One lane of [`Lanes::bits`].
#[inline(always)]
fn bit(set: &[u32; SET_WORDS], index: u32) -> u32 {
    set[index as usize / 32 % SET_WORDS] >> (index % 32) & 1
}

/// 32-bit words.
pub(crate) trait Words:
    Copy + Add<Output = Self> + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    /// `self & !other`.
    fn without(self, other: Self) -> Self;
    /// Each count is below 32.
    fn shift_left(self, counts: Self) -> Self;
    /// `self` modulo `modulus`, for values below twice that.
    fn reduced(self, modulus: Self) -> Self;
    fn count_ones(self) -> Self;
    /// A bit for each lane that is not zero.
    fn occupied(self) -> u32;
    fn lanes(&self) -> &[u32];
}

/// Implements operators of a vector type by intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! operators {
    ($vector:ident: $($operator:ident $method:ident $intrinsic:ident),+) => {$(
        impl std::ops::$operator for $vector {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: the vector proves that the CPU has its instruction set.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    )+};
}

/// Defines methods whose bodies are intrinsics that touch no memory but through references.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! methods {
    ($(fn $name:ident($($arguments:tt)*) -> $result:ty $body:block)+) => {$(
        #[inline(always)]
        fn $name($($arguments)*) -> $result {
            // SAFETY: `self` proves that the CPU has its instruction set. Each load is from a
            // slice or an array of the length that it reads, a gather's indices are cut to its
            // array, and a vector is an array of lanes.
            unsafe { $body }
        }
    )+};
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use {methods, operators};

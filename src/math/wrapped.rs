//! Integers modulo 2⁶⁴ or 2¹²⁸.

use std::ops::{Add, Mul, Sub};

use num_traits::{WrappingAdd, WrappingMul, WrappingSub};

/// A [`Ring`](super::quadratic::Ring) in which steps may overflow: a polynomial's value comes out
/// right whenever that value itself fits T.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Wrapped<T = i128>(pub T);

impl<T: From<i32>> From<i32> for Wrapped<T> {
    fn from(n: i32) -> Self {
        Self(n.into())
    }
}

impl From<i64> for Wrapped {
    fn from(n: i64) -> Self {
        Self(n.into())
    }
}

impl From<Wrapped<i64>> for i128 {
    fn from(n: Wrapped<i64>) -> Self {
        n.0.into()
    }
}

impl<T: WrappingAdd> Add for Wrapped<T> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(&other.0))
    }
}

impl<T: WrappingSub> Sub for Wrapped<T> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(&other.0))
    }
}

impl<T: WrappingMul> Mul for Wrapped<T> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(self.0.wrapping_mul(&other.0))
    }
}

//! Integers that wrap on overflow, for hot loops that cannot afford overflow checks.

use std::ops::{Add, Mul, Sub};

use num_traits::{WrappingAdd, WrappingMul, WrappingSub};

use super::Element;

/// A [`Ring`](super::quadratic::Ring) in which intermediate values may overflow. A polynomial's
/// value comes out right whenever the value itself fits T, so each use must state a bound that
/// shows this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Wrapped<T = i128>(pub T);

/// The integers modulo 2⁶⁴.
pub(crate) type Wrapped64 = Wrapped<i64>;

impl<T> Element<Wrapped<T>> {
    /// The same element with plain components.
    #[inline(always)]
    pub fn unwrapped(self) -> Element<T> {
        Element::new(self.x.0, self.y.0)
    }
}

impl<T: From<i32>> From<i32> for Wrapped<T> {
    fn from(n: i32) -> Self {
        Self(n.into())
    }
}

impl<T: From<i64>> From<i64> for Wrapped<T> {
    fn from(n: i64) -> Self {
        Self(n.into())
    }
}

impl From<Wrapped64> for Wrapped {
    fn from(n: Wrapped64) -> Self {
        Self(n.0.into())
    }
}

impl<T: Into<i128>> From<Wrapped<T>> for i128 {
    fn from(n: Wrapped<T>) -> Self {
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

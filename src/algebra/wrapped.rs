//! Integers modulo 2¹²⁸.

use std::ops::{Add, Mul, Sub};

/// A [`Ring`](super::quadratic::Ring) in which steps may overflow: a polynomial's value comes out
/// right whenever that value itself fits `i128`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Wrapped(pub i128);

impl From<i32> for Wrapped {
    fn from(n: i32) -> Self {
        Self(n.into())
    }
}

impl From<i64> for Wrapped {
    fn from(n: i64) -> Self {
        Self(n.into())
    }
}

impl Add for Wrapped {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl Sub for Wrapped {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }
}

impl Mul for Wrapped {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self(self.0.wrapping_mul(other.0))
    }
}

//! Complex numbers whose parts are floats, big integers or vectors of floats.
//!
//! The crate `num-complex` does not serve, because it asks more of its parts than a vector can
//! give.

use std::ops::{Add, Mul, Sub};

/// The complex number `re` + `im`·i.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Complex<T = f64> {
    pub re: T,
    pub im: T,
}

impl<T: Clone + Add<Output = T> + Mul<Output = T>> Complex<T> {
    #[inline(always)]
    pub fn new(re: T, im: T) -> Self {
        Self { re, im }
    }

    /// This number times a real `factor`.
    #[inline(always)]
    pub fn scaled(self, factor: T) -> Self {
        Self { re: self.re * factor.clone(), im: self.im * factor }
    }

    /// The square of the absolute value.
    #[inline(always)]
    pub fn norm(self) -> T {
        self.re.clone() * self.re + self.im.clone() * self.im
    }
}

impl<T: Add<Output = T>> Add for Complex<T> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<T: Sub<Output = T>> Sub for Complex<T> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<T: Clone + Add<Output = T> + Sub<Output = T> + Mul<Output = T>> Mul for Complex<T> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let re = self.re.clone() * other.re.clone() - self.im.clone() * other.im.clone();
        Self { re, im: self.re * other.im + self.im * other.re }
    }
}

//! Arithmetic on several doubles at once, so that long chains of divisions overlap and are
//! vectorised. Each double gets the same bits as it would get if it were computed alone.

use std::ops::{Add, Div, Mul, Sub};

#[derive(Clone, Copy, Debug)]
pub(super) struct Pack<const N: usize>(pub [f64; N]);

impl<const N: usize> Pack<N> {
    #[inline(always)]
    pub fn all(value: f64) -> Self {
        Self([value; N])
    }

    #[inline(always)]
    pub fn map(mut self, change: impl Fn(f64) -> f64) -> Self {
        for k in 0..N {
            self.0[k] = change(self.0[k]);
        }
        self
    }

    #[inline(always)]
    pub fn zip(mut self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        for k in 0..N {
            self.0[k] = combine(self.0[k], other.0[k]);
        }
        self
    }

    /// Takes each value from `first` where `self` is not negative, and from `second` elsewhere.
    #[inline(always)]
    pub fn choose(mut self, first: Self, second: Self) -> Self {
        for k in 0..N {
            self.0[k] = if self.0[k] >= 0.0 { first.0[k] } else { second.0[k] };
        }
        self
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.map(f64::sqrt)
    }

    /// Raises each value to an exponent below 16. `powi` is not used, because its rounding may
    /// differ between platforms.
    #[inline(always)]
    pub fn power(self, exponent: u32) -> Self {
        self.map(|base| {
            let square = base * base;
            let fourth = square * square;
            let factor = |bit: u32, power: f64| if exponent & bit == 0 { 1.0 } else { power };
            factor(1, base) * factor(2, square) * (factor(4, fourth) * factor(8, fourth * fourth))
        })
    }

    /// Raises positive numbers to the power −1/M, for M ≤ 9, by Newton's method. The error is a few
    /// units in the last place.
    #[inline(always)]
    pub fn inverse_root<const M: u32>(self) -> Self {
        // A double's bits, read as an integer, are nearly its logarithm. That gives a start within
        // 4%.
        const ONE: u32 = (1023 << 20) - 60_000;
        let mut root = self.map(|value| {
            let high_bits = (value.to_bits() >> 32) as u32;
            f64::from_bits(u64::from(ONE + ONE / M - high_bits / M) << 32)
        });
        for _ in 0..5 {
            root = root + root * (Self::all(1.0) - self * root.power(M)) * (1.0 / f64::from(M));
        }
        root
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),+) => {$(
        impl<const N: usize> $operator for Pack<N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, f64::$method)
            }
        }

        impl<const N: usize> $operator<f64> for Pack<N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.map(|value| value.$method(other))
            }
        }
    )+};
}

operators!(Add add, Sub sub, Mul mul, Div div);

//! The integers of a quadratic field K, in the basis {1, w}.

use std::ops::{Add, Mul, Neg, Sub};

use serde::{Deserialize, Serialize};

/// The number types that the components of an [`Element`] can have. The caller must pick one that
/// is wide enough for its values: a plain integer type panics on overflow.
pub(crate) trait Ring:
    Clone + From<i32> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
}

impl<T> Ring for T where T: Clone + From<i32> + Add<Output = T> + Sub<Output = T> + Mul<Output = T> {}

/// The element x + y·w of K.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Element<T = i32> {
    pub x: T,
    pub y: T,
}

impl<T> Element<T> {
    pub const fn new(x: T, y: T) -> Self {
        Self { x, y }
    }

    /// The same element with components of a wider type.
    pub fn widen<U: From<T>>(self) -> Element<U> {
        Element::new(self.x.into(), self.y.into())
    }
}

impl<T: Ring> Element<T> {
    pub fn times(self, factor: i32) -> Self {
        Self::new(self.x * factor.into(), self.y * factor.into())
    }
}

impl<T: Ring> Add for Element<T> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y)
    }
}

impl<T: Ring> Sub for Element<T> {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y)
    }
}

impl<T: Ring> Neg for Element<T> {
    type Output = Self;
    fn neg(self) -> Self {
        self.times(-1)
    }
}

/// The quadratic field K, given by the equation of w: w² − trace·w + norm = 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Field {
    /// The trace of w, which is −1, 0 or 1.
    pub w_trace: i32,
    pub w_norm: i32,
}

impl Field {
    pub fn discriminant(self) -> i64 {
        i64::from(self.w_trace) * i64::from(self.w_trace) - 4 * i64::from(self.w_norm)
    }

    /// The absolute value of the discriminant of K.
    pub fn d(self) -> i64 {
        self.discriminant().abs()
    }

    /// The squarefree integer n for which K = Q(√n).
    pub fn radicand(self) -> i64 {
        if self.w_trace == 0 { self.discriminant() / 4 } else { self.discriminant() }
    }

    /// The square root of [`Self::radicand`], as an element of K.
    pub fn root_of_radicand(self) -> Element {
        Element::new(-self.w_trace, 1 + self.w_trace.abs())
    }

    pub fn is_real(self) -> bool {
        self.discriminant() > 0
    }

    /// The least integer W with W² ≥ |trace|·W + |norm|. Define ‖x + y·w‖ = |x| + W·|y|. Then ‖a‖
    /// is at least |a| in both embeddings, and ‖a·b‖ ≤ ‖a‖·‖b‖. Bounds against overflow are stated
    /// in ‖a‖.
    pub fn w_size(self) -> u64 {
        let trace = u64::from(self.w_trace.unsigned_abs());
        let norm = u64::from(self.w_norm.unsigned_abs());
        (norm.isqrt()..).find(|w| w * w >= trace * w + norm).expect("W² outgrows the rest")
    }

    #[inline(always)]
    pub fn mul<T: Ring>(self, a: Element<T>, b: Element<T>) -> Element<T> {
        let yy = a.y.clone() * b.y.clone();
        Element::new(
            a.x.clone() * b.x.clone() - yy.clone() * self.w_norm.into(),
            a.x * b.y + a.y * b.x + yy * self.w_trace.into(),
        )
    }

    /// Returns a·b in the wider type U, with only four multiplications in U. w·b must fit T.
    #[inline(always)]
    pub fn widening_mul<T: Ring, U: Ring + From<T>>(
        self,
        a: Element<T>,
        b: Element<T>,
    ) -> Element<U> {
        let wb = self.mul(Element::new(0.into(), 1.into()), b.clone()).widen::<U>();
        let a = a.widen::<U>();
        let b = b.widen::<U>();
        Element::new(a.x.clone() * b.x + a.y.clone() * wb.x, a.x * b.y + a.y * wb.y)
    }

    pub fn conjugate<T: Ring>(self, a: Element<T>) -> Element<T> {
        Element::new(a.x + a.y.clone() * self.w_trace.into(), T::from(0) - a.y)
    }

    pub fn trace<T: Ring>(self, a: Element<T>) -> T {
        a.x * 2.into() + a.y * self.w_trace.into()
    }

    pub fn norm<T: Ring>(self, a: Element<T>) -> T {
        self.mul(a.clone(), self.conjugate(a)).x
    }

    /// T2(a), the sum of |a|² over the two embeddings.
    pub fn t2<T: Ring>(self, a: Element<T>) -> T {
        if self.is_real() { self.trace(self.mul(a.clone(), a)) } else { self.norm(a) * 2.into() }
    }
}

//! The two resultants of a quintic g = u + w·v, as determinants of Bézout matrices: the
//! discriminant of g, and Res(u, v).
//!
//! The determinants are expanded without division, so the formulas hold in any ring. That includes
//! [`super::Wrapped`], in which intermediate values may overflow.

use num_bigint::BigInt;

use super::quadratic::Ring;
use super::{Element, Field, Quintic};

/// The Bézout matrix of g′ and 5g − x·g′.
#[derive(Clone, Debug)]
pub(crate) struct Bezoutian<T>([[Element<T>; 4]; 4]);

impl<T: Ring> Bezoutian<T> {
    /// Builds g's matrix. Each entry is a sum of at most 50 products a_i·a_j with i + j ≤ 8. The
    /// type T must be wide enough for w times an entry.
    #[inline(always)]
    pub fn new(field: Field, g: &Quintic) -> Self {
        let a = g.coefficients::<T>();
        let times =
            |i: usize, j: usize, factor| field.mul(a[i].clone(), a[j].clone()).times(factor);
        let m00 = times(1, 1, 4) - times(0, 2, 10);
        let m01 = times(1, 2, 3) - times(0, 3, 15);
        let m02 = times(1, 3, 2) - times(0, 4, 20);
        let m03 = times(1, 4, 1) - times(0, 5, 25);
        let m11 = times(2, 2, 6) - times(1, 3, 10) - times(0, 4, 20);
        let m12 = times(2, 3, 4) - times(1, 4, 15) - times(0, 5, 25);
        let m13 = times(2, 4, 2) - times(1, 5, 20);
        let m22 = times(3, 3, 6) - times(2, 4, 10) - times(1, 5, 20);
        let m23 = times(3, 4, 3) - times(2, 5, 15);
        let m33 = times(4, 4, 4) - times(3, 5, 10);
        Self([
            [m00, m01.clone(), m02.clone(), m03.clone()],
            [m01, m11, m12.clone(), m13.clone()],
            [m02, m12, m22, m23.clone()],
            [m03, m13, m23, m33],
        ])
    }

    /// Returns 125·disc g, computed in the ring U by Laplace's expansion along the first two rows.
    #[inline(always)]
    pub fn determinant<U: Ring + From<T>>(&self, field: Field) -> Element<U> {
        let corner = self.minor::<U>(field, 0, [2, 3]);
        field.mul(self.minor(field, 0, [0, 1]), self.minor(field, 2, [2, 3]))
            + field.mul(self.minor(field, 0, [0, 2]), self.minor(field, 2, [3, 1]))
            + field.mul(self.minor(field, 0, [0, 3]), self.minor(field, 2, [1, 2]))
            + field.mul(self.minor(field, 0, [1, 2]), self.minor(field, 2, [0, 3]))
            + field.mul(self.minor(field, 0, [1, 3]), self.minor(field, 2, [2, 0]))
            + field.mul(corner.clone(), corner)
    }

    /// Returns the leading minors of sizes 3 and 2. Up to signs and powers of 5, they are the
    /// principal subresultants of g and g′ that follow disc g. So modulo a prime that does not
    /// divide 5, the gcd of g and g′ has degree above k exactly when disc g and the first k minors
    /// vanish.
    #[inline(always)]
    pub fn subresultants<U: Ring + From<T>>(&self, field: Field) -> [Element<U>; 2] {
        let entry = |column: usize| self.0[2][column].clone().widen::<U>();
        let second = self.minor::<U>(field, 0, [0, 1]);
        let first = field.mul(entry(0), self.minor(field, 0, [1, 2]))
            + field.mul(entry(1), self.minor(field, 0, [2, 0]))
            + field.mul(entry(2), second.clone());
        [first, second]
    }

    /// The 2×2 minor of rows `row` and `row + 1`, and columns i and j.
    #[inline(always)]
    fn minor<U: Ring + From<T>>(&self, field: Field, row: usize, [i, j]: [usize; 2]) -> Element<U> {
        let upper = &self.0[row];
        let lower = &self.0[row + 1];
        field.widening_mul(upper[i].clone(), lower[j].clone())
            - field.widening_mul(upper[j].clone(), lower[i].clone())
    }
}

/// The discriminant of g, which the comments of this module call D.
pub(crate) fn discriminant(field: Field, g: &Quintic) -> Element<BigInt> {
    let scaled = Bezoutian::<BigInt>::new(field, g).determinant::<BigInt>(field);
    Element::new(scaled.x / 125, scaled.y / 125)
}

/// Returns ±Res(u, v) for g = u + w·v. It is 0 exactly when g and ḡ have a common root. The entries
/// of the matrix are computed in the type T, and its determinant in U.
pub(crate) fn conjugate_resultant<T: Ring + Default, U: Ring + From<T>>(g: &Quintic) -> U {
    let a = g.coefficients::<T>();
    let mut m: [[T; 5]; 5] = Default::default();
    for i in 0..5 {
        for j in i..5 {
            let above = if i > 0 && j < 4 { m[i - 1][j + 1].clone() } else { T::default() };
            let early = a[i].clone();
            let late = a[j + 1].clone();
            m[i][j] = above + early.x * late.y - late.x * early.y;
            m[j][i] = m[i][j].clone();
        }
    }
    let entry = |row: usize, column: usize| U::from(m[row][column].clone());
    let two = |row, i, j| entry(row, i) * entry(row + 1, j) - entry(row, j) * entry(row + 1, i);
    let three = |i, j, k| {
        entry(2, i) * two(0, j, k) - entry(2, j) * two(0, i, k) + entry(2, k) * two(0, i, j)
    };
    // Laplace's expansion along the last two rows.
    three(0, 1, 2) * two(3, 3, 4) - three(0, 1, 3) * two(3, 2, 4)
        + three(0, 1, 4) * two(3, 2, 3)
        + three(0, 2, 3) * two(3, 1, 4)
        - three(0, 2, 4) * two(3, 1, 3)
        + three(0, 3, 4) * two(3, 1, 2)
        - three(1, 2, 3) * two(3, 0, 4)
        + three(1, 2, 4) * two(3, 0, 3)
        - three(1, 3, 4) * two(3, 0, 2)
        + three(2, 3, 4) * two(3, 0, 1)
}

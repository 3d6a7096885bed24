//! The two resultants of a quintic g = u + w·v as determinants of Bézout matrices.
//!
//! The determinants are expanded without division, so they hold in any ring, [`super::Wrapped`]
//! included.

use num_bigint::BigInt;

use super::quadratic::Ring;
use super::{Element, Field, Quintic};

/// The Bézout matrix of two polynomials of degree N, given `bracket(i, j)` = A_i·B_j − A_j·B_i
/// with the coefficients counted from the leading one. Its determinant is ±Res(A, B).
#[inline(always)]
fn matrix<T, const N: usize>(bracket: impl Fn(usize, usize) -> T) -> [[T; N]; N]
where
    T: Clone + Default + std::ops::Add<Output = T>,
{
    let mut m: [[T; N]; N] = std::array::from_fn(|_| std::array::from_fn(|_| T::default()));
    for i in 0..N {
        for j in i..N {
            let above = if i > 0 && j + 1 < N { m[i - 1][j + 1].clone() } else { T::default() };
            m[i][j] = above + bracket(i, j + 1);
            m[j][i] = m[i][j].clone();
        }
    }
    m
}

/// The Bézout matrix of g′ and 5g − x·g′.
#[derive(Clone, Debug)]
pub(crate) struct Bezoutian<T>([[Element<T>; 4]; 4]);

impl<T: Ring + Default> Bezoutian<T> {
    /// Each entry is a sum of at most 50 products a_i·a_j with i + j ≤ 8.
    #[inline(always)]
    pub fn new(field: Field, g: &Quintic) -> Self {
        let a = g.coefficients::<T>();
        let term = |i: usize, j: usize| {
            field.mul(a[i].clone(), a[j + 1].clone()).times(((5 - i) * (j + 1)) as i32)
        };
        Self(matrix(|i, j| term(i, j) - term(j, i)))
    }

    /// 125·disc g, computed in the ring U.
    #[inline(always)]
    pub fn determinant<U: Ring + From<T>>(&self, field: Field) -> Element<U> {
        let minor = |row, i, j| self.minor::<U>(field, row, i, j);
        let term = |[i, j, k, l]: [usize; 4]| field.mul(minor(0, i, j), minor(2, k, l));
        term([0, 1, 2, 3])
            + term([0, 2, 3, 1])
            + term([0, 3, 1, 2])
            + term([1, 2, 0, 3])
            + term([1, 3, 2, 0])
            + term([2, 3, 0, 1])
    }

    /// The leading minors of sizes 3 and 2. Up to signs and powers of 5, they are the principal
    /// subresultants of g and g′ that follow D. So modulo a prime that does not divide 5, the gcd
    /// of g and g′ has degree above k exactly when D and the first k of these vanish.
    pub fn subresultants<U: Ring + From<T>>(&self, field: Field) -> [Element<U>; 2] {
        let minor = |i, j| self.minor::<U>(field, 0, i, j);
        let term = |i: usize, j, k| field.mul(self.0[2][i].clone().widen(), minor(j, k));
        [term(0, 1, 2) + term(1, 2, 0) + term(2, 0, 1), minor(0, 1)]
    }

    /// The 2×2 minor of rows `row` and `row + 1`, and columns i and j.
    #[inline(always)]
    fn minor<U: Ring + From<T>>(&self, field: Field, row: usize, i: usize, j: usize) -> Element<U> {
        let entry = |row: usize, column: usize| self.0[row][column].clone().widen::<U>();
        field.mul(entry(row, i), entry(row + 1, j)) - field.mul(entry(row, j), entry(row + 1, i))
    }
}

/// D = disc g.
pub(crate) fn discriminant(field: Field, g: &Quintic) -> Element<BigInt> {
    let scaled = Bezoutian::<BigInt>::new(field, g).determinant::<BigInt>(field);
    Element::new(scaled.x / 125, scaled.y / 125)
}

/// ±Res(u, v), with entries computed in T and the determinant in U. It is 0 exactly when g and ḡ
/// have a common root.
#[inline(always)]
pub(crate) fn conjugate_resultant<T: Ring + Default, U: Ring + From<T>>(g: &Quintic) -> U {
    let a = g.coefficients::<T>();
    let m: [[T; 5]; 5] =
        matrix(|i, j| a[i].x.clone() * a[j].y.clone() - a[j].x.clone() * a[i].y.clone());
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

//! Ideals of K as lattices in Hermite form.

use num_integer::Integer;
use serde::{Deserialize, Serialize};

use super::{Element, Field};

/// The lattice with basis (m11, 0), (m12, m22), where 0 ≤ m12 < m11 and 0 < m22.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Lattice {
    pub m11: i32,
    pub m12: i32,
    pub m22: i32,
}

impl Lattice {
    /// The lattice of all the integers of K.
    pub const WHOLE: Self = Self { m11: 1, m12: 0, m22: 1 };

    /// The ideal (p, a), for p > 0.
    pub fn ideal(field: Field, p: i32, a: Element) -> Self {
        let a = a.widen::<i128>();
        let generators = [a, field.mul(a, Element::new(0, 1))];
        Self::spanned(p.into(), &generators).expect("the entries divide p or lie below it")
    }

    /// The product of two ideals, or `None` if an entry of its basis does not fit `i32`.
    pub fn product(self, other: Self, field: Field) -> Option<Self> {
        let [a, b] = self.basis();
        let [c, d] = other.basis();
        let generators = [(a, d), (b, c), (b, d)].map(|(u, v)| field.mul(u, v));
        Self::spanned(a.x * c.x, &generators)
    }

    /// The norm of the ideal, which is its index in the integers of K.
    pub fn norm(self) -> i64 {
        i64::from(self.m11) * i64::from(self.m22)
    }

    fn basis(self) -> [Element<i128>; 2] {
        [Element::new(self.m11, 0).widen(), Element::new(self.m12, self.m22).widen()]
    }

    /// The lattice that `generators` and the ideal (n) span, or `None` if an entry does not fit
    /// `i32`. The work is done modulo n < 2⁶², which keeps every value below 2¹²⁶.
    fn spanned(n: i128, generators: &[Element<i128>]) -> Option<Self> {
        let mut m11 = n;
        let mut m12 = 0;
        let mut m22 = n;
        for generator in generators {
            let x = generator.x.rem_euclid(n);
            let y = generator.y.rem_euclid(n);
            let bezout = m22.extended_gcd(&y);
            m11 = m11.gcd(&(y / bezout.gcd * m12 - m22 / bezout.gcd * x));
            m12 = (bezout.x * m12 + bezout.y * x).rem_euclid(m11);
            m22 = bezout.gcd;
        }
        Some(Self {
            m11: m11.try_into().ok()?,
            m12: m12.try_into().ok()?,
            m22: m22.try_into().ok()?,
        })
    }
}

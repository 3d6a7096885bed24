//! Arithmetic modulo an ideal of K.

use std::ops::RangeInclusive;

use crate::kinds::planned::parts::OwnDigits;
use crate::math::{Element, Field, Lattice, PrimeIdeal};

/// An integer of K with components of 64 bits, which leave room for products.
pub(crate) type Wide = Element<i64>;

pub(crate) const ZERO: Wide = Element::new(0, 0);
pub(super) const ONE: Wide = Element::new(1, 0);

#[inline(always)]
pub(crate) fn wide([x, y]: [i32; 2]) -> Wide {
    Element::new(x, y).widen()
}

/// An ideal with the basis (m11, 0), (m12, m22). Its least positive integer m11 is below 2³¹.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Modulus {
    field: Field,
    lattice: Lattice,
}

impl Modulus {
    pub fn whole(field: Field) -> Self {
        Self { field, lattice: Lattice::WHOLE }
    }

    /// The k-th power of a prime ideal.
    pub fn power(ideal: PrimeIdeal, k: u32) -> Self {
        Self { field: ideal.field, lattice: ideal.power(k).expect("a class has a small modulus") }
    }

    pub fn times(self, other: Self) -> Self {
        let product = self.lattice.product(other.lattice, self.field);
        Self { lattice: product.expect("three primes below 1000 keep a modulus small"), ..self }
    }

    pub fn norm(self) -> i64 {
        self.lattice.norm()
    }

    pub fn basis(self) -> [Wide; 2] {
        let Lattice { m11, m12, m22 } = self.lattice;
        [Element::new(m11, 0).widen(), Element::new(m12, m22).widen()]
    }

    /// A ring whose multiplication agrees with that of O_K modulo this ideal, but whose norm of w is
    /// reduced so that products stay small.
    pub fn small_ring(self) -> Field {
        Field { w_norm: self.field.w_norm % self.lattice.m11, ..self.field }
    }

    /// Reduces `a` to the residue x + y·w with 0 ≤ x < m11 and 0 ≤ y < m22.
    pub fn reduce(self, a: Wide) -> Wide {
        let [first, second] = self.basis();
        let y = a.y.rem_euclid(first.x);
        Element::new((a.x - y / second.y * second.x).rem_euclid(first.x), y % second.y)
    }

    /// Numbers the residues from 0, and returns the number x + m11·y of the residue of `a`. The norm
    /// of the ideal must be below 2³², and y(a) times m11 must be below 2⁶².
    #[inline(always)]
    pub fn number(self, a: Wide) -> u32 {
        let Lattice { m11, m12, m22 } = self.lattice;
        let [m11, m12, m22] = [i64::from(m11), m12.into(), m22.into()];
        let (rows, y) =
            if m22 == 1 { (a.y, 0) } else { (a.y.div_euclid(m22), a.y.rem_euclid(m22)) };
        ((a.x - rows * m12).rem_euclid(m11) + y * m11) as u32
    }

    /// The residue with this number. This is the inverse of [`Self::number`].
    pub fn residue(self, number: u32) -> Wide {
        let m11 = self.lattice.m11 as u32;
        Element::new(number % m11, number / m11).widen()
    }

    pub fn residues(self) -> impl Iterator<Item = Wide> + Clone {
        (0..self.norm() as u32).map(move |number| self.residue(number))
    }

    pub fn pow(self, base: Wide, exponent: i64) -> Wide {
        let m11 = i128::from(self.lattice.m11);
        let mul = |a: Wide, b: Wide| {
            let product = self.field.mul(a.widen::<i128>(), b.widen());
            self.reduce(Element::new((product.x % m11) as i64, (product.y % m11) as i64))
        };
        (0..i64::BITS - exponent.leading_zeros()).rev().fold(ONE, |power, bit| {
            let square = mul(power, power);
            if exponent >> bit & 1 == 1 { mul(square, base) } else { square }
        })
    }

    /// Calls `visit` with each element x + y·w that is congruent to `offset`, has its digit in the
    /// range `own`, and has y in `rows` and x in `columns(y)`. In each row, the loop either steps
    /// through the coset and tests each digit, or steps through the runs of own digits and takes the
    /// coset's elements in each. It chooses the way with the longer step.
    #[inline(always)]
    pub fn walk(
        self,
        offset: Wide,
        own: OwnDigits,
        rows: &RangeInclusive<i64>,
        columns: impl Fn(i64) -> [i64; 2],
        mut visit: impl FnMut(Wide),
    ) {
        let [first, second] = self.basis();
        let steps = -(offset.y - rows.start()).div_euclid(second.y);
        let mut start = Element::new(offset.x + steps * second.x, offset.y + steps * second.y);
        while start.y <= *rows.end() {
            let y = start.y;
            let coset_in = |low: i64, high: i64| {
                (low + (start.x - low).rem_euclid(first.x)..=high).step_by(first.x as usize)
            };
            let [low, high] = columns(y);
            if own.digit.radix > first.x {
                let xs =
                    own.runs(y, [low, high]).flat_map(|run| coset_in(*run.start(), *run.end()));
                xs.for_each(|x| visit(Element::new(x, y)));
            } else {
                let all = coset_in(low, high).map(|x| Element::new(x, y));
                all.filter(|&a| own.holds(a)).for_each(&mut visit);
            }
            start = start + second;
        }
    }

    /// The coset of x + y·w is decided by x − `shift`·y modulo `columns`, and y modulo `rows`. This
    /// returns `[columns, rows, shift]`.
    pub fn invariants(self) -> [u32; 3] {
        let Lattice { m11, m12, m22 } = self.lattice;
        [m11, m22, m12 / m22].map(i32::cast_unsigned)
    }
}

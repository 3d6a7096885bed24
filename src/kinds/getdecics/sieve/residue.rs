//! Computes g's discriminant modulo a prime ideal, in single-precision floats.
//!
//! Every value is a whole number below 2²⁴, so every sum and product is exact, whether or not the
//! CPU fuses them. A value that has been reduced is at most p/2 + 2 in size, which is below 1,026.

use super::parameters::SievePrime;
use crate::device::lanes::{Floats, Lanes, MAX_LANES, ROUNDER};

/// Arithmetic modulo one prime.
#[derive(Clone, Copy)]
pub(super) struct FloatModulus<L: Lanes> {
    lanes: L,
    minus_p: L::F,
    inverse: L::F,
    /// (p − 1)/2.
    half: L::F,
    shift: L::F,
    roots: [L::F; 2],
}

impl<L: Lanes> FloatModulus<L> {
    #[inline(always)]
    pub fn new(lanes: L, prime: &SievePrime) -> Self {
        Self {
            lanes,
            minus_p: lanes.float(-prime.p),
            inverse: lanes.float(prime.inverse),
            half: lanes.float((prime.p - 1.0) / 2.0),
            shift: lanes.float(prime.shift),
            roots: [lanes.float(prime.roots[0]), lanes.float(prime.roots[1])],
        }
    }

    /// Arithmetic with a different ideal in each lane. Lanes 2k and 2k + 1 get the two ideals above
    /// `primes[k]`. Any lanes that are left over repeat the last prime.
    #[inline(always)]
    pub fn of_each_ideal(lanes: L, primes: &[SievePrime]) -> Self {
        let mut columns = [[0.0; MAX_LANES]; 4];
        for lane in 0..L::COUNT {
            let SievePrime { p, inverse, roots, .. } = &primes[(lane / 2).min(primes.len() - 1)];
            for (column, value) in
                columns.iter_mut().zip([-p, *inverse, (p - 1.0) / 2.0, roots[lane % 2]])
            {
                column[lane] = value;
            }
        }
        Self {
            minus_p: lanes.floats(&columns[0]),
            inverse: lanes.floats(&columns[1]),
            half: lanes.floats(&columns[2]),
            roots: [lanes.floats(&columns[3]); 2],
            ..Self::new(lanes, &primes[0])
        }
    }

    /// The residue of one element modulo each lane's ideal, from 0 to p − 1. `self` must come from
    /// [`Self::of_each_ideal`].
    #[inline(always)]
    pub fn residues(self, [x, y]: [i32; 2]) -> L::F {
        let x = self.reduce(self.lanes.float(x as f32));
        let y = self.reduce(self.lanes.float(y as f32));
        self.reduce(y.mul_add(self.roots[0], x) - self.half) + self.half
    }

    /// Returns p·`high` + `low`.
    #[inline(always)]
    pub fn digits(self, high: L::F, low: L::F) -> L::W {
        self.lanes.whole(low - high * self.minus_p)
    }

    /// Subtracts from x a nearby multiple of p, for |x| < 2²³. If |x| < 2²¹, that is the nearest
    /// multiple.
    #[inline(always)]
    pub fn reduce(self, x: L::F) -> L::F {
        let rounder = self.lanes.float(ROUNDER);
        (x.mul_add(self.inverse, rounder) - rounder).mul_add(self.minus_p, x)
    }

    /// The residue of x from 0 to p − 1, for |x| < 2²¹ − p.
    #[inline(always)]
    pub fn least(self, x: L::F) -> L::W {
        self.lanes.whole(self.least_float(x))
    }

    #[inline(always)]
    pub fn least_float(self, x: L::F) -> L::F {
        self.reduce(x - self.half) + self.half
    }

    /// Reduces x + y·w modulo each of the two ideals above p. The components must be below 2²³.
    #[inline(always)]
    pub fn images(self, [x, y]: [L::F; 2]) -> [L::F; 2] {
        let x = self.reduce(x);
        let y = self.reduce(y);
        [self.reduce(y.mul_add(self.roots[0], x)), self.reduce(y.mul_add(self.roots[1], x))]
    }

    /// Reduces a·x + b·y, for reduced x and y, and constants with |a| + |b| < 8,000.
    #[inline(always)]
    fn combine(self, a: f32, x: L::F, b: f32, y: L::F) -> L::F {
        self.reduce(x.mul_add(self.lanes.float(a), y * self.lanes.float(b)))
    }

    /// Given a1 … a5, returns the a2 … a5 of g(x − a1/5). That quintic has g's discriminant, and no
    /// term in x⁴.
    #[inline(always)]
    pub fn centred(self, mut a: [L::F; 5]) -> [L::F; 4] {
        let shift = self.reduce(a[0] * self.shift);
        for end in (2..=5).rev() {
            a[0] = self.reduce(a[0] + shift);
            for k in 1..end {
                a[k] = self.reduce(a[k - 1].mul_add(shift, a[k]));
            }
        }
        [a[1], a[2], a[3], a[4]]
    }

    /// The discriminant of x⁵ + a2·x³ + a3·x² + a4·x + a5, by Horner's rule in a4. The coefficients
    /// must be reduced.
    #[inline(always)]
    pub fn discriminant(self, [a2, a3, a4, a5]: [L::F; 4]) -> L::F {
        let square = self.reduce(a2 * a2);
        let cube = self.reduce(square * a2);
        let u = self.reduce(a3 * a3);
        let v = self.reduce(a3 * a5);
        let w = self.reduce(a5 * a5);
        let a2v = self.reduce(a2 * v);
        let uv = self.reduce(u * v);

        let c4 = self.combine(256.0, a4, -128.0, square);
        let c3 = a2.mul_add(self.combine(144.0, u, 16.0, cube), v * self.lanes.float(-1600.0));
        let c2 = u * self.combine(-27.0, u, -4.0, cube);
        let c2 = a2.mul_add(self.combine(560.0, a2v, 2000.0, w), c2);
        let c1 = a2v * self.combine(-630.0, u, -72.0, cube);
        let c1 = w.mul_add(self.combine(2250.0, u, -900.0, cube), c1);
        let by_w = self.combine(-3750.0, a2v, 3125.0, w);
        let by_w = self.reduce(square.mul_add(self.combine(825.0, u, 108.0, cube), by_w));
        let c0 = uv.mul_add(self.combine(108.0, u, 16.0, cube), w * by_w);

        let mut value = c4;
        for coefficient in [c3, c2, c1, c0] {
            value = self.reduce(value.mul_add(a4, coefficient));
        }
        value
    }
}

//! Places are the prime ideals at which the sieve tests points. Each has degree 1 and lies outside S.
//! Modulo a place, the discriminant of a hit or a witness either has the Legendre symbol of its
//! square class, or is 0.

use bytemuck::{Pod, Zeroable};

use super::classes::Wide;
use super::records::{BarrettModulus, bias, divisor};
use crate::kinds::planned::exact::primes_to_depth;
use crate::kinds::planned::family::Family;
use crate::math::PrimeIdeal;

/// The most places that a search uses. About one point in 10¹¹ passes this many places by chance.
const MAX_PLACES: usize = 40;
/// The prime of every place is below this limit.
const PRIME_LIMIT: u32 = 512;

/// A place, laid out as in `assets/kernels/planned/records.cl`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Place {
    pub divisor: BarrettModulus,
    pub bias: u32,
    /// The residues of w and of 1/5, from 0 to p − 1.
    pub w: u32,
    pub fifth: u32,
    /// Two sets of rejected residues of disc g, with a bit for each residue. The first is for a σ
    /// that is a square at this place, and holds the non-squares. The second is for a σ that is not a
    /// square, and holds the squares other than 0.
    pub rejected: [[u32; PRIME_LIMIT as usize / 32]; 2],
}

/// The prime ideals that can be places of a family with this depth. Ideals above 2 and 5 are left
/// out, since Legendre symbols need an odd prime, and centring g divides by 5.
pub(super) fn place_ideals(family: &Family, depth: u32) -> Vec<PrimeIdeal> {
    let primes = family.primes();
    let all = primes_to_depth(family.subfield.field(), &primes, depth.min(PRIME_LIMIT));
    all.filter(|ideal| ideal.degree() == 1 && ![2, 5].contains(&ideal.p)).take(MAX_PLACES).collect()
}

/// The inverse of a number that the prime p does not divide, by Fermat's theorem.
pub(super) fn inverse(a: u32, p: u32) -> u32 {
    let step = |power: u32, bit: u32| power * power % p * (a % p).pow((p - 2) >> bit & 1) % p;
    (0..PRIME_LIMIT.ilog2()).rev().fold(1, step)
}

impl Place {
    /// The place of an ideal of degree 1 above an odd p other than 5.
    pub fn new(PrimeIdeal { p, w_residue, .. }: PrimeIdeal) -> Self {
        Self { w: w_residue, ..Self::rational(p) }
    }

    /// The place at p with the residue of w left at 0, so that it suits only rational numbers.
    pub fn rational(p: u32) -> Self {
        let mut place =
            Self { divisor: divisor(p), bias: bias(p), fifth: inverse(5, p), ..Self::zeroed() };
        for residue in 1..p {
            let square = residue * residue % p;
            place.rejected[0][residue as usize / 32] |= 1 << (residue % 32);
            place.rejected[1][square as usize / 32] |= 1 << (square % 32);
        }
        let [others, squares] = &mut place.rejected;
        others.iter_mut().zip(squares).for_each(|(others, squares)| *others &= !*squares);
        place
    }

    pub fn p(&self) -> u32 {
        self.divisor[0]
    }

    pub fn residue(&self, a: Wide) -> i64 {
        (a.x + a.y % i64::from(self.p()) * i64::from(self.w)).rem_euclid(self.p().into())
    }

    /// Whether a disc g with this residue is rejected. The lowest bit of `symbol` is 1 if the square
    /// class σ is not a square at this place.
    #[inline(always)]
    pub fn rejects(&self, symbol: u64, residue: u32) -> bool {
        self.rejected[symbol as usize & 1][residue as usize / 32 % 16] >> (residue % 32) & 1 == 1
    }
}

/// Arithmetic modulo a place's prime in double precision, which compiles to vector instructions.
#[derive(Clone, Copy)]
pub(super) struct Residues {
    pub p: f64,
    pub reciprocal: f64,
}

impl Residues {
    /// Adding this constant and subtracting it again rounds a number below 2⁵¹ to the nearest
    /// integer.
    const ROUNDER: f64 = (3u64 << 51) as f64;

    pub fn new(p: u32) -> Self {
        Self { p: p.into(), reciprocal: 1.0 / f64::from(p) }
    }

    /// Reduces an integer below 2⁵⁰ to its residue of least absolute value.
    #[inline(always)]
    pub fn reduce(self, x: f64) -> f64 {
        x - (x * self.reciprocal + Self::ROUNDER - Self::ROUNDER) * self.p
    }

    /// The residue of s = a1/5, and those of p2 … p5, for the quintic g with these components of a1 …
    /// a5. The centred quintic is g(x − s). `w` and `fifth` are the residues of w and of 1/5.
    #[inline(always)]
    pub fn centred(self, g: [[i32; 2]; 5], w: f64, fifth: f64) -> (f64, [f64; 4]) {
        let mut a = [0.0; 5];
        for (a, [x, y]) in a.iter_mut().zip(g) {
            *a = self.reduce(f64::from(x) + f64::from(y) * w);
        }
        let s = self.reduce(a[0] * fifth);
        let ss = s * s;
        let p2 = self.reduce(a[1] - 10.0 * ss);
        let p3 = self.reduce(a[2] + s * (20.0 * ss - 3.0 * a[1]));
        let p4 = self.reduce(a[3] - 2.0 * s * a[2] + ss * (3.0 * a[1] - 15.0 * ss));
        let p5 = self.reduce(a[4] - s * a[3] + ss * (a[2] + s * (4.0 * ss - a[1])));
        (s, [p2, p3, p4, p5])
    }

    /// The residue of a whole number below 2⁵⁰, from 0 to p − 1.
    #[inline(always)]
    pub fn least_word(self, x: f64) -> u64 {
        let nearest = self.reduce(x);
        (nearest + if nearest < 0.0 { self.p } else { 0.0 } + Self::ROUNDER).to_bits() & 0xffff
    }

    #[inline(always)]
    pub fn least(self, x: f64) -> u32 {
        self.least_word(x) as u32
    }
}

/// Writes the discriminant of x⁵ + a·x³ + b·x² + c·x + d as a quartic in d, and returns its
/// coefficients with the leading one first. If the arguments and the results of `reduce` are below
/// 2⁸, no sum exceeds 2⁴⁵.
#[inline(always)]
pub(super) fn quartic([a, b, c]: [f64; 3], reduce: impl Fn(f64) -> f64) -> [f64; 5] {
    let aa = reduce(a * a);
    let bb = reduce(b * b);
    let cc = reduce(c * c);
    let of_d2 =
        a * (108.0 * aa * aa - 900.0 * aa * c + 825.0 * a * bb + 2000.0 * cc) + 2250.0 * bb * c;
    let of_d = 16.0 * aa * a * bb
        + 108.0 * bb * bb
        + c * (560.0 * aa * c - 72.0 * aa * aa - 630.0 * a * bb - 1600.0 * cc);
    let of_1 = c * (16.0 * aa * aa - 128.0 * aa * c + 144.0 * a * bb + 256.0 * cc)
        - bb * (4.0 * aa * a + 27.0 * bb);
    [3125.0, reduce(-3750.0 * a * b), reduce(of_d2), reduce(b * of_d), reduce(cc * of_1)]
}

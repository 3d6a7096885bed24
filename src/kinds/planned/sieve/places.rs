//! Places: prime ideals of degree 1 outside S, at which disc g has the Legendre symbol of its square
//! class, or is 0.

use bytemuck::{Pod, Zeroable};

use super::classes::Wide;
use super::records::{Divisor, bias, divisor};
use crate::kinds::planned::exact::primes_to_depth;
use crate::kinds::planned::family::Family;
use crate::math::PrimeIdeal;

/// The most places. They leave about one point in 10¹¹ by chance.
const MAX_PLACES: usize = 40;
/// The primes of the places are below this.
const PRIME_LIMIT: u32 = 512;

/// A place, laid out as in `assets/kernels/planned/records.cl`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Place {
    pub divisor: Divisor,
    pub bias: u32,
    /// The residues of w and of 1/5, from 0 to p − 1.
    pub w: u32,
    pub fifth: u32,
    /// For each symbol of a square class, a bit for each residue of disc g that is rejected: first
    /// those that are no squares, then the squares other than 0.
    pub rejected: [[u32; PRIME_LIMIT as usize / 32]; 2],
}

/// The ideals that can be places of a family with this depth. There are none above 2 or 5, where g
/// cannot be centred.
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

    /// The place at p, for rational numbers.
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

    /// Whether a disc g with this residue is rejected, for a square class whose symbol has this bit.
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
    /// Adding this and taking it off again rounds a number below 2⁵¹ to a whole one.
    const ROUNDER: f64 = (3u64 << 51) as f64;

    pub fn new(p: u32) -> Self {
        Self { p: p.into(), reciprocal: 1.0 / f64::from(p) }
    }

    /// The residue of a whole number below 2⁵⁰ that is nearest to 0.
    #[inline(always)]
    pub fn reduce(self, x: f64) -> f64 {
        x - (x * self.reciprocal + Self::ROUNDER - Self::ROUNDER) * self.p
    }

    /// The residue of a whole number below 2⁵⁰, from 0 to p − 1.
    #[inline(always)]
    pub fn least(self, x: f64) -> u32 {
        let nearest = self.reduce(x);
        (nearest + if nearest < 0.0 { self.p } else { 0.0 } + Self::ROUNDER).to_bits() as u32
    }
}

/// The discriminant of x⁵ + a·x³ + b·x² + c·x + d as a quartic in d, from its leading coefficient on.
/// If `reduce` keeps numbers below 2⁸, as the arguments are, then no sum passes 2⁴⁵.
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

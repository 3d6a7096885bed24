//! The unit, as it is read from its file.

mod cursor;
mod parse;

use std::ops::RangeInclusive;

use crate::math::{Element, Field, Lattice};

/// The largest C for which the arithmetic of the search has been bounded.
pub(crate) const MAX_C: f64 = 2048.0;
/// The most primes that S may hold.
pub(crate) const MAX_PRIMES: usize = 8;
/// Why a file with the line ends of old Macs is refused.
pub(crate) const LONE_CR: &str = "lines must end in LF or CRLF, not in CR alone";

/// A work unit: congruence classes of quintics over a quadratic field K.
#[derive(Clone, Debug)]
pub(crate) struct DecicUnit {
    pub field: Field,
    /// S, increasing. Each is below 2³⁰.
    pub primes: Vec<u32>,
    /// The modulus M of the classes.
    pub modulus: Lattice,
    /// B, the discriminant aimed at divided by d⁵.
    pub target: f64,
    pub scale: f64,
    pub vectors: Vec<Vector>,
    pub ranges: Ranges,
}

/// The value of a1 and the classes of a2 … a5 modulo M. Components are below 2³⁰ in size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Vector {
    pub a1: Element,
    pub c2: Element,
    pub c3: Element,
    pub c4: Element,
    pub c5: Element,
}

/// The range lines that count, and everything where there is none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Ranges {
    pub j5: RangeInclusive<i64>,
    pub i5: RangeInclusive<i64>,
    pub j2: RangeInclusive<i64>,
    pub i2: RangeInclusive<i64>,
}

impl Ranges {
    pub const ALL: RangeInclusive<i64> = i64::MIN..=i64::MAX;
}

impl DecicUnit {
    /// C, Martinet's bound on the sum of the squared absolute values of f's roots.
    pub fn martinet_bound(&self, a1: Element) -> f64 {
        let d = self.field.d() as f64;
        let eighth_root = (self.target * (d * d) * (d * d) / 25.0).sqrt().sqrt().sqrt();
        self.scale * (self.field.t2(a1.widen::<i64>()) as f64 / 5.0 + 2.0 * eighth_root)
    }
}

//! The work unit, as read from its file, and its result.

mod cursor;
mod outcome;
mod parse;
pub(crate) mod report;

use std::ops::RangeInclusive;

use crate::math::{Element, Field, Lattice};

pub use cursor::UnitError;
pub use outcome::{Counts, Decic, Outcome};
pub(crate) use outcome::{Find, Grade};

/// The largest C for which the arithmetic of the search has been bounded.
pub(crate) const MAX_C: f64 = 2048.0;
/// The most primes that S may hold.
pub(crate) const MAX_PRIMES: usize = 8;
/// Why a file with the line ends of old Macs is refused.
pub(crate) const LONE_CR: &str = "lines must end in LF or CRLF, not in CR alone";

/// A work unit: congruence classes of quintics over a quadratic field K.
#[derive(Clone, Debug)]
pub struct Unit {
    pub(crate) field: Field,
    /// S, increasing. Each is below 2³⁰.
    pub(crate) primes: Vec<u32>,
    /// M.
    pub(crate) modulus: Lattice,
    /// B, the discriminant aimed at divided by d⁵.
    pub(crate) target: f64,
    pub(crate) scale: f64,
    pub(crate) vectors: Vec<Vector>,
    pub(crate) ranges: Ranges,
    pub(crate) sha256: [u8; 32],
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

impl Unit {
    /// The SHA-256 of the bytes that the unit was read from.
    pub fn sha256(&self) -> [u8; 32] {
        self.sha256
    }

    /// C, Martinet's bound on the sum of the squared absolute values of f's roots.
    pub(crate) fn martinet_bound(&self, a1: Element) -> f64 {
        let d = self.field.d() as f64;
        let eighth_root = (self.target * (d * d) * (d * d) / 25.0).sqrt().sqrt().sqrt();
        self.scale * (self.field.t2(a1.widen::<i64>()) as f64 / 5.0 + 2.0 * eighth_root)
    }
}

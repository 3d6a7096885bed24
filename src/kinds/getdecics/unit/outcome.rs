//! What the search of a unit found, and its result file.

use std::fmt::{self, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::math::{Field, Quintic};

/// The last of the three tests that a polynomial passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grade {
    Flagged,
    Irreducible,
    Hit,
}

/// A flagged polynomial f = g·ḡ, kept as g.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Find {
    pub quintic: Quintic,
    pub grade: Grade,
}

/// The result of one unit. It is the same on every device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub(crate) field: Field,
    pub(crate) inspected: u64,
    /// In the order of the search.
    pub(crate) finds: Vec<Find>,
}

/// How many polynomials were inspected, and how many passed each test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Within the unit's classes and bounds.
    pub inspected: u64,
    /// The discriminant is not 0, and is a square apart from its sign and the primes of S.
    pub flagged: u64,
    /// Flagged and irreducible.
    pub irreducible: u64,
    /// Irreducible, and its field is unramified outside S.
    pub hits: u64,
}

/// x¹⁰ + b1·x⁹ + … + b10, as `[b1, …, b10]`. It displays as PARI prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decic(pub [i128; 10]);

impl Counts {
    /// The share that passed each of the three tests, as a result file prints it.
    pub(crate) fn percentages(self) -> [String; 3] {
        let Self { inspected, flagged, irreducible, hits } = self;
        [(flagged, inspected), (irreducible, flagged), (hits, irreducible)]
            .map(|(part, whole)| percentage(part, whole))
    }
}

impl Outcome {
    /// The four counts.
    pub fn counts(&self) -> Counts {
        let passing = |grade| self.finds.iter().filter(|find| find.grade >= grade).count() as u64;
        Counts {
            inspected: self.inspected,
            flagged: passing(Grade::Flagged),
            irreducible: passing(Grade::Irreducible),
            hits: passing(Grade::Hit),
        }
    }

    /// Every flagged polynomial, in the order of the search.
    pub fn flagged(&self) -> impl Iterator<Item = Decic> {
        self.passing(Grade::Flagged)
    }

    /// The hits, in the order of the search.
    pub fn hits(&self) -> impl Iterator<Item = Decic> {
        self.passing(Grade::Hit)
    }

    fn passing(&self, grade: Grade) -> impl Iterator<Item = Decic> {
        let finds = self.finds.iter().filter(move |find| find.grade >= grade);
        finds.map(|find| Decic(find.quintic.norm_coefficients(self.field)))
    }

    /// The text of the result file, as GetDecics writes it.
    pub fn result_file(&self, elapsed: Duration) -> String {
        let counts @ Counts { inspected, flagged, irreducible, hits } = self.counts();
        let mut text: String = self.hits().map(|hit| format!("{hit}\n")).collect();
        text += "#   The search is complete. Stats:\n";
        text += &format!("#   Inspected {inspected} polynomials.\n");
        let tests = [("PolDisc", flagged), ("irreducibility", irreducible), ("field disc", hits)];
        for ((test, part), share) in tests.into_iter().zip(counts.percentages()) {
            text += &format!("#   Num Polys passing {test} test = {part} ({share}%).\n");
        }
        text + &format!("#   Elapsed Time = {} (sec)\n", elapsed.as_secs())
    }
}

/// 100·part/whole, rounded to single precision and printed as C's `%g` prints it.
fn percentage(part: u64, whole: u64) -> String {
    if part == 0 || whole == 0 {
        return "0".into();
    }
    let value = f64::from((100.0 * part as f64 / whole as f64) as f32);
    let scientific = format!("{value:.5e}");
    let (mantissa, exponent) = scientific.split_once('e').expect("{:e} prints an exponent");
    let exponent: i32 = exponent.parse().expect("{:e} prints a whole exponent");
    let trimmed = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    if exponent < -4 {
        format!("{}e-{:02}", trimmed(mantissa), -exponent)
    } else {
        trimmed(&format!("{value:.*}", (5 - exponent).max(1) as usize))
    }
}

impl fmt::Display for Decic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("x^10")?;
        for (&b, degree) in self.0.iter().zip((0..10).rev()).filter(|(b, _)| **b != 0) {
            out.write_str(if b < 0 { " - " } else { " + " })?;
            match (b.unsigned_abs(), degree) {
                (size, 0) => write!(out, "{size}")?,
                (1, _) => out.write_char('x')?,
                (size, _) => write!(out, "{size}*x")?,
            }
            if degree > 1 {
                write!(out, "^{degree}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentages_are_printed_as_c_prints_them() {
        for (part, whole, printed) in [
            (0, 0, "0"),
            (7, 7, "100"),
            (1, 10, "10"),
            (75, 102, "73.5294"),
            (102, 89_826_675, "0.000113552"),
            (1, 1_000_000, "0.0001"),
            (1, 10_000_000, "1e-05"),
            (3, 700_000_000, "4.28571e-07"),
            (99_999_999, 100_000_000, "100"),
            // An exact tie goes to the even digit.
            (1, 512, "0.195312"),
            (3, 512, "0.585938"),
        ] {
            assert_eq!(percentage(part, whole), printed, "{part}/{whole}");
        }
    }

    #[test]
    fn a_decic_is_printed_as_pari_prints_it() {
        assert_eq!(Decic([0; 10]).to_string(), "x^10");
        let printed = "x^10 - x^9 + 2*x^8 + x^2 - 3*x - 1";
        assert_eq!(Decic([-1, 2, 0, 0, 0, 0, 0, 1, -3, -1]).to_string(), printed);
        assert_eq!(Decic([0, 0, 0, 0, 0, 0, 0, 0, 1, 1]).to_string(), "x^10 + x + 1");
    }
}

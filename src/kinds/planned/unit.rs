//! A planned unit: one part of a family. `docs/formats.md` defines its file.

use std::fmt;
use std::sync::Arc;

use super::family::{Family, Scale};
use super::lines::{Lines, VERSION};
use super::outcome::PlannedResult;
use super::sieve;
use crate::work::{Checksum, InvalidResult, Outcome, Search, UnitContent, UnitError};

/// Why a family without [`Family::has_small_coefficients`] is refused.
pub(crate) const LARGE_COEFFICIENTS: &str =
    "the quintics' coefficients would be past the limit of 2^26";

/// A unit, as it was read from a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PlannedUnit {
    pub family: Family,
    /// The part, counted from 0.
    pub part: u32,
    pub parts: u32,
    /// The SHA-256 of the file.
    pub sha256: Checksum,
}

impl PlannedUnit {
    /// The unit as `plan` writes it.
    pub fn new(family: Family, part: u32, parts: u32) -> Self {
        let unit = Self { family, part, parts, sha256: Checksum([0; 32]) };
        Self { sha256: Checksum::of(unit.text().as_bytes()), ..unit }
    }

    /// Whether its SHA-256 is that of its text, with any line ends and with or without a BOM.
    pub fn is_as_planned(&self) -> bool {
        let texts = [self.text(), self.text().replace('\n', "\r\n")];
        let mut saved = texts.iter().flat_map(|text| [text.clone(), format!("\u{feff}{text}")]);
        saved.any(|text| Checksum::of(text.as_bytes()) == self.sha256)
    }

    /// The text of its file.
    pub fn text(&self) -> String {
        format!(
            "decisieve planned unit {VERSION}\n{}check = {}\n",
            self.lines(),
            self.check_digits()
        )
    }

    /// Reads a unit file.
    pub fn parse(text: &str, sha256: Checksum) -> Result<Self, UnitError> {
        let mut lines = Lines::after_title(text, "unit")?;
        let unit = Self::read_lines(&mut lines, sha256)?;
        let right = unit.check_digits();
        lines.value("check", |digits| match digits {
            _ if digits.eq_ignore_ascii_case(&right) => Ok(()),
            _ if right.starts_with(digits) => Err("the file is cut short in its check".into()),
            _ => Err(format!(
                "the unit is damaged: its check does not match the lines above, whose check is {right}"
            )),
        })?;
        lines.expect_end().map(|()| unit)
    }

    /// The four lines that a unit file and its result share.
    pub(super) fn lines(&self) -> String {
        let Self { family: Family { subfield, norm, scale }, part, parts, .. } = self;
        format!("D = {subfield}\nB = {norm}\nscale = {scale}\npart = {part} of {parts}\n")
    }

    /// Reads what [`Self::lines`] writes.
    pub(super) fn read_lines(lines: &mut Lines, sha256: Checksum) -> Result<Self, UnitError> {
        let subfield = lines.value("D", str::parse)?;
        let mut family = lines.value("B", |text| {
            let family = Family { subfield, norm: text.parse()?, scale: Scale::FULL };
            family.check_primes().map(|()| family)
        })?;
        lines.value("scale", |text| {
            family.scale = text.parse()?;
            family.has_small_coefficients().then_some(()).ok_or(LARGE_COEFFICIENTS.into())
        })?;
        let (part, parts) = lines.value("part", |text| {
            let (part, parts) = text.split_once("of").unwrap_or_default();
            match (part.trim().parse(), parts.trim().parse()) {
                (Ok(part), Ok(parts)) if part < parts => Ok((part, parts)),
                _ => Err("the part must be 'I of N', with 0 <= I < N < 2^32".into()),
            }
        })?;
        Ok(Self { family, part, parts, sha256 })
    }

    /// A changed digit would give another valid unit. These digits show that, and a cut file too.
    fn check_digits(&self) -> String {
        hex::encode(&Checksum::of(self.lines().as_bytes()).0[..4])
    }

    /// The name of its file, without `.dat`, such as `D-10_B2p4_5p14_03of64`.
    pub fn name(&self) -> String {
        let Self { family: Family { subfield, norm, scale }, part, parts, .. } = self;
        let norm = norm.to_string().replace('^', "p").replace('*', "_");
        let scale = if scale.0 < 1000 { format!("_scale{:04}", scale.0) } else { String::new() };
        format!(
            "D{subfield}_B{norm}{scale}_{part:0width$}of{parts}",
            width = parts.ilog10() as usize + 1
        )
    }

    /// Its share of the family's points.
    pub fn points(&self) -> f64 {
        sieve::points(&self.family) / f64::from(self.parts)
    }
}

/// A unit displays as `D = -10, B = 2^4*5^14, scale = 1, part = 3 of 64`.
impl fmt::Display for PlannedUnit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.lines().trim_end().replace('\n', ", "))
    }
}

impl UnitContent for PlannedUnit {
    fn estimated_work(&self) -> f64 {
        self.points()
    }

    fn group(&self) -> Option<String> {
        Some(format!("D = {}", self.family.subfield))
    }

    fn prepare(self: Arc<Self>) -> Arc<dyn Search> {
        sieve::prepare(self)
    }

    fn check(&self, outcome: &Outcome) -> Result<(), InvalidResult> {
        let result: &PlannedResult = outcome.content().expect("the outcome is of the unit's kind");
        if result.unit != *self {
            return Err(InvalidResult::False(format!(
                "the result is of another unit: {}",
                result.unit
            )));
        }
        result.check().map_err(InvalidResult::False)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "decisieve planned unit 1\nD = -10\nB = 2^4*5^14\nscale = 0.85\npart = 3 of 64\ncheck = edbd11a2\n";

    fn parse(text: &str) -> Result<PlannedUnit, UnitError> {
        PlannedUnit::parse(text, Checksum::of(text.as_bytes()))
    }

    #[test]
    fn the_documented_unit_is_written_as_it_is_read() {
        let unit = parse(TEXT).unwrap();
        assert_eq!(unit.text(), TEXT);
        assert_eq!(unit.name(), "D-10_B2p4_5p14_scale0850_03of64");
        assert_eq!(PlannedUnit::new(unit.family.clone(), 3, 64), unit);
    }

    #[test]
    fn a_unit_is_read_as_people_save_it() {
        for saved in [
            format!("\u{feff}\n{}", TEXT.replace('\n', " \r\n\r\n")),
            TEXT.replace(" = ", "=").replace('*', " * ").replace("0.85", ".8500"),
            TEXT.replace(' ', "\t ").replace('\n', "\r").trim_end().into(),
        ] {
            assert_eq!(parse(&saved).expect(&saved).text(), TEXT);
        }
    }

    #[test]
    fn any_cut_or_changed_digit_is_refused() {
        for end in 0..TEXT.len() - 1 {
            assert!(parse(&TEXT[..end]).is_err(), "{end}");
            if TEXT.as_bytes()[end].is_ascii_digit() {
                let other = char::from(TEXT.as_bytes()[end] ^ 1);
                assert!(parse(&format!("{}{other}{}", &TEXT[..end], &TEXT[end + 1..])).is_err());
            }
        }
    }

    #[test]
    fn a_damaged_unit_is_named_with_its_place_and_cause() {
        for (right, wrong, message) in [
            ("unit 1", "unit 2", "line 1, column 1: the unit has format version 2"),
            ("unit", "result", "this is a planned result, not a unit"),
            ("-10", "12", "line 2, column 5: D = 12 is not squarefree"),
            ("-10", "1", "D = 1 gives no quadratic field"),
            ("-10", "1009", "the prime 1009 is past the limit"),
            ("-10", "21", "B and D have 4 primes"),
            ("2^4", "4^2", "line 3, column 5: 4 is not a prime"),
            ("2^4", "5^2", "the prime 5 of B is repeated"),
            ("2^4", "2^20", "no field over D = -10 has exactly 2^20 in B"),
            ("2^4", "2^4000000000", "no field over"),
            ("5^14", "5^14*997^8", "line 4, column 9: the quintics' coefficients would be past"),
            ("0.85", "1.001", "the scale must be above 0 and at most 1"),
            ("0.85", "0.8501", "at most three decimals"),
            ("0.85", "0,85", "the scale must be a decimal number"),
            ("3 of", "64 of", "line 5, column 8: the part must be"),
            ("3 of", "4 of", "line 6, column 9: the unit is damaged"),
            ("scale", "size", "line 4, column 1: expected the line 'scale = …'"),
            ("check = edbd11a2\n", "", "the file is cut short before the line 'check = …'"),
            ("edbd11a2\n", "edbd11a2\nmore", "line 7, column 1: expected the end of the file"),
        ] {
            let error = parse(&TEXT.replace(right, wrong)).expect_err(wrong).to_string();
            assert!(error.contains(message), "{wrong}: {error}");
        }
    }
}

//! Lines 4 to 12: the scale, and the ranges of j5, i5, j2 and i2.
//!
//! No bracket closes these lines, so a number that is cut short is still a number. A file that
//! stops without a newline is refused where its last number looks like the start of another.

use std::ops::RangeInclusive;

use crate::kinds::getdecics::unit::Ranges;
use crate::kinds::getdecics::unit::cursor::Cursor;
use crate::work::UnitError;

const MAX_LINES: usize = 9;
/// This limit leaves room to add to an end of a range in 64 bits.
const RANGE_LIMIT: u64 = 10u64.pow(18);
const CUT_SHORT: &str = "the file seems cut short; if it is whole, end it with a newline";

pub(super) fn parse<'a>(
    mut lines: impl Iterator<Item = Cursor<'a>>,
    vectors: usize,
    ends_in_token: bool,
) -> Result<(f64, Ranges), UnitError> {
    let given: Vec<_> = lines.by_ref().take(MAX_LINES).collect();
    let scale = given.first().map_or(Ok(1.0), |&line| scale(line))?;
    let mut pairs = given.get(1..).unwrap_or_default().chunks(2);
    let mut last_is_empty = false;
    // A pair counts only while everything before it in the order of the search is fixed.
    let mut counts = vectors == 1;
    let mut next = |name| {
        let Some(pair) = pairs.next() else { return Ok(Ranges::ALL) };
        let written = range(pair, name)?;
        last_is_empty = written.is_empty();
        let range = if counts { written } else { Ranges::ALL };
        counts = range.start() == range.end();
        Ok(range)
    };
    let ranges = Ranges { j5: next("j5")?, i5: next("i5")?, j2: next("j2")?, i2: next("i2")? };
    if let Some(extra) = lines.next() {
        return Err(extra.error("a unit has at most 12 lines"));
    }
    match given[..] {
        [last] if ends_in_token && ["0", "0."].contains(&last.rest()) => Err(last.error(CUT_SHORT)),
        [.., last] if ends_in_token && last_is_empty => Err(last.error(CUT_SHORT)),
        _ => Ok((scale, ranges)),
    }
}

fn scale(line: Cursor) -> Result<f64, UnitError> {
    match line.rest().trim_end().parse::<f64>() {
        Ok(scale) if (0.5..=1.0).contains(&scale) => Ok(scale),
        Ok(scale) if scale.is_finite() => Ok(1.0),
        _ => Err(line.error("expected the scale, a number such as 1 or 0.9")),
    }
}

fn range(pair: &[Cursor], name: &str) -> Result<RangeInclusive<i64>, UnitError> {
    let end = |line: Cursor, which: &str| {
        let value = line.rest().trim_end().parse::<i64>().ok();
        value.filter(|value| value.unsigned_abs() < RANGE_LIMIT).ok_or_else(|| {
            line.error(format!("expected the {which} {name}, an integer of at most 18 digits"))
        })
    };
    let least = end(pair[0], "least")?;
    let Some(&second) = pair.get(1) else {
        let cause = format!("the least {name} has no greatest after it; is the file cut short?");
        return Err(pair[0].error(cause));
    };
    Ok(least..=end(second, "greatest")?)
}

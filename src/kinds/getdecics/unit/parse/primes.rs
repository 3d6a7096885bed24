//! Line 2: the primes S.

use crate::kinds::getdecics::unit::cursor::Cursor;
use crate::kinds::getdecics::unit::{DecicUnit, MAX_PRIMES};
use crate::math::Field;
use crate::work::UnitError;

impl DecicUnit {
    /// Reads an S that stands alone, with or without its brackets, and sorts it.
    pub(crate) fn parse_primes(text: &str) -> Result<Vec<u32>, UnitError> {
        let mut line = Cursor::new(text, 1);
        let bracketed = line.eat("[");
        let primes = list(&mut line)?;
        if bracketed {
            line.expect("]")?;
        }
        line.finish().map(|()| primes)
    }
}

pub(super) fn parse(mut line: Cursor, field: Field) -> Result<Vec<u32>, UnitError> {
    let start = line;
    line.expect("[")?;
    let primes = list(&mut line)?;
    line.expect("]")?;
    line.finish()?;
    let is_held = |p| primes.iter().any(|&held| u64::from(held) == p);
    if let Some((p, _)) = prime_powers(field.d().unsigned_abs()).find(|&(p, _)| !is_held(p)) {
        let cause = format!("{p} divides the discriminant of K but is missing from S");
        return Err(start.error(cause));
    }
    Ok(primes)
}

fn list(line: &mut Cursor) -> Result<Vec<u32>, UnitError> {
    if line.rest().is_empty() || line.rest().starts_with(']') {
        return Err(line.expected("at least one prime in S"));
    }
    let mut primes = Vec::new();
    loop {
        let place = *line;
        let p = prime(line, "S")?.unsigned_abs();
        if primes.contains(&p) {
            return Err(place.error(format!("{p} is in S twice")));
        }
        if primes.len() == MAX_PRIMES {
            return Err(place.error(format!("S is past the limit of {MAX_PRIMES} primes")));
        }
        primes.push(p);
        if !line.eat(",") {
            primes.sort_unstable();
            return Ok(primes);
        }
    }
}

/// An integer that must be a prime. `whole` names what it is a part of.
pub(super) fn prime(line: &mut Cursor, whole: &str) -> Result<i32, UnitError> {
    let place = *line;
    let p = line.integer()?;
    match u64::try_from(p) {
        Ok(n) if prime_powers(n).eq([(n, 1)]) => Ok(p),
        _ => Err(place.error(format!("{p} in {whole} is not a prime"))),
    }
}

/// The primes of n with their exponents; none for 0 and 1.
pub(super) fn prime_powers(n: u64) -> impl Iterator<Item = (u64, u8)> {
    let found = (n > 1).then(|| machine_factor::factorize(n));
    found.into_iter().flat_map(|found| found.factors.into_iter().zip(found.powers).take(found.len))
}

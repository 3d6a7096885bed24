//! The grammar of a unit file, and the checks that its parts agree.

mod file;

use machine_factor::factorize;
use sha2::{Digest, Sha256};

use super::cursor::{Cursor, UnitError};
use super::{MAX_C, MAX_PRIMES, Ranges, Unit, Vector};
use crate::algebra::{Element, Field, Lattice};

const MAX_TARGET_DIGITS: usize = 40;
const MAX_EXPONENT: i32 = 64;

impl Unit {
    /// The largest unit file, in bytes.
    pub const MAX_BYTES: usize = 64 << 20;

    /// Reads the content of a unit file.
    pub fn parse(bytes: &[u8]) -> Result<Self, UnitError> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(Cursor::new("", 1).error("the file is past the limit of 64 MiB"));
        }
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}');
        let mut lines = (text.lines().zip(1..))
            .map(|(line, number)| Cursor::new(line, number))
            .filter(|cursor| !cursor.rest().is_empty());
        let mut next = |what: &str| {
            let end = || Cursor::new("", text.lines().count() + 1);
            lines.next().ok_or_else(|| end().error(format!("the file ends before {what}")))
        };
        let field = field(next("the polynomial of K")?)?;
        let primes = primes(next("the primes S")?, field)?;
        let mut list = next("the list [F, B, vectors]")?;
        list.expect("[")?;
        let modulus = modulus(&mut list, field)?;
        list.expect(",")?;
        let target_place = list;
        let target = target(&mut list)?;
        let mut vectors = Vec::new();
        while list.eat(",") {
            vectors.push(vector(&mut list, field)?);
        }
        list.expect("]")?;
        list.finish()?;
        let scale = lines.next().map_or(Ok(1.0), scale)?;
        let ranges = ranges(lines, vectors.len())?;
        let sha256 = Sha256::digest(bytes).into();
        let unit = Self { field, primes, modulus, target, scale, vectors, ranges, sha256 };
        let c = unit.vectors.iter().map(|v| unit.martinet_bound(v.a1)).fold(0.0, f64::max);
        if c > MAX_C {
            return Err(
                target_place.error(format!("B gives C = {c:.1}, past the limit of {MAX_C}"))
            );
        }
        Ok(unit)
    }
}

/// The primes of n > 0, with their exponents.
fn prime_powers(n: u64) -> Vec<(u64, u8)> {
    if n < 2 {
        return Vec::new();
    }
    let found = factorize(n);
    found.factors.into_iter().zip(found.powers).take(found.len).collect()
}

fn is_prime(n: i32) -> bool {
    n > 1 && prime_powers(n as u64) == [(n as u64, 1)]
}

fn field(mut line: Cursor) -> Result<Field, UnitError> {
    let start = line;
    if !(line.eat("x") && line.eat("^") && line.eat("2")) {
        return Err(start.error("expected a polynomial x^2 - n or x^2 ± x + c"));
    }
    let sign = |line: &mut Cursor| match (line.eat("+"), line.rest().starts_with('-')) {
        (true, _) => Ok(1),
        (false, true) => line.expect("-").map(|()| -1),
        (false, false) => Err(line.expected("'+' or '-'")),
    };
    let first_sign = sign(&mut line)?;
    let (linear, constant) = if line.eat("x") {
        (first_sign, sign(&mut line)? * line.integer()?)
    } else {
        (0, first_sign * line.integer()?)
    };
    if !line.rest().is_empty() {
        return Err(start.error("the basis of K is known only for x^2 - n and x^2 ± x + c"));
    }
    let radicand = if linear == 0 { -i64::from(constant) } else { 1 - 4 * i64::from(constant) };
    if radicand >= 0 && radicand.isqrt().pow(2) == radicand {
        return Err(start.error("the polynomial is reducible, so it gives no quadratic field"));
    }
    if prime_powers(radicand.unsigned_abs()).iter().any(|&(_, power)| power > 1) {
        return Err(
            start.error(format!("{radicand} is not squarefree, so the basis of K is unknown"))
        );
    }
    Ok(if linear == 0 && radicand.rem_euclid(4) == 1 {
        Field { w_trace: -1, w_norm: (1 + constant) / 4 }
    } else {
        Field { w_trace: -linear, w_norm: constant }
    })
}

fn primes(mut line: Cursor, field: Field) -> Result<Vec<u32>, UnitError> {
    let start = line;
    let mut primes = Vec::new();
    line.expect("[")?;
    loop {
        let place = line;
        let p = line.integer()?;
        if !is_prime(p) {
            return Err(place.error(format!("{p} in S is not a prime")));
        }
        if primes.contains(&(p as u32)) {
            return Err(place.error(format!("{p} is in S twice")));
        }
        if primes.len() == MAX_PRIMES {
            return Err(place.error(format!("S is past the limit of {MAX_PRIMES} primes")));
        }
        primes.push(p as u32);
        if !line.eat(",") {
            break;
        }
    }
    line.expect("]")?;
    line.finish()?;
    for (p, _) in prime_powers(field.d() as u64) {
        if !primes.iter().any(|&held| u64::from(held) == p) {
            return Err(
                start.error(format!("{p} divides the discriminant of K but is missing from S"))
            );
        }
    }
    primes.sort_unstable();
    Ok(primes)
}

fn column(line: &mut Cursor) -> Result<Element, UnitError> {
    line.expect("[")?;
    let x = line.integer()?;
    line.expect(",")?;
    let y = line.integer()?;
    line.expect("]")?;
    line.expect("~")?;
    Ok(Element::new(x, y))
}

fn modulus(line: &mut Cursor, field: Field) -> Result<Lattice, UnitError> {
    let one_row = line.eat("Mat");
    if one_row {
        line.expect("(")?;
    }
    line.expect("[")?;
    let mut modulus = Lattice::WHOLE;
    loop {
        let prime = prime_ideal(line, field)?;
        line.expect(",")?;
        let place = *line;
        let exponent = line.integer()?;
        if !(0..=MAX_EXPONENT).contains(&exponent) {
            return Err(
                place.error(format!("an exponent must be from 0 to the limit of {MAX_EXPONENT}"))
            );
        }
        for _ in 0..exponent {
            modulus = (modulus.product(prime, field)).ok_or_else(|| {
                place.error("the modulus is past the limit: m11 must be below 2^31")
            })?;
        }
        if !line.eat(";") {
            break;
        }
    }
    line.expect("]")?;
    if one_row {
        line.expect(")")?;
    }
    Ok(modulus)
}

fn prime_ideal(line: &mut Cursor, field: Field) -> Result<Lattice, UnitError> {
    let start = *line;
    line.expect("[")?;
    let p = line.integer()?;
    line.expect(",")?;
    let generator = column(line)?;
    line.expect(",")?;
    let _ramification = line.integer()?;
    line.expect(",")?;
    let degree = line.integer()?;
    line.expect(",")?;
    skip_extra(line)?;
    line.expect("]")?;
    if !is_prime(p) {
        return Err(start.error(format!("{p} in the modulus is not a prime")));
    }
    let ideal = Lattice::ideal(field, p, generator);
    if !(1..=2).contains(&degree) || ideal.norm() != i64::from(p).pow(degree as u32) {
        return Err(start.error(format!("this ideal has norm {}, not {p}^{degree}", ideal.norm())));
    }
    Ok(ideal)
}

/// A number, a column or a matrix, by PARI's version.
fn skip_extra(line: &mut Cursor) -> Result<(), UnitError> {
    let bracketed = line.eat("[");
    loop {
        line.eat("-");
        line.digits()?;
        if !(bracketed && (line.eat(",") || line.eat(";"))) {
            break;
        }
    }
    if bracketed {
        line.expect("]")?;
        line.eat("~");
    }
    Ok(())
}

fn target(line: &mut Cursor) -> Result<f64, UnitError> {
    let start = *line;
    let digits = line.digits().map_err(|_| start.expected("B, a positive integer"))?;
    if digits.len() > MAX_TARGET_DIGITS {
        return Err(start.error(format!("B is past the limit of {MAX_TARGET_DIGITS} digits")));
    }
    (digits.parse().ok().filter(|&b| b > 0.0)).ok_or_else(|| start.error("B must be positive"))
}

fn vector(line: &mut Cursor, field: Field) -> Result<Vector, UnitError> {
    line.expect("[")?;
    let place = *line;
    let a1 = column(line)?;
    let odd = field.d() % 2 == 1;
    let allowed = match (a1.x, a1.y) {
        (-1, 2) => odd,
        (2, 2) => !odd,
        (x, y) => (0..=2).contains(&x) && (0..=2).contains(&y),
    };
    if !allowed {
        return Err(place.error(
            "the components of a1 must be 0, 1 or 2, with [-1, 2]~ for [2, 2]~ when d is odd",
        ));
    }
    let mut class = || line.expect(",").and_then(|()| column(line));
    let vector = Vector { a1, c2: class()?, c3: class()?, c4: class()?, c5: class()? };
    line.expect("]")?;
    Ok(vector)
}

fn scale(line: Cursor) -> Result<f64, UnitError> {
    match line.rest().trim_end().parse::<f64>() {
        Ok(scale) if (0.5..=1.0).contains(&scale) => Ok(scale),
        Ok(scale) if scale.is_finite() => Ok(1.0),
        _ => Err(line.error("expected the scale, a number such as 1 or 0.9")),
    }
}

fn ranges<'a>(
    mut lines: impl Iterator<Item = Cursor<'a>>,
    vectors: usize,
) -> Result<Ranges, UnitError> {
    let end = |line: Cursor, name: &str| {
        let value = line.rest().trim_end().parse::<i64>();
        value.map_err(|_| {
            line.error(format!("expected a limit of {name}, an integer of at most 18 digits"))
        })
    };
    let mut counts = vectors == 1;
    let mut range = |name: &str| {
        let Some(first) = lines.next() else { return Ok(Ranges::ALL) };
        let least = end(first, name)?;
        let missing = || first.error(format!("the least {name} has no greatest {name} after it"));
        let greatest = end(lines.next().ok_or_else(missing)?, name)?;
        let range = if counts { least..=greatest } else { Ranges::ALL };
        counts &= least == greatest;
        Ok(range)
    };
    let ranges = Ranges { j5: range("j5")?, i5: range("i5")?, j2: range("j2")?, i2: range("i2")? };
    lines.next().map_or(Ok(ranges), |extra| Err(extra.error("a unit has at most 12 lines")))
}

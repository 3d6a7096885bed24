//! Reads a monic decic from one line of text, which gives it as a sum of terms or as 11 integers.

use std::ops::Add;

use num_bigint::BigInt;

use crate::work::Decic;

const DEGREE: usize = 10;
/// The most digits of a coefficient. At this size, the flag test still takes only milliseconds.
const MAX_DIGITS: usize = 1000;
/// Every integer of this many digits fits an `i64`.
const SMALL_DIGITS: usize = 18;

/// Why a line could not be read as a monic decic.
#[derive(Debug, thiserror::Error)]
#[error("column {column}: {cause}")]
pub(crate) struct SyntaxError {
    column: usize,
    cause: String,
}

/// A coefficient. It is `Small` whenever it fits 64 bits, so that most lines need no allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Integer {
    Small(i64),
    Large(Box<BigInt>),
}

const ZERO: Integer = Integer::Small(0);
const ONE: Integer = Integer::Small(1);

impl From<BigInt> for Integer {
    fn from(value: BigInt) -> Self {
        i64::try_from(&value).map_or_else(|_| Self::Large(value.into()), Self::Small)
    }
}

impl From<Integer> for BigInt {
    fn from(value: Integer) -> Self {
        match value {
            Integer::Small(value) => value.into(),
            Integer::Large(value) => *value,
        }
    }
}

impl Add for Integer {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        if self == ZERO { other } else { (BigInt::from(self) + BigInt::from(other)).into() }
    }
}

impl Decic {
    /// Reads one of the polynomials that a result file lists.
    pub(crate) fn parse(line: &str) -> Result<Self, SyntaxError> {
        let cause = "no search has a coefficient this large";
        let mut narrow = [0; DEGREE];
        for (slot, coefficient) in narrow.iter_mut().zip(parse(line)?) {
            *slot = (BigInt::from(coefficient).try_into())
                .map_err(|_| SyntaxError { column: 1, cause: cause.into() })?;
        }
        Ok(Self(narrow))
    }
}

/// Reads `[b1, …, b10]` of x¹⁰ + b1·x⁹ + … + b10.
pub(crate) fn parse(line: &str) -> Result<[Integer; DEGREE], SyntaxError> {
    let mut scanner = Scanner { rest: line.trim_start(), line_length: line.len() };
    let start = scanner;
    let is_sum = line.bytes().any(|byte| matches!(byte, b'x' | b'^' | b'*'));
    let all = if is_sum { sum_of_terms(&mut scanner) } else { integers(&mut scanner) }?;
    scanner.eat(b",;");
    if !scanner.rest.is_empty() {
        return Err(scanner.expected(if is_sum { "'+' or '-'" } else { "the end of the line" }));
    }
    match all.iter().position(|coefficient| *coefficient != ZERO) {
        Some(0) if all[0] == ONE => {
            let [_, lower @ ..] = all;
            Ok(lower)
        }
        Some(0) => Err(start.fault("the polynomial is not monic: x^10 must have coefficient 1")),
        Some(k) => Err(start.fault(format!("the degree must be 10, and it is {}", DEGREE - k))),
        None => Err(start.fault("the degree must be 10, and the polynomial is 0")),
    }
}

/// Reads a sum of terms. As in PARI, they may come in any order, and terms of one degree add up.
fn sum_of_terms(scanner: &mut Scanner) -> Result<[Integer; DEGREE + 1], SyntaxError> {
    let mut all = [ZERO; DEGREE + 1];
    let mut variable = None;
    let mut sign = scanner.sign().unwrap_or(1);
    loop {
        // A second sign may follow, because some programs print "+ -3*x".
        sign *= scanner.sign().unwrap_or(1);
        let (coefficient, degree) = if scanner.next_is(u8::is_ascii_alphabetic) {
            (Integer::Small(sign), power(scanner, &mut variable)?)
        } else {
            let coefficient = scanner.integer(sign, "a term such as 3*x^2")?;
            let has_power = scanner.eat(b"*").is_some() || scanner.next_is(u8::is_ascii_alphabetic);
            (coefficient, if has_power { power(scanner, &mut variable)? } else { 0 })
        };
        let slot = &mut all[DEGREE - degree];
        *slot = std::mem::replace(slot, ZERO) + coefficient;
        let Some(next) = scanner.sign() else { return Ok(all) };
        sign = next;
    }
}

/// Reads `x`, `x^k` or `x**k`, and returns the degree. The variable may be any letter, but must be
/// the same throughout the line.
fn power(scanner: &mut Scanner, variable: &mut Option<u8>) -> Result<usize, SyntaxError> {
    let letter = scanner.rest.bytes().next().filter(u8::is_ascii_alphabetic);
    let letter = *variable.get_or_insert(letter.unwrap_or(b'x'));
    if scanner.eat(&[letter]).is_none() {
        return Err(scanner.expected(&format!("the variable {}", char::from(letter))));
    }
    if scanner.rest.starts_with("**") {
        scanner.advance(2);
    } else if scanner.eat(b"^").is_none() {
        return Ok(1);
    }
    let place = *scanner;
    match scanner.integer(1, "an exponent")? {
        Integer::Small(degree @ 0..=10) => Ok(degree as usize),
        _ => Err(place.fault("the degree must be 10, and this exponent is past that limit")),
    }
}

fn integers(scanner: &mut Scanner) -> Result<[Integer; DEGREE + 1], SyntaxError> {
    let opening = scanner.eat(b"[({");
    let mut all = [ZERO; DEGREE + 1];
    for (count, slot) in all.iter_mut().enumerate() {
        if count > 0 {
            scanner.eat(b",;");
        }
        if scanner.rest.is_empty() || scanner.rest.starts_with([']', ')', '}']) {
            return Err(scanner.fault(format!("expected 11 integers, found {count}")));
        }
        let sign = scanner.sign().unwrap_or(1);
        *slot = scanner.integer(sign, "an integer")?;
    }
    let mut after = *scanner;
    after.eat(b",;");
    after.sign();
    if after.next_is(u8::is_ascii_digit) {
        return Err(after.fault("expected 11 integers, found more"));
    }
    let closing = match opening {
        None => return Ok(all),
        Some(b'[') => b']',
        Some(b'(') => b')',
        Some(_) => b'}',
    };
    let missing = scanner.eat(&[closing]).is_none();
    if missing { Err(scanner.expected(&format!("'{}'", char::from(closing)))) } else { Ok(all) }
}

/// A place in a line. Spaces between tokens are skipped.
#[derive(Clone, Copy)]
struct Scanner<'a> {
    rest: &'a str,
    line_length: usize,
}

impl Scanner<'_> {
    #[inline]
    fn advance(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
    }

    #[inline]
    fn next_is(&self, test: impl Fn(&u8) -> bool) -> bool {
        self.rest.as_bytes().first().is_some_and(test)
    }

    /// Consumes and returns the next byte if it is one of `choices`, which must be ASCII.
    #[inline]
    fn eat(&mut self, choices: &[u8]) -> Option<u8> {
        let byte = self.rest.bytes().next().filter(|byte| choices.contains(byte))?;
        self.advance(1);
        Some(byte)
    }

    #[inline]
    fn sign(&mut self) -> Option<i64> {
        self.eat(b"+-").map(|byte| if byte == b'-' { -1 } else { 1 })
    }

    /// Reads digits, and returns their value times `sign`. `what` names the integer, for the error.
    #[inline]
    fn integer(&mut self, sign: i64, what: &str) -> Result<Integer, SyntaxError> {
        let digits = &self.rest[..self.rest.bytes().take_while(u8::is_ascii_digit).count()];
        let value = match digits.len() {
            0 => return Err(self.expected(what)),
            1..=SMALL_DIGITS => Integer::Small(sign * digits.parse::<i64>().expect("digits fit")),
            length if length <= MAX_DIGITS => {
                (digits.parse::<BigInt>().expect("these are digits") * sign).into()
            }
            _ => {
                let cause = format!("this integer is past the limit of {MAX_DIGITS} digits");
                return Err(self.fault(cause));
            }
        };
        self.advance(digits.len());
        Ok(value)
    }

    #[cold]
    fn fault(&self, cause: impl Into<String>) -> SyntaxError {
        SyntaxError { column: self.line_length - self.rest.len() + 1, cause: cause.into() }
    }

    #[cold]
    fn expected(&self, what: &str) -> SyntaxError {
        self.fault(match self.rest.chars().next() {
            Some(found) => format!("expected {what}, found {found:?}"),
            None => format!("expected {what}, but the line ends"),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_decic_is_read_as_people_type_it() {
        let wanted = [0, -1, 0, 0, 0, 0, 12, 0, 1, -7].map(Integer::Small);
        for line in [
            "x^10 - x^8 + 12*x^3 + x - 7",
            "x^10-x^8+12*x^3+x-7;",
            " \t+1 * x ^ 10 + 0*x^9 + -1*x^8 + 12*x^3 + 1*x^1 - 7*x^0 ",
            "-7 + y + 12y^3 - y^8 + y^10",
            "X**10 - X**8 + 12 X**3 + X - 7",
            "x^10 - x^8 + 20*x^3 - 8*x^3 + x - 00000000000000000000007",
            "1 0 -1 0 0 0 0 12 0 1 -7",
            "1\t0\t-1\t0\t0\t0\t0\t+12\t0\t1\u{a0}-7",
            "1,0,-1,0,0,0,0,12,0,1,-7,",
            "1;0;-1;0;0;0;0;12;0;1;-7",
            "[1, 0, -1, 0, 0, 0, 0, 12, 0, 1, -7]",
            "(1, 0, -1, 0, 0, 0, 0, 12, 0, 1, -7),",
        ] {
            assert_eq!(parse(line).expect(line), wanted, "{line}");
        }
    }

    #[test]
    fn a_bad_line_is_named_with_its_place_and_cause() {
        let too_long = format!("x^10 + {}", "9".repeat(MAX_DIGITS + 1));
        for (line, message) in [
            ("2*x^10 + 1", "column 1: the polynomial is not monic"),
            ("-1 0 0 0 0 0 0 0 0 0 1", "column 1: the polynomial is not monic"),
            ("x^9 + 1", "the degree must be 10, and it is 9"),
            ("x^10 - x^10", "the polynomial is 0"),
            ("x^10 + x^11", "column 10: the degree must be 10"),
            ("x^99999999999999999999999 + 1", "column 3: the degree must be 10"),
            ("x^10 + x^-1", "expected an exponent, found '-'"),
            ("x^10 + y", "column 8: expected the variable x, found 'y'"),
            ("x^10 + 1/2", "column 9: expected '+' or '-', found '/'"),
            ("x^10 + 1.5*x", "expected '+' or '-', found '.'"),
            ("x^10 + 1 000", "expected '+' or '-', found '0'"),
            ("x^10 + 3*", "expected the variable x, but the line ends"),
            ("x^10 +", "expected a term such as 3*x^2, but the line ends"),
            ("(x^5 + 1)^2", "column 1: expected a term such as 3*x^2, found '('"),
            ("1 0 0 0 0 0 0 0 0 2", "expected 11 integers, found 10"),
            ("1 0 0 0 0 0 0 0 0 0 2 3", "column 23: expected 11 integers, found more"),
            ("1,0,0,0,0,,0,0,0,0,0,2", "column 11: expected an integer, found ','"),
            ("1,0,2E3,0,0,0,0,0,0,0,2", "column 6: expected an integer, found 'E'"),
            ("[1 0 0 0 0 0 0 0 0 0 2", "expected ']', but the line ends"),
            (&too_long, "column 8: this integer is past the limit of 1000 digits"),
        ] {
            let fault = parse(line).expect_err(line).to_string();
            assert!(fault.contains(message), "{line}: {fault}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn what_is_printed_is_read_back(
            parts in prop::array::uniform10((any::<i128>(), 0..128))
        ) {
            let b = parts.map(|(bits, shift)| bits >> shift);
            let wanted = b.map(|b| Integer::from(BigInt::from(b)));
            prop_assert_eq!(&parse(&Decic(b).to_string()).unwrap(), &wanted);
            prop_assert_eq!(&parse(&format!("{b:?}").replace('[', "[1, ")).unwrap(), &wanted);
        }
    }
}

//! The planes on which disc g is 5 times a square, so that no place rejects a point.
//!
//! Up to a shift of x, the quintics of these planes are x⁵ + b, x⁵ + 5a·x³ + 5a²·x + b,
//! x⁵ + 10a·x³ + 45a²·x + b and x⁵ + 5a·x⁴ + 40a²·x³ + b. Each form has an exponent e and a number δ,
//! which is made of critical values of g. At every unramified prime that does not divide 30·a, the
//! valuation of δ is a multiple of e. So apart from S and the primes of 30·a, the norm of δ is an
//! e-th power. `docs/internals/planned-search.md` has the proof.

use std::ops::Range;

use super::classes::{Wide, wide};
use super::geometry::centred;
use super::plain;
use super::planes::Plane;
use super::target_search::TargetSearch;
use crate::math::{Divisor, Element, Field, Quintic, factors, is_cube, square_root};

/// The rows of a special plane are divided into this many shares, so that a batch can take a few
/// shares instead of the whole plane.
pub(super) const SHARES: u64 = 1024;

type Long = Element<i128>;

/// One special plane of a triple. With b = 5⁵·p5, its δ is b² + `constant` if `squares` is set, and
/// otherwise b + `constant`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Special {
    pub a4: Wide,
    squares: bool,
    constant: Long,
    e: u32,
}

impl Special {
    /// The special planes of a triple whose [`centred`] coefficients are given.
    pub fn of_triple(field: Field, [p2, p3, k4, _]: [Wide; 4]) -> Vec<Self> {
        let zero = Long::new(0, 0);
        let p2 = p2.widen::<i128>();
        let p3 = p3.widen::<i128>();
        let over =
            |a: Long, n: i128| (a.x % n == 0 && a.y % n == 0).then(|| Long::new(a.x / n, a.y / n));
        let square = field.mul(p2, p2);
        let fifth_power = |a: Long| field.mul(field.mul(field.mul(a, a), field.mul(a, a)), a);
        let plane = |p4: Option<Long>, squares, constant: Option<Long>, e| {
            let a4 = over(p4? - k4.widen(), 625)?;
            Some(Self {
                a4: Element::new(a4.x as i64, a4.y as i64),
                squares,
                constant: constant?,
                e,
            })
        };
        // These formulas use the quintic whose roots are 5 times the centred roots. Its p2 is always
        // a multiple of 5.
        let planes = if p3 == zero && p2 == zero {
            [plane(Some(zero), false, Some(zero), 5), None]
        } else if p3 == zero {
            let power = over(p2, 5).map(fifth_power);
            [
                plane(over(square, 5), true, power.map(|a| a.times(4)), 2),
                plane(over(square.times(9), 20), true, power.map(|a| a.times(54)), 3),
            ]
        } else if field.mul(p3, p3).times(27) == field.mul(square, p2).times(10) {
            let a = over(field.mul(p3, field.conjugate(p2)).times(-3), 10 * field.norm(p2));
            [plane(over(square.times(7), 60), false, a.map(|a| fifth_power(a).times(36)), 3), None]
        } else {
            return Vec::new();
        };
        planes.into_iter().flatten().collect()
    }

    /// Tests each point in these `shares` of the rows of `plane`, and adds it to `survivors` if the
    /// norm of its δ is an e-th power apart from the excluded primes, or is too large to compute.
    /// `primes` is S.
    pub fn sieve(
        &self,
        (search, primes): (&TargetSearch, &[u32]),
        plane: &Plane,
        shares: &Range<u64>,
        survivors: &mut Vec<Quintic>,
    ) {
        let field = search.field;
        let triple = plane.patch.triple.map(|[x, y]| Element::new(x, y));
        let [p2, _, _, k5] = centred(field, triple);
        let shift = k5 - field.mul(triple[0].widen(), self.a4).times(625);
        // Every prime of the parameter a divides p2, so the primes of p2 are excluded. Dividing by 5⁸
        // before dividing by 5 saves steps.
        let of_a = factors(field.norm(p2).abs().max(1)).into_iter().map(|(p, _)| p as u32);
        let mut odd: Vec<_> = of_a.chain(primes.iter().copied()).filter(|&p| p > 5).collect();
        odd.splice(..0, [390_625, 5, 3]);
        let divisors: Vec<_> = odd.into_iter().map(Divisor::new).collect();
        // The rows are numbered in integers from a5 = 0, so that a row's share does not depend on which
        // point of the plane a listing has made its origin.
        let [along, up] = search.a5_basis.steps;
        let across = |a5: Wide| along.x * a5.y - along.y * a5.x;
        let first = across(wide(plane.a5(search, 0, 0))).div_euclid(across(up));
        let is_own = |row: i64| shares.contains(&((first + row).cast_unsigned() % SHARES));
        let region = plain::Region::new(search, plane);
        for row in region.rows().filter(|&row| is_own(row)) {
            for column in region.columns(row) {
                let a5 = plane.a5(search, column, row);
                let b =
                    (Element::new(a5[0], a5[1]).widen::<i64>().times(3125) + shift).widen::<i128>();
                let delta = if self.squares { field.mul(b, b) } else { b } + self.constant;
                if norm(field, delta).is_none_or(|norm| self.is_power_apart_from(norm, &divisors)) {
                    survivors.push(plane.patch.quintic(plane.a4, a5));
                }
            }
        }
    }

    /// Whether n is an e-th power once all factors 2 and all `divisors` are divided out. It returns
    /// `false` for n = 0, since δ = 0 means that disc g = 0.
    fn is_power_apart_from(&self, n: u128, divisors: &[Divisor]) -> bool {
        let Some(mut rest) = n.checked_shr(n.trailing_zeros()) else { return false };
        for divisor in divisors {
            while let Some(quotient) = divisor.divide(rest) {
                rest = quotient;
            }
        }
        match self.e {
            2 => square_root(rest).is_some(),
            3 => is_cube(rest),
            // A fifth power is 0 or ±1 modulo 11, and ±1 or ±7 modulo 25.
            _ => {
                let residue = (rest % 275) as u32;
                [0, 1, 10].contains(&(residue % 11))
                    && [1, 7, 18, 24].contains(&(residue % 25))
                    && num_integer::Roots::nth_root(&rest, 5).pow(5) == rest
            }
        }
    }
}

/// The absolute value of the norm of `a`, or `None` if that would overflow. The argument is a δ,
/// which is below 2⁹⁰.
fn norm(field: Field, a: Long) -> Option<u128> {
    let conjugate_x = a.x + a.y * i128::from(field.w_trace);
    let second = a.y.checked_mul(a.y * i128::from(field.w_norm))?;
    Some(a.x.checked_mul(conjugate_x)?.checked_add(second)?.unsigned_abs())
}

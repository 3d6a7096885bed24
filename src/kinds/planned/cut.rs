//! Cutting a family into parts and units, and choosing the depth of their witnesses. The cut depends
//! on the family alone, and is the same on every machine.

use super::family::Family;
use super::parts::{Parts, Rule};
use super::sieve::{self, FamilyCost, WitnessCounts};
use super::unit::PlannedUnit;
use crate::math::factors;

/// The least and the most seconds of a core for a part. Each part has a few witnesses, so smaller
/// parts make those dearer for a worker, and larger parts make a check dearer.
const PART_SECONDS: [f64; 2] = [0.1, 4.0];
/// About how many parts a unit has, so that searching one again costs under 1% of the unit.
const PARTS_IN_UNIT: f64 = 128.0;
/// The witnesses that a part should have, and those of a family that is a single part.
const WITNESSES_IN_PART: f64 = 4.0;
const WITNESSES_IN_FAMILY: f64 = 16.0;
/// The share of a family's cost that its witnesses may add. The few that let a small family show its
/// work at all may add the second share, and the seconds that follow. If even those cost more, the
/// family gets none, and is checked by searching it again.
const WITNESS_COST_SHARES: [f64; 2] = [0.01, 0.3];
const FREE_WITNESS_SECONDS: f64 = 0.01;
/// The values of a2, and of (a2, a3), that each value of a digit should have at least. With fewer, the
/// parts would differ too much in their work.
const LEAST_PAIRS: f64 = 256.0;
const LEAST_TRIPLES: f64 = 256.0;

/// How a family is cut.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cut {
    pub rule: Rule,
    pub depth: u32,
    /// The number of units, each of which is a range of parts.
    pub units: u64,
    /// The estimated seconds of one core for the whole family.
    pub seconds: f64,
}

impl Cut {
    pub fn of(family: &Family) -> Self {
        let cost = sieve::cost(family, None);
        // A costlier family gets larger parts, so that its units stay few.
        let part_seconds = (cost.seconds.sqrt() / 64.0).clamp(PART_SECONDS[0], PART_SECONDS[1]);
        let wanted_parts = cost.seconds / part_seconds;
        // One step of the depth can take both primes above p, and so leaves a fifth of the witnesses.
        let counts = WitnessCounts::of(family);
        let is_affordable = |&depth: &u32| {
            let share =
                WITNESS_COST_SHARES[usize::from(counts.at(depth) < 5.0 * WITNESSES_IN_FAMILY)];
            sieve::cost(family, Some(depth)).seconds
                <= cost.seconds * (1.0 + share) + FREE_WITNESS_SECONDS
        };
        let mut depths =
            counts.depths_from((wanted_parts * WITNESSES_IN_PART / 2.0).max(WITNESSES_IN_FAMILY));
        let depth = depths.find(is_affordable).unwrap_or(WitnessCounts::MAX_DEPTH);
        let rule =
            rule_for(family, cost, (counts.at(depth) / WITNESSES_IN_PART).min(4.0 * wanted_parts));
        let units = ((wanted_parts / PARTS_IN_UNIT).ceil() as u64).clamp(1, rule.count());
        Self { rule, depth, units, seconds: cost.seconds }
    }

    /// The unit with this index. The units' ranges differ in length by at most one part.
    pub fn unit(&self, family: &Family, index: u64) -> PlannedUnit {
        let start = |index: u64| {
            (u128::from(self.rule.count()) * u128::from(index) / u128::from(self.units)) as u64
        };
        let parts = Parts { rule: self.rule, first: start(index), last: start(index + 1) - 1 };
        PlannedUnit::new(family.clone(), parts, Some(self.depth))
    }
}

/// A rule with at most this many parts, and nearly that many. The earlier digits take as much as they
/// can, since they spare a part the most listing.
fn rule_for(family: &Family, cost: FamilyCost, parts: f64) -> Rule {
    // A radix is a prime outside S and above 5, or 1, so that it deals every congruence class evenly.
    let primes = family.primes();
    let radix = |most: f64| {
        let is_usable = |&n: &u32| factors(n.into()) == [(n.into(), 1)] && !primes.contains(&n);
        (7..=most.min(2e6) as u32).rfind(is_usable).unwrap_or(1)
    };
    // The earlier radices leave the later ones either nothing, or enough to be rounded finely.
    let share =
        |left: f64, most: f64| radix(if most >= left { left } else { most.min(left / 30.0) });
    let of_a2 = share(parts, cost.pairs / LEAST_PAIRS);
    let of_a3 = share(parts / f64::from(of_a2), cost.triples / f64::from(of_a2) / LEAST_TRIPLES);
    Rule::Digits([of_a2, of_a3, radix(parts / f64::from(of_a2) / f64::from(of_a3))])
}

//! Cutting a family into parts and units, and choosing the depth of their witnesses. The cut depends
//! on the family alone, and is the same on every machine.

use super::family::Family;
use super::parts::{Parts, Rule};
use super::sieve::{self, FamilyCost, WitnessCounts};
use super::unit::PlannedUnit;
use crate::math::factors;
use crate::util::cache::Cache;

/// The least and the most time that one part should take, in seconds of one core. Each part has a few
/// witnesses, so smaller parts make a worker spend more on witnesses. Larger parts make it cost more
/// to check a result by searching one part again.
const PART_SECONDS: [f64; 2] = [0.1, 4.0];
/// The approximate number of parts in a unit. With this many, searching one part again costs under 1%
/// of the unit.
const PARTS_IN_UNIT: f64 = 128.0;
/// The most parts that a unit gets when larger units are asked for.
const MOST_PARTS_IN_UNIT: u64 = 32_768;
/// A family is cut into at least about this many parts to take a sample of it.
const LEAST_SAMPLE_PARTS: f64 = 20.0;
/// The number of witnesses that each part should have, and the number that a family should have if it
/// consists of a single part.
const WITNESSES_IN_PART: f64 = 4.0;
const WITNESSES_IN_FAMILY: f64 = 8.0;
/// If a unit is expected to have fewer witnesses than this, their number cannot show that the unit
/// was searched.
pub(super) const LEAST_EXPECTED: f64 = 4.0;
/// The shares of a family's cost that finding its witnesses may add. The first share is the usual
/// limit. The second, larger share applies when there are only the few witnesses that a small family
/// needs to show its work at all. `FREE_WITNESS_SECONDS` is allowed on top of either share. If even
/// those few witnesses cost more, the family gets none, and is checked by searching it again.
const WITNESS_COST_SHARES: [f64; 2] = [0.01, 0.3];
const FREE_WITNESS_SECONDS: f64 = 0.01;
/// The least number of pairs (a1, a2) for each value of the first digit of a part's number, and the
/// least number of triples (a1, a2, a3) for each value of the first two digits. With fewer, the parts
/// would differ too much in their work.
const LEAST_PAIRS: f64 = 256.0;
const LEAST_TRIPLES: f64 = 256.0;

/// The way in which a family is cut into parts and units, with the depth of its witnesses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cut {
    pub rule: Rule,
    pub depth: u32,
    /// The number of units, each of which is a range of parts.
    pub units: u64,
    /// The estimated seconds of one core for the whole family.
    pub seconds: f64,
}

impl Cut {
    /// Returns the cut of a family. Every result of the family is judged by it, so it is cached.
    pub fn of(family: &Family) -> Self {
        static KNOWN: Cache<Family, Cut> = Cache::with_weights(|_| 1, 1 << 16);
        KNOWN.get(family.clone(), || Self::new(family))
    }

    fn new(family: &Family) -> Self {
        let cost = sieve::cost(family, None);
        // A costlier family gets larger parts, so that the number of its units stays small.
        let part_seconds = (cost.seconds.sqrt() / 64.0).clamp(PART_SECONDS[0], PART_SECONDS[1]);
        let wanted_parts = cost.seconds / part_seconds;
        // Raising the depth by one step can add both primes above some p, which leaves only about a
        // fifth of the witnesses. So any count below five times the minimum gets the larger share.
        let counts = WitnessCounts::of(family);
        let is_affordable = |&depth: &u32| {
            let share =
                WITNESS_COST_SHARES[usize::from(counts.at(depth) < 5.0 * WITNESSES_IN_FAMILY)];
            sieve::cost(family, Some(depth)).weighted_seconds
                <= cost.weighted_seconds * (1.0 + share) + FREE_WITNESS_SECONDS
        };
        let wanted = (wanted_parts * WITNESSES_IN_PART / 2.0).max(WITNESSES_IN_FAMILY);
        // Fewer witnesses than `LEAST_EXPECTED` show nothing, so they are not worth any cost.
        let mut depths =
            counts.depths_from(wanted).take_while(|&depth| counts.at(depth) >= LEAST_EXPECTED);
        let depth = depths.find(is_affordable).unwrap_or(WitnessCounts::MAX_DEPTH);
        let rule =
            rule_for(family, cost, (counts.at(depth) / WITNESSES_IN_PART).min(4.0 * wanted_parts));
        let units = ((wanted_parts / PARTS_IN_UNIT).ceil() as u64).clamp(1, rule.count());
        Self { rule, depth, units, seconds: cost.seconds }
    }

    /// Whether a search of this share of the family is no costlier than the units of this cut. Those
    /// units differ a little in size, so twice their mean is allowed.
    pub fn is_routine(&self, share: f64) -> bool {
        share * self.units as f64 <= 2.0
    }

    /// The same parts, joined into units that take about this many seconds of one core. A unit is
    /// never less than one part, and never so large that its result would pass a few megabytes.
    pub fn with_unit_seconds(self, seconds: f64) -> Self {
        let parts = self.rule.count();
        let units =
            ((self.seconds / seconds).ceil() as u64).max(parts.div_ceil(MOST_PARTS_IN_UNIT));
        Self { units: units.min(parts), ..self }
    }

    /// A unit that is a fair sample of the family, and takes about this many seconds of one core or
    /// is the whole family. `place`, from 0 to 1, says which of the possible samples it is.
    pub fn sample(&self, family: &Family, seconds: f64, place: f64) -> PlannedUnit {
        let share = (seconds / self.seconds).min(1.0);
        // No radix lies between 1 and 7, so even a large share is made of small parts.
        let wanted_parts = share.recip().max(LEAST_SAMPLE_PARTS);
        let rule = match share < 1.0 && wanted_parts > self.rule.count() as f64 {
            true => rule_for(family, sieve::cost(family, None), wanted_parts),
            false => self.rule,
        };
        let length = ((rule.count() as f64 * share).round() as u64).clamp(1, rule.count());
        let first = (((rule.count() - length) as f64 * place) as u64).min(rule.count() - length);
        let parts = Parts { rule, first, last: first + length - 1 };
        PlannedUnit::new(family.clone(), parts, Some(self.depth))
    }

    /// The index of the unit that holds this part, if the family has such a part.
    pub fn unit_with(&self, part: u64) -> Option<u64> {
        let [part, parts, units] = [part, self.rule.count(), self.units].map(u128::from);
        (part < parts).then(|| (((part + 1) * units - 1) / parts) as u64)
    }

    /// The parts of the unit with this index. The units of a family differ by at most one in their
    /// number of parts.
    pub fn parts(&self, index: u64) -> Parts {
        let start = |index: u64| {
            (u128::from(self.rule.count()) * u128::from(index) / u128::from(self.units)) as u64
        };
        Parts { rule: self.rule, first: start(index), last: start(index + 1) - 1 }
    }

    /// Builds the unit with this index.
    pub fn unit(&self, family: &Family, index: u64) -> PlannedUnit {
        PlannedUnit::new(family.clone(), self.parts(index), Some(self.depth))
    }
}

/// Chooses a rule that makes at most `parts` parts, and nearly that many. The radices of the earlier
/// digits are made as large as possible, since those digits save a part the most listing.
fn rule_for(family: &Family, cost: FamilyCost, parts: f64) -> Rule {
    // Each radix is either 1 or a prime above 5 and outside S, so that every congruence class is
    // spread evenly over the values of the digit.
    let primes = family.primes();
    let radix = |most: f64| {
        let is_usable = |&n: &u32| factors(n.into()) == [(n.into(), 1)] && !primes.contains(&n);
        (7..=most.min(2e6) as u32).rfind(is_usable).unwrap_or(1)
    };
    // An earlier radix either takes all the parts that are left to make, or leaves a factor of at
    // least 30 to the later radices, so that rounding those down to primes loses little.
    let share =
        |left: f64, most: f64| radix(if most >= left { left } else { most.min(left / 30.0) });
    let of_a2 = share(parts, cost.pairs / LEAST_PAIRS);
    let of_a3 = share(parts / f64::from(of_a2), cost.triples / f64::from(of_a2) / LEAST_TRIPLES);
    Rule::Digits([of_a2, of_a3, radix(parts / f64::from(of_a2) / f64::from(of_a3))])
}

//! How much of a run is done, weighed by the estimated work of its units.

use std::collections::BTreeMap;

use crate::Unit;

/// What is known of the work that a unit needs.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Estimate {
    #[default]
    Unknown,
    /// The unit has a valid result from an earlier run.
    Finished,
    Work {
        kind: &'static str,
        amount: f64,
    },
}

impl Estimate {
    pub fn of(unit: &Unit) -> Self {
        // Even an empty search takes a moment, and the floor keeps a mean above 0.
        Self::Work { kind: unit.kind().name(), amount: unit.estimated_work().max(1.0) }
    }
}

/// One unit's part in a run. The fractions are of the unit's own work.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct UnitShare {
    pub estimate: Estimate,
    pub done: f64,
    /// The part of `done` that came from a checkpoint.
    pub resumed: f64,
}

/// The work of a run, in multiples of an average unit.
#[derive(Debug, Default, PartialEq)]
pub(super) struct WorkShare {
    total: f64,
    done: f64,
    resumed: f64,
}

impl WorkShare {
    /// Work of two kinds cannot be added, so each unit is weighed against the mean of its own kind.
    /// A unit that has no estimate yet counts as an average one.
    pub fn of(units: impl Iterator<Item = UnitShare>) -> Self {
        let mut kinds: BTreeMap<_, (f64, Self)> = BTreeMap::new();
        for UnitShare { estimate, done, resumed } in units {
            let (kind, amount) = match estimate {
                Estimate::Finished => continue,
                Estimate::Unknown => (None, 1.0),
                Estimate::Work { kind, amount } => (Some(kind), amount),
            };
            let (count, sum) = kinds.entry(kind).or_default();
            *count += 1.0;
            sum.add(&Self { total: 1.0, done, resumed }, amount);
        }
        let mut all = Self::default();
        kinds.values().for_each(|(count, sum)| all.add(sum, count / sum.total));
        all
    }

    fn add(&mut self, other: &Self, weight: f64) {
        self.total += weight * other.total;
        self.done += weight * other.done;
        self.resumed += weight * other.resumed;
    }

    pub fn fraction(&self) -> f64 {
        if self.total > 0.0 { self.done / self.total } else { 0.0 }
    }

    /// The time left at the pace of the `seconds` that this run has worked, once it has a pace.
    pub fn seconds_left(&self, seconds: f64) -> Option<f64> {
        let progress = self.done - self.resumed;
        (progress > 0.0).then(|| seconds * (self.total - self.done).max(0.0) / progress)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unit(kind: &'static str, amount: f64, done: f64) -> UnitShare {
        UnitShare { estimate: Estimate::Work { kind, amount }, done, resumed: 0.0 }
    }

    #[test]
    fn many_small_units_do_not_outweigh_a_large_one() {
        let share =
            WorkShare::of([unit("a", 1.0, 1.0); 3].into_iter().chain([unit("a", 125.0, 0.0)]));
        assert_eq!((share.fraction(), share.seconds_left(3.0)), (3.0 / 128.0, Some(125.0)));
    }

    #[test]
    fn the_measures_of_two_kinds_are_not_added() {
        let finished = UnitShare { estimate: Estimate::Finished, ..UnitShare::default() };
        let units = [unit("a", 1e15, 0.0), unit("b", 2.0, 1.0), unit("b", 6.0, 0.0)];
        let share = WorkShare::of(units.into_iter().chain([finished, UnitShare::default()]));
        assert_eq!(share.fraction(), 0.125);
    }

    #[test]
    fn work_from_a_checkpoint_is_done_but_sets_no_pace() {
        let share =
            |done| WorkShare::of([UnitShare { resumed: 0.5, ..unit("a", 8.0, done) }].into_iter());
        assert_eq!((share(0.5).fraction(), share(0.5).seconds_left(1.0)), (0.5, None));
        assert_eq!(share(0.625).seconds_left(10.0), Some(30.0));
    }
}

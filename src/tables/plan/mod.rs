//! A plan: the units that together find every field of a scope. It is the same on every machine.

mod files;
mod scope;
#[cfg(test)]
mod tests;
mod timing;

use std::collections::BTreeMap;

use anyhow::ensure;

pub(crate) use files::{MANIFEST, read_manifest};
pub(crate) use scope::{Primes, Scope};

use crate::kinds::planned::cut::Cut;
use crate::kinds::planned::family::{DiscriminantNorm, Family};
use crate::kinds::planned::sieve;
use crate::kinds::planned::subfield::Subfield;
use crate::kinds::planned::target::Target;
use crate::kinds::planned::unit::{LARGE_COEFFICIENTS, PlannedUnit};
use crate::util::format::{grouped, magnitude};

/// The most units of a plan.
const MAX_UNITS: u64 = 1_000_000;

/// The families of a scope.
pub(crate) struct Plan {
    pub scope: Scope,
    pub entries: Vec<PlanEntry>,
}

/// A family that some target is possible for, with its size.
pub(crate) struct PlanEntry {
    pub family: Family,
    pub cut: Cut,
    pub size: PlanSize,
}

/// How much there is to search. Counts are real numbers, since a refused plan may be of any size.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PlanSize {
    pub targets: usize,
    pub points: f64,
    pub units: f64,
    /// The estimated cost, in seconds of the core that [`sieve::cost`] was measured on.
    pub cost: f64,
}

impl PlanEntry {
    /// The unit with this index.
    pub fn unit(&self, index: u64) -> PlannedUnit {
        self.cut.unit(&self.family, index)
    }
}

impl Plan {
    pub fn new(scope: Scope) -> Self {
        let mut entries = Vec::new();
        for &subfield in &scope.subfields {
            let mut norms = BTreeMap::new();
            for target in Target::all(subfield.field(), scope.primes.as_slice(), |_, _| true) {
                *norms.entry(DiscriminantNorm::of(&target)).or_insert(0) += 1;
            }
            entries.extend(norms.into_iter().map(|(norm, targets)| {
                let family = Family { subfield, norm, scale: scope.scale };
                let cut = Cut::of(&family);
                let points = sieve::points(&family);
                let size = PlanSize { targets, points, units: cut.units as f64, cost: cut.seconds };
                PlanEntry { family, cut, size }
            }));
        }
        Self { scope, entries }
    }

    /// The size of one subfield's share, or of the whole plan.
    pub fn size(&self, subfield: Option<Subfield>) -> PlanSize {
        let entries = self.entries.iter();
        let entries = entries.filter(|entry| subfield.is_none_or(|k| k == entry.family.subfield));
        entries.fold(PlanSize::default(), |sum, PlanEntry { size, .. }| PlanSize {
            targets: sum.targets + size.targets,
            points: sum.points + size.points,
            units: sum.units + size.units,
            cost: sum.cost + size.cost,
        })
    }

    /// Refuses a plan that is too large to be written or searched.
    pub fn check_size(&self) -> anyhow::Result<()> {
        let PlanSize { points, units, .. } = self.size(None);
        ensure!(
            units <= MAX_UNITS as f64,
            "the plan is too large: its {} points make about {} units, past the limit of {}; \
             take one --field, a smaller --scale or smaller primes",
            magnitude(points),
            magnitude(units),
            grouped(MAX_UNITS)
        );
        let large = self.entries.iter().find(|entry| !entry.family.has_small_coefficients());
        large.map_or(Ok(()), |entry| {
            let subfield = entry.family.subfield;
            anyhow::bail!("the plan is too large: for D = {subfield}, {LARGE_COEFFICIENTS}; take another --field")
        })
    }

    /// Every unit, by subfield and B.
    pub fn units(&self) -> impl Iterator<Item = PlannedUnit> {
        self.entries.iter().flat_map(|entry| (0..entry.cut.units).map(|index| entry.unit(index)))
    }
}

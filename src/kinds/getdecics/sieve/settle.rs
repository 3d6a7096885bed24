//! Turning a device's harvest into findings, exactly, and trusting it as little as possible.

use super::batch::{Batch, Harvest, Point};
use super::confirm::confirm;
use super::{Findings, Search};
use crate::device::{Isa, with_lanes};
use crate::kinds::getdecics::search::StemBounds;
use crate::math::{Quintic, Wrapped};

/// A sign that a device computed wrongly.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct WrongAnswer(pub String);

pub(super) fn ensure(holds: bool, otherwise: &str) -> Result<(), WrongAnswer> {
    if holds { Ok(()) } else { Err(WrongAnswer(otherwise.into())) }
}

fn admits(search: &Search, bounds: &StemBounds, g: &Quintic) -> bool {
    if g.has_small_roots(search.w_size) {
        bounds.admits_a4_in::<Wrapped<i64>>(search.unit.field, g)
    } else {
        bounds.admits_a4(search.unit.field, g)
    }
}

impl Batch {
    pub(super) fn quintic(&self, point: &Point) -> Quintic {
        self.bundles[point.bundle as usize].quintic(self.triples[point.triple as usize], point.a4)
    }

    pub(super) fn admits(&self, search: &Search, point: &Point) -> bool {
        admits(search, &self.origins[point.bundle as usize].bounds, &self.quintic(point))
    }

    /// Whether `point` is in its bundle's triples and rows, and in the class of a4.
    fn holds(&self, search: &Search, point: &Point) -> bool {
        let Some(bundle) = self.bundles[..self.origins.len()].get(point.bundle as usize) else {
            return false;
        };
        let modulus = search.unit.modulus;
        let [x, y] = [0, 1].map(|k| i64::from(point.a4[k]) - i64::from(bundle.corner[k]));
        let (row, off_row) = (y / i64::from(modulus.m22), y % i64::from(modulus.m22));
        bundle.triple_range().contains(&(point.triple as usize))
            && point.a4.iter().all(|component| component.unsigned_abs() < 1 << 23)
            && off_row == 0
            && (0..bundle.rows.into()).contains(&row)
            && (x - row * i64::from(modulus.m12)) % i64::from(modulus.m11) == 0
    }

    /// Checks that the lists of `harvest` are whole and in place, and sorts them.
    fn check(&self, search: &Search, harvest: &mut Harvest) -> Result<(), WrongAnswer> {
        ensure(harvest.tallies.len() == self.bundles.len(), "it did not count every bundle")?;
        self.recover_canary(harvest)?;
        let Harvest { tallies, doubts, survivors, .. } = harvest;
        let mut listed = vec![[0; 2]; tallies.len()];
        for (kind, points) in [doubts, survivors].into_iter().enumerate() {
            points.sort_unstable();
            ensure(points.is_sorted_by(|a, b| a < b), "it gave a polynomial twice")?;
            for point in points {
                ensure(self.holds(search, point), "it gave a polynomial from outside its work")?;
                listed[point.bundle as usize][kind] += 1;
            }
        }
        for ((tally, &volume), listed) in tallies.iter().zip(&self.volumes).zip(listed) {
            ensure([tally.doubts, tally.survivors] == listed, "its lists and its counts differ")?;
            ensure(tally.sure <= volume, "it counted more polynomials than exist")?;
        }
        Ok(())
    }

    /// The number of candidates: the sure ones, and those among the doubts.
    fn count(&self, search: &Search, harvest: &Harvest) -> u64 {
        // Gathered first, so that the reads from all over the batch overlap.
        let gather =
            |point: &Point| (self.quintic(point), self.origins[point.bundle as usize].bounds);
        let admitted_among = |points: &[Point]| {
            let gathered: Vec<_> = points.iter().map(gather).collect();
            gathered.iter().filter(|(g, bounds)| admits(search, bounds, g)).count()
        };
        let admitted: usize = harvest.doubts.chunks(64).map(admitted_among).sum();
        harvest.tallies.iter().map(|tally| u64::from(tally.sure)).sum::<u64>() + admitted as u64
    }

    /// The exact findings of this batch. `isa` repeats the test of any survivor that is not flagged.
    pub fn settle(
        &self,
        search: &Search,
        harvest: &mut Harvest,
        isa: Isa,
    ) -> Result<Findings, WrongAnswer> {
        self.check(search, harvest)?;
        let mut findings = Findings { inspected: self.count(search, harvest), finds: Vec::new() };
        let mut others = Vec::new();
        for point in &harvest.survivors {
            if !self.admits(search, point) {
                let was_in_doubt = harvest.doubts.binary_search(point).is_ok();
                ensure(was_in_doubt, "it gave a polynomial from outside the bounds")?;
            } else if let g = self.quintic(point)
                && let Some(grade) = search.judge.grade(&g)
            {
                findings.add(self.origins[point.bundle as usize].vector, g, grade);
            } else {
                others.push(*point);
            }
        }
        // A flagged polynomial that was damaged on its way would look like one of these.
        let (claimed, view) = (others.len(), self.view(&search.plan));
        let primes = search.plan.confirming();
        with_lanes!(isa, lanes => confirm(lanes, view, primes, &mut others, |_, _| {}));
        ensure(others.len() == claimed, "it gave a survivor that its primes rule out")?;
        Ok(findings)
    }
}

//! Turns a device's output into exact finds, trusting it as little as possible.

use super::RowSearch;
use super::batch::{Point, RowBatch, SieveOutput};
use super::confirm::confirm;
use crate::device::WrongAnswer;
use crate::device::{Isa, with_lanes};
use crate::kinds::getdecics::result::Find;
use crate::kinds::getdecics::search::A3A4Bounds;
use crate::math::{Quintic, Wrapped};
use crate::work::PartialResult;

fn admits(search: &RowSearch, bounds: &A3A4Bounds, g: &Quintic) -> bool {
    if g.has_small_roots(search.w_size) {
        bounds.admits_a4_in::<Wrapped<i64>>(search.unit.field, g)
    } else {
        bounds.admits_a4(search.unit.field, g)
    }
}

impl RowBatch {
    pub(super) fn quintic(&self, point: &Point) -> Quintic {
        self.bundles[point.bundle as usize].quintic(self.triples[point.triple as usize], point.a4)
    }

    pub(super) fn admits(&self, search: &RowSearch, point: &Point) -> bool {
        admits(search, &self.origins[point.bundle as usize].bounds, &self.quintic(point))
    }

    /// Whether `point` is in its bundle's triples and rows, and in the class of a4.
    fn holds(&self, search: &RowSearch, point: &Point) -> bool {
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

    /// Checks that the lists of `output` are whole and in place, and sorts them.
    fn check(&self, search: &RowSearch, output: &mut SieveOutput) -> Result<(), WrongAnswer> {
        WrongAnswer::unless(
            output.tallies.len() == self.bundles.len(),
            "it did not count every bundle",
        )?;
        self.recover_canary(output)?;
        let SieveOutput { tallies, borderline, survivors, .. } = output;
        let mut listed = vec![[0; 2]; tallies.len()];
        for (kind, points) in [borderline, survivors].into_iter().enumerate() {
            points.sort_unstable();
            WrongAnswer::unless(points.is_sorted_by(|a, b| a < b), "it gave a polynomial twice")?;
            for point in points {
                WrongAnswer::unless(
                    self.holds(search, point),
                    "it gave a polynomial from outside its work",
                )?;
                listed[point.bundle as usize][kind] += 1;
            }
        }
        for ((tally, &volume), listed) in tallies.iter().zip(&self.volumes).zip(listed) {
            WrongAnswer::unless(
                [tally.borderline, tally.survivors] == listed,
                "its lists and its counts differ",
            )?;
            WrongAnswer::unless(tally.sure <= volume, "it counted more polynomials than exist")?;
        }
        Ok(())
    }

    /// The number of candidates: the sure ones, and those among the borderline.
    fn count(&self, search: &RowSearch, output: &SieveOutput) -> u64 {
        // Gathered first, so that the reads from all over the batch overlap.
        let gather =
            |point: &Point| (self.quintic(point), self.origins[point.bundle as usize].bounds);
        let admitted_among = |points: &[Point]| {
            let gathered: Vec<_> = points.iter().map(gather).collect();
            gathered.iter().filter(|(g, bounds)| admits(search, bounds, g)).count()
        };
        let admitted: usize = output.borderline.chunks(64).map(admitted_among).sum();
        output.tallies.iter().map(|tally| u64::from(tally.sure)).sum::<u64>() + admitted as u64
    }

    /// The exact finds of this batch. `isa` repeats the test of any survivor that is not flagged.
    pub fn verify(
        &self,
        search: &RowSearch,
        output: &mut SieveOutput,
        isa: Isa,
    ) -> Result<PartialResult, WrongAnswer> {
        self.check(search, output)?;
        let mut found = PartialResult { work: self.count(search, output), records: Vec::new() };
        let mut others = Vec::new();
        for point in &output.survivors {
            if !self.admits(search, point) {
                let was_borderline = output.borderline.binary_search(point).is_ok();
                WrongAnswer::unless(
                    was_borderline,
                    "it gave a polynomial from outside the bounds",
                )?;
            } else if let g = self.quintic(point)
                && let Some(grade) = search.judge.grade(&g)
            {
                let vector = self.origins[point.bundle as usize].vector;
                found.records.push(Find { quintic: g, grade }.record(vector));
            } else {
                others.push(*point);
            }
        }
        // A flagged polynomial that was damaged on its way would look like one of these.
        let (claimed, view) = (others.len(), self.view(&search.parameters));
        let primes = search.parameters.confirming();
        with_lanes!(isa, lanes => confirm(lanes, view, primes, &mut others, |_, _| {}));
        WrongAnswer::unless(
            others.len() == claimed,
            "it gave a survivor that its primes rule out",
        )?;
        Ok(found)
    }
}

//! Repeats a bundle of a batch on the host by another method, to catch a device that errs.
//!
//! The audit uses no cubes: it lists every candidate and computes D for each. It compares the
//! count, the survivors, and the number of second-stage tests, which nearly any wrong symbol moves.

use super::RowSearch;
use super::batch::{Point, RowBatch, SieveOutput, Tally};
use super::confirm::confirm;
use super::rows::Rows;
use crate::device::{Isa, WrongAnswer, with_lanes};

/// The part of a sorted list that is in one bundle.
fn in_bundle(points: &[Point], index: u32) -> &[Point] {
    let end = points.partition_point(|point| point.bundle <= index);
    &points[points.partition_point(|point| point.bundle < index)..end]
}

impl RowBatch {
    /// Audits bundle number `index` of an output that has been verified.
    pub fn audit(
        &self,
        search: &RowSearch,
        output: &SieveOutput,
        index: u32,
        isa: Isa,
    ) -> Result<(), WrongAnswer> {
        let (parameters, tally) = (&*search.parameters, output.tallies[index as usize]);
        if tally.sure == Tally::LEFT_TO_HOST {
            return Ok(());
        }
        // Devices round differently, so each may have sieved other points just outside the bounds.
        let borderline = in_bundle(&output.borderline, index);
        let mut points = self.candidates(search, index, isa);
        points.extend(borderline.iter().filter(|point| !self.admits(search, point)));
        let counted = tally.sure as usize + borderline.len();
        WrongAnswer::unless(
            counted == points.len(),
            "the audit counted another number of candidates",
        )?;

        let (patterns, mut tests) = (&parameters.patterns[..self.depth as usize], 0);
        self.confirm(isa, patterns, &mut points, &mut |_| {});
        self.confirm(isa, parameters.confirming(), &mut points, &mut |count| tests += count);
        points.sort_unstable();
        let survivors = in_bundle(&output.survivors, index);
        WrongAnswer::unless(points == survivors, "the audit found other survivors")?;
        WrongAnswer::unless(tests == tally.tests, "the audit's first stage left other polynomials")
    }

    /// Removes the `points` that `primes` rule out. `tested` hears how many primes each one met.
    pub(super) fn confirm(
        &self,
        isa: Isa,
        primes: &[super::SievePrime],
        points: &mut Vec<Point>,
        tested: &mut dyn FnMut(u32),
    ) {
        with_lanes!(isa, lanes => confirm(lanes, self, primes, points, |_, count| tested(count)));
    }

    /// Exactly the candidates of bundle number `index`, as the host finds them.
    pub(super) fn candidates(&self, search: &RowSearch, index: u32, isa: Isa) -> Vec<Point> {
        let listed =
            self.is_listed_on_device.then(|| Self::of_pair(search, &self.pairs[index as usize]));
        let (bundles, triples) = match &listed {
            Some(pair) => (&pair.bundles[..], &pair.triples),
            None => (&self.bundles[index as usize..][..1], &self.triples),
        };
        let (mut refused, mut points) = (Vec::new(), Vec::new());
        with_lanes!(isa, lanes => {
            let mut rows = Rows::new(lanes, &search.parameters);
            for bundle in bundles {
                let a3s = &triples[bundle.triple_range()];
                rows.cut((index, bundle), a3s, &mut refused);
                rows.collect(index, a3s, &mut points);
            }
        });
        refused.retain(|point| !self.admits(search, point));
        if !refused.is_empty() {
            refused.sort_unstable();
            points.retain(|point| refused.binary_search(point).is_err());
        }
        points
    }
}

//! Repeating a bundle of a batch on the host by another method, to catch a device that errs.
//!
//! The audit uses no tables: it lists every candidate and computes D for each. It compares the
//! count, the survivors, and the number of second-stage tests, which nearly any wrong symbol moves.

use super::Search;
use super::batch::{Batch, Harvest, Point};
use super::confirm::confirm;
use super::rows::Rows;
use super::settle::{WrongAnswer, ensure};
use crate::device::lanes::Lanes;
use crate::device::{Isa, with_lanes};

/// The part of a sorted list that is in one bundle.
fn in_bundle(points: &[Point], index: u32) -> &[Point] {
    let end = points.partition_point(|point| point.bundle <= index);
    &points[points.partition_point(|point| point.bundle < index)..end]
}

impl Batch {
    /// Audits bundle number `index` of a harvest that has been settled.
    pub fn audit(
        &self,
        search: &Search,
        harvest: &Harvest,
        index: u32,
        isa: Isa,
    ) -> Result<(), WrongAnswer> {
        with_lanes!(isa, lanes => self.audit_with(lanes, search, harvest, index))
    }

    fn audit_with<L: Lanes>(
        &self,
        lanes: L,
        search: &Search,
        harvest: &Harvest,
        index: u32,
    ) -> Result<(), WrongAnswer> {
        let (plan, bundle) = (&*search.plan, &self.bundles[index as usize]);
        let (mut rows, mut refused, mut points) = (Rows::new(lanes, plan), Vec::new(), Vec::new());
        rows.cut((index, bundle), &self.triples[bundle.triple_range()], &mut refused);
        rows.collect((index, bundle), &mut points);
        refused.retain(|point| !self.admits(search, point));
        if !refused.is_empty() {
            refused.sort_unstable();
            points.retain(|point| refused.binary_search(point).is_err());
        }

        // Devices round differently, so each may have sieved other points just outside the bounds.
        let tally = harvest.tallies[index as usize];
        let doubts = in_bundle(&harvest.doubts, index);
        points.extend(doubts.iter().filter(|point| !self.admits(search, point)));
        let counted = tally.sure as usize + doubts.len();
        ensure(counted == points.len(), "the audit counted another number of candidates")?;

        let (view, mut tests) = (self.view(plan), 0);
        confirm(lanes, view, &plan.patterns[..self.depth as usize], &mut points, |_, _| {});
        confirm(lanes, view, plan.confirming(), &mut points, |_, count| tests += count);
        points.sort_unstable();
        ensure(points == in_bundle(&harvest.survivors, index), "the audit found other survivors")?;
        ensure(tests == tally.tests, "the audit's first stage left other polynomials")
    }
}

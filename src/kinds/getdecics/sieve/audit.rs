//! Repeating a bundle of a batch on the host by another method, to catch a device that errs.
//!
//! The audit uses no tables: it lists every candidate and computes D for each. It compares the
//! count, the survivors, and the number of second-stage tests, which nearly any wrong symbol moves.

use super::RowSearch;
use super::batch::{Point, RowBatch, SieveOutput};
use super::confirm::confirm;
use super::rows::Rows;
use crate::device::WrongAnswer;
use crate::device::lanes::Lanes;
use crate::device::{Isa, with_lanes};

/// The part of a sorted list that is in one bundle.
fn in_bundle(points: &[Point], index: u32) -> &[Point] {
    let end = points.partition_point(|point| point.bundle <= index);
    &points[points.partition_point(|point| point.bundle < index)..end]
}

impl RowBatch {
    /// Audits bundle number `index` of a output that has been settled.
    pub fn audit(
        &self,
        search: &RowSearch,
        output: &SieveOutput,
        index: u32,
        isa: Isa,
    ) -> Result<(), WrongAnswer> {
        with_lanes!(isa, lanes => self.audit_with(lanes, search, output, index))
    }

    fn audit_with<L: Lanes>(
        &self,
        lanes: L,
        search: &RowSearch,
        output: &SieveOutput,
        index: u32,
    ) -> Result<(), WrongAnswer> {
        let (parameters, bundle) = (&*search.parameters, &self.bundles[index as usize]);
        let (mut rows, mut refused, mut points) =
            (Rows::new(lanes, parameters), Vec::new(), Vec::new());
        rows.cut((index, bundle), &self.triples[bundle.triple_range()], &mut refused);
        rows.collect((index, bundle), &mut points);
        refused.retain(|point| !self.admits(search, point));
        if !refused.is_empty() {
            refused.sort_unstable();
            points.retain(|point| refused.binary_search(point).is_err());
        }

        // Devices round differently, so each may have sieved other points just outside the bounds.
        let tally = output.tallies[index as usize];
        let borderline = in_bundle(&output.borderline, index);
        points.extend(borderline.iter().filter(|point| !self.admits(search, point)));
        let counted = tally.sure as usize + borderline.len();
        WrongAnswer::unless(
            counted == points.len(),
            "the audit counted another number of candidates",
        )?;

        let (view, mut tests) = (self.view(parameters), 0);
        confirm(lanes, view, &parameters.patterns[..self.depth as usize], &mut points, |_, _| {});
        confirm(lanes, view, parameters.confirming(), &mut points, |_, count| tests += count);
        points.sort_unstable();
        WrongAnswer::unless(
            points == in_bundle(&output.survivors, index),
            "the audit found other survivors",
        )?;
        WrongAnswer::unless(tests == tally.tests, "the audit's first stage left other polynomials")
    }
}

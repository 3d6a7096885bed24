//! The two tests of a complete table: every unit has a result, and no result lacks a quintic.

use std::collections::BTreeSet;

use super::results::Results;
use super::{Fault, NumberField};
use crate::kinds::planned::family::Scale;
use crate::tables::plan::{Plan, PlanEntry};
use crate::util::format::{grouped, magnitude};

/// How many missing units of a subfield are named.
const NAMED_UNITS: usize = 5;

/// The cross-check: each short quintic of a field must be in every result that covers it.
pub(super) fn cross_check(field: &NumberField, results: &Results) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (&(scale, _), parts) in
        results.planned.get(&(field.subfield, field.norm.clone())).into_iter().flatten()
    {
        for (g, _) in field.short_quintics.iter().filter(|(_, least)| **least <= scale) {
            let covering =
                parts.values().flatten().filter(|(_, result)| result.unit.parts.holds(g));
            for (path, result) in covering.filter(|(_, result)| !result.quintics.contains(g)) {
                let cause = format!(
                    "the cross-check failed: it lacks {g}, a generator of {}",
                    field.polynomial
                );
                faults.push(Fault::wrong_result(path, &result.unit, cause));
            }
        }
    }
    faults
}

/// A sentence for each subfield of the plan that lacks results, and one for a scale below 1.
pub(super) fn missing(plan: &Plan, results: &Results) -> Vec<String> {
    let mut sentences = Vec::new();
    if plan.scope.scale != Scale::FULL {
        sentences
            .push(format!("the scale is {}, and only scale 1 finds every field", plan.scope.scale));
    }
    for &subfield in &plan.scope.subfields {
        let (mut count, mut total, mut names) = (0.0, 0.0, Vec::new());
        for entry in plan.entries.iter().filter(|entry| entry.family.subfield == subfield) {
            let absent = absent_units(entry, results);
            (count, total) = (count + absent.len() as f64, total + entry.size.units);
            names.extend(
                absent
                    .iter()
                    .take(NAMED_UNITS - names.len())
                    .map(|&index| entry.unit(index).name()),
            );
        }
        if count > 0.0 {
            let more = if count > names.len() as f64 { ", ..." } else { "" };
            let [count, total] =
                [count, total].map(|n| if n < 1e9 { grouped(n as u64) } else { magnitude(n) });
            let names = names.join(", ");
            sentences.push(format!(
                "D = {subfield}: results are missing for {count} of {total} units: {names}{more}"
            ));
        }
    }
    sentences
}

/// The indices of the family's units that have no result, unless another cut of it is whole.
fn absent_units(entry: &PlanEntry, results: &Results) -> Vec<u64> {
    let PlanEntry { family, cut, .. } = entry;
    let cuts = results.planned.get(&(family.subfield, family.norm.clone())).into_iter().flatten();
    let mut present = BTreeSet::new();
    for (&(_, rule), filed) in cuts.filter(|((scale, _), _)| *scale >= family.scale) {
        let ranges: BTreeSet<_> =
            filed.values().flatten().map(|(_, result)| result.unit.parts).collect();
        let end = ranges
            .iter()
            .fold(0, |end, parts| if parts.first <= end { end.max(parts.last + 1) } else { end });
        if end == rule.count() {
            return Vec::new();
        }
        present.extend(ranges);
    }
    (0..cut.units).filter(|&index| !present.contains(&entry.unit(index).parts)).collect()
}

//! The two tests of a complete table: every unit has a result, and no result lacks a quintic.

use std::collections::BTreeSet;

use super::results::Results;
use super::{Fault, NumberField};
use crate::kinds::planned::family::Scale;
use crate::kinds::planned::sieve::part_of;
use crate::kinds::planned::unit::PlannedUnit;
use crate::tables::plan::{Plan, PlanEntry};
use crate::util::format::{grouped, magnitude};

/// How many missing units of a subfield are named.
const NAMED_UNITS: usize = 5;

/// The cross-check: each short quintic of a field must be in every result that covers it.
pub(super) fn cross_check(field: &NumberField, results: &Results) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (&(scale, count), parts) in
        results.planned.get(&(field.subfield, field.norm.clone())).into_iter().flatten()
    {
        for (g, _) in field.short_quintics.iter().filter(|(_, least)| **least <= scale) {
            let covering = parts.get(&part_of(g, count)).into_iter().flatten();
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
            let (parts, present) = best_cut(entry, results);
            (count, total) = (count + parts - present.len() as f64, total + parts);
            let absent = (0..parts as u32).filter(|part| !present.contains(part));
            let name = |part| PlannedUnit::new(entry.family.clone(), part, parts as u32).name();
            names.extend(absent.take(NAMED_UNITS - names.len()).map(name));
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

/// The number of parts of the family's most complete cut, and the parts that have a result. Any
/// cut will do, so results stay good if a later release estimates costs otherwise.
fn best_cut(PlanEntry { family, size }: &PlanEntry, results: &Results) -> (f64, BTreeSet<u32>) {
    let cuts = results.planned.get(&(family.subfield, family.norm.clone())).into_iter().flatten();
    let cuts = cuts.filter(|((scale, _), _)| *scale >= family.scale);
    let cuts = cuts.map(|(&(_, count), parts)| (f64::from(count), parts.keys().copied().collect()));
    let share = |(count, present): &(f64, BTreeSet<u32>)| present.len() as f64 / count;
    cuts.max_by(|a, b| share(a).total_cmp(&share(b))).unwrap_or((size.units, BTreeSet::new()))
}

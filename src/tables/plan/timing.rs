//! Measures how fast this machine searches a plan, on thin parts of a few of its families.
//!
//! A thin part is spread over its whole family, whereas the start of a unit is far from typical.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Plan, PlanEntry};
use crate::engine::{BlockingEngine, EngineOptions};
use crate::kinds::planned::parts::Parts;
use crate::kinds::planned::unit::PlannedUnit;

/// The number of families that are sampled, at equal steps of the plan's cost.
const SAMPLES: u32 = 5;
/// The cost of each part in the first round. It is so small that the round shows the overhead:
/// every part walks its family's triples, however thin it is.
const LEAST_COST: f64 = 0.01;
/// The cost of each part in the second round, for each thread, and its growth in later rounds.
const COST_PER_THREAD: f64 = 1.5;
const GROWTH: f64 = 3.0;
/// The measurement is given up after the first of these times if its first round is not over, and
/// after the second in any case.
const PATIENCE: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(30)];

/// The search of one part of each sampled family, all at once.
struct Round {
    seconds: f64,
    cost: f64,
    has_whole_families: bool,
}

/// The seconds for each second of cost, from rounds of growing parts. `search` runs a round with
/// parts of the given cost, or gives `None` when patience has run out.
fn pace_of_rounds(
    threads: usize,
    mut search: impl FnMut(f64) -> anyhow::Result<Option<Round>>,
) -> anyhow::Result<Option<f64>> {
    let Some(overhead) = search(LEAST_COST)?.map(|round| round.seconds) else { return Ok(None) };
    let mut part_cost = COST_PER_THREAD * threads as f64;
    while let Some(Round { seconds, cost, has_whole_families }) = search(part_cost)? {
        if has_whole_families {
            return Ok(Some(seconds / cost));
        } else if seconds - overhead >= overhead.max(1.0) {
            return Ok(Some((seconds - overhead) / cost));
        }
        part_cost *= GROWTH;
    }
    Ok(None)
}

impl Plan {
    /// This machine's time for each second of the plan's cost, unless even thin parts are too slow
    /// to wait for. `warn` gets a failed device's message.
    pub fn measure_pace(
        &self,
        options: EngineOptions,
        mut warn: impl FnMut(String),
    ) -> anyhow::Result<Option<f64>> {
        let (mut engine, total) = (BlockingEngine::start(options)?, self.size(None).cost);
        let entries = Vec::from_iter(
            (0..SAMPLES).map(|k| self.entry_at(total * (f64::from(k) + 0.5) / f64::from(SAMPLES))),
        );
        let (began, mut patience) = (Instant::now(), PATIENCE[0]);
        pace_of_rounds(engine.threads(), |part_cost| {
            let (start, mut cost, mut left) = (Instant::now(), 0.0, entries.len());
            for (job, entry) in (0..).zip(&entries) {
                let count = entry.cut.rule.count();
                let length = ((count as f64 * part_cost / entry.size.cost) as u64).clamp(1, count);
                let first = (count - length) / u64::from(SAMPLES) * job;
                let parts = Parts { rule: entry.cut.rule, first, last: first + length - 1 };
                let unit = PlannedUnit::new(entry.family.clone(), parts, Some(entry.cut.depth));
                engine.submit(job, Arc::new(unit.into_unit()), None);
                cost += entry.size.cost * parts.share();
            }
            while left > 0 && began.elapsed() < patience {
                left -= usize::from(engine.wait(Duration::from_millis(100), &mut warn)?.is_some());
            }
            patience = PATIENCE[1];
            let seconds = start.elapsed().as_secs_f64();
            let has_whole_families = entries.iter().all(|entry| entry.size.cost <= part_cost);
            Ok((left == 0).then_some(Round { seconds, cost, has_whole_families }))
        })
    }

    /// The entry in which the running sum of the costs reaches `cost`.
    fn entry_at(&self, mut cost: f64) -> &PlanEntry {
        let found = self.entries.iter().find(|entry| {
            cost -= entry.size.cost;
            cost <= 0.0
        });
        found.expect("a sample lies within the plan's cost")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pace that is found for a model machine, on which a part takes `overhead` seconds more
    /// than its cost at `pace`, and each family costs `family`.
    fn found_pace(threads: usize, overhead: f64, pace: f64, family: f64) -> Option<f64> {
        let mut elapsed = 0.0;
        let search = |part_cost: f64| {
            let cost = f64::from(SAMPLES) * part_cost.min(family);
            let seconds = f64::from(SAMPLES) * overhead + cost * pace;
            elapsed += seconds;
            let round = Round { seconds, cost, has_whole_families: family <= part_cost };
            Ok((elapsed < PATIENCE[1].as_secs_f64()).then_some(round))
        };
        pace_of_rounds(threads, search).unwrap()
    }

    #[test]
    fn the_overhead_of_thin_parts_is_not_taken_for_the_pace() {
        // These are one core, two cores, and a card with two threads and with sixteen.
        for (threads, overhead, pace) in
            [(1, 0.6, 0.4), (2, 0.3, 0.2), (2, 0.3, 0.006), (16, 0.04, 0.003)]
        {
            let found = found_pace(threads, overhead, pace, 5e4).unwrap();
            assert!((found / pace - 1.0).abs() < 0.02, "{found} is not {pace}");
        }
    }

    #[test]
    fn the_overhead_of_whole_families_counts() {
        assert_eq!(found_pace(2, 0.5, 0.25, 2.0), Some(0.5));
    }

    #[test]
    fn a_machine_that_is_too_slow_has_no_pace() {
        assert_eq!(found_pace(1, 2.0, 5.0, 5e4), None);
    }
}

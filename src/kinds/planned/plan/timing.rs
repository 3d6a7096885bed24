//! Measures how fast this machine searches a plan, on thin parts of a few of its families.
//!
//! A thin part is spread over its whole family, whereas the start of a unit is far from typical.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Plan, PlanEntry};
use crate::engine::{BlockingEngine, EngineOptions};
use crate::kinds::planned::unit::PlannedUnit;
use crate::work::Unit;

/// The number of families that are sampled, at equal steps of the plan's cost.
const SAMPLES: u32 = 8;
/// The cost of each part in the first round, for each thread. It also sets up devices and tables.
const FIRST_COST: f64 = 0.005;
/// Every part walks its family's triples, however thin it is. So the pace is taken from the time
/// that a round adds to the one before, once that is this many seconds.
const ADDED_SECONDS: f64 = 1.0;
/// No round is begun after this time, and one that is under way at twice this time is given up.
const PATIENCE: Duration = Duration::from_secs(6);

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
        let (mut part_cost, began) = (FIRST_COST * engine.threads() as f64, Instant::now());
        // A round searches a part of each family at once, and gives its seconds and its cost.
        let mut round = |part_cost: f64| {
            let (start, mut cost, mut left) = (Instant::now(), 0.0, entries.len());
            for (job, entry) in (0..).zip(&entries) {
                let parts = (entry.size.cost / part_cost).ceil() as u32;
                let unit = PlannedUnit::new(entry.family.clone(), job as u32 % parts, parts);
                engine.submit(job, Arc::new(Unit::parse(unit.text().as_bytes())?), None);
                cost += entry.size.cost / f64::from(parts);
            }
            while left > 0 && began.elapsed() < 2 * PATIENCE {
                left -= usize::from(engine.wait(Duration::from_millis(100), &mut warn)?.is_some());
            }
            anyhow::Ok((left == 0).then(|| (start.elapsed().as_secs_f64(), cost)))
        };
        let largest = entries.iter().map(|entry| entry.size.cost).fold(0.0, f64::max);
        let (Some(mut earlier), mut pace) = (round(part_cost)?, None) else { return Ok(None) };
        let mut growth = 4.0;
        while began.elapsed() < PATIENCE {
            part_cost *= growth;
            let Some((seconds, cost)) = round(part_cost)? else { break };
            let added = seconds - earlier.0;
            if part_cost >= largest {
                return Ok(Some(seconds / cost));
            } else if added >= ADDED_SECONDS {
                return Ok(Some(added / (cost - earlier.1)));
            }
            // The first round is no measure of the second, since it set things up.
            let is_flat = pace.is_some() && added < ADDED_SECONDS / 4.0;
            growth = if is_flat || seconds < ADDED_SECONDS / 4.0 { 12.0 } else { 5.0 };
            (earlier, pace) = ((seconds, cost), Some(seconds / cost));
        }
        Ok(pace)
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

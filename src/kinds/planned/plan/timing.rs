//! Measures how fast this machine searches a plan, on thin parts of a few of its families.
//!
//! A thin part is spread over its whole family, whereas the start of a unit is far from typical.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Plan, PlanEntry, UNIT_COST};
use crate::engine::{BlockingEngine, EngineOptions};
use crate::kinds::planned::unit::PlannedUnit;
use crate::work::Unit;

/// The number of families that are sampled, at equal steps of the plan's cost.
const SAMPLES: u32 = 8;
/// The cost of each part in the first round, which also sets up the devices and the tables.
const FIRST_COST: f64 = 0.01;
/// A shorter round than this would mostly measure the start of its units.
const ROUND_SECONDS: f64 = 1.0;

impl Plan {
    /// This machine's time for each second of the plan's cost. `warn` gets a failed device's message.
    pub fn measure_pace(
        &self,
        options: EngineOptions,
        mut warn: impl FnMut(String),
    ) -> anyhow::Result<f64> {
        let (mut engine, total) = (BlockingEngine::start(options)?, self.size(None).cost);
        let entries = Vec::from_iter(
            (0..SAMPLES).map(|k| self.entry_at(total * (f64::from(k) + 0.5) / f64::from(SAMPLES))),
        );
        // A round searches a part of each family at once, and gives its seconds and its cost.
        let mut round = |part_cost: f64| {
            let (start, mut cost) = (Instant::now(), 0.0);
            for (job, entry) in (0..).zip(&entries) {
                let parts = (entry.size.cost / part_cost).ceil() as u32;
                let unit = PlannedUnit::new(entry.family.clone(), job as u32 % parts, parts);
                engine.submit(job, Arc::new(Unit::parse(unit.text().as_bytes())?), None);
                cost += entry.size.cost / f64::from(parts);
            }
            for _ in &entries {
                while engine.wait(Duration::from_secs(1), &mut warn)?.is_none() {}
            }
            anyhow::Ok((start.elapsed().as_secs_f64(), cost))
        };
        // Parts of this cost are the plan's own units.
        let largest =
            entries.iter().map(|entry| entry.size.cost).fold(0.0, f64::max).min(UNIT_COST);
        let (mut part_cost, mut earlier) = (FIRST_COST, round(FIRST_COST)?);
        loop {
            part_cost = largest.min(part_cost * (2.0 * ROUND_SECONDS / earlier.0).clamp(4.0, 16.0));
            let (mut seconds, cost) = round(part_cost)?;
            let is_long = |seconds| seconds >= ROUND_SECONDS.max(2.0 * earlier.0);
            if is_long(seconds) || part_cost >= largest {
                // A device may have started, or a table been built, during the first try.
                seconds = seconds.min(round(part_cost)?.0);
            }
            if part_cost >= largest {
                return Ok(seconds / cost);
            } else if is_long(seconds) {
                // Every part walks its family's triples, however thin it is, so that time is left out.
                return Ok((seconds - earlier.0) / (cost - earlier.1));
            }
            earlier = (seconds, cost);
        }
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

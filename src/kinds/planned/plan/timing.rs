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
const SAMPLES: u32 = 4;
/// The cost of a family's first part. Each further one is three times as large.
const FIRST_COST: f64 = 0.02;
/// Once a part has taken this long, the next one is measured.
const SAMPLE_TIME: Duration = Duration::from_millis(150);

impl Plan {
    /// This machine's time for each second of the plan's cost. `warn` gets a failed device's message.
    pub fn measure_pace(
        &self,
        options: EngineOptions,
        mut warn: impl FnMut(String),
    ) -> anyhow::Result<f64> {
        let (mut engine, total) = (BlockingEngine::start(options)?, self.size(None).cost);
        let mut search = |entry: &PlanEntry, parts: u32| {
            let unit = PlannedUnit::new(entry.family.clone(), parts / 3, parts);
            let start = Instant::now();
            engine.submit(0, Arc::new(Unit::parse(unit.text().as_bytes())?), None);
            while engine.wait(SAMPLE_TIME, &mut warn)?.is_none() {}
            anyhow::Ok(start.elapsed())
        };
        let mut pace = 0.0;
        for sample in 0..SAMPLES {
            let entry = self.entry_at(total * (f64::from(sample) + 0.5) / f64::from(SAMPLES));
            let mut parts = ((entry.size.cost / FIRST_COST) as u32).max(1);
            // The earlier searches also set up the device, the classes and the tables.
            let mut is_ready = false;
            while !is_ready {
                is_ready = search(entry, parts)? >= SAMPLE_TIME || parts == 1;
                parts = parts.div_ceil(3);
            }
            let elapsed = search(entry, parts)?;
            pace += elapsed.as_secs_f64() * f64::from(parts) / entry.size.cost;
        }
        Ok(pace / f64::from(SAMPLES))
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

//! Measures how fast this machine searches a plan, on a moment of a few of its units.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Plan, PlanEntry};
use crate::engine::{BlockingEngine, EngineOptions};
use crate::work::Unit;

/// The number of units that are sampled, at equal steps of the plan's cost.
const SAMPLES: u32 = 4;
/// How long the progress of each is watched.
const SAMPLE_TIME: Duration = Duration::from_millis(400);
const POLL: Duration = Duration::from_millis(10);

impl Plan {
    /// This machine's time for each second of the plan's cost. `warn` gets a failed device's message.
    pub fn measure_pace(
        &self,
        options: EngineOptions,
        mut warn: impl FnMut(String),
    ) -> anyhow::Result<f64> {
        let (mut engine, total) = (BlockingEngine::start(options)?, self.size(None).cost);
        let mut pace = 0.0;
        for sample in 0..SAMPLES {
            let entry = self.entry_at(total * (f64::from(sample) + 0.5) / f64::from(SAMPLES));
            let unit = Unit::parse(entry.unit(sample % entry.parts()).text().as_bytes())?;
            let job = sample.into();
            engine.submit(job, Arc::new(unit), None);
            // The clock starts again at the first progress, once the device has been set up.
            let (mut start, mut first) = (Instant::now(), 0.0);
            let (share, elapsed) = loop {
                if let Some(finished) = engine.wait(POLL, &mut warn)?.filter(|done| done.job == job)
                {
                    break (1.0, finished.elapsed);
                }
                let jobs = engine.snapshot().jobs;
                let now = jobs
                    .iter()
                    .find(|status| status.job == job)
                    .map_or(0.0, |status| status.fraction);
                if first == 0.0 {
                    (start, first) = (Instant::now(), now);
                } else if now > first && start.elapsed() >= SAMPLE_TIME {
                    break (now - first, start.elapsed());
                }
            };
            engine.cancel(job);
            let cost = share * entry.size.cost / entry.size.units;
            pace += elapsed.as_secs_f64() / cost.max(f64::MIN_POSITIVE) / f64::from(SAMPLES);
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

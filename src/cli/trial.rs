//! Running units on one device at a time, as `bench` and `selftest` do.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::device::{Choice, Finder};
use crate::engine::BlockingEngine;
use crate::work::{KnownUnit, known_units};
use crate::{DeviceState, EngineOptions, Finished, JobId, Outcome, Selector, Unit};

/// Units of the usual size, over six fields and with 2 to 8 primes.
pub(super) const BENCH_UNITS: [KnownUnit; 6] = known_units!("bench":
    "sqrt3_two_primes", "sqrt-7_two_primes", "sqrt13_three_primes",
    "sqrt-6_four_primes", "sqrt-15_six_primes", "sqrt7_eight_primes",
);

/// One device that the options allow.
pub(super) struct Candidate {
    pub options: EngineOptions,
    /// A unit of the usual size takes it minutes.
    pub is_slow: bool,
}

pub(super) fn candidates(options: &EngineOptions) -> Result<Vec<Candidate>> {
    let alone = |selector, is_slow| Candidate {
        options: EngineOptions { selector, ..options.clone() },
        is_slow,
    };
    let mut candidates = match options.selector.0 {
        Choice::Auto => vec![alone(Selector(Choice::Cpu(None)), false)],
        Choice::Cpu(_) => vec![alone(options.selector.clone(), false)],
        Choice::Reference => vec![alone(options.selector.clone(), true)],
        Choice::Api(..) | Choice::Uuid(_) => Vec::new(),
    };
    let absent = Finder::new(options.access(), options.selector.clone()).look(&mut |gpu| {
        let card = gpu.card();
        candidates.push(alone(Selector(Choice::Api(card.api, Some(card.index))), card.is_cpu));
    });
    if candidates.is_empty() {
        bail!("no usable device for --device {}: {absent}", options.selector);
    }
    Ok(candidates)
}

/// An engine whose one device has passed its known-answer test.
pub(super) struct Trial {
    pub engine: BlockingEngine,
}

impl Trial {
    pub fn start(options: EngineOptions) -> Result<Self> {
        let mut trial = Self { engine: BlockingEngine::start(options)? };
        while trial.engine.snapshot().devices[0].state != DeviceState::Ready {
            trial.wait(Duration::from_millis(1))?;
        }
        Ok(trial)
    }

    /// The failure of the one device is an error.
    fn wait(&mut self, timeout: Duration) -> Result<Option<Finished>> {
        let mut failure = None;
        let finished = self.engine.wait(timeout, |message| failure = Some(message))?;
        failure.map_or(Ok(finished), |message| bail!(message))
    }

    /// Searches `units` round after round, while `again` says so. `check` gets each outcome with
    /// the index of its unit.
    pub fn search(
        &mut self,
        units: &[Arc<Unit>],
        mut again: impl FnMut() -> bool,
        mut check: impl FnMut(usize, Outcome) -> Result<()>,
    ) -> Result<()> {
        let mut jobs =
            (0..).take_while(|job| *job == 0 || job % units.len() != 0 || again()).fuse();
        let mut held = 0;
        loop {
            for job in jobs.by_ref().take(self.engine.appetite().saturating_sub(held)) {
                self.engine.submit(job as JobId, units[job % units.len()].clone(), None);
                held += 1;
            }
            if held == 0 {
                return Ok(());
            }
            if let Some(finished) = self.wait(Duration::MAX)? {
                check(finished.job as usize % units.len(), finished.outcome)?;
                held -= 1;
            }
        }
    }
}

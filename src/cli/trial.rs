//! Running units on one device at a time, as `bench` and `selftest` do.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use anyhow::{Result, bail};

use crate::device::{Choice, Finder};
use crate::engine::{KnownUnit, known_units};
use crate::{DeviceState, Engine, EngineOptions, Event, JobId, Outcome, Selector, Unit};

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
    pub engine: Engine,
    events: Receiver<Event>,
}

impl Trial {
    pub fn start(options: EngineOptions) -> Result<Self> {
        let (sender, events) = channel();
        let engine = Engine::start(options, move |event| drop(sender.send(event)))?;
        while engine.snapshot().devices[0].state != DeviceState::Ready {
            if let Ok(Event::DeviceFailed { message, .. }) =
                events.recv_timeout(Duration::from_millis(1))
            {
                bail!(message);
            }
        }
        Ok(Self { engine, events })
    }

    /// Searches `units` round after round, while `again` says so. `check` gets each outcome with
    /// the index of its unit.
    pub fn search(
        &self,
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
            match self.events.recv()? {
                Event::Finished(finished) => {
                    check(finished.job as usize % units.len(), finished.outcome)?
                }
                Event::Failed { error, .. } => bail!(error),
                Event::DeviceFailed { message, .. } => bail!(message),
            }
            held -= 1;
        }
    }
}

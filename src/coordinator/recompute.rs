//! The coordinator's own computing of units, on which all trust in workers rests.
//!
//! It searches one unit at a time. While that takes long it looks through the other checks, and
//! puts the unit aside for any that is much shorter. So a long unit holds up no short one, and
//! among units of one size none is interrupted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::folder::Folder;
use super::ledger::{CheckedResult, DueCheck, LedgerHandle};
use super::wire::Submission;
use crate::engine::BlockingEngine;
use crate::{Checkpoint, EngineOptions, Unit};

/// How often the ledger is asked while no check is due, and how soon a stop is noticed.
const POLL: Duration = Duration::from_millis(200);
/// The pause after a failure, or while the ledger is very busy.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How often a search is reconsidered, and how many other checks are looked at each time.
const REVIEW_PERIOD: Duration = Duration::from_secs(1);
const CHECKS_A_REVIEW: usize = 32;
/// A unit is put aside for one with less than this share of its estimated work.
const MUCH_SHORTER: f64 = 0.5;

pub(super) struct Recomputer {
    pub folder: Folder,
    pub ledger: LedgerHandle,
    pub options: EngineOptions,
    pub stop: Arc<AtomicBool>,
}

/// A check that has been begun.
struct Recheck {
    due: DueCheck,
    unit: Arc<Unit>,
    estimate: f64,
    /// Its progress, while it is put aside.
    checkpoint: Option<Checkpoint>,
}

/// Why the search of a unit ended.
enum Ending {
    /// It was done, it is no longer needed, or the coordinator is stopping.
    Over,
    PutAsideFor(Box<Recheck>),
}

impl Recomputer {
    /// Works through the checks that are due, until stopped.
    pub fn run(self, mut engine: Option<BlockingEngine>) {
        let mut to_earn_trust = false;
        while !self.is_stopped() {
            // Every other check is drawn from all, so that no worker's results wait for ever.
            to_earn_trust = !to_earn_trust;
            let asked = Instant::now();
            let due = self.ledger.read(move |ledger| ledger.next_check(to_earn_trust)).wait();
            // The writer has logged its own failure.
            let Ok(Some(due)) = due else {
                // Passing over a large backlog that workers will check takes the ledger's time.
                std::thread::park_timeout((20 * asked.elapsed()).clamp(POLL, LONGEST_PAUSE));
                continue;
            };
            let name = due.key.name.clone();
            if let Err(error) = self.recompute(due, &mut engine) {
                tracing::warn!("cannot recompute {name}: {error:#}");
                // The next try looks for devices afresh.
                engine = None;
                std::thread::park_timeout(LONGEST_PAUSE);
            }
        }
    }

    fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn recompute(&self, due: DueCheck, engine: &mut Option<BlockingEngine>) -> anyhow::Result<()> {
        let engine = match engine {
            Some(engine) => engine,
            None => engine.insert(BlockingEngine::start(self.options.clone())?),
        };
        let mut begun = Vec::from_iter(self.load(due)?);
        while !begun.is_empty() && !self.is_stopped() {
            match self.search_last(&mut begun, engine)? {
                Ending::Over => drop(begun.pop()),
                Ending::PutAsideFor(shorter) => begun.push(*shorter),
            }
        }
        Ok(())
    }

    /// A unit that cannot be read leaves the checks, until a scan finds it again.
    fn load(&self, due: DueCheck) -> anyhow::Result<Option<Recheck>> {
        let Ok(unit) = self.folder.load(&due.key) else {
            self.ledger.write(move |ledger| ledger.remove(&[due.key.name])).wait()?;
            return Ok(None);
        };
        Ok(Some(Recheck {
            due,
            estimate: unit.estimated_work(),
            unit: unit.into(),
            checkpoint: None,
        }))
    }

    fn search_last(
        &self,
        begun: &mut [Recheck],
        engine: &mut BlockingEngine,
    ) -> anyhow::Result<Ending> {
        let last = begun.len() - 1;
        let (due, job) = (begun[last].due.clone(), begun[last].due.result.cast_unsigned());
        engine.submit(job, begun[last].unit.clone(), begun[last].checkpoint.take());
        let (mut reviewed, mut after) = (Instant::now(), i64::MIN);
        while !self.is_stopped() {
            let known = engine.distrusted().len();
            let finished = engine.wait(POLL, |message| tracing::warn!("{message}"))?;
            if let Some(label) = engine.distrusted().get(known).cloned() {
                self.ledger.write(move |ledger| ledger.recall_own_device(&label)).wait()?;
            }
            if let Some(finished) = finished.filter(|finished| finished.job == job) {
                let own = CheckedResult::new(
                    Submission::new(&due.key.name, &finished, ()),
                    &finished.outcome,
                );
                self.ledger.write(move |ledger| ledger.take_own_result(&own)).wait()?;
                break;
            }
            if reviewed.elapsed() < REVIEW_PERIOD {
                continue;
            }
            let (name, due) = (&due.key.name, due.clone());
            if !self.ledger.read(move |ledger| ledger.awaits_check(&due)).wait()? {
                break;
            }
            if let Some(shorter) = self.find_shorter(begun, &mut after)? {
                tracing::debug!("the check of {name} waits for that of {}", shorter.due.key.name);
                begun[last].checkpoint = engine.checkpoint(job);
                engine.cancel(job);
                return Ok(Ending::PutAsideFor(shorter.into()));
            }
            reviewed = Instant::now();
        }
        engine.cancel(job);
        Ok(Ending::Over)
    }

    /// Looks at the checks that follow the lot `after`, for one that is much shorter than all the
    /// begun ones of its kind. Work of two kinds cannot be compared.
    fn find_shorter(&self, begun: &[Recheck], after: &mut i64) -> anyhow::Result<Option<Recheck>> {
        let lot = *after;
        let others =
            self.ledger.read(move |ledger| ledger.checks_after(lot, CHECKS_A_REVIEW)).wait()?;
        *after = others.get(CHECKS_A_REVIEW - 1).map_or(i64::MIN, |last| last.lot);
        for due in others {
            let Some(other) = self.load(due)? else { continue };
            let is_longer = |check: &Recheck| {
                check.unit.kind().name() != other.unit.kind().name()
                    || other.estimate < MUCH_SHORTER * check.estimate
            };
            if begun.iter().all(is_longer) {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }
}

//! Keeping the ledger in step with the folder.
//!
//! A scan walks the sorted names of both together, and reads only the files whose stamps differ.
//! It polls, since notifications miss what other hosts do to a folder on NFS.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::folder::Folder;
use super::ledger::{Clerk, Sighting};

/// Names in one read or write of the ledger. More would hold up the uploads behind it.
const PAGE: usize = 500;
/// How long files are read before those so far can be leased.
const READING_SPELL: Duration = Duration::from_millis(100);
/// The shortest wait between scans that nobody asked for.
const LEAST_PAUSE: Duration = Duration::from_secs(2);
/// A scan is fresh for this many times as long as it took, so scanning takes at most 5% of a core.
const FRESHNESS: u32 = 20;

/// What is known of the folder.
#[derive(Clone, Debug)]
pub(super) enum Scan {
    /// The ledger is catching up with it.
    Reading,
    /// The ledger matched it at `began`. `cost` leaves out the reading of changed files.
    Done {
        began: Instant,
        cost: Duration,
    },
    Failed(String),
}

impl Scan {
    /// Whether a request made at `asked` may rely on this scan.
    pub fn covers(&self, asked: Instant) -> bool {
        matches!(*self, Self::Done { began, cost } if began + cost * FRESHNESS >= asked)
    }
}

pub(super) struct Watcher {
    pub folder: Folder,
    pub clerk: Clerk,
    pub scan: watch::Sender<Scan>,
    pub stop: Arc<AtomicBool>,
}

impl Watcher {
    /// Scans until stopped. Unparking the thread asks for a scan now.
    pub fn run(self) {
        let mut is_first = true;
        while !self.stop.load(Ordering::Relaxed) {
            let began = Instant::now();
            let pause = match self.scan_once(is_first) {
                Ok(reading) => {
                    is_first = false;
                    let cost = began.elapsed().saturating_sub(reading);
                    self.scan.send_replace(Scan::Done { began, cost });
                    cost * FRESHNESS
                }
                Err(error) => {
                    let problem = format!("{error:#}");
                    let before = self.scan.send_replace(Scan::Failed(problem.clone()));
                    if !matches!(before, Scan::Failed(_)) && !self.stop.load(Ordering::Relaxed) {
                        tracing::warn!("cannot scan for units: {problem}");
                    }
                    LEAST_PAUSE
                }
            };
            std::thread::park_timeout(pause.max(LEAST_PAUSE));
        }
    }

    /// Returns the time that went on changes.
    fn scan_once(&self, is_first: bool) -> anyhow::Result<Duration> {
        let names = self.folder.names()?;
        if is_first {
            self.clerk.write(|ledger| ledger.forget_refusals()).wait()?;
        }
        let (mut rest, mut after, mut reading) = (&names[..], String::new(), Duration::ZERO);
        loop {
            let known = self.clerk.read(move |ledger| ledger.stamps_after(&after, PAGE)).wait()?;
            // A full page says nothing of the names beyond its last.
            let end = known.get(PAGE - 1).map(|(name, _)| name.clone());
            let present;
            (present, rest) = rest.split_at(match &end {
                Some(end) => rest.partition_point(|name| **name <= **end),
                None => rest.len(),
            });
            let stamp_of = |name: &str| {
                let found = known.binary_search_by(|(known, _)| known.as_str().cmp(name));
                known[found.ok()?].1
            };
            let is_changed = |name: &&str| {
                stamp_of(name).is_none_or(|stamp| self.folder.stamp(name) != Some(stamp))
            };
            let is_gone = |name: &&String| present.binary_search_by(|p| (**p).cmp(name)).is_err();
            let gone: Vec<_> =
                known.iter().map(|(name, _)| name).filter(is_gone).cloned().collect();
            if !gone.is_empty() {
                self.clerk.write(move |ledger| ledger.remove(&gone)).wait()?;
            }
            for page in present.chunks(PAGE) {
                let changed: Vec<_> = page.iter().map(|name| &**name).filter(is_changed).collect();
                let start = Instant::now();
                self.read(&changed)?;
                reading += start.elapsed();
            }
            let Some(end) = end else { return Ok(reading) };
            after = end;
        }
    }

    fn read(&self, names: &[&str]) -> anyhow::Result<()> {
        let mut names = names.iter();
        loop {
            anyhow::ensure!(!self.stop.load(Ordering::Relaxed), "the coordinator is stopping");
            let start = Instant::now();
            let in_time =
                std::iter::from_fn(|| (start.elapsed() < READING_SPELL).then(|| names.next())?);
            self.record(in_time.filter_map(|name| self.folder.inspect(name)).collect())?;
            if names.len() == 0 {
                return Ok(());
            }
        }
    }

    fn record(&self, sightings: Vec<Sighting>) -> anyhow::Result<()> {
        if sightings.is_empty() {
            return Ok(());
        }
        let news = self.clerk.write(move |ledger| ledger.record(&sightings)).wait()?;
        for cause in &news.refused {
            tracing::error!("refused {cause}");
        }
        for name in &news.replaced {
            tracing::warn!("{name}.dat has changed since it was done, so it will be done again");
        }
        if news.changes > 0 {
            // This also wakes the workers that are waiting for units.
            self.scan.send_replace(Scan::Reading);
        }
        Ok(())
    }
}

//! What is measured of the work: each device's rate in each kind, the pace, and any stall.

mod pace;
mod rate;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::Snapshot;
use pace::Pace;
use rate::Rate;

/// With work to do and none done for this long, the daemon is stalled.
const STALL_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct Meter {
    pub pace: Pace,
    /// By device id and kind, the rate and its last value that was not 0.
    rates: BTreeMap<(String, &'static str), (Rate, Option<f64>)>,
    /// The kind that the engine last worked on.
    last_kind: Option<&'static str>,
    finished_units: u64,
    unit_rate: Rate,
    sampled: Instant,
    /// When work was last done or none was expected, and a digest of the counters then.
    moved: (Instant, u64),
}

impl Meter {
    pub fn new(now: Instant) -> Self {
        Self {
            pace: Pace::default(),
            rates: BTreeMap::new(),
            last_kind: None,
            finished_units: 0,
            unit_rate: Rate::new(now),
            sampled: now,
            moved: (now, 0),
        }
    }

    /// Notes time in which the engine worked on units of a kind.
    pub fn spend(&mut self, kind: &'static str, time: Duration) {
        self.last_kind = Some(kind);
        self.pace.spend(kind, time);
    }

    pub fn count_finished_unit(&mut self) {
        self.finished_units += 1;
    }

    pub fn sample(&mut self, now: Instant, snapshot: &Snapshot, is_work_expected: bool) {
        let before = std::mem::replace(&mut self.sampled, now);
        self.unit_rate.sample(now, self.finished_units);
        let mut digest = self.finished_units;
        for device in &snapshot.devices {
            for (&kind, &work) in &device.work {
                let entry = self.rates.entry((device.id.clone(), kind));
                let (rate, last) = entry.or_insert_with(|| (Rate::new(before), None));
                rate.sample(now, work);
                *last = Some(rate.per_second()).filter(|&rate| rate > 0.0).or(*last);
                digest = digest.wrapping_add(work);
            }
        }
        // A stretch of a search may hold nothing to count, and still moves its unit's share.
        digest =
            snapshot.jobs.iter().fold(digest, |sum, job| sum.wrapping_add(job.fraction.to_bits()));
        let has_slept = now - before > STALL_TIMEOUT / 2;
        if digest != self.moved.1 || !is_work_expected || has_slept {
            self.moved = (now, digest);
        }
    }

    /// The recent work a second by kind, of one device or of them all.
    pub fn rates(&self, device: Option<&str>) -> BTreeMap<&'static str, f64> {
        let mut sums = BTreeMap::new();
        for ((id, kind), (rate, _)) in &self.rates {
            if device.is_none_or(|device| device == id) && rate.per_second() > 0.0 {
                *sums.entry(*kind).or_default() += rate.per_second();
            }
        }
        sums
    }

    /// A device's rate when it last worked on the kind that the engine last worked on.
    pub fn last_rate(&self, device: &str) -> Option<f64> {
        self.rates.get(&(device.into(), self.last_kind?))?.1
    }

    pub fn units_per_second(&self) -> f64 {
        self.unit_rate.per_second()
    }

    /// How long expected work has not moved, if that is too long.
    pub fn stalled_for(&self, now: Instant) -> Option<Duration> {
        Some(now - self.moved.0).filter(|&time| time > STALL_TIMEOUT)
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;
    use crate::DeviceStatus;

    #[test]
    fn work_that_inspects_nothing_has_a_rate_of_its_own_and_is_no_stall() {
        let start = Instant::now();
        let mut meter = Meter::new(start);
        let mut sample = |second: u64, work: u64| {
            let mut device = DeviceStatus::deserialize(serde_json::json!({
            "id": "cpu", "name": "", "state": "ready", "inspected": 0, "audited": 0,
            }))
            .unwrap();
            device.work = [("rows", 1000 * work), ("planes", 10 * work)].into();
            let now = start + Duration::from_secs(second);
            meter.spend("planes", Duration::from_secs(1));
            meter.sample(now, &Snapshot { devices: vec![device], jobs: Vec::new() }, true);
            (meter.rates(None), meter.last_rate("cpu"), meter.stalled_for(now).is_some())
        };
        let working = (1..=300).map(|second| sample(second, second)).collect::<Vec<_>>().pop();
        assert_eq!(working, Some(([("planes", 10.0), ("rows", 1000.0)].into(), Some(10.0), false)));
        let (rates, _, is_stalled) =
            (301..=430).map(|second| sample(second, 300)).collect::<Vec<_>>().remove(129);
        assert!(rates.is_empty() && is_stalled);
    }
}

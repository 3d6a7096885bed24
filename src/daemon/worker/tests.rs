//! The loop against a scripted source that behaves as a BOINC project does.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::SystemTime;

use super::*;
use crate::config::state_dir::Lock;
use crate::daemon::control::Handle;
use crate::daemon::settle;
use crate::source::{Abort, Offer, Request, Task, Upload};
use crate::{EngineOptions, Finished, Unit};

const UNIT: &[u8] = include_bytes!("../../../assets/units/sqrt-11_one_prime.dat");
const MOMENT: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_secs(3600);

/// What the source is to answer, in order, and what it has been sent. When a list runs out, it
/// takes every upload and has no more work. It acknowledges whatever is reported.
#[derive(Default)]
struct Script {
    replies: VecDeque<Result<Reply, SourceError>>,
    downloads: VecDeque<SourceError>,
    deliveries: VecDeque<Delivery>,
    requests: Vec<(Instant, Request)>,
    uploads: Vec<Upload>,
}

#[derive(Clone)]
struct Scripted(Arc<Mutex<Script>>);

impl Scripted {
    fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = replies.into_iter().map(Ok).collect();
        Self(Arc::new(Mutex::new(Script { replies, ..Script::default() })))
    }

    fn script(&self) -> std::sync::MutexGuard<'_, Script> {
        self.0.lock().unwrap()
    }

    /// Every report, by task name.
    fn endings(&self) -> Vec<(String, Ending)> {
        let script = self.script();
        let ended = script.requests.iter().flat_map(|(_, request)| &request.ended);
        let mut endings: Vec<_> =
            ended.map(|ended| (ended.task.name.clone(), ended.ending.clone())).collect();
        endings.sort_by(|a, b| a.0.cmp(&b.0));
        endings
    }
}

impl Source for Scripted {
    fn address(&self) -> String {
        "scripted".into()
    }

    fn policy(&self) -> SourcePolicy {
        SourcePolicy {
            buffer: Duration::from_secs(60),
            most_tasks: 100,
            after_failure: MOMENT..=MOMENT,
            after_no_work: 20 * MOMENT..=100 * MOMENT,
            after_failed_transfer: MOMENT..=MOMENT,
            report_within: Duration::ZERO,
            batch_uploads: 1,
            batch_bytes: 1000,
            transfers: 2,
            store_before_upload: true,
            recomputes: false,
        }
    }

    async fn exchange(&self, request: Request) -> Result<Reply, SourceError> {
        let mut script = self.script();
        let acknowledged = request.ended.iter().map(|ended| ended.task.name.clone()).collect();
        let all_done = request.want.tasks > 0;
        script.requests.push((Instant::now(), request));
        let reply =
            script.replies.pop_front().unwrap_or(Ok(Reply { all_done, ..Reply::default() }));
        reply.map(|reply| Reply { acknowledged, ..reply })
    }

    async fn download(&self, _: &Task) -> Result<Vec<u8>, SourceError> {
        self.script().downloads.pop_front().map_or(Ok(UNIT.into()), Err)
    }

    /// No two packages are the same, so a result that was made again would show.
    fn pack(&self, _: &Task, _: &Unit, finished: &Finished) -> anyhow::Result<Package> {
        let (bytes, note) =
            (fastrand::u64(..).to_le_bytes().into(), finished.outcome.counts().hits);
        Ok(Package { bytes, checksum: "sum".into(), note: format!("{note} hits") })
    }

    async fn upload(&self, parcels: Vec<Upload>) -> Result<Vec<Delivery>, SourceError> {
        let mut script = self.script();
        script.uploads.extend(parcels);
        Ok(vec![script.deliveries.pop_front().unwrap_or(Delivery::Uploaded)])
    }
}

fn offer(name: &str, unit: Option<&[u8]>) -> Offer {
    let task = Task { name: name.into(), deadline: None, note: String::new() };
    Offer { task, unit: unit.map(Vec::from) }
}

fn offering(offers: impl IntoIterator<Item = Offer>) -> Reply {
    Reply { offers: offers.into_iter().collect(), ..Reply::default() }
}

fn uploaded(name: &str) -> (String, Ending) {
    (name.into(), Ending::Uploaded("3 hits".into()))
}

/// The delay keeps the daemon from trying again while it stops.
fn bad_key() -> Delivery {
    Delivery::Failed(SourceError::permanent("bad key").with_delay(HOUR))
}

async fn work_until_idle(folder: &Path, source: &Scripted) -> Summary {
    let (store, stored) = Store::open(folder, &source.address()).unwrap();
    let (selector, threads) = ("reference".parse().unwrap(), Some(1.try_into().unwrap()));
    let setup = Setup {
        folder: folder.into(),
        store,
        stored,
        devices: Devices::start(EngineOptions { selector, threads, ..Default::default() }).unwrap(),
        limits: Limits::NONE,
        until: Until::Idle,
        orders: Orders::default(),
        journal: Journal::default(),
    };
    Worker::new(Arc::new(source.clone()), setup).run(&mut Handle::new().1).await
}

#[tokio::test(flavor = "multi_thread")]
async fn every_task_is_reported_once_with_its_own_ending() {
    let mut late = offer("late", Some(UNIT));
    late.task.deadline = Some(SystemTime::UNIX_EPOCH);
    let offers = [offer("good", None), offer("bad", Some(b"x^2 +")), offer("off", None), late];
    let aborts = ["off", "unknown"].map(|name| Abort { name: name.into(), unless_started: true });
    let first = Reply { aborts: aborts.into(), ..offering(offers.into_iter().cycle().take(5)) };
    let (folder, source) = (tempfile::tempdir().unwrap(), Scripted::new([first]));
    source.script().downloads.push_back(SourceError::transient("try later"));

    let summary = work_until_idle(folder.path(), &source).await;
    let endings = source.endings();
    assert!(matches!(&endings[0].1, Ending::Refused(cause) if cause.contains("line 1")));
    let rest =
        [uploaded("good"), ("late".into(), Ending::Expired), ("off".into(), Ending::Aborted)];
    assert_eq!(endings[1..], rest);
    assert_eq!((summary.delivered.units, summary.refused, summary.left), (1, 1, 0));
    assert!(summary.all_done);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_result_is_kept_unchanged_until_its_own_receipt_comes() {
    let folder = tempfile::tempdir().unwrap();
    let source = Scripted::new([offering([offer("a", Some(UNIT))])]);
    source.script().deliveries.extend([
        Delivery::Receipt("another".into()),
        bad_key(),
        Delivery::Receipt("sum".into()),
    ]);
    let stopped = work_until_idle(folder.path(), &source).await;
    assert_eq!((stopped.failure.as_deref(), stopped.left), (Some("bad key"), 1));

    let summary = work_until_idle(folder.path(), &source).await;
    assert_eq!((summary.delivered.units, summary.left, source.endings()), (1, 0, vec![]));
    let uploads = &source.script().uploads;
    assert!(uploads.iter().all(|parcel| parcel.package == uploads[0].package));
    assert_eq!(Vec::from_iter(uploads.iter().map(|one| one.tried_before)), [false, true, true]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rejected_result_is_set_aside() {
    let folder = tempfile::tempdir().unwrap();
    let source = Scripted::new([offering([offer("../a", Some(UNIT))])]);
    source.script().deliveries.push_back(Delivery::Rejected("too large".into()));
    work_until_idle(folder.path(), &source).await;
    assert!(matches!(source.endings()[..], [(_, Ending::Rejected(_))]));
    let kept = std::fs::read(folder.path().join("set-aside/_.._a-sum.upload")).unwrap();
    assert_eq!(kept, source.script().uploads[0].package.bytes);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_delay_is_honoured_across_a_restart() {
    let (folder, source, delay) = (tempfile::tempdir().unwrap(), Scripted::new([]), 700 * MOMENT);
    source.script().replies.push_back(Err(SourceError::permanent("down").with_delay(delay)));
    work_until_idle(folder.path(), &source).await;
    assert!(work_until_idle(folder.path(), &source).await.all_done);
    let requests = &source.script().requests;
    assert!(requests[1].0 - requests[0].0 >= delay - 20 * MOMENT);
}

#[tokio::test(flavor = "multi_thread")]
async fn settling_returns_what_is_finished_and_gives_back_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let source = Scripted::new([offering([offer("done", Some(UNIT)), offer("undone", None)])]);
    source.script().downloads.push_back(SourceError::transient("busy").with_delay(HOUR));
    source.script().deliveries.push_back(bad_key());
    assert_eq!(work_until_idle(folder.path(), &source).await.left, 2);

    let lock = Lock::take(folder.path()).unwrap();
    let settled = settle(&lock, source.clone(), Duration::from_secs(100)).await.unwrap();
    assert_eq!((settled.returned, settled.given_back, settled.left), (1, 1, 0));
    assert_eq!(source.endings(), [uploaded("done"), ("undone".into(), Ending::GivenBack)]);
}

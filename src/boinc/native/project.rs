//! The attached project as the daemon's source of tasks.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use reqwest::Url;
use tokio::sync::Mutex;

use super::account::{Account, Host, Store};
use super::attach::{MasterUrl, schedulers};
use super::download::Downloads;
use super::http::Http;
use super::machine::Machine;
use super::reply::{self, Answer};
use super::ticket::{Files, Success, Ticket, from_note, to_note};
use super::{demand, md5_hex, request, upload};
use crate::boinc::describe_result;
use crate::boinc::gpu::{self, Gpu};
use crate::source::{
    Capacity, Delivery, Package, Reply, Request, Source, SourceError, SourcePolicy, Task, Upload,
};
use crate::{Finished, Unit};

/// The wait after a reply that names none.
const LEAST_DELAY: Duration = Duration::from_secs(1);
/// The most of a delay that is taken for the project's least interval between any two requests.
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);
/// After this many failed requests in a row the scheduler may have moved.
const FAILURES_PER_MASTER_FETCH: usize = 5;

/// A BOINC project, reached with the account in a state folder.
pub(crate) struct Project {
    master: MasterUrl,
    store: Store,
    http: Http,
    downloads: Downloads,
    contact: Mutex<Contact>,
}

/// What one scheduler request leaves for the next.
#[derive(Default)]
struct Contact {
    /// The scheduler to use, as an index that wraps.
    turn: usize,
    failures: usize,
    /// The ids of the devices at the last look for cards, and the cards then found.
    cards: (Vec<String>, Vec<Gpu>),
    told_of_move: bool,
}

impl Project {
    /// `None` if nothing is attached. It contacts no host.
    pub fn open(state_dir: &Path) -> anyhow::Result<Option<Self>> {
        let store = Store::of(state_dir);
        let Some(account) = store.account()? else { return Ok(None) };
        let master: MasterUrl = account.master_url.parse()?;
        let http = Http::new(&master.0)?;
        Ok(Some(Self {
            master,
            store,
            http,
            downloads: Downloads::default(),
            contact: Mutex::default(),
        }))
    }

    /// Its master URL.
    pub fn url(&self) -> &str {
        self.master.as_str()
    }

    /// Whether any request was ever sent. If not, no task can be held.
    pub fn was_contacted(&self) -> anyhow::Result<bool> {
        Ok(self.store.host(self.url())?.is_some())
    }

    /// The account is read for every request, so that a new key needs no restart.
    fn load(&self) -> anyhow::Result<(Account, Host)> {
        let account = self.store.account()?.filter(|account| account.master_url == self.url());
        let account = account.with_context(|| format!("detached from {}", self.url()))?;
        Ok((account, self.store.host(self.url())?.map_or_else(|| Host::new(self.url()), Ok)?))
    }

    async fn save(&self, host: Host) -> Result<Host, SourceError> {
        let store = self.store.clone();
        blocking(move || store.save_host(&host).map(|()| host)).await.map_err(local)
    }

    /// One request. The host's record is on disk before it is sent and after it is answered.
    async fn ask(
        &self,
        scheduler: &str,
        (account, mut host): (&Account, Host),
        gpus: &[Gpu],
        request: &Request,
    ) -> Result<Answer, SourceError> {
        let scheduler = Url::parse(scheduler).context("bad scheduler address").map_err(local)?;
        let (store, threads) = (self.store.clone(), request.capacity.threads);
        let machine = blocking(move || Machine::measure(store.folder(), threads)).await;
        let machine = machine.context("cannot measure the free disk space").map_err(local)?;
        // The daemon waits out each reply's delay. This is for a request that had no reply.
        tokio::time::sleep(host.wait()).await;
        (host.sequence, host.sent) = (host.sequence + 1, SystemTime::now());
        let mut host = self.save(host).await?;
        let demands = demand::demands(request, gpus);
        let body = request::write(&account.weak_key, &host, &machine, &demands, request);
        let body = body.map_err(SourceError::permanent)?;
        let page = self.http.page(&scheduler, Some(body.as_bytes())).await?;
        let hide = |text: &str| account.weak_key.hide_in(text);
        let mut answer = reply::read(&page.text())
            .map_err(|error| page.explain(error))
            .map_err(|error| SourceError { message: hide(&error.message).into(), ..error })?;
        answer.reply.messages.iter_mut().for_each(|message| *message = hide(message));
        answer.reply.time = page.date;
        let interval = answer.reply.delay.min(LONGEST_INTERVAL);
        if answer.host_id.is_some() || interval != host.interval {
            if answer.host_id.is_some() {
                (host.id, host.sequence) = (answer.host_id, 0);
            }
            host.interval = interval;
            self.save(host).await.map_err(|error| error.with_delay(answer.reply.delay))?;
        }
        Ok(answer)
    }

    /// If the master page cannot be read, the schedulers that are known stay.
    async fn look_for_schedulers(&self) -> anyhow::Result<()> {
        let found = schedulers(&self.http, &self.master.0).await?;
        let (mut account, _) = self.load()?;
        if account.schedulers != found {
            account.schedulers = found;
            self.store.save_account(&account)?;
        }
        Ok(())
    }
}

impl Contact {
    /// Looks for cards again only when the working devices have changed.
    async fn refresh_cards(&mut self, capacity: &Capacity) {
        let ids = capacity.devices.iter().map(|device| device.id.clone());
        let ids: Vec<_> = ids.filter(|id| gpu::may_be_card(id)).collect();
        if !ids.is_empty() && ids != self.cards.0 {
            self.cards = (ids, blocking(gpu::present).await);
        }
    }
}

impl Source for Project {
    fn address(&self) -> String {
        self.url().into()
    }

    fn policy(&self) -> SourcePolicy {
        let (second, hour) = (Duration::from_secs(1), Duration::from_secs(3600));
        SourcePolicy {
            buffer: 120 * second,
            // Where the stock client too stops asking.
            most_tasks: 1000,
            after_failure: 15 * second..=4 * hour,
            after_no_work: 30 * second..=hour,
            after_failed_transfer: 5 * second..=hour,
            report_within: 10 * second,
            batch_uploads: 1,
            batch_bytes: usize::MAX,
            transfers: 4,
            // The server never truncates a file, so every try must send the same bytes.
            store_before_upload: true,
            recomputes: false,
        }
    }

    async fn exchange(&self, request: Request) -> Result<Reply, SourceError> {
        let mut contact = self.contact.lock().await;
        if contact.failures > 0
            && contact.failures.is_multiple_of(FAILURES_PER_MASTER_FETCH)
            && let Err(error) = self.look_for_schedulers().await
        {
            tracing::warn!("{error:#}");
        }
        contact.refresh_cards(&request.capacity).await;
        let (account, host) =
            self.load().map_err(|error| SourceError::permanent(format!("{error:#}")))?;
        let scheduler = account.schedulers.iter().cycle().nth(contact.turn);
        let scheduler = scheduler.map_or("", String::as_str);
        let asked = self.ask(scheduler, (&account, host), &contact.cards.1, &request).await;
        let Answer { mut reply, master_url, .. } = asked.inspect_err(|_| {
            (contact.turn, contact.failures) = (contact.turn + 1, contact.failures + 1);
        })?;
        contact.failures = 0;
        let moved =
            master_url.filter(|url| url.parse().is_ok_and(|url: MasterUrl| url != self.master));
        if let Some(url) = moved.filter(|_| !contact.told_of_move) {
            contact.told_of_move = true;
            reply
                .messages
                .insert(0, format!("the project's URL is now {url}; detach, and attach there"));
        }
        reply.delay = reply.delay.max(LEAST_DELAY);
        reply.all_done = request.want.tasks > 0 && reply.offers.is_empty();
        Ok(reply)
    }

    async fn download(&self, task: &Task) -> Result<Vec<u8>, SourceError> {
        self.downloads.fetch(&self.http, &self.master.0, &files(task)?.input).await
    }

    fn pack(&self, task: &Task, _: &Unit, finished: &Finished) -> anyhow::Result<Package> {
        let mut bytes = finished.outcome.result_file(finished.elapsed).into_bytes();
        if files(task)?.output.gzip {
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            gzip.write_all(&bytes)?;
            bytes = gzip.finish()?;
        }
        let sha256 = finished.outcome.checksum();
        let note = to_note(&Success {
            cpu_seconds: finished.host_time.as_secs_f64(),
            elapsed_seconds: finished.elapsed.as_secs_f64(),
            description: describe_result(&finished.devices, sha256),
            bytes: bytes.len(),
            md5: md5_hex(&bytes),
        });
        Ok(Package { bytes, checksum: sha256.to_string(), note })
    }

    async fn upload(&self, parcels: Vec<Upload>) -> Result<Vec<Delivery>, SourceError> {
        let mut deliveries = Vec::new();
        for Upload { task, package, tried_before } in parcels {
            let output = files(&task)?.output;
            deliveries
                .push(upload::upload(&self.http, &output, &package.bytes, tried_before).await);
        }
        Ok(deliveries)
    }
}

fn files(task: &Task) -> Result<Files, SourceError> {
    let ticket: Ticket = from_note(&task.note).map_err(SourceError::transient)?;
    ticket.files.map_err(|cause| SourceError::permanent(format!("the task is refused: {cause}")))
}

/// A fault on this machine, such as a full disk.
fn local(error: anyhow::Error) -> SourceError {
    SourceError::transient(format!("{error:#}"))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.expect("the work does not panic")
}

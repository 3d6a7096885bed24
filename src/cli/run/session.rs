//! The loop of a run. One thread reads units, the engine searches them, and a few threads write
//! results. All report to this loop, which never waits for a disk and holds a bounded number of
//! units at each stage.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use super::progress::Progress;
use super::store::Store;
use crate::util::signals;
use crate::{Checkpoint, Counts, Engine, EngineOptions, Event, Finished, JobId, Unit};

/// Units beyond the engine's appetite, so that it never waits for one to be read.
const READ_AHEAD: usize = 4;
/// On a network file system a result takes several round trips, and longer than a GPU's search.
const WRITERS: usize = 4;
/// Reading stops while this many results wait for a slow disk.
const MAX_UNWRITTEN: usize = 64;
/// How often the bar and the clocks are looked at.
const TICK: Duration = Duration::from_millis(100);

/// What to search, and under which rules. A unit's job is its index in `inputs`.
pub(super) struct Plan {
    pub inputs: Vec<PathBuf>,
    /// Paths that were refused before any was read.
    pub refusals: Vec<anyhow::Error>,
    pub store: Store,
    pub started: Instant,
    pub max_time: Duration,
    pub checkpoint_every: Duration,
}

enum Message {
    Read(JobId, Arc<Unit>, Option<Checkpoint>),
    AlreadyFinished,
    Refused(anyhow::Error),
    Engine(Event),
    Written(anyhow::Result<Counts>),
    CheckpointWritten(anyhow::Result<()>),
    Warning(String),
    Signal(u8),
}

enum Writing {
    Result(Finished),
    Checkpoint(JobId, Checkpoint),
}

enum Stop {
    MaxTime,
    /// With the exit status.
    Signal(u8),
    /// No device is left, or the disk takes nothing more.
    Fault,
}

struct Session {
    plan: Arc<Plan>,
    engine: Engine,
    progress: Progress,
    reader: Sender<JobId>,
    writers: Vec<Sender<Writing>>,
    next_input: usize,
    /// Units being read or searched.
    in_hand: usize,
    unwritten: usize,
    stop: Option<Stop>,
}

pub(super) fn run(plan: Plan, options: EngineOptions) -> anyhow::Result<ExitCode> {
    let progress = Progress::new(plan.inputs.len(), plan.started);
    plan.refusals.iter().for_each(|refusal| progress.say(refusal));
    let plan = Arc::new(plan);
    let (outbox, inbox) = mpsc::channel();
    let post = move |message| drop(outbox.send(message));
    let (post_signal, post_event) = (post.clone(), post.clone());
    signals::on_stop(move |status| {
        post_signal(Message::Signal(status));
        status
    })?;
    let engine = Engine::start(options, move |event| post_event(Message::Engine(event)))?;
    let mut session = Session {
        reader: spawn("reader", &plan, post.clone(), read)?,
        writers: (0..WRITERS)
            .map(|_| spawn("writer", &plan, post.clone(), write))
            .collect::<io::Result<_>>()?,
        plan,
        engine,
        progress,
        next_input: 0,
        in_hand: 0,
        unwritten: 0,
        stop: None,
    };
    session.search(&inbox);
    session.wind_up(&inbox);
    Ok(session.close())
}

/// A thread that does tasks in turn, until their sender is dropped.
fn spawn<Task: Send + 'static>(
    name: &str,
    plan: &Arc<Plan>,
    post: impl Fn(Message) + Send + 'static,
    work: fn(&Plan, Task, &dyn Fn(Message)),
) -> io::Result<Sender<Task>> {
    let (sender, tasks) = mpsc::channel();
    let plan = plan.clone();
    let serve = move || tasks.into_iter().for_each(|task| work(&plan, task, &post));
    std::thread::Builder::new().name(name.into()).spawn(serve)?;
    Ok(sender)
}

fn read(plan: &Plan, job: JobId, post: &dyn Fn(Message)) {
    let path = &plan.inputs[job as usize];
    match plan.store.is_finished(path) {
        Ok(true) => return post(Message::AlreadyFinished),
        Ok(false) => {}
        Err(error) => post(Message::Warning(format!("{error:#}; the unit is searched again"))),
    }
    let unit = match crate::engine::unit_files::load(Default::default(), path) {
        Ok(unit) => unit,
        Err(error) => return post(Message::Refused(error)),
    };
    let checkpoint = plan.store.checkpoint(path, &unit).unwrap_or_else(|error| {
        post(Message::Warning(format!("{error:#}")));
        None
    });
    post(Message::Read(job, Arc::new(unit), checkpoint));
}

fn write(plan: &Plan, task: Writing, post: &dyn Fn(Message)) {
    post(match task {
        Writing::Result(finished) => {
            let saved = plan.store.save_result(&plan.inputs[finished.job as usize], &finished);
            Message::Written(saved.map(|()| finished.outcome.counts()))
        }
        Writing::Checkpoint(job, checkpoint) => {
            let path = &plan.inputs[job as usize];
            Message::CheckpointWritten(plan.store.save_checkpoint(path, &checkpoint))
        }
    });
}

impl Session {
    fn search(&mut self, inbox: &Receiver<Message>) {
        let (mut drawn, mut saved) = (Instant::now(), Instant::now());
        while self.stop.is_none() && self.progress.left() > 0 {
            let time_left = self.plan.max_time.saturating_sub(self.plan.started.elapsed());
            if time_left.is_zero() {
                self.stop = Some(Stop::MaxTime);
                return;
            }
            self.read_ahead();
            if let Ok(message) = inbox.recv_timeout(TICK.min(time_left)) {
                self.handle(message);
            }
            if drawn.elapsed() >= TICK {
                drawn = Instant::now();
                self.progress.draw(|| self.engine.snapshot());
                if saved.elapsed() >= self.plan.checkpoint_every && self.unwritten < MAX_UNWRITTEN {
                    saved = drawn;
                    self.save_checkpoints();
                }
            }
        }
    }

    fn read_ahead(&mut self) {
        let wanted = self.engine.appetite() + READ_AHEAD;
        while self.in_hand < wanted
            && self.unwritten < MAX_UNWRITTEN
            && self.next_input < self.plan.inputs.len()
        {
            self.reader.send(self.next_input as JobId).expect("the reader outlives the session");
            self.next_input += 1;
            self.in_hand += 1;
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Read(job, unit, checkpoint) => self.engine.submit(job, unit, checkpoint),
            Message::AlreadyFinished => {
                self.in_hand -= 1;
                self.progress.skipped();
            }
            Message::Refused(error) => {
                self.in_hand -= 1;
                self.progress.failed(error);
            }
            Message::Engine(Event::Finished(finished)) => {
                self.in_hand -= 1;
                self.write(Writing::Result(finished));
            }
            Message::Engine(Event::Failed { error, .. }) => {
                if self.stop.is_none() {
                    self.progress.say(error);
                    self.stop = Some(Stop::Fault);
                }
            }
            Message::Engine(Event::Distrusted { .. }) => {}
            Message::Engine(Event::DeviceFailed { message, .. }) | Message::Warning(message) => {
                self.progress.say(message);
            }
            Message::Written(written) => {
                self.unwritten -= 1;
                match written {
                    Ok(counts) => self.progress.searched(counts),
                    Err(error) => {
                        if spoils_every_write(&error) {
                            self.stop.get_or_insert(Stop::Fault);
                        }
                        self.progress.failed(error);
                    }
                }
            }
            Message::CheckpointWritten(written) => {
                self.unwritten -= 1;
                written.unwrap_or_else(|error| self.progress.say(error));
            }
            Message::Signal(status) => self.stop = Some(Stop::Signal(status)),
        }
    }

    fn write(&mut self, task: Writing) {
        self.unwritten += 1;
        // A unit keeps to one writer, so that no checkpoint overtakes its result.
        let (Writing::Result(Finished { job, .. }) | Writing::Checkpoint(job, _)) = task;
        self.writers[job as usize % WRITERS].send(task).expect("the writers outlive the session");
    }

    fn save_checkpoints(&mut self) {
        for status in self.engine.snapshot().jobs.iter().filter(|status| status.fraction > 0.0) {
            if let Some(checkpoint) = self.engine.checkpoint(status.job) {
                self.write(Writing::Checkpoint(status.job, checkpoint));
            }
        }
    }

    /// Saves all that the engine has done, and waits until it is written.
    fn wind_up(&mut self, inbox: &Receiver<Message>) {
        self.engine.set_paused(true);
        self.save_checkpoints();
        while let Some(message) =
            if self.unwritten > 0 { inbox.recv().ok() } else { inbox.try_recv().ok() }
        {
            self.handle(message);
        }
    }

    fn close(self) -> ExitCode {
        let Self { plan, progress, stop, .. } = self;
        let stop = stop.filter(|_| progress.left() > 0);
        let cause = match stop {
            Some(Stop::MaxTime) => Some("stopped at --max-time"),
            Some(Stop::Signal(_)) => Some("stopped by a signal"),
            Some(Stop::Fault) | None => None,
        };
        let mut failed = progress.has_failures() || !plan.refusals.is_empty();
        if let Store::Folder { path, .. } = &plan.store {
            progress.say(format!("{}; results are in {}", progress.summary(), path.display()));
            cause.inspect(|cause| progress.say(format!("{cause}; --resume goes on from here")));
        } else if let Some(cause) = cause {
            progress.say(format!("{cause} with no result; --out would have kept a checkpoint"));
            failed = true;
        }
        match stop {
            Some(Stop::Signal(status)) => status.into(),
            Some(Stop::Fault) => ExitCode::FAILURE,
            Some(Stop::MaxTime) | None => u8::from(failed).into(),
        }
    }
}

fn spoils_every_write(error: &anyhow::Error) -> bool {
    use ErrorKind::{NotFound, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
    let kind = error.downcast_ref().map(io::Error::kind);
    matches!(kind, Some(StorageFull | QuotaExceeded | ReadOnlyFilesystem | NotFound))
}

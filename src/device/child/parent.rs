//! The parent's side: starting the child, calling it with deadlines, and ending it.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::exchange::Exchange;
use super::{Answer, Order, Report, SlotOrder, VERSION, send};
use crate::device::driver::Listing;
use crate::device::{Card, Driver, Fault, GpuProgram, MAX_SLOTS, Shape, Slot, opencl};

/// A driver counts as hung after this many seconds. A batch takes milliseconds, but some drivers
/// finish building a kernel at its first launch.
const CALL_TIMEOUT: u32 = 60;
const BUILD_TIMEOUT: u32 = 600;

const OUT_OF_TURN: &str = "the driver's process sent an answer that was not asked for";

/// A child that has listed its driver's devices, and may open one.
pub(in crate::device) struct Child {
    process: Arc<Process>,
    reports: Receiver<Report>,
    slots: Vec<(Exchange, Receiver<Result<Answer, String>>)>,
}

/// The child is killed when the last of its slots is dropped.
struct Process(Arc<Mutex<process::Child>>);

impl Child {
    pub fn start(executable: &Path, driver: &Driver) -> Result<(Self, Listing)> {
        let exchanges: Vec<_> = (0..MAX_SLOTS)
            .map(|_| Exchange::create())
            .collect::<Result<_, _>>()
            .context("no shared memory")?;
        let mut command = Command::new(executable);
        command.args(["driver-host", driver.api().word()]);
        opencl::set_environment(&mut command, driver);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(windows)]
        {
            const NEW_PROCESS_GROUP_AND_NO_WINDOW: u32 = 0x0800_0200;
            std::os::windows::process::CommandExt::creation_flags(
                &mut command,
                NEW_PROCESS_GROUP_AND_NO_WINDOW,
            );
        }
        let mut process =
            command.spawn().with_context(|| format!("cannot start {}", executable.display()))?;
        let (stdout, stderr) =
            process.stdout.take().zip(process.stderr.take()).expect("they are piped");
        // The child must not inherit our stderr, or whoever reads that would wait for a hung child.
        std::thread::spawn(move || {
            lines(stderr)
                .try_for_each(|line| std::io::stderr().write_all(&[&line[..], b"\n"].concat()))
        });

        let (answers, slots): (Vec<_>, Vec<_>) = (0..MAX_SLOTS).map(|_| mpsc::channel()).unzip();
        let (others, reports) = mpsc::channel();
        std::thread::spawn(move || {
            for report in lines(stdout).filter_map(|line| serde_json::from_slice(&line).ok()) {
                match report {
                    Report::Slot { slot, answer } => {
                        drop(answers.get(slot).map(|slot| slot.send(answer)))
                    }
                    other => drop(others.send(other)),
                }
            }
        });
        let process = Arc::new(Process(Arc::new(Mutex::new(process))));
        // A child that cannot take the order has ended, which the next step reports.
        process.child().stdin.as_mut().map(|stdin| send(stdin, &Order::List(driver.clone())));
        let is_ours = matches!(process.receive(&reports, CALL_TIMEOUT)?, Report::Version(version) if version == VERSION);
        ensure!(is_ours, "{} is another version now; restart to use it", executable.display());
        let Report::Listed(listing) = process.receive(&reports, CALL_TIMEOUT)? else {
            bail!(OUT_OF_TURN)
        };
        let listing = listing.map_err(anyhow::Error::msg)?;
        Ok((Self { process, reports, slots: exchanges.into_iter().zip(slots).collect() }, listing))
    }

    pub fn open(self, card: &Card, cache: Option<&Path>) -> Result<Vec<Box<dyn Slot>>> {
        let exchanges = self.slots.iter().map(|(exchange, _)| exchange.path.clone()).collect();
        // JSON holds only Unicode, and the cache is not worth a failure.
        let cache = cache.filter(|path| path.to_str().is_some()).map(Into::into);
        self.process.send(&Order::Open { card: card.clone().into(), cache, exchanges })?;
        let Report::Opened(count) = self.process.receive(&self.reports, BUILD_TIMEOUT)? else {
            bail!(OUT_OF_TURN)
        };
        let count = count.map_err(anyhow::Error::msg)?;
        let slots =
            self.slots.into_iter().take(count).enumerate().map(|(index, (exchange, answers))| {
                Box::new(RemoteSlot { process: self.process.clone(), index, exchange, answers })
                    as Box<dyn Slot>
            });
        Ok(slots.collect())
    }
}

fn lines(pipe: impl Read) -> impl Iterator<Item = Vec<u8>> {
    BufReader::new(pipe).split(b'\n').map_while(Result::ok)
}

impl Process {
    fn child(&self) -> MutexGuard<'_, process::Child> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn send(&self, order: &Order) -> Result<()> {
        let sent = self.child().stdin.as_mut().and_then(|stdin| send(stdin, order).ok());
        sent.ok_or_else(|| self.crash_error())
    }

    /// Waits for a message. It counts the seconds one by one, so that a time when both processes were
    /// stopped is not taken for a hang.
    fn receive<T>(&self, inbox: &Receiver<T>, seconds: u32) -> Result<T> {
        for _ in 0..seconds {
            match inbox.recv_timeout(Duration::from_secs(1)) {
                Ok(message) => return Ok(message),
                Err(RecvTimeoutError::Disconnected) => return Err(self.crash_error()),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        self.child().kill().ok();
        bail!("its driver hung for {seconds} s")
    }

    /// Waits up to five seconds for the child to end. One that is stuck in the kernel may never do so.
    fn exit_status(&self) -> Option<ExitStatus> {
        (0..1000).find_map(|_| {
            std::thread::sleep(Duration::from_millis(5));
            self.child().try_wait().ok()?
        })
    }

    fn crash_error(&self) -> anyhow::Error {
        let status = self.exit_status().map(|status| format!(" ({status})"));
        anyhow!("its driver's process crashed{}", status.unwrap_or_default())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child().kill().ok();
        if self.exit_status().is_none() {
            // On a busy machine a driver's idle threads are slow to end. No zombie may be left.
            let child = self.0.clone();
            std::thread::spawn(move || child.lock().map(|mut child| child.wait()).is_ok());
        }
    }
}

struct RemoteSlot {
    process: Arc<Process>,
    index: usize,
    exchange: Exchange,
    answers: Receiver<Result<Answer, String>>,
}

impl RemoteSlot {
    fn ask(&self, order: SlotOrder, seconds: u32) -> Result<Answer> {
        self.process.send(&Order::Slot { slot: self.index, order })?;
        self.process.receive(&self.answers, seconds)?.map_err(anyhow::Error::msg)
    }
}

impl Slot for RemoteSlot {
    fn load(&mut self, program: &'static GpuProgram) -> Result<Shape, Fault> {
        match self.ask(SlotOrder::Load(program.name.into()), BUILD_TIMEOUT)? {
            Answer::Loaded(shape) => Ok(shape),
            Answer::Arrays(_) => Err(Fault::Driver(OUT_OF_TURN.into())),
        }
    }

    fn call(
        &mut self,
        program: &'static GpuProgram,
        operation: u32,
        input: &[&[u8]],
    ) -> Result<Vec<Vec<u8>>, Fault> {
        self.exchange.put_input(input);
        let lengths = input.iter().map(|array| array.len()).collect();
        let order = SlotOrder::Call { program: program.name.into(), operation, lengths };
        let Answer::Arrays(lengths) = self.ask(order, CALL_TIMEOUT)? else {
            return Err(Fault::Driver(OUT_OF_TURN.into()));
        };
        Ok(self.exchange.answer(&lengths).context("its driver's answer is cut short")?)
    }
}

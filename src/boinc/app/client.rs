//! The app's conversation with the stock client: its orders, its heartbeat, and our status.

use std::time::Duration;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::channels::{Channel, Channels};
use super::slot::InitData;
use crate::boinc::xml::Writer;

/// The time between two calls of [`Client::poll`].
pub(super) const TICK: Duration = Duration::from_millis(100);
/// Silence is counted in ticks, so that a machine's sleep is not taken for the client's death.
const TICKS_A_SECOND: u32 = 10;
/// After this much silence, a client whose process is gone is dead.
const SUSPICIOUS_SILENCE: u32 = 5 * TICKS_A_SECOND;
/// After this much, any client is.
const FATAL_SILENCE: u32 = 30 * TICKS_A_SECOND;

/// What the client wants of the app.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Suspend,
    Resume,
    Quit,
    Abort,
}

/// The client that started this process. Without shared memory it is deaf and silent.
#[derive(Default)]
pub(super) struct Client {
    channels: Option<Channels>,
    pid: Option<Pid>,
    processes: System,
    ticks: u32,
    silent_ticks: u32,
    earlier_cpu_time: Duration,
    checkpoint_cpu_time: Duration,
}

impl Client {
    pub fn connect(data: &InitData) -> Self {
        let channels = Channels::attach(&data.segment).inspect_err(|error| {
            eprintln!("no memory is shared with the client, so it will see no progress: {error}");
        });
        Self {
            channels: channels.ok(),
            pid: data.client_pid.map(Pid::from),
            earlier_cpu_time: data.earlier_cpu_time,
            checkpoint_cpu_time: data.earlier_cpu_time,
            ..Self::default()
        }
    }

    /// Takes the next order, and once a second sends the status. A dead client means `Quit`.
    pub fn poll(&mut self, fraction_done: impl FnOnce() -> f64) -> Option<Order> {
        let channels = self.channels.as_ref()?;
        let message = channels.receive(Channel::Control).unwrap_or_default();
        self.silent_ticks =
            channels.receive(Channel::Heartbeat).map_or(self.silent_ticks + 1, |_| 0);
        if self.ticks.is_multiple_of(TICKS_A_SECOND) && !channels.is_full(Channel::Status) {
            self.send_status(fraction_done());
        }
        self.ticks = self.ticks.wrapping_add(1);
        if self.is_dead() {
            eprintln!("no heartbeat from the client; stopping");
            return Some(Order::Quit);
        }
        let orders = [
            ("<abort/>", Order::Abort),
            ("<quit/>", Order::Quit),
            ("<resume/>", Order::Resume),
            ("<suspend/>", Order::Suspend),
        ];
        orders.into_iter().find(|(tag, _)| message.contains(tag)).map(|(_, order)| order)
    }

    fn is_dead(&mut self) -> bool {
        self.silent_ticks >= FATAL_SILENCE
            || self.silent_ticks >= SUSPICIOUS_SILENCE
                && self.pid.is_some_and(|pid| self.cpu_time_of(pid).is_none())
    }

    /// The client learns of a checkpoint from the next status.
    pub fn note_checkpoint(&mut self) {
        self.checkpoint_cpu_time = self.cpu_time();
    }

    /// Writes over a status that is unread. The client reads the last one after the exit.
    pub fn send_status(&mut self, fraction_done: f64) {
        let status = Writer::default()
            .field("current_cpu_time", self.cpu_time().as_secs_f64())
            .field("checkpoint_cpu_time", self.checkpoint_cpu_time.as_secs_f64())
            .field("fraction_done", format_args!("{fraction_done:.6}"))
            .finish();
        if let Some(channels) = &self.channels {
            channels.send(Channel::Status, &status);
        }
    }

    fn cpu_time(&mut self) -> Duration {
        let own = self.cpu_time_of(Pid::from_u32(std::process::id()));
        self.earlier_cpu_time.saturating_add(own.unwrap_or_default())
    }

    fn cpu_time_of(&mut self, pid: Pid) -> Option<Duration> {
        let wanted = ProcessRefreshKind::nothing().with_cpu().without_tasks();
        self.processes.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
        Some(Duration::from_millis(self.processes.process(pid)?.accumulated_cpu_time()))
    }
}

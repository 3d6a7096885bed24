//! Reads what the user's limits depend on: battery power, temperatures, idle time and running programs.

mod idle;
mod programs;
mod temperature;

use std::collections::BTreeMap;
use std::time::Duration;

use starship_battery::{Manager, State};

use crate::DeviceStatus;
use crate::config::settings::Limits;

#[derive(Clone, Debug, Default)]
pub(super) struct Readings {
    pub on_battery: bool,
    /// Degrees Celsius by device id, with `None` where no sensor answered.
    pub temperatures: BTreeMap<String, Option<f64>>,
    /// How long nobody has used the machine, or why that cannot be known.
    pub idle_for: Option<Result<Duration, &'static str>>,
    /// The first of the named programs that runs, or why that cannot be known.
    pub running_program: Option<Result<String, &'static str>>,
}

/// Reads only the sensors that `limits` needs. This may block, in a driver or an outside tool.
pub(super) fn read(limits: &Limits, devices: &[DeviceStatus]) -> Readings {
    let watched = devices.iter().filter(|_| limits.max_temperature.is_some());
    let programs = limits.pause_while_running.as_ref();
    Readings {
        on_battery: !limits.on_battery && on_battery(),
        temperatures: watched.map(|one| (one.id.clone(), temperature::read(one))).collect(),
        idle_for: limits.idle_time.map(|_| idle::read()),
        running_program: programs.and_then(|names| programs::first_running(&names.0).transpose()),
    }
}

fn on_battery() -> bool {
    let batteries = Manager::new().and_then(|manager| manager.batteries());
    batteries.into_iter().flatten().flatten().any(|battery| battery.state() == State::Discharging)
}

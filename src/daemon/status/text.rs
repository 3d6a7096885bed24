//! A status as people read it.

use std::fmt::{self, Display};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{Device, Note, Status};
use crate::util::format::{counted, duration, magnitude, printable};

/// The most units in progress that are listed.
const LISTED_UNITS: usize = 8;

/// The name that a variant has in JSON.
pub(super) fn name(variant: impl Serialize) -> String {
    let value = serde_json::to_value(variant).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}

fn local(time: Timestamp) -> impl Display {
    time.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string()
}

impl Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}  {}", local(self.time), self.message)
    }
}

impl Status {
    /// The gist, in one line.
    pub fn headline(&self) -> String {
        let mut line = name(self.state);
        if let Some(reason) = &self.reason {
            line += &format!(": {reason}");
        } else if self.rate > 0.0 {
            line += &format!(" at {} polynomials/s", magnitude(self.rate));
        }
        printable(&line)
    }

    /// The health and its reasons, in one line.
    pub fn verdict(&self) -> String {
        let detail = match &self.problems[..] {
            _ if !self.running => "no daemon is running".into(),
            [] => self.headline(),
            problems => problems.join("; "),
        };
        printable(&format!("{}: {detail}", name(self.health)))
    }

    fn device_lines(&self, device: &Device) -> Vec<String> {
        let mut line = format!("{}  {}", device.id, device.name);
        if self.running {
            line += &format!("  {}", name(device.state).replace('_', " "));
        }
        if device.rate > 0.0 {
            line += &format!(", {}/s", magnitude(device.rate));
        }
        if let Some(degrees) = device.temperature {
            line += &format!(", {degrees:.0} °C");
        }
        [line].into_iter().chain(device.problem.iter().map(|text| format!("  {text}"))).collect()
    }

    fn unit_lines(&self) -> Vec<String> {
        let line = |unit: &super::UnitProgress| {
            format!("{:5.1}%  {}", (unit.fraction * 1000.0).floor() / 10.0, unit.name)
        };
        let mut lines: Vec<_> = self.units.iter().take(LISTED_UNITS).map(line).collect();
        if self.units.len() > LISTED_UNITS {
            lines.push(format!("and {} more", self.units.len() - LISTED_UNITS));
        }
        lines
    }

    fn queue_line(&self) -> String {
        let super::QueueSize { waiting, running, unsent, unreported, at_source } = self.queue;
        let mut line = format!("{waiting} waiting, {running} running, {unsent} to upload");
        if unreported > 0 {
            line += &format!(", {unreported} to report");
        }
        line + &at_source.map_or_else(String::new, |more| format!("; {more} more at the source"))
    }

    fn totals_line(&self) -> String {
        let super::Totals { units, counts, failed } = self.totals;
        let line = format!(
            "{}, {} polynomials, {} flagged, {}",
            counted(units, "unit"),
            magnitude(counts.inspected as f64),
            counts.flagged,
            counted(counts.hits, "hit")
        );
        if failed > 0 { format!("{line}; {failed} failed") } else { line }
    }
}

impl Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut section = |label: &str, lines: Vec<String>| {
            let labels = [label].into_iter().chain(std::iter::repeat(""));
            labels
                .zip(lines)
                .try_for_each(|(label, line)| writeln!(out, "{label:12}{}", printable(&line)))
        };
        let each = |notes: &[Note]| notes.iter().map(Note::to_string).collect();
        if self.running {
            section("State", vec![self.headline()])?;
            section("Health", [vec![name(self.health)], self.problems.clone()].concat())?;
        } else {
            let since = self.updated_at.map(|time| format!("; last seen {}", local(time)));
            let state = format!("stopped: no daemon is running{}", since.unwrap_or_default());
            section("State", vec![state])?;
        }
        let process = self.pid.zip(self.started_at);
        let process = process.map(|(pid, since)| format!("{pid}, since {}", local(since)));
        section("Process", Vec::from_iter(process))?;
        let next =
            self.next_request_in.map(|seconds| format!("next request in {}", duration(seconds)));
        section("Source", self.source.iter().cloned().chain(next).collect())?;
        section("Devices", self.devices.iter().flat_map(|one| self.device_lines(one)).collect())?;
        section("Units", self.unit_lines())?;
        if self.running {
            let (polynomials, units) = (magnitude(self.rate), magnitude(self.units_per_second));
            section("Rate", vec![format!("{polynomials} polynomials/s, {units} units/s")])?;
        }
        section("Time left", Vec::from_iter(self.seconds_left.map(duration)))?;
        section("Queue", vec![self.queue_line()])?;
        section("Totals", vec![self.totals_line()])?;
        section("Messages", each(&self.messages))?;
        section("Last error", each(self.last_error.as_slice()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_drive_the_terminal() {
        let name = "a\u{1b}[2J\nState".into();
        let units = vec![super::super::UnitProgress { name, fraction: 0.9999, inspected: 1 }];
        let text = Status { units, ..Status::default() }.to_string();
        assert!(text.contains("Units        99.9%  a\\u{1b}[2J\\nState\n"), "{text}");
    }
}

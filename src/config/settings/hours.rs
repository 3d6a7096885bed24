//! The times of day at which the daemon may work, and the time zone that they are in.

use std::fmt::{self, Display};
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, bail};
use jiff::civil::Time;
use jiff::tz::TimeZone;

/// Spans of the day, such as `22:00-07:00,12:00-13:30`, stored as minutes since midnight. A span
/// includes its start but not its end, and may pass midnight.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Hours(Vec<(u16, u16)>);

const MINUTES_A_DAY: u16 = 24 * 60;

impl Hours {
    pub fn allow(&self, time: Time) -> bool {
        let now = time.hour() as u16 * 60 + time.minute() as u16;
        self.0.iter().any(|&(start, end)| {
            if start < end { start <= now && now < end } else { start <= now || now < end }
        })
    }
}

impl FromStr for Hours {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let minute = |text: &str| {
            let (hour, minute) = text.trim().split_once(':').unwrap_or((text.trim(), "0"));
            let hour = hour.parse::<u8>().ok()?;
            let minute = minute.parse::<u8>().ok()?;
            let total = u16::from(hour) * 60 + u16::from(minute);
            (minute < 60 && total <= MINUTES_A_DAY).then_some(total)
        };
        let span = |text: &str| {
            let ends = text.split_once('-').and_then(|(start, end)| minute(start).zip(minute(end)));
            match ends.context("expected times of day, such as 22:00-07:00,12:00-13:30")? {
                (start, end) if start == end => bail!("a span cannot end when it starts"),
                ends => Ok(ends),
            }
        };
        text.split(',').map(span).collect::<Result<_, _>>().map(Self)
    }
}

impl Display for Hours {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let time = |minute: u16| format!("{:02}:{:02}", minute / 60, minute % 60);
        let spans: Vec<_> =
            self.0.iter().map(|&(start, end)| format!("{}-{}", time(start), time(end))).collect();
        out.write_str(&spans.join(","))
    }
}

pub(super) fn has_time_zone() -> bool {
    TimeZone::try_system().is_ok_and(|zone| !zone.is_unknown())
}

/// Fails if the machine names a time zone but has no rules for it, as happens in small containers.
pub(super) fn check_time_zone() -> anyhow::Result<()> {
    let link = || Path::new("/etc/localtime").read_link().ok().map(Into::into);
    match std::env::var_os("TZ").or_else(link).filter(|name| !name.is_empty() && name != "UTC") {
        Some(name) if !has_time_zone() => bail!(
            "`hours` cannot be kept, since the time zone {name:?} is unknown here; install the \
             package tzdata, or give TZ a rule such as CET-1CEST,M3.5.0,M10.5.0/3"
        ),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::time;

    use super::*;

    #[test]
    fn hours_hold_their_start_and_may_pass_midnight() {
        let hours: Hours = "22-7, 12:00 - 13:30".parse().unwrap();
        assert_eq!(hours.to_string(), "22:00-07:00,12:00-13:30");
        for (hour, minute) in [(22, 0), (0, 0), (6, 59), (12, 0), (13, 29)] {
            assert!(hours.allow(time(hour, minute, 0, 0)), "{hour}:{minute}");
        }
        for (hour, minute) in [(21, 59), (7, 0), (11, 59), (13, 30)] {
            assert!(!hours.allow(time(hour, minute, 0, 0)), "{hour}:{minute}");
        }
        assert!("0:00-24:00".parse::<Hours>().unwrap().allow(time(23, 59, 59, 0)));
    }

    #[test]
    fn unclear_hours_are_refused() {
        for text in ["", "9", "9-9", "9:60-10", "9-24:01", "9am-5pm", "9-17,"] {
            assert!(text.parse::<Hours>().is_err(), "{text}");
        }
    }
}

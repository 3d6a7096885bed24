//! The kinds of value that settings have, each read from text and printed as text.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use jiff::civil::Time;

/// Where a daemon gets its work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    /// A coordinator.
    Url(reqwest::Url),
    /// A folder of units.
    Folder(PathBuf),
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.contains("://") {
            return Ok(Self::Folder(text.into()));
        }
        let url = reqwest::Url::parse(text).map_err(|error| format!("not a URL: {error}"))?;
        if !["http", "https"].contains(&url.scheme()) {
            return Err("a coordinator's URL starts with http:// or https://".into());
        }
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("a coordinator's URL has no user, password or query; give a token in \
                        DECISIEVE_TOKEN or with --token-file"
                .into());
        }
        Ok(Self::Url(url))
    }
}

impl Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Url(url) => url.fmt(out),
            Self::Folder(path) => path.display().fmt(out),
        }
    }
}

/// A whole number from `LEAST` to `MOST`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Within<const LEAST: u8, const MOST: u8>(pub u8);

impl<const LEAST: u8, const MOST: u8> FromStr for Within<LEAST, MOST> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.parse().ok().filter(|number| (LEAST..=MOST).contains(number));
        number.map(Self).ok_or_else(|| format!("expected a whole number from {LEAST} to {MOST}"))
    }
}

/// Times of day, such as `22:00-07:00,12:00-13:30`. A span holds its start but not its end, and
/// may pass midnight.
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
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let minute = |text: &str| {
            let (hour, minute) = text.trim().split_once(':').unwrap_or((text.trim(), "0"));
            let (hour, minute) = (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok()?);
            let total = u16::from(hour) * 60 + u16::from(minute);
            (minute < 60 && total <= MINUTES_A_DAY).then_some(total)
        };
        let span = |text: &str| {
            let ends = text.split_once('-').and_then(|(start, end)| minute(start).zip(minute(end)));
            match ends.ok_or("expected times of day, such as 22:00-07:00,12:00-13:30")? {
                (start, end) if start == end => Err("a span cannot end when it starts".into()),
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

    #[test]
    fn a_url_may_not_carry_a_secret() {
        for text in ["http://me:hunter2@localhost/", "http://localhost/?token=hunter2"] {
            assert!(!text.parse::<Address>().unwrap_err().contains("hunter2"));
        }
    }
}

//! How long nobody has used the machine, as each system tells it.

use std::time::Duration;

#[cfg(unix)]
pub(super) fn read() -> Result<Duration, &'static str> {
    if cfg!(target_os = "macos") { unix::mac() } else { unix::desktops_and_terminals() }
}

#[cfg(windows)]
#[allow(unsafe_code)]
pub(super) fn read() -> Result<Duration, &'static str> {
    use windows_sys::Win32::System::RemoteDesktop::ProcessIdToSessionId;
    use windows_sys::Win32::System::SystemInformation::GetTickCount;
    use windows_sys::Win32::UI::Input::KeyboardAndMouse::{GetLastInputInfo, LASTINPUTINFO};
    let mut input = LASTINPUTINFO { cbSize: size_of::<LASTINPUTINFO>() as u32, dwTime: 0 };
    let mut session = 0;
    // SAFETY: each pointer is to a live local of the type that its call writes.
    let (is_read, now) = unsafe {
        ProcessIdToSessionId(std::process::id(), &mut session);
        (GetLastInputInfo(&mut input) != 0, GetTickCount())
    };
    // Services run in session 0, which gets no input.
    if session == 0 || !is_read {
        return Err("Windows tells it only to a user's own service");
    }
    Ok(Duration::from_millis(now.wrapping_sub(input.dwTime).into()))
}

#[cfg(unix)]
mod unix {
    use std::process::{Command, Stdio};
    use std::time::{Duration, SystemTime};

    /// What a tool prints, if it exists and succeeds.
    fn output_of(program: &str, arguments: &[&str]) -> Option<String> {
        let output = Command::new(program).args(arguments).stdin(Stdio::null()).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    pub fn mac() -> Result<Duration, &'static str> {
        let registry =
            output_of("ioreg", &["-r", "-d", "1", "-c", "IOHIDSystem"]).unwrap_or_default();
        let value = registry.lines().find_map(|line| line.split_once("\"HIDIdleTime\" = "));
        let nanoseconds = value.and_then(|(_, number)| number.trim().parse().ok());
        nanoseconds.map(Duration::from_nanos).ok_or("`ioreg` gives no HIDIdleTime")
    }

    /// The least idle time of any desktop or terminal.
    pub fn desktops_and_terminals() -> Result<Duration, &'static str> {
        let has = |variable| std::env::var_os(variable).is_some();
        let desktops = match (has("DISPLAY") && !has("WAYLAND_DISPLAY")).then(x11).flatten() {
            Some(idle) => idle,
            None => match logind_sessions() {
                Some(sessions) => desktops(&sessions, SystemTime::now())?,
                None if has("DISPLAY") || has("WAYLAND_DISPLAY") => {
                    return Err("neither `loginctl` nor `xprintidle` answers");
                }
                None => {
                    return terminals().ok_or("there is no terminal, and no `loginctl` answers");
                }
            },
        };
        Ok(terminals().map_or(desktops, |idle| idle.min(desktops)))
    }

    fn x11() -> Option<Duration> {
        output_of("xprintidle", &[])?.trim().parse().ok().map(Duration::from_millis)
    }

    /// The properties of each session, with a blank line between two sessions.
    fn logind_sessions() -> Option<String> {
        let list = output_of("loginctl", &["list-sessions", "--no-legend"])?;
        let ids: Vec<_> = list.lines().filter_map(|line| line.split_whitespace().next()).collect();
        if ids.is_empty() {
            return Some(String::new());
        }
        // A session that ends meanwhile fails the call, which then counts as activity.
        let properties = output_of("loginctl", &[&["show-session", "--"], &ids[..]].concat());
        Some(properties.unwrap_or("Type=x11\nClass=user\nActive=yes\nIdleSinceHint=1".into()))
    }

    /// The least idle time of the active desktops among logind's `sessions`.
    ///
    /// A desktop sets `IdleHint` once it finds its user away, and `IdleSinceHint` at each change.
    fn desktops(sessions: &str, now: SystemTime) -> Result<Duration, &'static str> {
        let mut least = Duration::MAX;
        for session in sessions.split("\n\n") {
            let get = |key: &str| {
                let value =
                    session.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
                value.unwrap_or_default()
            };
            let is_desktop = ["x11", "wayland", "mir"].contains(&get("Type"));
            if !is_desktop || get("Class") != "user" || get("Active") != "yes" {
                continue;
            }
            let since = Duration::from_micros(get("IdleSinceHint").parse().unwrap_or(0));
            least = least.min(match get("IdleHint") {
                "yes" => now.duration_since(SystemTime::UNIX_EPOCH + since).unwrap_or_default(),
                _ if since.is_zero() => {
                    return Err("the desktop has not yet reported any to logind");
                }
                _ => Duration::ZERO,
            });
        }
        Ok(least)
    }

    /// The time since anyone typed in a terminal. Like `w`, this goes by the terminals' access times.
    fn terminals() -> Option<Duration> {
        let numbered = |folder: &str, prefix: &'static str| {
            std::fs::read_dir(folder).into_iter().flatten().flatten().filter(move |file| {
                let name = file.file_name().to_string_lossy().into_owned();
                name.strip_prefix(prefix).is_some_and(|number| number.parse::<u32>().is_ok())
            })
        };
        let files = numbered("/dev/pts", "").chain(numbered("/dev", "tty"));
        let last_input = files.filter_map(|file| file.metadata().ok()?.accessed().ok()).max()?;
        Some(last_input.elapsed().unwrap_or_default())
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        #[test]
        fn only_the_active_desktop_of_a_user_counts() {
            let session = |kind, class, idle, since: u64| {
                let since = since * 1_000_000;
                format!(
                    "Type={kind}\nClass={class}\nActive=yes\nIdleHint={idle}\nIdleSinceHint={since}\n"
                )
            };
            let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1000);
            let idle = |sessions: &[String]| desktops(&sessions.join("\n"), now);
            let others =
                [session("tty", "user", "no", 990), session("wayland", "greeter", "no", 0)];
            assert_eq!(idle(&others), Ok(Duration::MAX));
            let away = session("wayland", "user", "yes", 400);
            assert_eq!(idle(&[others[0].clone(), away.clone()]), Ok(Duration::from_secs(600)));
            assert_eq!(idle(&[away, session("x11", "user", "no", 5)]), Ok(Duration::ZERO));
            assert!(idle(&[session("x11", "user", "no", 0)]).is_err());
        }
    }
}

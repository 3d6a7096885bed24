//! Fetching a task's unit.
//!
//! One failed task costs the host all the daily quota that it has earned, and hotspots, proxies and
//! filters all send wrong answers. So a download fails for good only when its answer has stayed
//! wrong for a while, and the project's master page can be read at that moment.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use reqwest::{StatusCode, Url};

use super::http::{Cause, Http, HttpError, MAX_PAGE_BYTES};
use super::notes::Input;
use super::{attach, file_url, md5_hex};
use crate::source::SourceError;
use crate::source::http::TransferError;

/// How long a file of the right size may keep one and the same wrong MD5.
const WRONG_MD5_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a file may be missing, or be replaced by something else. A project that has cancelled
/// the work aborts the task meanwhile, which costs nothing.
const MISSING_TIMEOUT: Duration = Duration::from_secs(3600);

/// Why one address did not give the file.
struct Miss {
    error: SourceError,
    /// How long the same error may last before the address is given up. `None` means for ever.
    timeout: Option<Duration>,
}

/// The downloads that are failing: by address, the last error and when it first came.
#[derive(Default)]
pub(super) struct Downloads(Mutex<HashMap<String, (String, Instant)>>);

impl Downloads {
    /// The unit file, checked. The error is transient if any address may yet give the file.
    pub async fn fetch(
        &self,
        http: &Http,
        master: &Url,
        input: &Input,
    ) -> Result<Vec<u8>, SourceError> {
        let (mut error, mut is_hopeless) = (SourceError::transient("a file has no address"), true);
        for url in &input.urls {
            match fetch_from(http, url, input).await {
                Ok(bytes) => {
                    self.forget(input);
                    return Ok(bytes);
                }
                Err(miss) => {
                    let has_timed_out = self.has_timed_out(url, &miss, Instant::now());
                    if is_hopeless {
                        (error, is_hopeless) = (miss.error, has_timed_out);
                    }
                }
            }
        }
        if is_hopeless {
            self.forget(input);
        }
        let permanent = is_hopeless && attach::schedulers(http, master).await.is_ok();
        Err(SourceError { permanent, ..error })
    }

    fn has_timed_out(&self, url: &str, miss: &Miss, now: Instant) -> bool {
        let mut failing = self.0.lock().expect("no holder of the lock panics");
        let message = miss.error.to_string();
        let earlier = failing.remove(url).filter(|(earlier, _)| *earlier == message);
        let Some(timeout) = miss.timeout else { return false };
        let since = earlier.map_or(now, |(_, since)| since);
        failing.insert(url.into(), (message, since));
        now - since >= timeout
    }

    fn forget(&self, input: &Input) {
        let mut failing = self.0.lock().expect("no holder of the lock panics");
        input.urls.iter().for_each(|url| _ = failing.remove(url));
    }
}

async fn fetch_from(http: &Http, url: &str, input: &Input) -> Result<Vec<u8>, Miss> {
    let Input { name, bytes: size, md5, .. } = input;
    let url = file_url(url, name).map_err(|error| Miss { error, timeout: Some(Duration::ZERO) })?;
    // The limit leaves room for a web page, so that one can be named as such.
    let body = http.fetch(&url, None, size + MAX_PAGE_BYTES).await.map_err(Miss::from)?;
    let (got_size, got_md5) = (body.bytes.len(), md5_hex(&body.bytes));
    let wrong_size = format!("has the wrong size: {got_size} bytes, not {size}");
    let (how, timeout) = match (got_size == *size, got_md5 == *md5) {
        (true, true) => return Ok(body.bytes),
        // The file has come whole, so the task's own description of it is wrong.
        (false, true) => (wrong_size, Some(Duration::ZERO)),
        _ if body.is_web_page => ("is not the file".into(), None),
        (true, false) => {
            (format!("has the wrong MD5: {got_md5}, not {md5}"), Some(WRONG_MD5_TIMEOUT))
        }
        (false, false) => (wrong_size, Some(MISSING_TIMEOUT)),
    };
    let error = body.explain(SourceError::transient(format!("the download of {name} {how}")));
    Err(Miss { error, timeout })
}

impl From<HttpError> for Miss {
    fn from(error: HttpError) -> Self {
        let is_missing = matches!(
            error.cause,
            Cause::Transfer(TransferError::TooLarge(_))
                | Cause::Status { status: StatusCode::NOT_FOUND | StatusCode::GONE, .. }
        );
        Self { error: error.into(), timeout: is_missing.then_some(MISSING_TIMEOUT) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_and_the_same_wrong_answer_times_out() {
        let (downloads, start) = (Downloads::default(), Instant::now());
        let after = |hours: u32, message: &str, timeout| {
            let miss = Miss { error: SourceError::transient(message), timeout };
            downloads.has_timed_out("url", &miss, start + hours * MISSING_TIMEOUT)
        };
        let hour = Some(MISSING_TIMEOUT);
        assert!(!after(0, "missing", hour) && !after(1, "short", hour));
        assert!(!after(2, "login page", None) && !after(9, "login page", None));
        assert!(!after(10, "short", hour) && after(11, "short", hour));
    }
}

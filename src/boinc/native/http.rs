//! HTTP as a BOINC project needs it: bounded bodies, and a POST that stays one when redirected.

use std::time::{Duration, SystemTime};

use reqwest::header::{ACCEPT_ENCODING, CACHE_CONTROL, DATE, HeaderMap, HeaderName, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode, Url};

use super::{MAX_DELAY, encoding};
use crate::source::SourceError;
use crate::source::http::{
    WEB_PAGE, client_for, describe_answer, describe_error, is_html, loses_tls, proxy_for,
    public_url, redirect_target,
};

/// A reply with a thousand tasks has less than 2 MiB.
pub(super) const MAX_PAGE_BYTES: usize = 8 << 20;
const MAX_REDIRECTS: usize = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A transfer is dropped when nothing has come for this long.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// A transfer is dropped when it has taken this long in all.
const TOTAL_TIMEOUT: Duration = Duration::from_secs(1800);
/// Apache and lighttpd close an idle connection after 5 s, and a request that meets that is lost.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

/// A failed request. It never holds the query, which may hold a key.
#[derive(Debug, thiserror::Error)]
#[error("{place} {cause}")]
pub(super) struct HttpError {
    place: String,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("{description}")]
    Status { status: StatusCode, description: String, retry_after: Duration },
    #[error("sent a reply that is cut short: {0}")]
    CutShort(String),
    #[error("sent a reply that cannot be decoded: {0}")]
    Undecodable(std::io::Error),
    #[error("sent more than {0} bytes")]
    TooLarge(usize),
}

impl From<HttpError> for SourceError {
    fn from(error: HttpError) -> Self {
        let transient = Self::transient(error.to_string());
        match error.cause {
            Cause::Status { retry_after, .. } => transient.with_delay(retry_after),
            _ => transient,
        }
    }
}

/// A successful answer, which behind a hotspot or a filter need not be the project's.
pub(super) struct Body {
    pub bytes: Vec<u8>,
    /// The time on the server's clock.
    pub date: Option<SystemTime>,
    pub is_web_page: bool,
    /// The address that it came from, if the request was redirected.
    pub redirected_to: Option<String>,
}

impl Body {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    /// Adds to an error about this answer what is known of where it came from.
    pub fn explain(&self, error: SourceError) -> SourceError {
        let mut message = error.to_string();
        if self.is_web_page {
            message += &format!("; it is {WEB_PAGE}");
        }
        if let Some(target) = &self.redirected_to {
            message += &format!("; the request was redirected to {target}");
        }
        SourceError { message: message.into(), ..error }
    }
}

#[derive(Clone)]
pub(super) struct Http(Client);

impl Http {
    /// A client for the project at `master`.
    pub fn new(master: &Url) -> anyhow::Result<Self> {
        let builder = || {
            client_for(master).map(|builder| {
                (builder.connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(IDLE_TIMEOUT))
                    .read_timeout(STALL_TIMEOUT)
                    .timeout(TOTAL_TIMEOUT)
            })
        };
        // Where the system has no certificates, plain HTTP must still work.
        let (usual, without_certificates) = (builder()?, builder()?.tls_certs_only([]));
        Ok(Self(usual.build().or_else(|_| without_certificates.build())?))
    }

    /// Gets `url`, or posts `content` to it. The answer may have at most `limit` bytes.
    pub async fn fetch(
        &self,
        url: &Url,
        content: Option<&[u8]>,
        limit: usize,
    ) -> Result<Body, HttpError> {
        let mut last = url.clone();
        let fetched = async { read(self.send(&mut last, content).await?, limit).await }.await;
        let redirected_to = (last != *url).then(|| public_url(&last));
        match fetched {
            Ok(body) => Ok(Body { redirected_to, ..body }),
            Err(cause) => {
                let via = redirected_to.map(|target| format!(" redirects to {target}, which"));
                Err(HttpError { place: public_url(url) + &via.unwrap_or_default(), cause })
            }
        }
    }

    /// The same for a page of the usual size.
    pub async fn page(&self, url: &Url, content: Option<&[u8]>) -> Result<Body, HttpError> {
        self.fetch(url, content, MAX_PAGE_BYTES).await
    }

    /// Follows redirects, and leaves the last address in `url`.
    async fn send(&self, url: &mut Url, content: Option<&[u8]>) -> Result<Response, Cause> {
        let mut redirects = 0;
        loop {
            proxy_for(url).map_err(|error| Cause::Unreachable(error.to_string()))?;
            let request = match content {
                Some(content) => self.0.post(url.clone()).body(content.to_vec()),
                // Each file is fetched once, so a cache can only serve a bad copy again.
                None => self.0.get(url.clone()).header(CACHE_CONTROL, "no-cache"),
            };
            let sent = request.header(ACCEPT_ENCODING, encoding::ACCEPTED).send().await;
            let response = sent.map_err(|error| Cause::Unreachable(describe_error(error, url)))?;
            let (status, headers) = (response.status(), response.headers());
            if status.is_success() {
                return Ok(response);
            }
            match redirect_target(status, headers, url) {
                Some(target) if redirects < MAX_REDIRECTS && !loses_tls(url, &target) => {
                    (*url, redirects) = (target, redirects + 1);
                }
                _ => {
                    let description = describe_answer(status, headers, url);
                    let retry_after = retry_after(headers).unwrap_or_default().min(MAX_DELAY);
                    return Err(Cause::Status { status, description, retry_after });
                }
            }
        }
    }
}

async fn read(mut response: Response, limit: usize) -> Result<Body, Cause> {
    let (url, mut bytes) = (response.url().clone(), Vec::new());
    let cut_short = |error| Cause::CutShort(describe_error(error, &url));
    while let Some(chunk) = response.chunk().await.map_err(cut_short)? {
        if bytes.len() + chunk.len() > limit {
            return Err(Cause::TooLarge(limit));
        }
        bytes.extend_from_slice(&chunk);
    }
    let headers = response.headers();
    let bytes = encoding::decode(headers, bytes, limit).map_err(Cause::Undecodable)?;
    if bytes.len() > limit {
        return Err(Cause::TooLarge(limit));
    }
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(1024)]).to_lowercase();
    let is_web_page = is_html(headers) || start.contains("<html") || start.contains("<!doctype");
    Ok(Body { bytes, date: date(headers, DATE), is_web_page, redirected_to: None })
}

fn date(headers: &HeaderMap, name: HeaderName) -> Option<SystemTime> {
    let parsed = jiff::fmt::rfc2822::parse(headers.get(name)?.to_str().ok()?).ok()?;
    let seconds = u64::try_from(parsed.timestamp().as_second()).ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

/// `Retry-After` is a number of seconds, or a date on the server's clock.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?.parse().map(Duration::from_secs);
    let now = date(headers, DATE).unwrap_or_else(SystemTime::now);
    seconds.ok().or_else(|| date(headers, RETRY_AFTER)?.duration_since(now).ok())
}

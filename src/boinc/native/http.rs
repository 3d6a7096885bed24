//! HTTP as a BOINC project needs it: bounded bodies, and a POST that stays one when redirected.

use std::time::Duration;

use reqwest::header::{LOCATION, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode, Url};

use super::MAX_DELAY;
use crate::source::SourceError;
use crate::source::http::client_for;

/// A reply with a thousand tasks has less than 2 MiB.
const MAX_PAGE_BYTES: usize = 8 << 20;
const MAX_REDIRECTS: usize = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A transfer is dropped when nothing has come for this long,
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// or when it has taken this long in all.
const TOTAL_TIMEOUT: Duration = Duration::from_secs(1800);
/// Apache and lighttpd close an idle connection after 5 s, and a request that meets that is lost.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

/// A failed request. It never holds the query, which may hold a key.
#[derive(Debug, thiserror::Error)]
#[error("{place} {fault}")]
pub(super) struct HttpError {
    place: String,
    pub fault: Fault,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("answered with HTTP {status}")]
    Status { status: StatusCode, retry_after: Duration },
    #[error("sent a reply that is cut short: {0}")]
    CutShort(String),
    #[error("sent more than {0} bytes")]
    TooLarge(usize),
    #[error("redirects {0}")]
    Redirect(&'static str),
}

impl From<HttpError> for SourceError {
    fn from(error: HttpError) -> Self {
        let passing = Self::transient(error.to_string());
        match error.fault {
            Fault::Status { retry_after, .. } => passing.with_delay(retry_after),
            _ => passing,
        }
    }
}

pub(super) struct Http(Client);

impl Http {
    /// A client for the project at `master`.
    pub fn new(master: &Url) -> reqwest::Result<Self> {
        let builder = || {
            (client_for(master).connect_timeout(CONNECT_TIMEOUT))
                .pool_idle_timeout(IDLE_TIMEOUT)
                .read_timeout(STALL_TIMEOUT)
                .timeout(TOTAL_TIMEOUT)
        };
        // Where the system has no certificates, plain HTTP must still work.
        builder().build().or_else(|_| builder().tls_certs_only([]).build()).map(Self)
    }

    /// The text at `url`, or the answer to `body` if there is one.
    pub async fn text(&self, url: &Url, body: Option<&[u8]>) -> Result<String, HttpError> {
        Ok(String::from_utf8_lossy(&self.bytes(url, body, MAX_PAGE_BYTES).await?).into_owned())
    }

    /// The same as bytes, of which there may be at most `limit`.
    pub async fn bytes(
        &self,
        url: &Url,
        body: Option<&[u8]>,
        limit: usize,
    ) -> Result<Vec<u8>, HttpError> {
        let read = async { read(self.send(url.clone(), body).await?, limit).await };
        let place = || format!("{}{}", url.origin().ascii_serialization(), url.path());
        read.await.map_err(|fault| HttpError { place: place(), fault })
    }

    async fn send(&self, mut url: Url, body: Option<&[u8]>) -> Result<Response, Fault> {
        for _ in 0..=MAX_REDIRECTS {
            let request = match body {
                Some(body) => self.0.post(url.clone()).body(body.to_vec()),
                None => self.0.get(url.clone()),
            };
            let response =
                request.send().await.map_err(|error| Fault::Unreachable(cause(error)))?;
            let status = response.status();
            let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
            if status.is_success() {
                return Ok(response);
            }
            let Some(location) = header(LOCATION).filter(|_| status.is_redirection()) else {
                let retry_after = header(RETRY_AFTER).and_then(wait).unwrap_or_default();
                return Err(Fault::Status { status, retry_after: retry_after.min(MAX_DELAY) });
            };
            let next = url.join(location).map_err(|_| Fault::Redirect("to no valid address"))?;
            if url.scheme() == "https" && next.scheme() != "https" {
                return Err(Fault::Redirect("from https to an address without it"));
            }
            url = next;
        }
        Err(Fault::Redirect("too often"))
    }
}

async fn read(mut response: Response, limit: usize) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| Fault::CutShort(cause(error)))? {
        if bytes.len() + chunk.len() > limit {
            return Err(Fault::TooLarge(limit));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// `Retry-After` is a number of seconds or a date.
fn wait(header: &str) -> Option<Duration> {
    header.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = jiff::fmt::rfc2822::parse(header).ok()?;
        Duration::try_from(date.timestamp().duration_since(jiff::Timestamp::now())).ok()
    })
}

fn cause(error: reqwest::Error) -> String {
    anyhow::Error::new(error.without_url()).root_cause().to_string()
}

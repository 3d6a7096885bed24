//! Talking to a coordinator over HTTP.

use std::time::Duration;

use anyhow::Context;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::wire::{Failure, MAX_CAUSE_BYTES, VERSION, clipped};
use crate::Unit;
use crate::source::SourceError;
use crate::source::http::client_for;

/// How long the coordinator may be silent.
const PATIENCE: Duration = Duration::from_secs(15);
/// The slowest upload that is waited for, in bytes a second.
const SLOWEST_UPLOAD: usize = 16_000;
/// Room for the largest unit, and for the escapes that JSON adds to it.
const MAX_REPLY_BYTES: usize = 3 * Unit::MAX_BYTES;

pub(super) struct Client {
    http: reqwest::Client,
    /// It ends in a slash.
    base: Url,
}

impl Client {
    pub fn new(mut base: Url, token: Option<&str>) -> anyhow::Result<Self> {
        if !base.path().ends_with('/') {
            base.set_path(&format!("{}/", base.path()));
        }
        let mut headers = HeaderMap::new();
        if let Some(token) = token {
            let mut value = HeaderValue::try_from(format!("Bearer {token}"))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let mut builder = client_for(&base)?
            .default_headers(headers)
            // Before the coordinator closes an idle connection.
            .pool_idle_timeout(Duration::from_secs(20));
        if base.scheme() == "http" {
            // Without this it fails on a machine that has no certificates.
            builder = builder.tls_certs_only([]);
        }
        Ok(Self { http: builder.build().context("cannot set up the HTTP client")?, base })
    }

    pub fn address(&self) -> &Url {
        &self.base
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T, SourceError> {
        self.call(self.http.get(self.url(route)), PATIENCE).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        route: &str,
        json: Vec<u8>,
    ) -> Result<T, SourceError> {
        let patience = PATIENCE + Duration::from_secs((json.len() / SLOWEST_UPLOAD) as u64);
        let request = self.http.post(self.url(route)).header(CONTENT_TYPE, "application/json");
        self.call(request.body(json), patience).await
    }

    fn url(&self, route: &str) -> Url {
        self.base.join(&format!("v{VERSION}/{route}")).expect("a route is a relative URL")
    }

    async fn call<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        patience: Duration,
    ) -> Result<T, SourceError> {
        let (status, body) = receive(request, patience).await.map_err(|error| {
            let cause = error.root_cause();
            SourceError::transient(format!("no answer from the coordinator {}: {cause}", self.base))
        })?;
        if !status.is_success() {
            return Err(self.failure(status, &body));
        }
        serde_json::from_slice(&body).map_err(|error| {
            SourceError::transient(format!("the answer from {} cannot be read: {error}", self.base))
        })
    }

    fn failure(&self, status: StatusCode, body: &[u8]) -> SourceError {
        let cause = match serde_json::from_slice::<Failure>(body) {
            Ok(failure) => clipped(&failure.error, MAX_CAUSE_BYTES),
            Err(_) => "the answer is not a coordinator's".into(),
        };
        let message = format!("{} answered {status}: {cause}", self.base);
        // A request that was damaged or cut short on its way gets 400 or 408.
        let may_pass = matches!(status.as_u16(), 400 | 408 | 429 | 500..);
        if may_pass { SourceError::transient(message) } else { SourceError::permanent(message) }
    }
}

async fn receive(
    request: RequestBuilder,
    patience: Duration,
) -> anyhow::Result<(StatusCode, Vec<u8>)> {
    let silence = |_| anyhow::anyhow!("it timed out");
    let mut response = timeout(patience, request.send()).await.map_err(silence)??;
    let mut body = Vec::new();
    while let Some(chunk) = timeout(PATIENCE, response.chunk()).await.map_err(silence)?? {
        body.extend_from_slice(&chunk);
        anyhow::ensure!(body.len() <= MAX_REPLY_BYTES, "its reply is too large");
    }
    Ok((response.status(), body))
}

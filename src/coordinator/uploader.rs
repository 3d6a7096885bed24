//! Sending requests of any size, through whatever limit a proxy on the way has.
//!
//! The limit is learnt from the answers 413. A batch of results is split to fit it, and a single
//! request that is still too large goes in pieces, which the coordinator joins.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::body::Bytes;
use reqwest::StatusCode;
use serde::de::DeserializeOwned;

use super::client::{CallError, Client};
use super::wire::{MAX_REQUEST_BYTES, PieceReply, Receipt, UploadReply, Worker};
use crate::source::SourceError;
use crate::work::Checksum;

/// The most bytes in a batch or a piece. nginx takes 1 MiB unless it is told otherwise.
const USUAL_BYTES: usize = 1_000_000;
/// A proxy that refuses even this much needs its administrator.
const LEAST_BYTES: usize = 1000;
/// Room for what an upload holds beside its results.
const ENVELOPE_BYTES: usize = 500;

pub(super) struct Uploader {
    pub client: Client,
    /// The largest body that is not known to be refused.
    limit: AtomicUsize,
}

impl Uploader {
    pub fn new(client: Client) -> Self {
        Self { client, limit: MAX_REQUEST_BYTES.into() }
    }

    /// Uploads the JSON of some submissions, and gives their receipts.
    pub async fn upload(
        &self,
        worker: &Worker,
        results: &[&[u8]],
    ) -> Result<Vec<Receipt>, SourceError> {
        let start = format!(r#"{{"worker":{},"results":["#, serde_json::json!(worker));
        let (mut rest, mut receipts) = (results, Vec::new());
        while !rest.is_empty() {
            let (mut bytes, room) = (ENVELOPE_BYTES, self.limit.load(Relaxed).min(USUAL_BYTES));
            let fit = rest.iter().take_while(|json| {
                bytes += json.len() + 1;
                bytes <= room
            });
            let (batch, later) = rest.split_at(fit.count().max(1));
            let body = [start.as_bytes(), &batch.join(&b','), b"]}"].concat();
            if let Some(UploadReply { receipts: more }) =
                self.try_post("results", body.into()).await?
            {
                receipts.extend(more);
                rest = later;
            }
        }
        Ok(receipts)
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        route: &str,
        body: Bytes,
    ) -> Result<T, SourceError> {
        loop {
            if let Some(reply) = self.try_post(route, body.clone()).await? {
                return Ok(reply);
            }
        }
    }

    /// It gives nothing if the limit has been lowered, and the request should be made again.
    async fn try_post<T: DeserializeOwned>(
        &self,
        route: &str,
        body: Bytes,
    ) -> Result<Option<T>, SourceError> {
        let limit = self.limit.load(Relaxed);
        let (bytes, answer) = match body.len() {
            bytes if bytes <= limit => (bytes, self.client.post(route, body, bytes).await),
            _ => (
                limit.min(USUAL_BYTES),
                self.post_pieces(route, body, limit.min(USUAL_BYTES)).await,
            ),
        };
        let CallError { status, error } = match answer {
            Ok(reply) => return Ok(Some(reply)),
            Err(failed) => failed,
        };
        match status {
            Some(StatusCode::PAYLOAD_TOO_LARGE) if bytes > LEAST_BYTES => {
                self.limit.fetch_min(bytes / 2, Relaxed);
                return Ok(None);
            }
            // The coordinator may be an older one, which takes no pieces.
            Some(StatusCode::NOT_FOUND) => self.limit.store(MAX_REQUEST_BYTES, Relaxed),
            // A proxy may hang up on a large body before its answer can be read.
            None if bytes > USUAL_BYTES => drop(self.limit.fetch_min(USUAL_BYTES, Relaxed)),
            _ => {}
        }
        Err(error)
    }

    async fn post_pieces<T: DeserializeOwned>(
        &self,
        route: &str,
        body: Bytes,
        piece_bytes: usize,
    ) -> Result<T, CallError> {
        let (name, mut offset) = (Checksum::of(&body), 0);
        while offset < body.len() {
            let piece = body.slice(offset..body.len().min(offset + piece_bytes));
            let route = format!("pieces/{name}/{offset}");
            let PieceReply { received } = self.client.post(&route, piece, piece_bytes).await?;
            // After an outage this skips what has arrived. If the pieces were lost, the request
            // below fails, and the next try starts afresh.
            if received <= offset as u64 {
                break;
            }
            offset = usize::try_from(received).unwrap_or(usize::MAX);
        }
        self.client.post(&format!("{route}/{name}"), "{}", body.len()).await
    }
}

//! Reading a request's body, within limits on its size, its silences and the memory of all.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::{StatusCode, header};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Denial, PATIENCE};
use crate::coordinator::wire::MAX_REQUEST_BYTES;

/// So much of a body is outside the budget, so that a stalled upload holds up no small request.
const FREE_BYTES: usize = 256 << 10;

/// The bytes of large requests that may be in memory at once.
#[derive(Clone)]
pub(super) struct Budget(Arc<Semaphore>);

/// A whole body. It has its part of the budget until it is dropped.
pub(super) struct Received {
    pub bytes: Bytes,
    _part: Option<OwnedSemaphorePermit>,
}

impl Budget {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(2 * MAX_REQUEST_BYTES)))
    }

    pub async fn read(&self, request: Request) -> Result<Received, Denial> {
        // A browser sends this type to another site only by that site's leave.
        let kind = request.headers().get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let kind = kind.and_then(|kind| kind.split(';').next()).unwrap_or_default();
        if !kind.trim().eq_ignore_ascii_case("application/json") {
            let cause = "a request needs the header Content-Type: application/json";
            return Err(Denial::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause));
        }
        let mut body = request.into_body();
        let most = body.size_hint().upper().unwrap_or(MAX_REQUEST_BYTES as u64);
        check_size(most)?;
        let (mut bytes, mut part) = (Vec::new(), None);
        while let Some(chunk) = next_chunk(&mut body).await? {
            let size = bytes.len() + chunk.len();
            check_size(size as u64)?;
            if size > FREE_BYTES && part.is_none() {
                // All at once, or several bodies could each hold a part and wait for the rest.
                part = self.0.clone().acquire_many_owned(most as u32).await.ok();
                bytes.reserve_exact(most as usize - bytes.len());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Received { bytes: bytes.into(), _part: part })
    }
}

fn check_size(bytes: u64) -> Result<(), Denial> {
    if bytes <= MAX_REQUEST_BYTES as u64 {
        return Ok(());
    }
    let cause = format!("the request is past the limit of {} MiB", MAX_REQUEST_BYTES >> 20);
    Err(Denial::new(StatusCode::PAYLOAD_TOO_LARGE, cause))
}

async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>, Denial> {
    let frame = poll_fn(|context| Pin::new(&mut *body).poll_frame(context));
    match tokio::time::timeout(PATIENCE, frame).await {
        Ok(None) => Ok(None),
        Ok(Some(Ok(frame))) => Ok(Some(frame.into_data().unwrap_or_default())),
        Ok(Some(Err(_))) => Err(Denial::new(StatusCode::BAD_REQUEST, "the request was cut short")),
        Err(_) => Err(Denial::new(StatusCode::REQUEST_TIMEOUT, "the request has stalled")),
    }
}

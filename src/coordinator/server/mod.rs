//! The coordinator on the network: its connections and its routes.

mod access;
mod body;
mod metrics;
mod page;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::Listener;
use axum::{Json, Router, middleware};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde_json::value::RawValue;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::{JoinSet, block_in_place};

pub(crate) use access::Access;
use body::Budget;

use super::Coordinator;
use super::desk::RequestError;
use super::ledger::Unavailable;
use super::wire::{self, Failure, LeaseReply, Status, UploadReply, UploadRequest, VERSION};
use crate::util::prometheus;

/// How long a peer may be silent, between requests or within one.
const PATIENCE: Duration = Duration::from_secs(30);
/// It ends a peer that never reads its reply. Any other connects again and repeats its request.
const CONNECTION_LIFE: Duration = Duration::from_secs(3600);
/// Further peers wait to be accepted.
const MAX_CONNECTIONS: usize = 4096;
/// A connection's buffer, and so the limit on a request's headers.
const BUFFER_BYTES: usize = 32 << 10;

#[derive(Clone)]
struct Shared {
    coordinator: Arc<Coordinator>,
    budget: Budget,
}

/// Answers requests until it is dropped. It needs a runtime with several threads.
pub(crate) async fn serve(
    mut listener: TcpListener,
    coordinator: Arc<Coordinator>,
    access: Access,
) -> Infallible {
    let service = TowerToHyperService::new(routes(coordinator, access));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(BUFFER_BYTES);
    let (mut connections, room) = (JoinSet::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    loop {
        let place = room.clone().acquire_owned().await;
        let (stream, _) = Listener::accept(&mut listener).await;
        stream.set_nodelay(true).ok();
        let connection = http.serve_connection(TokioIo::new(stream), service.clone());
        connections.spawn(async move {
            let _place = place;
            tokio::time::timeout(CONNECTION_LIFE, connection).await.ok();
        });
        while connections.try_join_next().is_some() {}
    }
}

fn routes(coordinator: Arc<Coordinator>, access: Access) -> Router {
    let unknown = async |method: Method, uri: Uri| {
        let cause = format!("no {method} {}; this coordinator speaks /v{VERSION}/", uri.path());
        Denial::new(StatusCode::NOT_FOUND, cause)
    };
    Router::new()
        .route("/", get(show_page))
        .route("/metrics", get(show_metrics))
        .route(&format!("/v{VERSION}/status"), get(show_status))
        .route(&format!("/v{VERSION}/lease"), post(lease))
        .route(&format!("/v{VERSION}/results"), post(upload))
        .method_not_allowed_fallback(async |method: Method| {
            Denial::new(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes no {method}"))
        })
        .fallback(unknown)
        .layer(middleware::from_fn_with_state(access, access::guard))
        .with_state(Shared { coordinator, budget: Budget::new() })
}

async fn show_page(State(shared): State<Shared>) -> Result<impl IntoResponse, Denial> {
    let status = shared.coordinator.status().await?;
    let policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
    Ok(([(header::CONTENT_SECURITY_POLICY, policy)], Html(page::render(&status))))
}

async fn show_metrics(State(shared): State<Shared>) -> Result<impl IntoResponse, Denial> {
    let status = shared.coordinator.status().await?;
    Ok(([(header::CONTENT_TYPE, prometheus::CONTENT_TYPE)], metrics::render(&status)))
}

async fn show_status(State(shared): State<Shared>) -> Result<Json<Status>, Denial> {
    Ok(Json(shared.coordinator.status().await?))
}

async fn lease(State(shared): State<Shared>, request: Request) -> Result<Json<LeaseReply>, Denial> {
    let body = shared.budget.read(request).await?;
    Ok(Json(shared.coordinator.lease(serde_json::from_slice(&body.bytes)?).await?))
}

async fn upload(
    State(Shared { coordinator, budget }): State<Shared>,
    request: Request,
) -> Result<Json<UploadReply>, Denial> {
    let body = budget.read(request).await?;
    let UploadRequest::<&RawValue> { worker, results } =
        block_in_place(|| serde_json::from_slice(&body.bytes))?;
    let results = results.iter().map(|json| body.bytes.slice_ref(json.get().as_bytes())).collect();
    // A task of its own, so that it is seen through even if the peer hangs up.
    let judged = tokio::spawn(async move {
        let _within_budget = body;
        coordinator.upload(UploadRequest { worker, results }).await
    });
    Ok(Json(judged.await.map_err(Unavailable::new)??))
}

/// The answer to a request that changed nothing.
#[derive(Debug)]
struct Denial(StatusCode, String);

impl Denial {
    fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self(status, wire::clipped(&cause.to_string(), wire::MAX_CAUSE_BYTES))
    }
}

impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        (self.0, Json(Failure { error: self.1 })).into_response()
    }
}

impl From<Unavailable> for Denial {
    fn from(error: Unavailable) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl From<RequestError> for Denial {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Invalid(cause) => Self::new(StatusCode::UNPROCESSABLE_ENTITY, cause),
            RequestError::Unavailable(error) => error.into(),
        }
    }
}

impl From<serde_json::Error> for Denial {
    fn from(error: serde_json::Error) -> Self {
        Self::new(StatusCode::BAD_REQUEST, format!("the request cannot be read: {error}"))
    }
}

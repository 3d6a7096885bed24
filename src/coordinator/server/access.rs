//! Who may make a request. One rule covers every route.

use std::net::SocketAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use subtle::ConstantTimeEq;

use super::Denial;
use crate::source::http::is_loopback;
use crate::work::Checksum;

#[derive(Clone, Copy)]
pub(crate) enum Access {
    /// Any program on this machine.
    Local,
    /// Whoever has the token with this hash.
    Token(Checksum),
}

impl Access {
    /// `None` if other machines could reach the address, and there is no token.
    pub fn new(address: SocketAddr, token: Option<&str>) -> Option<Self> {
        match token {
            Some(token) => Some(Self::Token(Checksum::of(token.as_bytes()))),
            None => address.ip().to_canonical().is_loopback().then_some(Self::Local),
        }
    }

    fn admit(self, headers: &HeaderMap) -> Result<(), Denial> {
        let unauthorized = |cause| Err(Denial::new(StatusCode::UNAUTHORIZED, cause));
        match (self, token_in(headers)) {
            (Self::Local, _) if names_this_machine(headers) => Ok(()),
            (Self::Local, _) => Err(Denial::new(
                StatusCode::FORBIDDEN,
                "with no token, the coordinator answers only to localhost or a loopback address",
            )),
            (Self::Token(wanted), Some(given)) if wanted.0.ct_eq(&given.0).into() => Ok(()),
            (Self::Token(_), Some(_)) => unauthorized("the token is wrong"),
            (Self::Token(_), None) => {
                unauthorized("it needs a token; give it in DECISIEVE_TOKEN or with --token-file")
            }
        }
    }
}

/// A web page can point a name of its own at 127.0.0.1, but cannot hide that name.
fn names_this_machine(headers: &HeaderMap) -> bool {
    headers.get(header::HOST).is_none_or(|host| {
        Authority::try_from(host.as_bytes()).is_ok_and(|host| is_loopback(host.host()))
    })
}

/// The hash of a bearer token, or of the password that a browser has asked for.
fn token_in(headers: &HeaderMap) -> Option<Checksum> {
    let (scheme, value) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(Checksum::of(value.trim().as_bytes())),
        "basic" => {
            let pair = BASE64_STANDARD.decode(value.trim()).ok()?;
            Some(Checksum::of(pair.splitn(2, |&byte| byte == b':').nth(1)?))
        }
        _ => None,
    }
}

pub(super) async fn guard(State(access): State<Access>, request: Request, next: Next) -> Response {
    let mut response = match access.admit(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(denial) => denial.into_response(),
    };
    let is_challenge = response.status() == StatusCode::UNAUTHORIZED;
    let mut set =
        |name, value| response.headers_mut().insert(name, HeaderValue::from_static(value));
    set(header::CACHE_CONTROL, "no-store");
    set(header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    if is_challenge {
        set(header::WWW_AUTHENTICATE, r#"Basic realm="decisieve: the password is the token""#);
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_goes_without_a_token() {
        let allowed = |address: &str, token| Access::new(address.parse().unwrap(), token).is_some();
        for address in ["127.0.0.1:1", "127.3.2.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            assert!(allowed(address, None), "{address}");
        }
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "[2001:db8::1]:1"] {
            assert!(!allowed(address, None) && allowed(address, Some("token")), "{address}");
        }
    }

    #[test]
    fn without_a_token_the_host_must_be_this_machine() {
        let admitted = |host| {
            let headers = HeaderMap::from_iter([(header::HOST, HeaderValue::from_static(host))]);
            Access::Local.admit(&headers).is_ok()
        };
        assert!(["localhost", "LocalHost:80", "127.0.0.1:7", "[::1]:7"].into_iter().all(admitted));
        assert!(
            !["units.example", "localhost.example:7", "192.0.2.1", ""].into_iter().any(admitted)
        );
    }
}

//! What the HTTP clients of all sources have in common.

use std::net::IpAddr;

use reqwest::{Client, ClientBuilder, Url, redirect};

/// A client for the server at `url`. It follows no redirect, and no proxy gets loopback's traffic.
pub(crate) fn client_for(url: &Url) -> ClientBuilder {
    let builder = Client::builder()
        .user_agent(concat!("decisieve/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none());
    if url.host_str().is_some_and(is_loopback) { builder.no_proxy() } else { builder }
}

/// Whether a host, as it stands in a URL, is this machine.
pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    address.map_or(host.eq_ignore_ascii_case("localhost"), |ip| ip.to_canonical().is_loopback())
}

//! A status in Prometheus' text format, served over HTTP.

use std::fmt::Write;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use tokio::net::TcpListener;

use super::text::name;
use super::{Device, Health, State, Status};
use crate::DeviceState;
use crate::daemon::control::Handle;

/// Answers `GET /metrics` until it is dropped.
pub(in crate::daemon) async fn serve_metrics(listener: TcpListener, daemon: Handle) {
    let answer = async move || {
        let status = daemon.status().await.ok_or(StatusCode::SERVICE_UNAVAILABLE)?;
        let kind = [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
        Ok::<_, StatusCode>((kind, render(&status)))
    };
    if let Err(error) = axum::serve(listener, Router::new().route("/metrics", get(answer))).await {
        tracing::error!("cannot serve metrics: {error}");
    }
}

fn label(key: &str, value: &str) -> String {
    let value = value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
    format!(r#"{{{key}="{value}"}}"#)
}

#[derive(Default)]
struct Page(String);

impl Page {
    /// A metric whose name ends in `_total` is a counter, and any other a gauge.
    fn family(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let name = format!("decisieve_worker_{name}");
        writeln!(self.0, "# HELP {name} {help}\n# TYPE {name} {kind}").ok();
        for (labels, value) in samples {
            writeln!(self.0, "{name}{labels} {value}").ok();
        }
    }

    fn single(&mut self, name: &str, help: &str, value: f64) {
        self.family(name, help, [(String::new(), value)]);
    }
}

fn render(status: &Status) -> String {
    use State::{Finishing, Idle, Paused, Starting, Stopping, Waiting, Working};
    let mut page = Page::default();
    page.family(
        "info",
        "The program's version.",
        [(label("version", env!("CARGO_PKG_VERSION")), 1.0)],
    );
    let states = [Starting, Working, Idle, Paused, Waiting, Finishing, Stopping];
    let states = states.map(|one| (label("state", &name(one)), f64::from(one == status.state)));
    page.family("state", "1 for the daemon's state.", states);
    let healths = [Health::Healthy, Health::Degraded, Health::Stalled];
    let healths = healths.map(|one| (label("health", &name(one)), f64::from(one == status.health)));
    page.family("health", "1 for the daemon's health.", healths);
    page.single("polynomials_per_second", "The measured rate.", status.rate);

    let (totals, counts, queue) = (status.totals, status.totals.counts, status.queue);
    for (name, help, value) in [
        ("units_total", "Units delivered.", totals.units),
        ("failed_units_total", "Units that ended without a result.", totals.failed),
        ("inspected_total", "Polynomials inspected in delivered units.", counts.inspected),
        ("flagged_total", "Flagged polynomials delivered.", counts.flagged),
        ("irreducible_total", "Irreducible flagged polynomials delivered.", counts.irreducible),
        ("hits_total", "Hits delivered.", counts.hits),
    ] {
        page.single(name, help, value as f64);
    }
    let stages = [
        ("waiting", queue.waiting),
        ("running", queue.running),
        ("unsent", queue.unsent),
        ("unreported", queue.unreported),
    ];
    let stages = stages.map(|(stage, units)| (label("stage", stage), units as f64));
    page.family("queue_units", "Units held, by stage.", stages);

    let mut per_device = |name, help, value: fn(&Device) -> Option<f64>| {
        let sample = |device| Some((label("device", &(device as &Device).id), value(device)?));
        page.family(name, help, status.devices.iter().filter_map(sample));
    };
    per_device("device_usable", "0 if the device is set aside or cannot be opened.", |device| {
        Some(f64::from(!matches!(device.state, DeviceState::SetAside | DeviceState::Unusable)))
    });
    per_device("device_inspected_total", "Polynomials inspected.", |device| {
        Some(device.inspected as f64)
    });
    per_device("device_audits_total", "Slices recomputed by another engine.", |device| {
        Some(device.audited as f64)
    });
    per_device("device_temperature_celsius", "Read only under a ceiling.", |device| {
        device.temperature
    });
    page.0
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_label_stays_text() {
        assert_eq!(super::label("device", "a\"} 1\n\\"), r#"{device="a\"} 1\n\\"}"#);
    }
}

//! The status as one page. It has no script, loads nothing else, and reloads itself.

use std::time::Duration;

use quick_xml::escape::escape;

use crate::coordinator::wire::{Rate, Status, UnitCounts};
use crate::util::format::{duration, grouped, magnitude};

const RELOAD_SECONDS: u32 = 10;

pub(super) fn render(status: &Status) -> String {
    let UnitCounts { done, total, .. } = status.units;
    let style = include_str!("page.css");
    let sections = [alerts, progress, plot, workers, hits, refusals].map(|part| part(status));
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="refresh" content="{RELOAD_SECONDS}">
<link rel="icon" href="data:,">
<title>{done} of {total} units · decisieve</title>
<style>{style}</style>
<h1>decisieve coordinator</h1>
{}
<p class="note">Also as <a href="v1/status">JSON</a> and as <a href="metrics">metrics</a>.</p>
</html>
"#,
        sections.concat()
    )
}

fn alerts(status: &Status) -> String {
    let mismatches = (status.recomputed.mismatches > 0).then(|| {
        "A worker has given a wrong result; see Mismatches below. Its units are done again.".into()
    });
    let alerts = status.problem.iter().chain(&mismatches);
    alerts.map(|text| format!("<p role=\"alert\">{}</p>\n", escape(text))).collect()
}

fn progress(status: &Status) -> String {
    let Status { units, polynomials, recomputed, rate, .. } = status;
    let left = units.waiting + units.leased;
    let outlook = match Duration::try_from_secs_f64(left as f64 / rate.units) {
        _ if status.scanning => "The folder is still being read.".into(),
        _ if units.total == 0 => "The folder has no *.dat files.".into(),
        _ if left == 0 => "None is left to do.".into(),
        Ok(time) => {
            format!("About {} left at the last minute's rate.", duration(time.as_secs_f64()))
        }
        Err(_) => "No result has come in the last minute.".into(),
    };
    let refused = match units.refused {
        0 => String::new(),
        count => format!(", <a href=\"#refused\">{} refused</a>", grouped(count)),
    };
    let figures = [
        ("Waiting", units.waiting),
        ("Leased", units.leased),
        ("Recomputed", recomputed.confirmed),
        ("Due to be recomputed", recomputed.due),
        ("Polynomials inspected", polynomials.inspected),
        ("Flagged", polynomials.flagged),
        ("Irreducible", polynomials.irreducible),
        ("Hits", polynomials.hits),
    ];
    let figure = |(name, count)| format!("<div><dt>{name}</dt><dd>{}</dd></div>", grouped(count));
    format!(
        r#"<p id="progress"><strong>{} of {} units done</strong>{refused}. {outlook}</p>
<progress aria-labelledby="progress" value="{}" max="{}"></progress>
<dl>{}</dl>
"#,
        grouped(units.done),
        grouped(units.total),
        units.done,
        units.total.max(1),
        figures.map(figure).concat()
    )
}

/// A bar for each step of the history.
fn plot(Status { history, rate, .. }: &Status) -> String {
    let peak = history.iter().map(|step| step.polynomials).fold(0.0, f64::max);
    let bar = |(x, step): (usize, &Rate)| {
        let height = 100.0 * step.polynomials / peak.max(1.0);
        format!(
            r#"<rect x="{x}.1" y="{:.1}" width="0.8" height="{height:.1}"><title>{}</title></rect>"#,
            100.0 - height,
            magnitude(step.polynomials)
        )
    };
    format!(
        r#"<h2>Rate</h2>
<p>{} polynomials and {} units a second over the last minute.</p>
<p class="axis note">{} polynomials a second</p>
<svg role="img" aria-label="Polynomials a second" viewBox="0 0 {} 100" preserveAspectRatio="none">
{}</svg>
<p class="axis note"><span>{} ago</span><span>now</span></p>
"#,
        magnitude(rate.polynomials),
        magnitude(rate.units),
        magnitude(peak),
        history.len().max(1),
        history.iter().enumerate().map(bar).collect::<String>(),
        duration(history.iter().map(|step| step.seconds as f64).sum())
    )
}

fn workers(status: &Status) -> String {
    let rows = status.workers.iter().map(|worker| {
        let silence = worker.seconds_since_contact;
        [
            worker.name.clone(),
            silence.map_or("before the start".into(), |seconds| duration(seconds as f64) + " ago"),
            grouped(worker.leased),
            grouped(worker.results),
            grouped(worker.inspected),
            grouped(worker.rejected),
            grouped(worker.mismatches),
        ]
    });
    let heads = ["Name", "Heard", "Leased", "Results", "Inspected", "Rejected", "Mismatches"];
    format!("<h2>Workers</h2>\n{}", table("workers", heads, rows))
}

fn hits(status: &Status) -> String {
    let rows = status.hits.iter().map(|hit| [hit.unit.clone(), hit.polynomial.clone()]);
    let note = shortened("latest", status.hits.len(), status.polynomials.hits);
    format!("<h2>Hits</h2>\n{note}{}", table("hits", ["Unit", "Polynomial"], rows))
}

fn refusals(status: &Status) -> String {
    if status.refused.is_empty() {
        return String::new();
    }
    let rows = status.refused.iter().map(|unit| [unit.name.clone(), unit.cause.clone()]);
    let note = shortened("first", status.refused.len(), status.units.refused);
    format!("<h2>Refused units</h2>\n{note}{}", table("refused", ["Unit", "Cause"], rows))
}

fn shortened(which: &str, shown: usize, all: u64) -> String {
    let note = || format!("<p class=\"note\">The {which} {shown} of {}.</p>\n", grouped(all));
    if all > shown as u64 { note() } else { String::new() }
}

/// Every cell is taken as text.
fn table<const N: usize>(
    id: &str,
    heads: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let cell = |text: String| format!("<td>{}</td>", escape(text));
    let rows: String = rows.map(|row| format!("<tr>{}</tr>\n", row.map(cell).concat())).collect();
    if rows.is_empty() {
        return "<p class=\"note\">None yet.</p>\n".into();
    }
    let heads = heads.map(|head| format!("<th>{head}</th>")).concat();
    format!("<div class=\"scroll\"><table id=\"{id}\"><tr>{heads}</tr>\n{rows}</table></div>\n")
}

//! Writing metrics in Prometheus' text format.

use std::fmt::Write;

pub(crate) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Formats the labels of a sample, with their values escaped.
pub(crate) fn labels<const N: usize>(pairs: [(&str, &str); N]) -> String {
    let escaped =
        |value: &str| value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
    let pairs = pairs.map(|(key, value)| format!(r#"{key}="{}""#, escaped(value)));
    format!("{{{}}}", pairs.join(","))
}

/// A page of metrics whose names share a prefix.
pub(crate) struct Metrics {
    prefix: &'static str,
    pub text: String,
}

impl Metrics {
    /// Starts a page with the metric `PREFIX_info`, which gives the program's version.
    pub fn new(prefix: &'static str) -> Self {
        let mut metrics = Self { prefix, text: String::new() };
        let version = labels([("version", env!("CARGO_PKG_VERSION"))]);
        metrics.family("info", "The program's version.", [(version, 1.0)]);
        metrics
    }

    /// Adds a metric. Each sample is a pair of [`labels`] and a value. The metric is a counter if
    /// its name ends in `_total`, and otherwise a gauge.
    pub fn family(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (String, f64)>,
    ) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let name = format!("{}_{name}", self.prefix);
        writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}").ok();
        for (labels, value) in samples {
            writeln!(self.text, "{name}{labels} {value}").ok();
        }
    }

    pub fn single(&mut self, name: &str, help: &str, value: f64) {
        self.family(name, help, [(String::new(), value)]);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_label_stays_text() {
        let labels = super::labels([("name", "a\"} 1\n\\"), ("number", "7")]);
        assert_eq!(labels, r#"{name="a\"} 1\n\\",number="7"}"#);
    }
}

//! A kind of unit, and the list of kinds that a program knows.

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;

use super::{Checksum, Counters, HITS, InvalidResult, Outcome, Unit, UnitContent, UnitError};
use crate::device::GpuProgram;

/// The kind that is assumed for an upload or a stored file that names no kind.
pub(crate) const DEFAULT_KIND: &str = "getdecics";

/// One kind of unit, with its own file formats and its own search.
pub(crate) trait Kind: Sync {
    /// The name that stored and sent formats use.
    fn name(&self) -> &'static str;

    /// The measure of the kind's work, as a plural such as `points`. Work of two kinds cannot be added.
    fn work_name(&self) -> &'static str;

    /// Whether its work is the number of polynomials inspected, which statuses show as `inspected`.
    fn counts_polynomials(&self) -> bool {
        false
    }

    /// The names of the [`Counters`] of its results. They are keys in JSON, and must include [`HITS`].
    fn counter_names(&self) -> &'static [&'static str] {
        &[HITS]
    }

    /// Whether `text`, a file without its leading blank space, is meant to be a unit of this kind.
    fn recognises(&self, text: &str) -> bool;

    /// Reads a unit file, which is given without its byte order mark.
    fn parse(&self, text: &str, sha256: Checksum) -> Result<Arc<dyn UnitContent>, UnitError>;

    /// Reads what [`Outcome::report`] wrote, and checks that its parts and its checksum agree.
    fn read_report(&self, json: &str) -> Result<Outcome, InvalidResult>;

    /// Checks that a result file has all its lines, without searching.
    fn check_result_file(&self, text: &str) -> anyhow::Result<()>;

    /// The outcome that a result file states, if this kind's result files name their units' checksums.
    /// The file must have passed [`Kind::check_result_file`]. The outcome may still be false.
    fn read_result_file(&self, _text: &str) -> Option<Outcome> {
        None
    }

    /// Built-in units with known results.
    fn known_units(&self, set: KnownSet) -> &'static [KnownUnit];

    /// The kernels that its batches call. A kind with none runs only on the host.
    fn gpu_program(&self) -> Option<&'static GpuProgram>;
}

impl fmt::Debug for dyn Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// The kinds that a program knows. A file belongs to the first that recognises it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kinds(pub &'static [&'static dyn Kind]);

impl Kinds {
    pub fn iter(self) -> impl Iterator<Item = &'static dyn Kind> {
        self.0.iter().copied()
    }

    pub fn named(self, name: &str) -> Option<&'static dyn Kind> {
        self.iter().find(|kind| kind.name() == name)
    }

    /// Every counter of these kinds, at 0.
    pub fn zero_counters(self) -> Counters {
        self.iter().flat_map(Kind::counter_names).map(|&name| (name, 0)).collect()
    }

    /// Reads the content of a unit file of any of these kinds.
    pub fn parse(self, bytes: &[u8]) -> Result<Unit, UnitError> {
        if bytes.len() > Unit::MAX_BYTES {
            return Err(UnitError::after(&[], Unit::too_large()));
        }
        let text = str::from_utf8(bytes).map_err(|error| {
            UnitError::after(&bytes[..error.valid_up_to()], "the file is not ASCII or UTF-8 text")
        })?;
        let text = text.trim_start_matches('\u{feff}');
        let kind = (self.iter().find(|kind| kind.recognises(text.trim_start())))
            .ok_or_else(|| UnitError::after(&[], "the file is no unit of a known kind"))?;
        let sha256 = Checksum::of(bytes);
        Ok(Unit::new(kind, sha256, kind.parse(text, sha256)?))
    }

    /// Reads a report of any of these kinds; see [`Kind::read_report`].
    pub fn read_report(self, json: &str) -> Result<Outcome, InvalidResult> {
        #[derive(Deserialize)]
        struct Named {
            kind: Option<String>,
        }
        let Named { kind } = serde_json::from_str(json)?;
        let name = kind.as_deref().unwrap_or(DEFAULT_KIND);
        let unknown = || InvalidResult::Unreadable(format!("its kind {name:?} is unknown here"));
        self.named(name).ok_or_else(unknown)?.read_report(json)
    }
}

/// The sets of built-in units that a kind has, each for one purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KnownSet {
    /// The test that a device takes before any work. It should take a few milliseconds.
    DeviceTest,
    /// Small units, which even the reference searches in seconds.
    Samples,
    /// Units of the usual size, for measuring speed.
    Benchmark,
}

/// A built-in unit and its result file.
#[derive(Clone, Copy)]
pub(crate) struct KnownUnit {
    pub name: &'static str,
    pub text: &'static str,
    pub result: &'static str,
}

/// The [`KnownUnit`]s with these names in a folder of `assets`.
macro_rules! known_units {
    ($folder:literal: $($name:literal),+ $(,)?) => {
        [$($crate::work::KnownUnit {
            name: $name,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/", $folder, "/", $name, ".dat")),
            result: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/", $folder, "/", $name, ".out")),
        }),+]
    };
}
pub(crate) use known_units;

impl KnownUnit {
    pub fn unit(&self, kind: &'static dyn Kind) -> Arc<Unit> {
        let sha256 = Checksum::of(self.text.as_bytes());
        let content = kind.parse(self.text, sha256).expect("a built-in unit is valid");
        Arc::new(Unit::new(kind, sha256, content))
    }
}

/// Whether two result files agree in all but their spacing and their times.
pub(crate) fn same_result(ours: &str, known: &str) -> bool {
    fn lines(text: &str) -> impl Iterator<Item = &str> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        lines.filter(|line| !line.is_empty() && !line.contains("Elapsed Time"))
    }
    lines(ours).eq(lines(known))
}

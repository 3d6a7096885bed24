//! The known-answer test that a device takes before it is given work.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::device::Fault;
use crate::kinds::getdecics::sieve::{Findings, Search, WrongAnswer};
use crate::kinds::getdecics::unit::Unit;

/// A built-in unit, and GetDecics' result for it.
#[derive(Clone, Copy)]
pub(crate) struct KnownUnit {
    pub name: &'static str,
    pub text: &'static str,
    pub result: &'static str,
}

/// The [`KnownUnit`]s with these names in a folder of `assets`.
macro_rules! known_units {
    ($folder:literal: $($name:literal),+ $(,)?) => {
        [$($crate::engine::KnownUnit {
            name: $name,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/", $folder, "/", $name, ".dat")),
            result: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/", $folder, "/", $name, ".out")),
        }),+]
    };
}
pub(crate) use known_units;

impl KnownUnit {
    pub fn unit(&self) -> Arc<Unit> {
        Arc::new(Unit::parse(self.text.as_bytes()).expect("a built-in unit is valid"))
    }
}

/// Whether two result files agree in all but their times.
pub(crate) fn same_result(ours: &str, known: &str) -> bool {
    fn lines(text: &str) -> impl Iterator<Item = &str> {
        text.lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.contains("Elapsed Time"))
    }
    lines(ours).eq(lines(known))
}

/// Enough pattern primes to use each stage, and few enough that their tables cost nothing.
pub(super) const DEPTH: u32 = 4;

/// One real K and one imaginary, each with hits.
static TESTS: LazyLock<[(KnownUnit, Search); 2]> = LazyLock::new(|| {
    known_units!("units": "real_tiny", "imaginary_tiny")
        .map(|known| (known, Search::new(known.unit())))
});

pub(super) fn test(
    mut search_all: impl FnMut(&Search) -> Result<Findings, Fault>,
) -> Result<(), Fault> {
    let failed = |how: &str| WrongAnswer(format!("in its known-answer test, {how}")).into();
    for (known, search) in &*TESTS {
        let findings = search_all(search).map_err(|fault| match fault {
            Fault::Wrong(WrongAnswer(how)) => failed(&how),
            Fault::Driver(_) => fault,
        })?;
        let result = findings.into_outcome(search.unit.field).result_file(Duration::ZERO);
        if !same_result(&result, known.result) {
            return Err(failed("it gave another result"));
        }
    }
    Ok(())
}

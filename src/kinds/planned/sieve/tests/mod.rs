//! Holds each stage of the plane sieve to a plainer one, and the plainest to PARI.

mod devices;
mod fields;
mod searches;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::prepare;
use crate::device::Isa;
use crate::kinds::planned::family::{Family, Scale};
use crate::kinds::planned::subfield::Subfield;
use crate::kinds::planned::unit::PlannedUnit;
use crate::math::Quintic;
use crate::work::{Profile, Record, Resources, Search, Slice, Target};

pub(super) fn family(radicand: i64, norm: &str, thousandths: u32) -> Family {
    let (subfield, norm) = (Subfield::new(radicand).unwrap(), norm.parse().unwrap());
    Family { subfield, norm, scale: Scale(thousandths) }
}

fn prepared(family: &Family, part: u32, parts: u32) -> Arc<dyn Search> {
    prepare(Arc::new(PlannedUnit::new(family.clone(), part, parts)))
}

/// Searches a slice on the host, with every batch audited.
fn search(search: &Arc<dyn Search>, mut slice: Slice, target: Target) -> BTreeSet<Quintic> {
    let (resources, mut found) = (Resources::new(0), BTreeSet::new());
    while !slice.is_empty() {
        let mut batch = search.clone().new_batch(target, &resources);
        let stop = batch.fill(&slice);
        assert!(slice.start < stop && stop <= slice.end);
        slice.start = stop;
        batch.close(0.0);
        batch.run_on_host();
        let records = batch.verify(true, &mut Profile::default()).unwrap().records;
        found.extend(records.into_iter().map(|[g @ .., _, _]: Record| Quintic::from(g)));
    }
    found
}

fn search_whole(family: &Family, target: Target) -> BTreeSet<Quintic> {
    let whole = prepared(family, 0, 1);
    search(&whole, whole.whole(), target)
}

fn fastest() -> Target {
    Target::Cpu(Isa::fastest())
}

//! A whole search on the calling thread, for small units.

use super::{Batch, BatchView, Capacity, Findings, Harvest, Isa, Search, WrongAnswer};

/// Has `sieve` answer each batch with at most `depth` pattern primes, and settles the answers.
pub(crate) fn search_all<E: From<WrongAnswer>>(
    search: &Search,
    capacity: Capacity,
    depth: u32,
    mut sieve: impl FnMut(BatchView) -> Result<Harvest, E>,
) -> Result<Findings, E> {
    let (mut rest, mut findings) = (search.layout.whole(), Findings::default());
    let mut batch = Batch { depth: depth.min(search.plan.pattern_count), ..Batch::default() };
    while !rest.is_empty() {
        batch.clear();
        rest.start = batch.list(search, &rest, capacity, Isa::fastest());
        batch.plant_canary();
        if !batch.bundles.is_empty() {
            let mut harvest = sieve(batch.view(&search.plan))?;
            findings.join(&batch.settle(search, &mut harvest, Isa::fastest())?);
            batch.audit(search, &harvest, 0, Isa::fastest())?;
        }
    }
    Ok(findings)
}

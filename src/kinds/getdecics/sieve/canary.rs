//! A polynomial that must survive, planted at the end of every batch.
//!
//! Nearly every bundle has no survivor, so the audit would seldom notice a device that loses them.
//! The canary is g = x⁵ + a1·x⁴ + a2·x³, whose discriminant is 0 at every prime.

use bytemuck::Zeroable;

use super::batch::{Bundle, PairRecord, Point, RowBatch, SieveOutput};
use super::region::OPEN;
use crate::device::WrongAnswer;

impl RowBatch {
    /// Ends the listing. A batch with no bundle stays empty.
    pub fn plant_canary(&mut self) {
        let Some(&PairRecord { a1, a2, .. }) = self.pairs.last() else { return };
        let (branch, first_triple) = (self.branch_number([a1, a2]), self.triples.len() as u32);
        let only_zero = [0.0, 0.0, 0.25, 0.25];
        self.bundles.push(Bundle {
            a1,
            a2,
            branch,
            rows: 1,
            triples: 1,
            first_triple: if self.is_listed_on_device { self.triple_room } else { first_triple },
            reach: 2.0,
            s4_radius: 1e9,
            half_traces: [1e18; 6],
            discs: [only_zero, OPEN],
            bands: [OPEN; 4],
            inverse_ring: OPEN,
            ..Bundle::zeroed()
        });
        self.triples.extend((!self.is_listed_on_device).then_some([0, 0]));
        self.volumes.push(1);
    }

    /// Takes the canary out of `output`, where it must be.
    pub(super) fn recover_canary(&self, output: &mut SieveOutput) -> Result<(), WrongAnswer> {
        if self.volumes.len() == self.pairs.len() {
            return Ok(());
        }
        let canary = Point { bundle: self.pairs.len() as u32, a3: [0, 0], a4: [0, 0] };
        let place = output.survivors.iter().position(|point| *point == canary);
        WrongAnswer::unless(
            place.map(|place| output.survivors.swap_remove(place)).is_some(),
            "it lost a survivor",
        )?;
        output.borderline.retain(|point| *point != canary);
        output.tallies.pop();
        output.after_patterns = output.after_patterns.saturating_sub(1);
        Ok(())
    }
}

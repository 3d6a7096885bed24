//! A polynomial that must survive, planted at the end of every batch.
//!
//! Nearly every bundle has no survivor, so the audit would seldom notice a device that loses them.
//! The canary is g = x⁵ + a1·x⁴ + a2·x³, whose discriminant is 0 at every prime.

use bytemuck::Zeroable;

use super::batch::{Bundle, Point, RowBatch, SieveOutput};
use super::region::OPEN;
use crate::device::WrongAnswer;

impl RowBatch {
    /// Ends the listing. A batch with no bundle stays empty.
    pub fn plant_canary(&mut self) {
        let Some(last) = self.bundles.last() else { return };
        let only_zero = [0.0, 0.0, 0.25, 0.25];
        self.bundles.push(Bundle {
            a1: last.a1,
            a2: last.a2,
            branch: last.branch,
            rows: 1,
            first_row: last.first_row + last.rows,
            triples: 1,
            first_triple: self.triples.len() as u32,
            volume: 1,
            reach: 2.0,
            s4_radius: 1e9,
            half_traces: [1e18; 6],
            discs: [only_zero, OPEN],
            bands: [OPEN; 4],
            inverse_ring: OPEN,
            ..Bundle::zeroed()
        });
        self.triples.push([0, 0]);
    }

    /// Takes the canary out of `output`, where it must be.
    pub(super) fn recover_canary(&self, output: &mut SieveOutput) -> Result<(), WrongAnswer> {
        let Some(bundle) = self.bundles.get(self.origins.len()) else { return Ok(()) };
        let canary =
            Point { bundle: self.origins.len() as u32, triple: bundle.first_triple, a4: [0, 0] };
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

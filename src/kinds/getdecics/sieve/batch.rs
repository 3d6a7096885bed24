//! What the host gives a device, and what comes back. `assets/kernels/records.cl` has the same
//! records.

use std::collections::HashMap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::Parameters;
use super::cuts::{Band, Disc};
use crate::kinds::getdecics::search::A3A4Bounds;
use crate::math::{Element, Quintic};

/// Triples with the same a1, a2 and a5, and the rows of a4 to search with each of them.
///
/// a4 is written m11·(p + q·τ), where τ² = ±1, so p grows by 1 along a row and q is fixed on it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Bundle {
    pub a1: [i32; 2],
    pub a2: [i32; 2],
    pub a5: [i32; 2],
    /// The a4 of the first row with 0 ≤ x < m11.
    pub corner: [i32; 2],
    pub rows: u32,
    /// The sum of `rows` over the earlier bundles of the batch.
    pub first_row: u32,
    pub triples: u32,
    pub first_triple: u32,
    /// Its index in [`RowBatch::branches`].
    pub branch: u32,
    /// The points in the box round its rows, for all its triples.
    pub volume: u32,
    /// At least 2 more than any |p| or |q|.
    pub reach: f32,
    /// The radius of the disc that T2(s4) allows.
    pub s4_radius: f32,
    /// Half of γ(4) … γ(9).
    pub half_traces: [f32; 6],
    /// The weights of a3's two parts in the middle of the ring that γ(−2) allows.
    pub inverse_weights: [f32; 2],
    /// The conditions that do not depend on a3.
    pub discs: [Disc<f32>; 2],
    pub bands: [Band<f32>; 4],
    /// The slope, the curvature and the inner and outer width of that ring.
    pub inverse_ring: [f32; 4],
}

impl Bundle {
    pub fn triple_range(&self) -> Range<usize> {
        self.first_triple as usize..(self.first_triple + self.triples) as usize
    }

    pub fn quintic(&self, a3: [i32; 2], a4: [i32; 2]) -> Quintic {
        let element = |[x, y]: [i32; 2]| Element::new(x, y);
        Quintic([element(self.a1), element(self.a2), element(a3), element(a4), element(self.a5)])
    }
}

/// What only the host needs to know of a bundle.
#[derive(Clone, Copy, Debug)]
pub(super) struct Origin {
    pub vector: u32,
    pub bounds: A3A4Bounds,
}

/// Slices of one search, listed for a device.
#[derive(Debug, Default)]
pub(crate) struct RowBatch {
    pub bundles: Vec<Bundle>,
    /// The a3 of each triple.
    pub triples: Vec<[i32; 2]>,
    /// The values that a1 and a2 take together.
    pub branches: Vec<[[i32; 2]; 2]>,
    /// How many of the parameters's pattern primes to use.
    pub depth: u32,
    /// The sum of the bundles' volumes.
    pub volume: u64,
    pub(super) origins: Vec<Origin>,
    /// Those of the bundles, where they are quick to go through.
    pub(super) volumes: Vec<u32>,
    pub(super) branch_numbers: HashMap<[[i32; 2]; 2], u32>,
}

/// The part of a [`RowBatch`] that a device sees.
#[derive(Clone, Copy)]
pub(crate) struct BatchView<'a> {
    pub parameters: &'a Parameters,
    pub bundles: &'a [Bundle],
    pub triples: &'a [[i32; 2]],
    pub branches: &'a [[[i32; 2]; 2]],
    pub depth: u32,
}

impl RowBatch {
    /// Empties the batch and keeps its memory.
    pub fn clear(&mut self) {
        self.bundles.clear();
        self.triples.clear();
        self.branches.clear();
        self.origins.clear();
        self.volumes.clear();
        self.branch_numbers.clear();
        self.volume = 0;
    }

    /// The bundles before the canary.
    pub fn listed_bundles(&self) -> u32 {
        self.origins.len() as u32
    }

    pub fn view<'a>(&'a self, parameters: &'a Parameters) -> BatchView<'a> {
        let Self { bundles, triples, branches, depth, .. } = self;
        BatchView { parameters, bundles, triples, branches, depth: *depth }
    }
}

/// One polynomial of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Point {
    pub bundle: u32,
    pub triple: u32,
    pub a4: [i32; 2],
}

/// A device's counts for one bundle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Tally {
    /// Points that are candidates whatever the rounding.
    pub sure: u32,
    /// Points too near a bound to tell.
    pub borderline: u32,
    /// Tests of one point at one confirming prime. It depends on every symbol that the sieve
    /// used, so the audit sees faults in bundles that have no survivor.
    pub tests: u32,
    pub survivors: u32,
}

/// A device's answer to a batch.
#[derive(Clone, Debug, Default)]
pub(crate) struct SieveOutput {
    /// One for each bundle.
    pub tallies: Vec<Tally>,
    pub borderline: Vec<Point>,
    /// The sure and the borderline points that no prime ruled out.
    pub survivors: Vec<Point>,
    /// How many points the first stage passed.
    pub after_patterns: u64,
}

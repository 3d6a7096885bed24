//! What the host gives a device, and what comes back. `assets/kernels/getdecics/records.cl`
//! has the same records.

use std::collections::HashMap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::kinds::getdecics::search::{A3A4Bounds, Pair};
use crate::math::{Element, Quintic};

/// `[at, slope, inner, outer]`: |p − at − slope·q| is at most a half-width.
pub(super) type Band<T> = [T; 4];
/// `[p, q, inner, outer]`: the squared distance from that centre is at most a squared radius.
pub(super) type Disc<T> = [T; 4];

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
    pub triples: u32,
    pub first_triple: u32,
    /// The index of its a1 and a2 in [`RowBatch::branches`].
    pub branch: u32,
    pub padding: [u32; 2],
    /// A bound that is at least 2 more than any |p| or |q|.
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
}

/// The pair that a bundle belongs to, with its exact bounds.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct PairRecord {
    pub bounds: A3A4Bounds,
    pub a1: [i32; 2],
    pub a2: [i32; 2],
    pub a5: [i32; 2],
    /// The index of its vector in the unit.
    pub vector: u32,
    /// The other fields serve only a GPU that lists the pair's triples itself.
    pub branch: u32,
    pub c3: [i32; 2],
    pub c4: [i32; 2],
    /// Where in the list of a3 its triples go, and how many of them have room there.
    pub first_triple: u32,
    pub room: u32,
    /// The radius of the disc that T2(s4) allows.
    pub s4_radius: f32,
    pub padding: u32,
}

impl PairRecord {
    #[inline(always)]
    pub(super) fn of(pair: &Pair) -> Self {
        let [a1, a2, _, _, a5] = pair.g.0.map(|a| [a.x, a.y]);
        Self { bounds: *pair.bounds, a1, a2, a5, vector: pair.vector, ..Self::zeroed() }
    }

    pub(super) fn quintic(&self, a3: [i32; 2], a4: [i32; 2]) -> Quintic {
        let element = |[x, y]: [i32; 2]| Element::new(x, y);
        Quintic([element(self.a1), element(self.a2), element(a3), element(a4), element(self.a5)])
    }
}

/// Slices of one search, listed for a device.
#[derive(Debug, Default)]
pub(crate) struct RowBatch {
    /// Whether the device makes the bundles, one of each whole pair. If so, `bundles` holds only
    /// the canary, and `triples` nothing.
    pub is_listed_on_device: bool,
    /// The pair of each bundle but the canary.
    pub pairs: Vec<PairRecord>,
    pub bundles: Vec<Bundle>,
    /// The a3 of each triple.
    pub triples: Vec<[i32; 2]>,
    /// The room that the pairs' triples take on the device, if it lists them.
    pub triple_room: u32,
    /// The values that a1 and a2 take together.
    pub branches: Vec<[[i32; 2]; 2]>,
    /// For each bundle, a bound on the number of its points.
    pub volumes: Vec<u32>,
    /// How many of the pattern primes to use.
    pub depth: u32,
    /// The points in the boxes round all the rows, the rows and the triples. They are estimates if
    /// the device lists the batch.
    pub volume: u64,
    pub(super) rows: u64,
    pub triple_count: f32,
    pub(super) branch_numbers: HashMap<[[i32; 2]; 2], u32>,
}

impl RowBatch {
    /// Empties the batch and keeps its memory.
    pub fn clear(&mut self) {
        self.pairs.clear();
        self.bundles.clear();
        self.triples.clear();
        self.branches.clear();
        self.volumes.clear();
        self.branch_numbers.clear();
        (self.volume, self.rows, self.triple_count, self.triple_room) = (0, 0, 0.0, 0);
        self.is_listed_on_device = false;
    }

    pub(super) fn quintic(&self, point: &Point) -> Quintic {
        self.pairs[point.bundle as usize].quintic(point.a3, point.a4)
    }

    /// The components of a point's a1 … a5. The point may be the canary.
    #[inline(always)]
    pub(super) fn components(&self, point: &Point) -> [[i32; 2]; 5] {
        let [a1, a2, a5] = match self.pairs.get(point.bundle as usize) {
            Some(pair) => [pair.a1, pair.a2, pair.a5],
            None => {
                self.bundles.last().map_or([[0; 2]; 3], |canary| [canary.a1, canary.a2, canary.a5])
            }
        };
        [a1, a2, point.a3, point.a4, a5]
    }

    #[inline(always)]
    pub(super) fn branch_number(&mut self, branch: [[i32; 2]; 2]) -> u32 {
        // A vector has few values of a2 as a rule, so most lookups end here.
        let mut recent = self.branches.iter().enumerate().rev().take(4);
        if let Some((number, _)) = recent.find(|(_, known)| **known == branch) {
            return number as u32;
        }
        *self.branch_numbers.entry(branch).or_insert_with(|| {
            self.branches.push(branch);
            self.branches.len() as u32 - 1
        })
    }
}

/// One polynomial of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Point {
    pub bundle: u32,
    pub a3: [i32; 2],
    pub a4: [i32; 2],
}

/// A device's counts for one bundle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Tally {
    /// The points that are candidates whatever the rounding.
    pub sure: u32,
    /// The points that are too near a bound for the device to tell.
    pub borderline: u32,
    /// The number of tests of one point at one confirming prime. It depends on every symbol that
    /// the sieve used, so the audit sees faults in bundles that have no survivor.
    pub tests: u32,
    pub survivors: u32,
}

impl Tally {
    /// A GPU puts this in `sure` for a pair that it leaves to the host, because it cannot tell
    /// whether one of its a3 is admitted.
    pub const LEFT_TO_HOST: u32 = u32::MAX;
}

/// A device's answer to a batch.
#[derive(Clone, Debug, Default)]
pub(crate) struct SieveOutput {
    /// A tally for each bundle.
    pub tallies: Vec<Tally>,
    pub borderline: Vec<Point>,
    /// The sure and the borderline points that no prime ruled out.
    pub survivors: Vec<Point>,
    /// How many points the first stage passed.
    pub after_patterns: u64,
}

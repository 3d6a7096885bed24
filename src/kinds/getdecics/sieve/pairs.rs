//! Lists whole pairs for a GPU, which finds their triples and makes their bundles itself.
//!
//! That leaves the host only the bounds of each a5, which need double precision. A pair that is
//! cut, or too large for one bundle, is listed by the host as for a CPU.

use std::f32::consts::PI;
use std::ops::ControlFlow;

use bytemuck::Zeroable;

use super::batch::{PairRecord, RowBatch};
use super::{Capacity, MAX_BUNDLE_POINTS, RowSearch};
use crate::device::lanes::{Lanes, prefetch};
use crate::device::{Isa, with_lanes};
use crate::kinds::getdecics::search::{A5_AT_ONCE, BoundsPack, Pair};
use crate::kinds::getdecics::unit::DecicUnit;
use crate::math::Element;
use crate::work::{Position, Slice};

/// One thread of the GPU lists a pair, so the box round its a3 is held to this many points.
const MAX_ROOM: u32 = 4096;
/// The share of the disc of a3 that the other conditions leave, in real units.
const FILL_OF_A3: f32 = 0.6;
/// A batch outgrows a core's caches, so the place of a record is fetched this many records early.
/// On a Xeon that lets two threads feed a GPU 10 to 20% faster. The exact number matters little.
const RECORDS_AHEAD: usize = 32;

impl RowBatch {
    /// Lists `slice` for a GPU, and says where it stopped. A batch holds either whole pairs, up to
    /// the first capacity, or the host's bundles, up to the second.
    pub fn list_for_gpu(
        &mut self,
        search: &RowSearch,
        slice: &Slice,
        [pairs, bundles]: [Capacity; 2],
    ) -> Position {
        let mut rest = slice.clone();
        if self.pairs.is_empty() && rest.start != Position::before(rest.start.item) {
            // The batch ends with this pair, so that the next one can be of whole pairs again.
            rest.end = rest.end.min(Position::before(rest.start.item + 1));
        } else if self.bundles.is_empty() {
            rest.start = self.list_pairs(search, slice, pairs);
        }
        if self.is_listed_on_device || rest.is_empty() {
            return rest.start;
        }
        self.list(search, &rest, bundles, Isa::fastest())
    }

    /// Lists the whole pairs at the start of `slice`, until the batch is full or a pair is too
    /// large, and says where it stopped. `capacity.triples` bounds the room for their triples.
    pub(super) fn list_pairs(
        &mut self,
        search: &RowSearch,
        slice: &Slice,
        capacity: Capacity,
    ) -> Position {
        let whole_pairs = slice.start..Position::before(slice.end.item);
        if slice.start != Position::before(slice.start.item) || whole_pairs.is_empty() {
            return slice.start;
        }
        let (unit, scales) = (&*search.unit, Scales::new(&search.unit));
        let stop = with_lanes!(Isa::fastest(), lanes => lanes.run(#[inline(always)] || {
            search.layout.walk_packs(
                unit,
                &whole_pairs,
                #[inline(always)] |pack| Extents::new(pack, &scales),
                #[inline(always)] |pair, extents, k| {
                    if let Some(later) = self.pairs.spare_capacity_mut().get(RECORDS_AHEAD) {
                        prefetch(later);
                    }
                    self.add_pair(unit, &pair, (extents, k), capacity)
                },
            )
        }));
        self.is_listed_on_device = !self.pairs.is_empty();
        stop.break_value().unwrap_or(whole_pairs.end)
    }

    #[inline(always)]
    fn add_pair(
        &mut self,
        unit: &DecicUnit,
        pair: &Pair,
        (extents, k): (&Extents, usize),
        capacity: Capacity,
    ) -> ControlFlow<Position> {
        let (room, most_points) = (extents.room[k], extents.most_points[k]);
        let first_triple = self.triple_room;
        if room > MAX_ROOM
            || most_points as usize > MAX_BUNDLE_POINTS
            || self.pairs.len() + 1 >= capacity.bundles
            || (first_triple + room) as usize >= capacity.triples
            || self.volume >= capacity.volume
        {
            return ControlFlow::Break(Position::before(pair.number));
        }
        let parts = |a: Element| [a.x, a.y];
        let ([a1, a2, _, _, a5], vector) = (pair.g.0, &unit.vectors[pair.vector as usize]);
        let branch = self.branch_number([parts(a1), parts(a2)]);
        // The record is filled in where it lies, since copying what was just written is slow.
        self.pairs.push(PairRecord::zeroed());
        let record = self.pairs.last_mut().expect("one was just added");
        (record.bounds, record.vector, record.branch) = (*pair.bounds, pair.vector, branch);
        (record.a1, record.a2, record.a5) = (parts(a1), parts(a2), parts(a5));
        (record.c3, record.c4) = (parts(vector.c3), parts(vector.c4));
        (record.first_triple, record.room) = (first_triple, room);
        record.s4_radius = extents.s4_radius[k];
        self.volumes.push(most_points);
        self.triple_room += room;
        self.triple_count += extents.triples[k];
        self.volume += u64::from(extents.volume[k]) + 1;
        ControlFlow::Continue(())
    }
}

/// How large the pairs of each a5 in a pack are. The whole numbers stop at 2²³.
#[derive(Default)]
struct Extents {
    /// Bounds on the number of a pair's triples and of its points.
    room: [u32; A5_AT_ONCE],
    most_points: [u32; A5_AT_ONCE],
    /// Estimates of the same.
    triples: [f32; A5_AT_ONCE],
    volume: [u32; A5_AT_ONCE],
    s4_radius: [f32; A5_AT_ONCE],
}

impl Extents {
    #[inline(always)]
    fn new(pack: &BoundsPack, scales: &Scales) -> Self {
        let mut all = Self::default();
        for k in 0..A5_AT_ONCE {
            // |Tr s3| and √d·|y(s3)| are at most this. Each 2.01 below allows for rounding.
            let s3 = (2.0 * pack.t2_s3[k] as f32).sqrt();
            let room = count(2.01 * s3 * scales.a3_columns) * count(2.01 * s3 * scales.a3_rows);
            let s4_radius = ((pack.t2_s4[k] as f64 / 32.0).sqrt() * scales.per_step) as f32;
            let first = (pack.a4[0][k] * scales.per_step) as f32;
            let second = (pack.a4[1][k] * scales.per_step) as f32;
            let size = (first + second) / 2.0;
            // The margins of the cuts, which are far below 10⁻³ of the size, widen the box round a4.
            let width = 2.0 * s4_radius.min(first).min(second) + 1e-3 * size;
            let height = 2.0 * s4_radius.min(size) + 1e-3 * size;
            let per_triple = count(width + 1.0) * count(height * scales.a4_rows + 1.0);
            let triples = FILL_OF_A3 * PI * s3 * s3 * scales.a3_columns * scales.a3_rows;
            (all.room[k], all.most_points[k]) = (capped(room), capped(room * per_triple));
            all.volume[k] = capped(triples * width * height * scales.a4_rows);
            (all.triples[k], all.s4_radius[k]) = (triples, s4_radius);
        }
        all
    }
}

/// The nearest whole number, or 2²³ if that is less. A cast saturates, and so is not vectorised.
#[inline(always)]
fn capped(value: f32) -> u32 {
    const CAP: f32 = (1 << 23) as f32;
    (value.min(CAP) + CAP).to_bits().wrapping_sub(CAP.to_bits())
}

/// The most whole numbers in an interval of this length, if that is below 2²².
#[inline(always)]
fn count(length: f32) -> f32 {
    (length + 1.0).floor()
}

/// The constants of K and M that turn bounds into numbers of rows and columns.
struct Scales {
    /// 1/m11.
    per_step: f64,
    /// The columns of a3 for each unit of Tr s3, and its rows for each unit of √d·y(s3).
    a3_columns: f32,
    a3_rows: f32,
    /// The rows of a4 for each unit of q.
    a4_rows: f32,
}

impl Scales {
    fn new(unit: &DecicUnit) -> Self {
        let (m11, m22) = (unit.modulus.m11 as f32, unit.modulus.m22 as f32);
        let root_d = (unit.field.d() as f32).sqrt();
        Self {
            per_step: 1.0 / f64::from(unit.modulus.m11),
            a3_columns: 1.0 / (6.0 * m11),
            a3_rows: 1.0 / (3.0 * root_d * m22),
            a4_rows: 2.0 * m11 / (root_d * m22),
        }
    }
}

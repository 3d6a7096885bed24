//! Listing the triples of a slice, exactly, and grouping them into bundles.

use std::ops::{ControlFlow, Range};

use bytemuck::Zeroable;

use super::Search;
use super::batch::{Batch, Bundle, Origin};
use super::region::{Frame, Region};
use crate::algebra::{Element, Field};
use crate::search::{Coset, Pair, Place, Slice};

/// More triples in a bundle share more set-up, but make a GPU's threads less even.
const MAX_BUNDLE_TRIPLES: u64 = 64;
/// A bundle is the least that can be audited or run again, so it is kept to about this volume.
const BUNDLE_VOLUME: u64 = 1 << 16;
/// The volume of any bundle. A single row has under C²/2 points.
pub(crate) const MAX_BUNDLE_POINTS: usize = 1 << 21;

/// When a batch is full.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capacity {
    /// Never passed. At least 2.
    pub bundles: usize,
    /// Never passed. At least 65.
    pub triples: usize,
    /// Passed by one bundle at most.
    pub volume: u64,
}

impl Batch {
    /// Lists `slice` until the batch is full, and says where it stopped.
    pub fn list(&mut self, search: &Search, slice: &Slice, capacity: Capacity) -> Place {
        let mut lister = Lister { search, slice, capacity, frame: Frame::new(&search.unit) };
        let stop = search.layout.walk(&search.unit, slice, |pair| lister.list_pair(&pair, self));
        stop.break_value().map_or(slice.end, |stop| stop.max(slice.start))
    }

    fn is_full(&self, capacity: Capacity) -> bool {
        // One bundle and one triple are left for the canary.
        self.bundles.len() + 1 >= capacity.bundles
            || self.triples.len() + MAX_BUNDLE_TRIPLES as usize >= capacity.triples
            || self.volume >= capacity.volume
    }

    fn branch_number(&mut self, branch: [[i32; 2]; 2]) -> u32 {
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

/// The conditions on a3, in 64 bits. Within its disc, s3 is below 2¹⁹ and a3 below 2²³.
struct TripleTest<'a> {
    field: Field,
    pair: &'a Pair<'a>,
    /// s3 + 3·a3.
    s3_base: Element<i64>,
    /// Within this |Tr a3|/2 + |y|·√d/2, both sizes of a3 are surely allowed.
    safe_size: f64,
    half_root_d: f64,
}

impl<'a> TripleTest<'a> {
    fn new(field: Field, pair: &'a Pair<'a>) -> Self {
        let [a1, a2] = [0, 1].map(|k| pair.g.0[k].widen::<i64>());
        Self {
            field,
            pair,
            s3_base: field.mul(a1, a2.times(3) - field.mul(a1, a1)),
            safe_size: pair.bounds.a3[0].min(pair.bounds.a3[1]) * (1.0 - 1e-9),
            half_root_d: (field.d() as f64).sqrt() / 2.0,
        }
    }

    /// Whether a3 is admitted and, if a1 = 0, meets the bound on Tr s5, which then ignores a4.
    fn keeps(&self, a3: Element) -> bool {
        let (field, Pair { g, bounds, .. }) = (self.field, self.pair);
        let wide = a3.widen::<i64>();
        let s3 = self.s3_base - wide.times(3);
        let trace = field.trace(s3);
        if trace * trace + field.d() * s3.y * s3.y > 2 * bounds.t2_s3
            || trace.abs() > bounds.trace(3)
        {
            return false;
        }
        if g.0[0] == Element::default() {
            let s5 = (field.mul(g.0[1].widen(), wide) - g.0[4].widen()).times(5);
            if field.trace(s5).abs() > bounds.trace(5) {
                return false;
            }
        }
        let size = field.trace(wide).abs() as f64 / 2.0 + wide.y.abs() as f64 * self.half_root_d;
        size <= self.safe_size || bounds.admits_size_of_a3(field, a3)
    }
}

struct Lister<'a> {
    search: &'a Search,
    slice: &'a Slice,
    capacity: Capacity,
    frame: Frame,
}

impl Lister<'_> {
    fn list_pair(&mut self, pair: &Pair, batch: &mut Batch) -> ControlFlow<Place> {
        let unit = &*self.search.unit;
        let (test, region) = (TripleTest::new(unit.field, pair), Region::new(&self.frame, pair));
        let volume = region.typical_rows(&self.frame) * region.width();
        let group = (BUNDLE_VOLUME / volume).clamp(1, MAX_BUNDLE_TRIPLES) as usize;
        let coset = Coset::new(unit, unit.vectors[pair.vector as usize].c3);
        let disc = pair.bounds.a3_disc(unit.field, &pair.g);
        let Slice { start, end } = self.slice;
        let is_cut = pair.number == start.pair || pair.number == end.pair;

        let (mut a3s, mut held) = ([[0; 2]; MAX_BUNDLE_TRIPLES as usize], 0);
        'rows: for j in coset.rows(disc) {
            if pair.number == start.pair && coset.height(j) < start.a3.0 {
                continue;
            }
            for a3 in coset.row(disc, j).filter(|&a3| test.keeps(a3)) {
                if is_cut {
                    let first = Place::before_triple(pair.number, a3);
                    let last = Place { row: i32::MAX, ..first };
                    if first >= *end {
                        break 'rows;
                    } else if last < *start {
                        continue;
                    } else if first < *start || last > *end {
                        self.add(pair, region, &a3s[..std::mem::take(&mut held)], batch)?;
                        let rows = first.max(*start).row..last.min(*end).row;
                        self.add_rows(pair, region, [a3.x, a3.y], rows, batch)?;
                        continue;
                    }
                }
                a3s[held] = [a3.x, a3.y];
                held += 1;
                if held == group {
                    self.add(pair, region, &a3s[..std::mem::take(&mut held)], batch)?;
                }
            }
        }
        self.add(pair, region, &a3s[..held], batch)
    }

    /// Adds whole triples, as one bundle if they fit.
    fn add(
        &self,
        pair: &Pair,
        base: Region,
        a3s: &[[i32; 2]],
        batch: &mut Batch,
    ) -> ControlFlow<Place> {
        let Some(&[x, y]) = a3s.first() else { return ControlFlow::Continue(()) };
        let region = base.around(&self.frame, pair.g.0[0], a3s);
        let rows = self.rows(pair, &region, i32::MIN..i32::MAX);
        if (rows.end - rows.start) as u64 * region.width() * a3s.len() as u64 > 2 * BUNDLE_VOLUME {
            let all = i32::MIN..i32::MAX;
            return a3s
                .iter()
                .try_for_each(|&a3| self.add_rows(pair, base, a3, all.clone(), batch));
        }
        if batch.is_full(self.capacity) {
            return ControlFlow::Break(Place::before_triple(pair.number, Element::new(x, y)));
        }
        self.push(pair, &region, a3s, rows, batch);
        ControlFlow::Continue(())
    }

    /// Adds the rows of one triple whose y is in `heights`, as several bundles if need be.
    fn add_rows(
        &self,
        pair: &Pair,
        base: Region,
        a3: [i32; 2],
        heights: Range<i32>,
        batch: &mut Batch,
    ) -> ControlFlow<Place> {
        let region = base.around(&self.frame, pair.g.0[0], &[a3]);
        let rows = self.rows(pair, &region, heights);
        let at_once = (BUNDLE_VOLUME / region.width()).max(1);
        for first in rows.clone().step_by(at_once as usize) {
            if batch.is_full(self.capacity) {
                let triple = Place::before_triple(pair.number, Element::new(a3[0], a3[1]));
                return ControlFlow::Break(Place { row: self.a4s(pair).height(first), ..triple });
            }
            self.push(pair, &region, &[a3], first..rows.end.min(first + at_once as i64), batch);
        }
        ControlFlow::Continue(())
    }

    fn a4s(&self, pair: &Pair) -> Coset {
        let unit = &self.search.unit;
        Coset::new(unit, unit.vectors[pair.vector as usize].c4)
    }

    /// The j4 of the rows that meet `region` and whose y is in `heights`.
    fn rows(&self, pair: &Pair, region: &Region, heights: Range<i32>) -> Range<i64> {
        let [low, high] = region.heights().map(|q| self.frame.height(q));
        let low = low.max(f64::from(heights.start));
        let high = high.min(f64::from(heights.end) - 1.0);
        let (class, m22) = (i64::from(self.a4s(pair).class.y), self.search.unit.modulus.m22.into());
        // Rounded inwards to integers, after a margin for the error of doubles below 2²⁴.
        let (low, high) = ((low - 1e-3).ceil() as i64, (high + 1e-3).floor() as i64);
        let first = -(class - low).div_euclid(m22);
        first..((high - class).div_euclid(m22) + 1).max(first)
    }

    fn push(
        &self,
        pair: &Pair,
        region: &Region,
        a3s: &[[i32; 2]],
        rows: Range<i64>,
        batch: &mut Batch,
    ) {
        if rows.is_empty() {
            return;
        }
        let [a1, a2, _, _, a5] = pair.g.0.map(|a| [a.x, a.y]);
        let corner = self.a4s(pair).least_point(rows.start);
        let count = (rows.end - rows.start) as u32;
        let mut bundle = Bundle {
            a1,
            a2,
            a5,
            corner: [corner.x, corner.y],
            rows: count,
            first_row: batch.bundles.last().map_or(0, |last| last.first_row + last.rows),
            triples: a3s.len() as u32,
            first_triple: batch.triples.len() as u32,
            branch: batch.branch_number([a1, a2]),
            volume: count * region.width() as u32 * a3s.len() as u32,
            ..Bundle::zeroed()
        };
        region.describe(&self.frame, pair, a3s, &mut bundle);
        batch.volume += u64::from(bundle.volume);
        batch.bundles.push(bundle);
        batch.triples.extend_from_slice(a3s);
        batch.origins.push(Origin { vector: pair.vector, bounds: *pair.bounds });
    }
}

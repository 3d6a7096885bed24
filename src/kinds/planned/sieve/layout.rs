//! The order of a unit's search: by target, a1, a2, a3 and block of a4.
//!
//! An item is one value of y(a3) for one target, a1 and a2. A position within it is x(a3), and the
//! first a4 of a piece of a block. The numbering rounds alike on every machine.

use std::ops::RangeInclusive;

use super::classes::{Classes, Wide};
use super::costs::Costs;
use super::estimate::{Forecast, choose_classes};
use super::geometry::{Embedding, Geometry, Point, Window, centred, over};

use super::planes::Steps;
use crate::kinds::planned::family::Family;
use crate::kinds::planned::target::Target;
use crate::math::Element;
use crate::work::Position;

/// A target, ready to be searched.
pub(super) struct TargetSearch {
    pub classes: Classes,
    pub steps: Steps,
    pub forecast: Forecast,
}

impl TargetSearch {
    /// The costs of this target's planes on a device that has these at best.
    pub fn costs(&self, best: Costs) -> Costs {
        if best.has_screen && self.steps.screen.is_none() { Costs::CPU } else { best }
    }

    /// Whether 5 times a square passes at every place.
    pub fn passes_special_planes(&self) -> bool {
        self.steps.places.iter().all(|place| place.passes(1))
    }
}

/// A target with an a1 and an a2.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pair {
    pub target: u32,
    /// 3u + v, for a1 = u + v·√D.
    pub a1_index: u32,
    pub a2: Element,
    /// The y(a3) of its first item.
    pub first_row: i32,
    pub first_item: u64,
    /// The estimated share of the work before it.
    share_before: f32,
}

/// Where the a3 of a pair lie.
pub(super) struct PairBounds {
    pub p2: Point,
    pub least_t: Point,
    pub embedding: Embedding,
    pub window: Window,
    pub rows: RangeInclusive<i64>,
}

pub(super) struct Layout {
    pub family: Family,
    pub geometry: Geometry,
    pub targets: Vec<TargetSearch>,
    pub pairs: Vec<Pair>,
    pub items: u64,
}

impl Layout {
    pub fn new(family: &Family) -> Self {
        Self::of_targets(family, &family.targets())
    }

    pub fn of_targets(family: &Family, targets: &[Target]) -> Self {
        let (geometry, family) = (Geometry::new(family), family.clone());
        let mut layout =
            Self { family, geometry, targets: Vec::new(), pairs: Vec::new(), items: 0 };
        let mut weights = Vec::new();
        for target in targets {
            let (chosen, forecast) = choose_classes(&layout.family, target);
            let (classes, start) = (Classes::new(layout.family.subfield, chosen), weights.len());
            (0..9).for_each(|a1_index| layout.add_pairs(&classes, a1_index, &mut weights));
            let sum: f64 = weights[start..].iter().sum();
            weights[start..].iter_mut().for_each(|weight| *weight *= forecast.cost / sum);
            if weights.len() > start {
                let basis = geometry.reduced_basis(classes.moduli[3]);
                let steps = Steps::new(geometry.field, target, basis, forecast.wants_screen);
                layout.targets.push(TargetSearch { classes, steps, forecast });
            }
        }
        let (sum, mut before) = (weights.iter().sum::<f64>(), 0.0);
        for (pair, weight) in layout.pairs.iter_mut().zip(weights) {
            (pair.share_before, before) = ((before / sum) as f32, before + weight);
        }
        layout
    }

    pub fn a1(&self, index: u32) -> Element {
        self.family.subfield.a1(index as i32 / 3, index as i32 % 3)
    }

    /// Adds the pairs of the next target that have this a1, with weights that follow their work.
    fn add_pairs(&mut self, classes: &Classes, a1_index: u32, weights: &mut Vec<f64>) {
        let (geometry, zero) = (self.geometry, Element::default());
        let embedding =
            geometry.embedding(2, centred(geometry.field, [self.a1(a1_index), zero, zero])[0]);
        let (window, lists) = (geometry.window(2, [0.0; 2]), classes.given_a1(a1_index as usize));
        let mut rows = embedding.rows(window);
        if a1_index / 3 == 0 || a1_index.is_multiple_of(3) {
            rows = 0.max(*rows.start())..=*rows.end();
        }
        let (modulus, offsets) = classes.cosets(&lists, 0, window.area() / embedding.cell_area());
        let mut a2s = Vec::new();
        for offset in offsets {
            modulus.walk(offset, &rows, |y| embedding.columns(window, y), |a2| a2s.push(a2));
        }
        a2s.sort_unstable_by_key(|a2| (a2.y, a2.x));
        let mut narrowed = Vec::new();
        for a2 in a2s {
            let count = classes.narrow(&lists, (0, a2), &mut narrowed);
            let a2 = narrow(a2);
            let Some(bounds) = self.bounds(a1_index, a2).filter(|_| count > 0.0) else { continue };
            let (target, first_row) = (self.targets.len() as u32, *bounds.rows.start() as i32);
            let first_item = self.items;
            self.pairs.push(Pair {
                target,
                a1_index,
                a2,
                first_row,
                first_item,
                share_before: 0.0,
            });
            self.items += bounds.rows.count() as u64;
            let [first, second] = bounds.least_t;
            let room = 1.0 - if geometry.is_real { first + second } else { first * second };
            weights.push(count * (0.001 + room * room * room * room));
        }
    }

    /// The bounds on a3, if any row of it is left.
    pub fn bounds(&self, a1_index: u32, a2: Element) -> Option<PairBounds> {
        let geometry = &self.geometry;
        let [p2, k3, ..] = centred(geometry.field, [self.a1(a1_index), a2, Element::default()]);
        let p2 = geometry.point(2, over(p2, 25.0));
        let least_t = Some(geometry.least_t_of_pair(p2)).filter(|&t| geometry.slack(t) >= 0.0)?;
        let (embedding, window) = (geometry.embedding(3, k3), geometry.window(3, least_t));
        let rows = embedding.rows(window);
        let rows = if a1_index == 0 { 0..=*rows.end() } else { rows };
        (!rows.is_empty()).then_some(PairBounds { p2, least_t, embedding, window, rows })
    }

    /// The index of the pair that has this item, and the item after its last.
    pub fn pair_at(&self, item: u64) -> (usize, u64) {
        let index = self.pairs.partition_point(|pair| pair.first_item <= item) - 1;
        (index, self.pairs.get(index + 1).map_or(self.items, |next| next.first_item))
    }

    pub fn share_before(&self, position: Position) -> f64 {
        if position.item >= self.items.into() {
            return 1.0;
        }
        let (index, end) = self.pair_at(position.item as u64);
        let (pair, after) =
            (self.pairs[index], self.pairs.get(index + 1).map_or(1.0, |next| next.share_before));
        let rows = (position.item as u64 - pair.first_item) as f64 / (end - pair.first_item) as f64;
        // The work is in the middle rows, which for a1 = 0 are the first.
        let smooth = |x: f64| x * x * x * (10.0 + x * (6.0 * x - 15.0));
        let done =
            if pair.a1_index == 0 { 2.0 * smooth(0.5 + rows / 2.0) - 1.0 } else { smooth(rows) };
        f64::from(pair.share_before) + done * (f64::from(after) - f64::from(pair.share_before))
    }
}

/// A coefficient within its bounds, which fits `i32` in a family that is searched.
#[inline(always)]
pub(super) fn narrow(a: Wide) -> Element {
    let component = |value: i64| i32::try_from(value).expect("the family has small coefficients");
    Element::new(component(a.x), component(a.y))
}

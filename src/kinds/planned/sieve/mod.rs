//! The search of a planned unit, by the plain reference.

use std::sync::Arc;

use super::family::Family;
use super::unit::PlannedUnit;
use super::{outcome, reference};
use crate::device::{Fault, Slot, WrongAnswer};
use crate::math::{Element, Quintic};
use crate::work::*;

pub(crate) fn part_of(g: &Quintic, parts: u32) -> u32 {
    let mix = |h: u64, value: i32| {
        let h = (h ^ u64::from(value as u32)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        h ^ h >> 32
    };
    let h = g.0[..3].iter().flat_map(|a| [a.x, a.y]).fold(0, mix);
    let a4 = g.0[3].widen::<i64>();
    ((h >> 32) as i64 + ((a4.x + 128) >> 8) + 61 * ((a4.y + 32) >> 6)).rem_euclid(parts.into())
        as u32
}

pub(crate) fn points(family: &Family) -> f64 {
    let d = family.subfield.field().d() as f64;
    let b: f64 = family.norm.0.iter().map(|&(p, e)| f64::from(p).powi(e as i32)).product();
    7e-10 * family.size_limit().powi(14) / (d * d * b)
}

pub(crate) fn cost(family: &Family) -> f64 {
    points(family) / 2e9
}

pub(crate) fn prepare(unit: Arc<PlannedUnit>) -> Arc<dyn Search> {
    Arc::new(Plain(reference::prefixes(&unit.family), unit))
}

struct Plain(Vec<[Element; 2]>, Arc<PlannedUnit>);
struct PlainBatch(Arc<Plain>, Option<usize>, PartialResult);

impl Search for Plain {
    fn whole(&self) -> Slice {
        Position::before(0)..Position::before(self.0.len() as u128)
    }
    fn share_before(&self, position: Position) -> f64 {
        position.item as f64 / self.0.len() as f64
    }
    fn new_batch(self: Arc<Self>, _: Target, _: &Resources) -> Box<dyn Batch> {
        Box::new(PlainBatch(self, None, PartialResult::default()))
    }
    fn finish(&self, found: PartialResult) -> Outcome {
        outcome::finish(&self.1, found)
    }
}

impl Batch for PlainBatch {
    fn fill(&mut self, slice: &Slice) -> Position {
        if self.1.is_some() {
            return slice.start;
        }
        self.1 = Some(slice.start.item as usize);
        Position::before(slice.start.item + 1)
    }
    fn volume(&self) -> u64 {
        self.1.is_some().into()
    }
    fn run_on_host(&mut self) {
        let Some([a1, a2]) = self.1.map(|index| self.0.0[index]) else { return };
        self.2.records = reference::search(&self.0.1, a1, a2).iter().map(outcome::record).collect();
    }
    fn run_on_gpu(&mut self, _: &mut dyn Slot) -> Result<(), Fault> {
        unreachable!("it has no kernels")
    }
    fn verify(&mut self, _: bool, _: &mut Profile) -> Result<PartialResult, WrongAnswer> {
        Ok(self.2.clone())
    }
}

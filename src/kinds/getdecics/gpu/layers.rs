//! Which layers of the cubes a slot's memory holds, and where. Layers are laid end to end as they
//! are first needed, and all are dropped when there is no more room.

use std::collections::HashMap;

use bytemuck::{Pod, Zeroable};

use super::launcher::Call;
use crate::kinds::getdecics::sieve::{CubeKey, IDEALS};

/// A layer that has yet to be built, as `Layer` in the kernels' `records.cl`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct NewLayer {
    pub first_entry: u32,
    prime: u32,
    a1: u32,
    a2: u32,
}

/// For each branch and ideal the first entry of its layer, and the layers that must be built.
pub(super) type Placement = (Vec<[u32; IDEALS]>, Vec<NewLayer>);

pub(super) struct Layers {
    first_entries: HashMap<(CubeKey, u32), u32>,
    /// The number of entries in use.
    pub end: u32,
    /// The entries that have room. It grows each time that the layers are dropped, up to `limit` or
    /// what one batch needs.
    pub capacity: u32,
    limit: u32,
}

impl Layers {
    /// The layers are dropped when they pass this many `entries`.
    pub fn new(entries: u32) -> Self {
        Self { first_entries: HashMap::new(), end: 0, capacity: 0, limit: entries }
    }

    pub fn place(&mut self, batch: &Call) -> Placement {
        let placement = self.append(batch);
        if self.end <= self.capacity {
            return placement;
        }
        let wanted = self.limit.min(4 * self.end);
        self.first_entries.clear();
        self.end = 0;
        let placement = self.append(batch);
        self.capacity = wanted.max(self.end);
        placement
    }

    fn append(&mut self, batch: &Call) -> Placement {
        let (mut places, mut new) = (vec![[0; IDEALS]; batch.branches.len()], Vec::new());
        for (&[a1, a2], places) in batch.branches.iter().zip(&mut places) {
            for (ideal, place) in places[..2 * batch.header.depth as usize].iter_mut().enumerate() {
                let cube = CubeKey::new(batch.parameters, ideal, a1);
                let a2 = batch.parameters.patterns[ideal / 2].residue(ideal % 2, a2);
                *place = *self.first_entries.entry((cube, a2)).or_insert_with(|| {
                    let first_entry = self.end;
                    new.push(NewLayer { first_entry, prime: ideal as u32 / 2, a1: cube.a1, a2 });
                    self.end += cube.p * cube.p;
                    first_entry
                });
            }
        }
        (places, new)
    }
}

//! Which layers of the tables a slot's memory holds, and where. Layers are laid end to end as they
//! are first needed, and all are dropped when there is no more room.

use std::collections::HashMap;

use bytemuck::{Pod, Zeroable};

use crate::kinds::getdecics::sieve::{BatchView, CubeKey, IDEALS};

/// `Layer` in `assets/kernels/records.cl`.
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
    /// The entries in use, of which the first is blank.
    pub end: u32,
    /// It grows each time that the layers are dropped, up to `limit`.
    pub capacity: u32,
    limit: u32,
}

impl Layers {
    /// With room for `entries` besides the blank one.
    pub fn new(entries: u32) -> Self {
        Self { first_entries: HashMap::new(), end: 1, capacity: 1, limit: entries + 1 }
    }

    pub fn place(&mut self, batch: BatchView) -> anyhow::Result<Placement> {
        let placement = self.append(batch);
        if self.end <= self.capacity {
            return Ok(placement);
        }
        self.capacity = self.limit.min(4 * self.end);
        self.first_entries.clear();
        self.end = 1;
        let placement = self.append(batch);
        anyhow::ensure!(self.end <= self.capacity, "a batch's tables do not fit its memory");
        Ok(placement)
    }

    fn append(&mut self, batch: BatchView) -> Placement {
        let (mut places, mut new) = (vec![[0; IDEALS]; batch.branches.len()], Vec::new());
        for (&[a1, a2], places) in batch.branches.iter().zip(&mut places) {
            for (ideal, place) in places[..2 * batch.depth as usize].iter_mut().enumerate() {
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

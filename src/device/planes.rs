//! Which planes of the tables a slot's memory holds, and where. Planes are laid end to end as they
//! are first needed, and all are dropped when there is no more room.

use std::collections::HashMap;

use bytemuck::{Pod, Zeroable};

use crate::sieve::{BatchView, CubeKey, IDEALS};

/// `Plane` in `assets/kernels/records.cl`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct NewPlane {
    pub first_entry: u32,
    prime: u32,
    a1: u32,
    a2: u32,
}

/// Nine values of a1 have at most 18 residues, for each of 12 primes below 98.
pub(super) const MAX_NEW_PLANES: usize = 18 * 12 * 97;

pub(super) struct Planes {
    first_entries: HashMap<(CubeKey, u32), u32>,
    /// The entries in use, of which the first is blank.
    pub end: u32,
    capacity: u32,
}

impl Planes {
    pub fn new(capacity: u32) -> Self {
        Self { first_entries: HashMap::new(), end: 1, capacity }
    }

    /// For each branch and ideal the first entry of its plane, and the planes that must be built.
    pub fn place(
        &mut self,
        batch: BatchView,
    ) -> anyhow::Result<(Vec<[u32; IDEALS]>, Vec<NewPlane>)> {
        self.fit(batch)
            .or_else(|| {
                *self = Self::new(self.capacity);
                self.fit(batch)
            })
            .ok_or_else(|| anyhow::anyhow!("the tables of a batch do not fit the device's memory"))
    }

    fn fit(&mut self, batch: BatchView) -> Option<(Vec<[u32; IDEALS]>, Vec<NewPlane>)> {
        let (mut places, mut new) = (vec![[0; IDEALS]; batch.branches.len()], Vec::new());
        for (&[a1, a2], places) in batch.branches.iter().zip(&mut places) {
            for (ideal, place) in places[..2 * batch.depth as usize].iter_mut().enumerate() {
                let cube = CubeKey::new(batch.plan, ideal, a1);
                let a2 = batch.plan.patterns[ideal / 2].residue(ideal % 2, a2);
                *place = *self.first_entries.entry((cube, a2)).or_insert_with(|| {
                    let first_entry = self.end;
                    new.push(NewPlane { first_entry, prime: ideal as u32 / 2, a1: cube.a1, a2 });
                    self.end += cube.p * cube.p;
                    first_entry
                });
            }
        }
        (self.end <= self.capacity).then_some((places, new))
    }
}

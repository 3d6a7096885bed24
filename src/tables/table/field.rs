//! A field of a table.

use std::collections::{BTreeMap, BTreeSet};

use num_bigint::BigInt;

use crate::kinds::planned::family::{DiscriminantNorm, Scale};
use crate::kinds::planned::subfield::Subfield;
use crate::math::Quintic;
use crate::work::Decic;

/// A field L of degree 10.
pub(super) struct NumberField {
    /// The polynomial that `polredabs` gives.
    pub polynomial: Decic,
    pub subfield: Subfield,
    pub discriminant: BigInt,
    pub signature: [u32; 2],
    /// The number T in the name 10T*T* of the field's Galois group.
    pub group: u32,
    /// B, the norm of the discriminant of L over its subfield.
    pub norm: DiscriminantNorm,
    /// All the field's normalised quintics within Martinet's bound, as `gp` lists them. Each has
    /// the least scale at which a search finds it.
    pub short_quintics: BTreeMap<Quintic, Scale>,
    /// The field's quintics that the results list.
    pub generators: BTreeSet<Quintic>,
}

impl NumberField {
    /// The quintics of this field that a search at `scale` must find.
    pub fn quintics_within(&self, scale: Scale) -> impl Iterator<Item = &Quintic> {
        self.short_quintics.iter().filter(move |(_, least)| **least <= scale).map(|(g, _)| g)
    }

    pub fn group_name(&self) -> String {
        format!("10T{}", self.group)
    }
}

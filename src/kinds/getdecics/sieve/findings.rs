//! What some slices of a search found.

use crate::kinds::getdecics::unit::{Find, Grade, Outcome};
use crate::math::{Field, Quintic};

/// A part of an [`Outcome`]. Parts can be joined in any order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Findings {
    pub inspected: u64,
    /// Each with the index of its vector.
    pub finds: Vec<(u32, Find)>,
}

impl Findings {
    pub fn add(&mut self, vector: u32, quintic: Quintic, grade: Grade) {
        self.finds.push((vector, Find { quintic, grade }));
    }

    pub fn join(&mut self, other: &Self) {
        self.inspected += other.inspected;
        self.finds.extend_from_slice(&other.finds);
    }

    pub fn into_outcome(mut self, field: Field) -> Outcome {
        // m11 and m22 are positive, so j and i rise with the components.
        self.finds.sort_by_key(|(vector, find)| {
            let [_, a2, a3, a4, a5] = find.quintic.0;
            (*vector, [a5.y, a5.x, a2.y, a2.x, a3.y, a3.x, a4.y, a4.x])
        });
        let finds = self.finds.into_iter().map(|(_, find)| find).collect();
        Outcome { field, inspected: self.inspected, finds }
    }
}

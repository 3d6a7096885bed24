//! The finished part of a job, and its stored form: a SHA-256 in hexadecimal on a line, then the
//! JSON that it is the checksum of.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::job::Part;
use crate::kinds::getdecics::search::Place;
use crate::kinds::getdecics::unit::{Grade, Unit};
use crate::math::{Element, Quintic};

/// The numbering of `search::Layout` is part of the format.
const VERSION: u32 = 1;
const GRADES: [Grade; 3] = [Grade::Flagged, Grade::Irreducible, Grade::Hit];

/// The finished part of a job, from which it can be resumed.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub(super) unit_sha256: [u8; 32],
    pub(super) done: Part,
}

/// Why stored bytes are no checkpoint of a unit.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointError {
    /// Cut short, altered, or of an unknown version.
    #[error("the checkpoint is damaged")]
    Damaged,
    /// Made for another unit.
    #[error("the checkpoint belongs to another unit")]
    Foreign,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    unit_sha256: String,
    done: Vec<[Place; 2]>,
    inspected: u64,
    /// A vector's index, g, and an index in [`GRADES`].
    finds: Vec<(u32, [[i32; 2]; 5], usize)>,
}

fn checksum_line(body: &[u8]) -> Vec<u8> {
    (hex::encode(Sha256::digest(body)) + "\n").into_bytes()
}

impl Checkpoint {
    /// The stored form, with a version and a checksum.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Part { slices, findings } = &self.done;
        let finds = findings.finds.iter().map(|(vector, find)| {
            (*vector, find.quintic.0.map(|a| [a.x, a.y]), find.grade as usize)
        });
        let stored = Stored {
            version: VERSION,
            unit_sha256: hex::encode(self.unit_sha256),
            done: slices.iter().map(|slice| [slice.start, slice.end]).collect(),
            inspected: findings.inspected,
            finds: finds.collect(),
        };
        let body = serde_json::to_vec(&stored).expect("numbers and strings can be serialised");
        [checksum_line(&body), body].concat()
    }

    /// Reads the stored form, and checks that it belongs to `unit`.
    pub fn from_bytes(bytes: &[u8], unit: &Unit) -> Result<Self, CheckpointError> {
        let stored = Stored::read(bytes).ok_or(CheckpointError::Damaged)?;
        if stored.unit_sha256 != hex::encode(unit.sha256) {
            return Err(CheckpointError::Foreign);
        }
        let done = stored.into_part().ok_or(CheckpointError::Damaged)?;
        Ok(Self { unit_sha256: unit.sha256, done })
    }
}

impl Stored {
    fn read(bytes: &[u8]) -> Option<Self> {
        let (checksum, body) = bytes.split_at_checked(65)?;
        let stored: Self =
            (checksum == checksum_line(body)).then(|| serde_json::from_slice(body))?.ok()?;
        (stored.version == VERSION).then_some(stored)
    }

    fn into_part(self) -> Option<Part> {
        let mut part = Part::default();
        let places = self.done.as_flattened();
        // The bounds leave room for the sums that are made of these.
        let is_small = self.inspected < 1 << 62 && places.iter().all(|place| place.pair < 1 << 120);
        if !is_small || !places.is_sorted() {
            return None;
        }
        self.done.iter().for_each(|&[start, end]| part.slices.insert(start..end));
        part.findings.inspected = self.inspected;
        for (vector, g, grade) in self.finds {
            let quintic = Quintic(g.map(|[x, y]| Element::new(x, y)));
            part.findings.add(vector, quintic, *GRADES.get(grade)?);
        }
        Some(part)
    }
}

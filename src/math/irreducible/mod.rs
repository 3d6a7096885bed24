//! Whether a quintic is irreducible over K: a quick proof for most, and a full test for any.

mod factor_degrees;
mod hensel;

pub(crate) use factor_degrees::FactorDegrees;
pub(crate) use hensel::{divides, has_factor};

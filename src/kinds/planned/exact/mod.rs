//! The exact decision whether a quintic belongs to a family. `docs/internals/planned-tests.md` has
//! the argument.
//!
//! Nearly all that a sieve leaves is too large, reducible or ramified outside S. So quick proofs of
//! those come first, and the full tests in big integers meet little but the true finds.

mod precise;
mod roots;
#[cfg(test)]
mod tests;

use num_bigint::{BigInt, BigUint};

use super::family::Family;
use crate::math::{
    Element, FactorDegrees, Field, Quintic, WordArithmetic, discriminant, divide_out, has_factor,
    index_has_exponent, is_unramified, proves_ramified, root_outside,
};
use roots::Roots;

/// Why a quintic does not belong to a family. A quintic may have more faults than the one named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Rejection {
    #[error("is not normalised")]
    NotNormalised,
    #[error("is past the size limit")]
    TooLarge,
    #[error("is reducible")]
    Reducible,
    #[error("gives another discriminant")]
    OtherDiscriminant,
}

/// The exact tests for one family, which must have small coefficients.
pub(crate) struct Decider {
    family: Family,
    field: Field,
    primes: Vec<u32>,
    size_limit: f64,
    words: WordArithmetic,
    degrees: FactorDegrees,
}

impl Decider {
    pub fn new(family: &Family) -> Self {
        let (field, primes) = (family.subfield.field(), family.primes());
        Self {
            family: family.clone(),
            field,
            size_limit: family.size_limit(),
            words: WordArithmetic::new(field, &primes),
            degrees: FactorDegrees::new(field),
            primes,
        }
    }

    /// Whether g belongs to the family.
    pub fn accepts(&self, g: &Quintic) -> bool {
        self.decide(g).is_ok()
    }

    /// Decides whether g belongs to the family, and names a reason if it does not.
    pub fn decide(&self, g: &Quintic) -> Result<(), Rejection> {
        require(self.family.subfield.is_normalised(g), Rejection::NotNormalised)?;
        let small_disc = self.quick_discriminant(g)?;
        let roots = Roots::new(self.field, g);
        let is_within = roots.is_within(self.size_limit);
        require(is_within != Some(false), Rejection::TooLarge)?;
        require(!roots.show_a_factor(g), Rejection::Reducible)?;
        let disc = small_disc.map_or_else(|| discriminant(self.field, g), Element::widen);
        let is_irreducible = small_disc.is_some_and(|disc| self.degrees.prove_irreducible(g, disc));
        self.check_field(g, disc, is_irreducible)?;
        require(
            is_within.is_some() || precise::is_within_limit(&self.family, g),
            Rejection::TooLarge,
        )
    }

    /// Rejects most quintics that ramify outside S. It gives disc g, if that fits machine words.
    fn quick_discriminant(&self, g: &Quintic) -> Result<Option<Element<i128>>, Rejection> {
        let Some(bezoutian) = self.words.bezoutian(g) else { return Ok(None) };
        let disc = self.words.discriminant(&bezoutian);
        require(disc != Element::default(), Rejection::Reducible)?;
        let primitive = self.words.primitive_at_s(disc);
        let root = self.words.norm_root(primitive, &self.primes);
        let may_be =
            root.is_some_and(|root| !proves_ramified(self.field, &bezoutian, primitive, root));
        require(may_be, Rejection::OtherDiscriminant).map(|()| Some(disc))
    }

    /// The full tests that g is irreducible, unless that is known, and that |disc L| = B·d⁵.
    fn check_field(
        &self,
        g: &Quintic,
        disc: Element<BigInt>,
        is_irreducible: bool,
    ) -> Result<(), Rejection> {
        let norm = self.field.norm(disc.clone()).into_parts().1;
        require(norm != BigUint::ZERO, Rejection::Reducible)?;
        let root = root_outside(norm.clone(), &self.primes).ok_or(Rejection::OtherDiscriminant)?;
        require(is_irreducible || !has_factor(self.field, g, disc), Rejection::Reducible)?;
        // The order O_K[α] has the discriminant Norm(disc g)·d⁵, so B is right at p exactly when
        // the index of that order makes up the difference.
        let is_right_at = |&p: &u32| {
            let exponent = divide_out(norm.clone(), &p.into()).0 as u32;
            exponent.checked_sub(self.family.norm.exponent(p)).is_some_and(|excess| {
                excess % 2 == 0 && index_has_exponent(self.field, g, p, excess / 2)
            })
        };
        let is_right = is_unramified(self.field, g, &root) && self.primes.iter().all(is_right_at);
        require(is_right, Rejection::OtherDiscriminant)
    }
}

fn require(holds: bool, otherwise: Rejection) -> Result<(), Rejection> {
    if holds { Ok(()) } else { Err(otherwise) }
}

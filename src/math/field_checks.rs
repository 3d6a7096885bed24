//! The exact questions that every kind asks about a quintic: whether its discriminant fits a field
//! that is unramified outside S, whether it is irreducible, and whether it is unramified.
//! `docs/internals/exact-tests.md` has the proofs.
//!
//! The last two questions each have a full test in big integers, and a shortcut in machine words
//! whose name starts with `is_shown`. When a shortcut returns `false`, only the full test can
//! decide.

use num_bigint::{BigInt, BigUint};
use num_traits::Zero;

use super::{
    Bezoutian, Element, FactorDegrees, Field, Quintic, WordArithmetic, Wrapped64,
    conjugate_resultant, discriminant, has_factor, is_unramified, proves_ramified, root_outside,
};

/// K and S, prepared for checking many quintics.
pub(crate) struct FieldChecks {
    field: Field,
    primes: Vec<u32>,
    words: WordArithmetic,
    degrees: FactorDegrees,
}

/// How a quintic's discriminant D rules out a field that is unramified outside S.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BadDiscriminant {
    /// D is 0, so the quintic has a repeated root.
    Zero,
    /// Some prime outside S has an odd exponent in Norm(D).
    NotSquare,
}

/// A quintic for which Norm(D) is a non-zero square, apart from its sign and the primes of S.
pub(crate) struct CheckedQuintic<'a> {
    checks: &'a FieldChecks,
    g: &'a Quintic,
    disc: Discriminant,
}

/// D is `value`, and `root`² is |Norm(D)| with the primes of S divided out. `primitive` is D
/// divided by the primes of S that divide both its components.
#[allow(clippy::large_enum_variant, reason = "the large variant is the common and the quick one")]
enum Discriminant {
    Small {
        value: Element<i128>,
        root: u128,
        primitive: Element<i128>,
        matrix: Bezoutian<Wrapped64>,
    },
    Large {
        value: Element<BigInt>,
        root: BigUint,
    },
}

impl FieldChecks {
    /// `primes` is S, which must hold every prime of disc K.
    pub fn new(field: Field, primes: &[u32]) -> Self {
        let words = WordArithmetic::new(field, primes);
        Self { field, primes: primes.to_vec(), words, degrees: FactorDegrees::new(field) }
    }

    /// D, if g is small enough for machine words.
    pub fn small_discriminant(&self, g: &Quintic) -> Option<Element<i128>> {
        self.words.bezoutian(g).map(|matrix| self.words.discriminant(&matrix))
    }

    /// Computes g's discriminant, in machine words if g is small enough, and checks its norm.
    #[inline(always)]
    pub fn check_discriminant<'a>(
        &'a self,
        g: &'a Quintic,
    ) -> Result<CheckedQuintic<'a>, BadDiscriminant> {
        let Some(matrix) = self.words.bezoutian(g) else { return self.check_in_big_integers(g) };
        let value = self.words.discriminant(&matrix);
        if value == Element::default() {
            return Err(BadDiscriminant::Zero);
        }
        let primitive = self.words.primitive_at_s(value);
        let root =
            self.words.norm_root(primitive, &self.primes).ok_or(BadDiscriminant::NotSquare)?;
        let disc = Discriminant::Small { value, root, primitive, matrix };
        Ok(CheckedQuintic { checks: self, g, disc })
    }

    fn check_in_big_integers<'a>(
        &'a self,
        g: &'a Quintic,
    ) -> Result<CheckedQuintic<'a>, BadDiscriminant> {
        let value = discriminant(self.field, g);
        let norm = self.field.norm(value.clone()).into_parts().1;
        let fault = if norm.is_zero() { BadDiscriminant::Zero } else { BadDiscriminant::NotSquare };
        let root = root_outside(norm, &self.primes).ok_or(fault)?;
        Ok(CheckedQuintic { checks: self, g, disc: Discriminant::Large { value, root } })
    }
}

impl CheckedQuintic<'_> {
    /// D, the discriminant of g.
    pub fn discriminant(&self) -> Element<BigInt> {
        match &self.disc {
            Discriminant::Small { value, .. } => value.widen(),
            Discriminant::Large { value, .. } => value.clone(),
        }
    }

    /// Whether g and ḡ have a common root.
    pub fn meets_conjugate(&self) -> bool {
        match self.disc {
            Discriminant::Small { .. } => self.checks.words.meets_conjugate(self.g),
            Discriminant::Large { .. } => conjugate_resultant::<i128, BigInt>(self.g).is_zero(),
        }
    }

    /// Whether g's factors modulo small primes prove that g is irreducible over K.
    pub fn is_shown_irreducible(&self) -> bool {
        let Discriminant::Small { value, .. } = self.disc else { return false };
        self.checks.degrees.prove_irreducible(self.g, value)
    }

    /// Decides whether g is reducible over K.
    pub fn has_factor(&self) -> bool {
        has_factor(self.checks.field, self.g, self.discriminant())
    }

    /// Whether the exponents in D prove that g is ramified at some prime outside S.
    pub fn is_shown_ramified(&self) -> bool {
        let Discriminant::Small { root, primitive, matrix, .. } = &self.disc else { return false };
        proves_ramified(self.checks.field, matrix, *primitive, *root)
    }

    /// Decides whether g is unramified outside S.
    pub fn is_unramified(&self) -> bool {
        let field = self.checks.field;
        match &self.disc {
            Discriminant::Small { root, .. } => is_unramified(field, self.g, &(*root).into()),
            Discriminant::Large { root, .. } => is_unramified(field, self.g, root),
        }
    }
}

//! The quadratic subfield K = Q(√D), and which quintics over it are normalised.

use std::fmt;

use crate::math::{Element, Field, Quintic, factors, signed_products};

/// K = Q(√D), with PARI's w: (1 + √D)/2 if D ≡ 1 (mod 4), and √D otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Subfield(i32);

impl Subfield {
    /// The subfield with this D, or else why there is none.
    pub fn new(radicand: i64) -> Result<Self, String> {
        let Some(small) = i32::try_from(radicand).ok().filter(|d| d.unsigned_abs() < 1 << 30)
        else {
            return Err(format!("D = {radicand} is too large: its primes must be below 1000"));
        };
        if small == 0 || small == 1 {
            return Err(format!("D = {small} gives no quadratic field"));
        }
        match factors(radicand.abs()).iter().find(|&&(_, exponent)| exponent > 1) {
            Some((p, _)) => Err(format!("D = {small} is not squarefree: {p}^2 divides it")),
            None => Ok(Self(small)),
        }
    }

    /// Every K that is unramified outside `primes`, in order of d and then of D.
    pub fn unramified_outside(primes: &[u32]) -> Vec<Self> {
        let mut all: Vec<_> = signed_products(primes).into_iter().flat_map(Self::new).collect();
        all.retain(|subfield| subfield.ramified_primes().iter().all(|p| primes.contains(p)));
        all.sort_by_key(|subfield| (subfield.field().d(), subfield.0));
        all
    }

    /// D.
    pub fn radicand(self) -> i32 {
        self.0
    }

    /// The arithmetic of K.
    pub fn field(self) -> Field {
        match self.0.rem_euclid(4) {
            1 => Field { w_trace: 1, w_norm: (1 - self.0) / 4 },
            _ => Field { w_trace: 0, w_norm: -self.0 },
        }
    }

    /// The primes of d, in increasing order.
    pub fn ramified_primes(self) -> Vec<u32> {
        factors(self.field().d()).iter().map(|&(p, _)| p as u32).collect()
    }

    /// a1 = u + v·√D. It is normalised for u and v in {0, 1, 2}.
    pub fn a1(self, u: i32, v: i32) -> Element {
        Element::new(u, 0) + self.field().root_of_radicand().times(v)
    }

    /// Whether g is the normalised form of its root, or one of the forms that tie.
    pub fn is_normalised(self, g: &Quintic) -> bool {
        let [a1, a2, a3, ..] = g.0;
        let Some(index) = (0..9).find(|index| self.a1(index / 3, index % 3) == a1) else {
            return false;
        };
        let (u, v) = (index / 3, index % 3);
        (u * v != 0 || a2.y >= 0) && (index != 0 || (a3.y, a3.x) >= (0, 0))
    }
}

impl fmt::Display for Subfield {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

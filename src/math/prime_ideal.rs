//! The prime ideals of a quadratic field K, with their valuations and residues.

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::Zero;

use super::{Element, Field, Lattice};

/// How a rational prime factors in K.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Splitting {
    Split,
    Inert,
    Ramified,
}

/// A prime ideal P of K.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PrimeIdeal {
    pub field: Field,
    /// The rational prime below P.
    pub p: u32,
    pub splitting: Splitting,
    /// The residue of w modulo P, so that P = (p, w − `w_residue`). It is 0 if p is inert.
    pub w_residue: u32,
}

impl PrimeIdeal {
    /// The one or two primes above p, in order of `w_residue`. The time grows as p does.
    pub fn above(field: Field, p: u32) -> Vec<Self> {
        let ideal = |splitting, w_residue| Self { field, p, splitting, w_residue };
        let equation = |w: i64| w * (w - i64::from(field.w_trace)) + i64::from(field.w_norm);
        let roots: Vec<_> = (0..p).filter(|&w| equation(w.into()) % i64::from(p) == 0).collect();
        match roots[..] {
            [] => vec![ideal(Splitting::Inert, 0)],
            [root] => vec![ideal(Splitting::Ramified, root)],
            _ => roots.iter().map(|&root| ideal(Splitting::Split, root)).collect(),
        }
    }

    /// v(p), which is 2 if p ramifies in K.
    pub fn ramification(self) -> u32 {
        1 + u32::from(self.splitting == Splitting::Ramified)
    }

    /// The degree of the residue field, which is 2 if p is inert.
    pub fn degree(self) -> u32 {
        1 + u32::from(self.splitting == Splitting::Inert)
    }

    /// Pᵏ as a lattice, or `None` if its entries pass `i32`.
    pub fn power(self, k: u32) -> Option<Lattice> {
        let generator = match self.splitting {
            Splitting::Inert => Element::new(0, 0),
            _ => Element::new(-(self.w_residue as i32), 1),
        };
        let ideal = Lattice::ideal(self.field, self.p as i32, generator);
        (0..k).try_fold(Lattice::WHOLE, |power, _| power.product(ideal, self.field))
    }

    /// v(a), or `None` for 0.
    pub fn valuation(self, a: Element<BigInt>) -> Option<u32> {
        (!a.x.is_zero() || !a.y.is_zero()).then(|| self.divide_out(a).0)
    }

    /// The Legendre symbol of the square class of `a`, as 1 or −1. P must be odd and of degree 1,
    /// and `a` must have an even valuation there.
    pub fn symbol(self, a: Element<BigInt>) -> i8 {
        let (_, unit) = self.divide_out(a);
        let p = BigInt::from(self.p);
        let residue = (unit.x + unit.y * self.w_residue).mod_floor(&p);
        if residue.modpow(&(self.p / 2).into(), &p) == BigInt::from(1) { 1 } else { -1 }
    }

    /// v(a), and a·τ^v(a) for a fixed τ that has the valuation −1 at P and no other pole.
    fn divide_out(self, mut a: Element<BigInt>) -> (u32, Element<BigInt>) {
        assert!(!a.x.is_zero() || !a.y.is_zero(), "0 has no valuation");
        let p_times_tau = match self.splitting {
            Splitting::Inert => Element::new(1, 0),
            _ => self.field.conjugate(Element::new(-(self.w_residue as i32), 1)),
        };
        for valuation in 0.. {
            let product = self.field.mul(a.clone(), p_times_tau.widen());
            if !(&product.x % self.p).is_zero() || !(&product.y % self.p).is_zero() {
                return (valuation, a);
            }
            a = Element::new(product.x / self.p, product.y / self.p);
        }
        unreachable!("a valuation is finite")
    }
}

//! The congruence classes at a prime above p > 5. They are not stored, but are solved for once a1 and
//! a2 are known.
//!
//! At such a prime P, gcd(g, g′) has degree at least c(P) modulo P. With its roots moved to mean 0, g
//! is x⁵ + p2·x³ + p3·x² + p4·x + p5, and modulo P it has one of these forms:
//!
//! | c(P) | g | Free, given p2 |
//! |---|---|---|
//! | 4 | x⁵ | nothing, and p2 = 0 |
//! | 3 | (x − t)⁴·(x + 4t) or (x − 2t)³·(x + 3t)² | the sign of t |
//! | 2 | (x − t)³·(a quadratic) or (x² + t·x + v)²·(x − 2t) | t |

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::modulus::{Modulus, ONE, Wide, ZERO};
use super::{Class, Density};
use crate::kinds::planned::subfield::Subfield;
use crate::math::{Element, Field, PrimeIdeal};
use crate::util::cache::Cache;

/// At a prime of at most this norm, the classes of each a1 and each residue of a2 are solved for only
/// once. They then take at most 5 MB.
const MOST_REMEMBERED_NORM: i64 = 128;

/// Computes the classes at one prime, for one value of c(P) from 2 to 4.
pub(crate) struct Solved {
    subfield: Subfield,
    c: u32,
    p: u32,
    prime: Modulus,
    ring: Field,
    /// For each residue, the number of one of its square roots, or `u32::MAX` if it is not a square.
    square_roots: OnceLock<Vec<u32>>,
    /// The classes for each residue of a2 and each a1. The list is empty at a large prime.
    remembered: Vec<OnceLock<Vec<Class>>>,
}

impl Solved {
    /// The classes for this prime and exponent, which all the searches of a process share.
    pub fn get(subfield: Subfield, ideal: PrimeIdeal, c: u32) -> Arc<Self> {
        static KNOWN: Cache<(PrimeIdeal, u32), Arc<Solved>> = Cache::with_weights(|_| 1, 24);
        KNOWN.get((ideal, c), || {
            let prime = Modulus::power(ideal, 1);
            let residues = if prime.norm() <= MOST_REMEMBERED_NORM { prime.norm() } else { 0 };
            Arc::new(Self {
                subfield,
                c,
                p: ideal.p,
                prime,
                ring: prime.small_ring(),
                square_roots: OnceLock::new(),
                remembered: vec![OnceLock::new(); 9 * residues as usize],
            })
        })
    }

    /// The exponents of P in the moduli of a2 … a5.
    pub fn exponents(&self) -> [u32; 4] {
        [u32::from(self.c == 4), 1, 1, 1]
    }

    /// The density of the classes, which is the same for every a1. The density of the points is
    /// exact, and that of the triples may be an estimate.
    pub fn density(&self) -> Density {
        let q = self.prime.norm() as f64;
        let (pairs, triples, classes) = match self.c {
            2 => (1.0, 0.85, 2.0 * q * q - 2.0 * q + 1.0),
            3 => (1.0, 2.0 / q, 2.0 * q - 1.0),
            _ => (1.0 / q, 1.0 / (q * q), 1.0),
        };
        Density { pairs, triples, points: classes / (q * q * q * q) }
    }

    /// The approximate number of classes that one call of [`Solved::given`] computes.
    pub fn classes_per_pair(&self) -> f64 {
        if self.c == 2 && self.remembered.is_empty() { 2.0 * self.prime.norm() as f64 } else { 2.0 }
    }

    /// The number of the only residue that a2 can have if c(P) = 4. For a smaller c(P), a2 is free,
    /// and this returns 0.
    pub fn a2_residue(&self, a1: Wide) -> u32 {
        let s = self.over(a1, 5);
        if self.c == 4 { self.prime.number(self.mul(s, s).times(10)) } else { 0 }
    }

    /// The sorted classes of the quintics that start with the a1 of this index and with a2.
    pub fn given(&self, a1_index: u32, a2: Wide) -> Cow<'_, [Class]> {
        let solve = || self.solve(self.subfield.a1_at(a1_index).widen(), a2);
        match self.remembered.get(9 * self.prime.number(a2) as usize + a1_index as usize) {
            Some(classes) => classes.get_or_init(solve).into(),
            None => solve().into(),
        }
    }

    fn solve(&self, a1: Wide, a2: Wide) -> Vec<Class> {
        let s = self.over(a1, 5);
        let [s2, s3, s4, s5] = self.powers(s);
        let p2 = self.prime.reduce(a2 - s2.times(10));
        let first = self.a2_residue(a1);
        let mut classes = Vec::new();
        let mut add = |[p3, p4, p5]: [Wide; 3]| {
            // g(x) is the centred quintic evaluated at x + s, where s = a1/5. Expanding that gives
            // a3, a4 and a5.
            let mul = |a, b| self.ring.mul(a, b);
            let a3 = p3 + mul(s, p2).times(3) + s3.times(10);
            let a4 = p4 + mul(s, p3).times(2) + mul(s2, p2).times(3) + s4.times(5);
            let a5 = p5 + mul(s, p4) + mul(s2, p3) + mul(s3, p2) + s5;
            let [a3, a4, a5] = [a3, a4, a5].map(|a| self.prime.number(a));
            classes.push([first, a3, a4, a5]);
        };
        // For each value of the parameter t, expand the forms in the table at the top of this file,
        // and add the class of the resulting p3, p4 and p5.
        match self.c {
            2 => {
                let half = self.over(ONE, 2);
                for t in self.prime.residues() {
                    let [t2, t3, ..] = self.powers(t);
                    let times = |power, m, n| self.mul(power, t2.times(m) + p2.times(n));
                    add([times(t, -10, -3), times(t2, 15, 3), times(t3, -6, -1)]);
                    let v = times(half, 3, 1);
                    let tv = self.mul(t, v);
                    let p4 = self.mul(v, v - t2.times(4));
                    add([(tv + t3).times(-2), p4, self.mul(tv, v).times(-2)]);
                }
            }
            3 => {
                for [c2, c3, c4, c5] in [[-10, 20, -15, 4], [-15, 10, 60, -72]] {
                    for t in self.square_roots_of(self.over(p2, c2)) {
                        let [_, t3, t4, t5] = self.powers(t);
                        add([t3.times(c3), t4.times(c4), t5.times(c5)]);
                    }
                }
            }
            _ if p2 == ZERO => add([ZERO; 3]),
            _ => {}
        }
        classes.sort_unstable();
        classes.dedup();
        classes
    }

    fn mul(&self, a: Wide, b: Wide) -> Wide {
        self.prime.reduce(self.ring.mul(a, b))
    }

    /// Divides a by n modulo P. The prime p must not divide n.
    fn over(&self, a: Wide, n: i32) -> Wide {
        let p = i64::from(self.p);
        let n = i64::from(n);
        let multiple = (0..n.abs()).map(|k| 1 + k * p).find(|multiple| multiple % n == 0);
        self.mul(a, Element::new(multiple.expect("p is prime to n") / n, 0))
    }

    /// Returns the powers t², t³, t⁴ and t⁵ modulo P.
    fn powers(&self, t: Wide) -> [Wide; 4] {
        let mut power = t;
        [(); 4].map(|()| {
            power = self.mul(power, t);
            power
        })
    }

    fn square_roots_of(&self, a: Wide) -> impl Iterator<Item = Wide> {
        let roots = self.square_roots.get_or_init(|| {
            let mut roots = vec![u32::MAX; self.prime.norm() as usize];
            for (number, t) in (0..).zip(self.prime.residues()) {
                roots[self.prime.number(self.ring.mul(t, t)) as usize] = number;
            }
            roots
        });
        let root = Some(roots[self.prime.number(a) as usize]).filter(|&root| root != u32::MAX);
        root.map(|root| self.prime.residue(root)).into_iter().flat_map(|t| [t, -t])
    }
}

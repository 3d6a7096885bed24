//! The congruence classes in which the quintics of a target lie.
//!
//! Each prime P with c(P) > 0 confines (a2, …, a5) to a list of classes modulo powers of P, and the
//! Chinese remainder theorem joins the primes. Leaving a prime out, or coarsening its classes, only
//! adds points, so cost alone decides that.

mod modulus;
mod solved;
mod stored;

use std::borrow::Cow;
use std::sync::Arc;

pub(super) use modulus::{Modulus, Wide};
use modulus::{ONE, ZERO};
use solved::Solved;
use stored::Stored;

use crate::kinds::planned::subfield::Subfield;
use crate::math::{Field, PrimeIdeal};

/// The numbers of the residues of a2 … a5.
pub(super) type Class = [u32; 4];

/// The shares of all (a2), (a2, a3) and (a2, …, a5) that lie in some classes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Density {
    pub pairs: f64,
    pub triples: f64,
    pub points: f64,
}

/// One way to use what a prime says.
#[derive(Clone)]
pub(super) enum PrimeClasses {
    Stored(Arc<Stored>),
    Solved(Arc<Solved>),
    Ignored,
}

impl PrimeClasses {
    /// The ways for c(P) = `c`, the finest first.
    pub fn choices(subfield: Subfield, ideal: PrimeIdeal, c: u32) -> Vec<Self> {
        if c == 0 || Self::is_too_weak(ideal, c) {
            vec![Self::Ignored]
        } else if ideal.p > 5 {
            vec![Self::Solved(Arc::new(Solved::new(ideal, c))), Self::Ignored]
        } else {
            Stored::choices(subfield, ideal, c).into_iter().map(Self::Stored).collect()
        }
    }

    /// Whether c(P) = 1 at a prime of norm q > 5. Its classes hold one point in q, but they leave
    /// as many planes as there are without them, and such a target is a small share of its plan.
    pub fn is_too_weak(ideal: PrimeIdeal, c: u32) -> bool {
        c == 1 && ideal.p.pow(ideal.degree()) > 5
    }

    /// The exponents of P in the moduli of a2 … a5.
    pub fn exponents(&self) -> [u32; 4] {
        match self {
            Self::Stored(stored) => stored.exponents,
            Self::Solved(solved) => solved.exponents(),
            Self::Ignored => [0; 4],
        }
    }

    /// The density for the a1 with this index, 3u + v.
    pub fn density(&self, index: usize) -> Density {
        match self {
            Self::Stored(stored) => stored.densities[index],
            Self::Solved(solved) => solved.density(),
            Self::Ignored => Density { pairs: 1.0, triples: 1.0, points: 1.0 },
        }
    }

    /// About how many classes are computed for each (a1, a2).
    pub fn solved_per_pair(&self) -> f64 {
        if let Self::Solved(solved) = self { solved.classes_per_pair() } else { 0.0 }
    }
}

struct Prime {
    classes: PrimeClasses,
    /// The moduli of a2 … a5.
    moduli: [Modulus; 4],
    /// An element that is 1 modulo these moduli, and 0 modulo those of the other primes.
    idempotent: Wide,
    /// For stored classes, the terms of the residues of a4 and of a5.
    lifts: [Vec<Wide>; 2],
}

/// The classes of a target, at all its primes.
pub(super) struct Classes {
    subfield: Subfield,
    primes: Vec<Prime>,
    /// The moduli of a2 … a5.
    pub moduli: [Modulus; 4],
}

/// For each prime, the sorted classes that agree with the coefficients chosen so far.
pub(super) type Lists<'a> = Vec<Cow<'a, [Class]>>;

impl Classes {
    pub fn new(subfield: Subfield, mut chosen: Vec<(PrimeIdeal, PrimeClasses)>) -> Self {
        chosen.retain(|(_, classes)| !matches!(classes, PrimeClasses::Ignored));
        let whole = Modulus::whole(subfield.field());
        let finest = |(ideal, classes): &(PrimeIdeal, PrimeClasses)| {
            Modulus::power(*ideal, classes.exponents().into_iter().fold(1, u32::max))
        };
        let all = chosen.iter().map(finest).fold(whole, Modulus::times);
        let prime = |own: &(PrimeIdeal, PrimeClasses)| {
            let others = chosen.iter().filter(|other| other.0 != own.0).map(finest);
            let ideal = Modulus::power(own.0, 1);
            let mut basis = others.fold(whole, Modulus::times).basis().into_iter();
            let unit = basis.find(|&a| ideal.number(a) != 0).unwrap_or(ONE);
            // Euler's theorem makes this power 1 at P.
            let order = finest(own).norm() / ideal.norm() * (ideal.norm() - 1);
            let moduli = own.1.exponents().map(|k| Modulus::power(own.0, k));
            let idempotent = all.pow(unit, order);
            let lifts = |level: usize| {
                let residues = moduli[level]
                    .residues()
                    .take_while(|_| matches!(own.1, PrimeClasses::Stored(_)));
                residues.map(|a| all.reduce(subfield.field().mul(a, idempotent))).collect()
            };
            Prime { classes: own.1.clone(), moduli, idempotent, lifts: [lifts(2), lifts(3)] }
        };
        let primes: Vec<_> = chosen.iter().map(prime).collect();
        let joined = |k: usize| primes.iter().map(|p| p.moduli[k]).fold(whole, Modulus::times);
        Self { subfield, moduli: std::array::from_fn(joined), primes }
    }

    fn a1(&self, index: usize) -> Wide {
        self.subfield.a1(index as i32 / 3, index as i32 % 3).widen()
    }

    /// Lists that say which a2 can follow the a1 with this index, and nothing more.
    pub fn given_a1<'a>(&'a self, index: usize) -> Lists<'a> {
        let list = |classes: &'a PrimeClasses| match classes {
            PrimeClasses::Stored(stored) => Cow::from(&stored.classes[index]),
            PrimeClasses::Solved(solved) => vec![[solved.a2_residue(self.a1(index)); 4]].into(),
            PrimeClasses::Ignored => vec![[0; 4]].into(),
        };
        self.primes.iter().map(|prime| list(&prime.classes)).collect()
    }

    /// The classes of the quintics that start with this a1 and a2.
    pub fn given_pair(&self, index: usize, a2: Wide) -> Lists<'_> {
        let mut lists = self.given_a1(index);
        for (prime, list) in self.primes.iter().zip(&mut lists) {
            *list = match &prime.classes {
                PrimeClasses::Stored(stored) => {
                    agreeing(&stored.classes[index], 0, prime.moduli[0].number(a2)).into()
                }
                PrimeClasses::Solved(solved) => solved.given(self.a1(index), a2).into(),
                PrimeClasses::Ignored => continue,
            };
        }
        lists
    }

    /// Fills `narrowed` with the classes of `lists` in which the coefficient at `level` (0 for a2)
    /// is `a`. Returns the number of joined classes that they make.
    pub fn narrow<'a>(
        &self,
        lists: &'a Lists,
        (level, a): (usize, Wide),
        narrowed: &mut Vec<&'a [Class]>,
    ) -> f64 {
        narrowed.clear();
        for (prime, list) in self.primes.iter().zip(lists) {
            narrowed.push(agreeing(list, level, prime.moduli[level].number(a)));
        }
        narrowed.iter().map(|list| list.len() as f64).product()
    }

    /// Disjoint cosets that hold every value that `lists` allow at `level`. A prime is left to
    /// [`Classes::narrow`] if it would make more cosets than there are among `values` to visit.
    pub fn cosets(&self, lists: &Lists, level: usize, values: f64) -> (Modulus, Vec<Wide>) {
        let field = self.subfield.field();
        let (mut modulus, mut offsets) = (Modulus::whole(field), vec![ZERO]);
        for (prime, list) in self.primes.iter().zip(lists) {
            let residues = || list.chunk_by(|a, b| a[level] == b[level]).map(|same| same[0]);
            let count = residues().count() as f64;
            let is_sparse = 2.0 * count <= prime.moduli[level].norm() as f64;
            if is_sparse && count <= values / modulus.norm() as f64 + 1.0 {
                modulus = modulus.times(prime.moduli[level]);
                let lifts = residues().map(|class| prime.lift(field, level, class));
                let sums = lifts.flat_map(|lift| offsets.iter().map(move |&sum| sum + lift));
                offsets = sums.map(|sum| self.moduli[level].reduce(sum)).collect();
            }
        }
        (modulus, offsets)
    }

    /// Fills `joined` with an (a4, a5) below 2³⁴ for every choice of one class from each list.
    pub fn join(&self, lists: &[&[Class]], joined: &mut Vec<[Wide; 2]>) {
        let field = self.subfield.field();
        joined.clear();
        joined.push([ZERO; 2]);
        for (prime, list) in self.primes.iter().zip(lists) {
            let earlier = joined.len();
            for &class in *list {
                let lift = |level: usize| match prime.lifts[level - 2].get(class[level] as usize) {
                    Some(&lift) => lift,
                    None => self.moduli[level].reduce(prime.lift(field, level, class)),
                };
                let (a4, a5) = (lift(2), lift(3));
                for index in 0..earlier {
                    joined.push([joined[index][0] + a4, joined[index][1] + a5]);
                }
            }
            joined.drain(..earlier);
        }
    }
}

impl Prime {
    /// The term of the Chinese remainder theorem for a class. It is below 2¹⁰·2³¹·2¹⁵.
    fn lift(&self, field: Field, level: usize, class: Class) -> Wide {
        field.mul(self.moduli[level].residue(class[level]), self.idempotent)
    }
}

/// The classes with this `number` at `level`, in a sorted list that agrees at the earlier levels.
fn agreeing(list: &[Class], level: usize, number: u32) -> &[Class] {
    let rest = &list[list.partition_point(|class| class[level] < number)..];
    &rest[..rest.partition_point(|class| class[level] == number)]
}

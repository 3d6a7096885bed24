//! The congruence classes in which the quintics of a target lie.
//!
//! Each prime P with c(P) > 0 confines (a2, …, a5) to a list of classes modulo powers of P, and the
//! Chinese remainder theorem joins the primes. Leaving a prime out, or coarsening its classes, only
//! adds points and loses none. So those choices are made by cost alone.

mod modulus;
mod solved;
mod stored;

use std::borrow::Cow;
use std::sync::Arc;

use modulus::ONE;
pub(super) use modulus::{Modulus, Wide, ZERO, wide};
use solved::Solved;
use stored::Stored;

use crate::kinds::planned::subfield::Subfield;
use crate::math::{Field, PrimeIdeal};

/// A congruence class at one prime. It holds the residues of a2 … a5, each as the number that
/// [`Modulus::number`] gives it.
pub(super) type Class = [u32; 4];

/// The most residues whose terms in the Chinese remainder theorem are computed in advance. No modulus
/// of stored classes has more.
const MOST_LIFTS: usize = 1024;

/// The density of a list of classes: the share of all a2, of all (a2, a3) and of all (a2, …, a5) that
/// lie in one of the classes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Density {
    pub pairs: f64,
    pub triples: f64,
    pub points: f64,
}

/// The share of the quintics that are normalised, for the a1 = u + v·√D with the index 3u + v. The
/// conditions for being normalised halve that share once if u = 0, and once more if v = 0.
pub(super) fn normalised_share(a1_index: u32) -> f64 {
    let half = |digit: u32| if digit == 0 { 0.5 } else { 1.0 };
    half(a1_index / 3) * half(a1_index % 3)
}

/// One way to use the congruence conditions at a prime: as a stored list of classes, by solving for
/// the classes of each (a1, a2), or not at all.
#[derive(Clone)]
pub(super) enum PrimeClasses {
    Stored(Arc<Stored>),
    Solved(Arc<Solved>),
    Ignored,
}

impl PrimeClasses {
    /// The ways in which the conditions for c(P) = `c` can be used, with the finest classes first.
    pub fn choices(subfield: Subfield, ideal: PrimeIdeal, c: u32) -> Vec<Self> {
        if c == 0 || Self::is_too_weak(ideal, c) {
            vec![Self::Ignored]
        } else if ideal.p > 5 {
            vec![Self::Solved(Solved::get(subfield, ideal, c)), Self::Ignored]
        } else {
            Stored::choices(subfield, ideal, c).into_iter().map(Self::Stored).collect()
        }
    }

    /// Whether the prime's classes are not worth using, which is so if c(P) = 1 and its norm q is
    /// above 5. Those classes hold one point in q, but they do not reduce the number of planes, and
    /// such a target is a small share of its plan.
    pub fn is_too_weak(ideal: PrimeIdeal, c: u32) -> bool {
        c == 1 && ideal.norm() > 5
    }

    /// The exponents of P in the moduli of a2 … a5.
    pub fn exponents(&self) -> [u32; 4] {
        match self {
            Self::Stored(stored) => stored.exponents,
            Self::Solved(solved) => solved.exponents(),
            Self::Ignored => [0; 4],
        }
    }

    /// The density of the classes for the a1 = u + v·√D with the index 3u + v.
    pub fn density(&self, index: u32) -> Density {
        match self {
            Self::Stored(stored) => stored.densities[index as usize],
            Self::Solved(solved) => solved.density(),
            Self::Ignored => Density { pairs: 1.0, triples: 1.0, points: 1.0 },
        }
    }

    /// The exponents of P in the moduli of the classes that [`Self::random_class`] draws. Classes that
    /// are solved for depend on a2 modulo P.
    pub fn sampled_exponents(&self) -> [u32; 4] {
        let mut exponents = self.exponents();
        exponents[0] = exponents[0].max(matches!(self, Self::Solved(_)).into());
        exponents
    }

    /// Draws a random a1 and a random class for it. Returns the index of a1 and the class, or `None`
    /// if there are no classes. Each a1 is drawn about as often as it occurs in a search.
    pub fn random_class(&self, ideal: PrimeIdeal, rng: &mut fastrand::Rng) -> Option<(u32, Class)> {
        let weight = |index: u32| self.density(index).points * normalised_share(index);
        let mut rest = rng.f64() * (0..9).map(weight).sum::<f64>();
        let a1_index = (0..9).find(|&index| {
            rest -= weight(index);
            rest < 0.0
        })?;
        let mut choose = |length: usize| rng.u32(..length as u32) as usize;
        let class = match self {
            Self::Ignored => [0; 4],
            Self::Stored(stored) => {
                let classes = &stored.classes[a1_index as usize];
                classes[choose(classes.len())]
            }
            Self::Solved(solved) => loop {
                let prime = Modulus::power(ideal, 1);
                let a2 = choose(prime.norm() as usize) as u32;
                let classes = solved.given(a1_index, prime.residue(a2));
                if !classes.is_empty() {
                    let [_, a3, a4, a5] = classes[choose(classes.len())];
                    break [a2, a3, a4, a5];
                }
            },
        };
        Some((a1_index, class))
    }

    /// The approximate number of classes that must be computed for each pair (a1, a2). It is 0 unless
    /// the classes are solved for.
    pub fn solved_per_pair(&self) -> f64 {
        if let Self::Solved(solved) = self { solved.classes_per_pair() } else { 0.0 }
    }
}

/// The classes that a search uses at one prime.
#[derive(Clone)]
pub(super) struct PrimeChoice {
    pub ideal: PrimeIdeal,
    pub classes: PrimeClasses,
    /// The number of further P-adic digits of a5, beyond those that a class fixes, that are constant
    /// throughout a plane. It is 0 unless the prime has a table of square classes.
    pub extra_digits: u32,
}

struct Prime {
    classes: PrimeClasses,
    /// The moduli of a2 … a5 in a class.
    moduli: [Modulus; 4],
    /// An element that is 1 modulo the finest modulus at this prime, and 0 modulo the finest moduli
    /// at the other primes.
    idempotent: Wide,
    /// For each residue of a4, and of a5, the term that it adds in the Chinese remainder theorem.
    /// Each list ends after [`MOST_LIFTS`] residues.
    lifts: [Vec<Wide>; 2],
}

/// The congruence classes of a target at all its primes, with what is needed to join them.
pub(super) struct Classes {
    subfield: Subfield,
    primes: Vec<Prime>,
    /// The moduli of a2, a3 and a4 in a joined class, followed by the modulus of a5 in a plane.
    pub moduli: [Modulus; 4],
}

/// For each prime, the sorted classes that agree with the coefficients chosen so far.
pub(super) type Lists<'a> = Vec<Cow<'a, [Class]>>;

impl Classes {
    pub fn new(subfield: Subfield, chosen: &[PrimeChoice]) -> Self {
        let whole = Modulus::whole(subfield.field());
        let exponents = |choice: &PrimeChoice| {
            let mut exponents = choice.classes.exponents();
            exponents[3] += choice.extra_digits;
            exponents
        };
        let finest = |choice: &PrimeChoice| {
            Modulus::power(choice.ideal, exponents(choice).into_iter().fold(0, u32::max))
        };
        let all = chosen.iter().map(finest).fold(whole, Modulus::times);
        let prime = |own: &PrimeChoice| {
            let others = chosen.iter().filter(|other| other.ideal != own.ideal).map(finest);
            let ideal = Modulus::power(own.ideal, 1);
            let mut basis = others.fold(whole, Modulus::times).basis().into_iter();
            let unit = basis.find(|&a| ideal.number(a) != 0).unwrap_or(ONE);
            // `unit` is prime to P, so by Euler's theorem its power with this exponent is 1 modulo
            // the finest modulus at P.
            let order = finest(own).norm() / ideal.norm() * (ideal.norm() - 1);
            let moduli = own.classes.exponents().map(|k| Modulus::power(own.ideal, k));
            let idempotent = all.pow(unit, order);
            let lifts = |level: usize| {
                let residues = moduli[level].residues().take(MOST_LIFTS);
                residues.map(|a| all.reduce(subfield.field().mul(a, idempotent))).collect()
            };
            Prime { classes: own.classes.clone(), moduli, idempotent, lifts: [lifts(2), lifts(3)] }
        };
        let joined = |k: usize| {
            let powers =
                chosen.iter().map(|choice| Modulus::power(choice.ideal, exponents(choice)[k]));
            powers.fold(whole, Modulus::times)
        };
        Self {
            subfield,
            moduli: std::array::from_fn(joined),
            primes: chosen.iter().map(prime).collect(),
        }
    }

    /// The lists of classes for the a1 with this index. They are valid only for finding the residues
    /// that a2 can have. Use [`Self::given_pair`] for the later coefficients.
    pub fn given_a1<'a>(&'a self, index: u32) -> Lists<'a> {
        let a1 = self.subfield.a1_at(index).widen();
        let list = |classes: &'a PrimeClasses| match classes {
            PrimeClasses::Stored(stored) => Cow::from(&stored.classes[index as usize]),
            PrimeClasses::Solved(solved) => vec![[solved.a2_residue(a1); 4]].into(),
            PrimeClasses::Ignored => Cow::from(&[[0; 4]]),
        };
        self.primes.iter().map(|prime| list(&prime.classes)).collect()
    }

    /// The classes of the quintics that start with this a1 and a2.
    pub fn given_pair(&self, index: u32, a2: Wide) -> Lists<'_> {
        let mut lists = self.given_a1(index);
        for (prime, list) in self.primes.iter().zip(&mut lists) {
            *list = match &prime.classes {
                PrimeClasses::Stored(stored) => {
                    agreeing(&stored.classes[index as usize], 0, prime.moduli[0].number(a2)).into()
                }
                PrimeClasses::Solved(solved) => solved.given(index, a2),
                PrimeClasses::Ignored => continue,
            };
        }
        lists
    }

    /// Fills `narrowed` with the classes of `lists` in which the coefficient at `level` (0 for a2) is
    /// congruent to `a`. Returns the number of ways to take one such class at each prime.
    #[inline(always)]
    pub fn narrow<'a>(
        &self,
        lists: &'a Lists,
        (level, a): (usize, Wide),
        narrowed: &mut Vec<&'a [Class]>,
    ) -> f64 {
        narrowed.clear();
        let mut ways = 1.0;
        for (prime, list) in self.primes.iter().zip(lists) {
            let classes = match prime.classes {
                PrimeClasses::Ignored => list,
                _ => agreeing(list, level, prime.moduli[level].number(a)),
            };
            ways *= f64::from(classes.len() as u32);
            narrowed.push(classes);
        }
        ways
    }

    /// Returns a modulus and the offsets of disjoint cosets that hold every value that `lists` allow
    /// for the coefficient at `level` (0 for a2). `values` is the number of values in the range to be
    /// visited. A prime is skipped if it allows over half of the residues, or would make more cosets
    /// than there are values left to visit. [`Classes::narrow`] then applies that prime to each
    /// value.
    pub fn cosets(&self, lists: &Lists, level: usize, values: f64) -> (Modulus, Vec<Wide>) {
        let field = self.subfield.field();
        let mut modulus = Modulus::whole(field);
        let mut offsets = vec![ZERO];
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

    /// The terms that a class at the prime with this index adds to a4 and to a5 in the Chinese
    /// remainder theorem. Their components are below 2³¹. Modulo the power of that prime in the
    /// modulus of a plane, the term of a5 is congruent to the least residue of the class.
    #[inline(always)]
    pub fn terms(&self, prime: usize, class: Class) -> [Wide; 2] {
        let prime = &self.primes[prime];
        let term = |level: usize| match prime.lifts[level - 2].get(class[level] as usize) {
            Some(&lift) => lift,
            None => self.moduli[level].reduce(prime.lift(self.subfield.field(), level, class)),
        };
        [term(2), term(3)]
    }

    /// The element to add to a5 so that it changes by `offset` at the prime with this index, and does
    /// not change at the other primes.
    pub fn a5_term(&self, prime: usize, offset: Wide) -> Wide {
        self.moduli[3].reduce(self.subfield.field().mul(offset, self.primes[prime].idempotent))
    }
}

impl Prime {
    /// The term that a class adds to the coefficient at `level` in the Chinese remainder theorem. Its
    /// components are below 2¹⁰·2³¹·2¹⁵.
    fn lift(&self, field: Field, level: usize, class: Class) -> Wide {
        field.mul(self.moduli[level].residue(class[level]), self.idempotent)
    }
}

/// The classes of `list` whose residue at `level` has this `number`. The list must be sorted, and all
/// its classes must have the same residues at the earlier levels.
#[inline(always)]
fn agreeing(list: &[Class], level: usize, number: u32) -> &[Class] {
    let rest = &list[list.partition_point(|class| class[level] < number)..];
    &rest[..rest.iter().take_while(|class| class[level] == number).count()]
}

//! Targets: the relative discriminants ∏ P^c(P) that a quintic extension of K can have.
//!
//! `docs/internals/planned-tests.md` gives the argument.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use num_bigint::BigInt;

use crate::math::{Element, Field, PrimeIdeal, square_classes};

/// A ramified prime of L above P.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    /// The ramification index over K, from 2 to 5.
    pub e: u32,
    /// The residue degree over K, which is 1, or 2 if e = 2.
    pub f: u32,
    /// The exponent δ of the different.
    pub delta: u32,
}

/// v(n) at P, for a rational n > 0.
pub(crate) fn valuation_of(n: u32, ideal: PrimeIdeal) -> u32 {
    if n.is_multiple_of(ideal.p) {
        ideal.ramification() + valuation_of(n / ideal.p, ideal)
    } else {
        0
    }
}

/// The exponents δ that Ore's conditions allow a totally ramified piece of degree e.
fn different_exponents(e: u32, ideal: PrimeIdeal) -> BTreeSet<u32> {
    let largest = e - 1 + e * valuation_of(e, ideal);
    let terms = (1..e).flat_map(|i| {
        let term = move |k| e * (valuation_of(e - i, ideal) + k) + e - 1 - i;
        (1..).map(term).take_while(move |&delta| delta < largest)
    });
    terms.chain([largest]).collect()
}

/// Every way in which L can ramify above P, as c(P) and the ramified pieces.
pub(crate) fn ramification_patterns(ideal: PrimeIdeal) -> Vec<(u32, Vec<Piece>)> {
    let pieces =
        |e, f| different_exponents(e, ideal).into_iter().map(move |delta| Piece { e, f, delta });
    let mut patterns = vec![vec![]];
    patterns.extend((2..=5).flat_map(|e| pieces(e, 1)).chain(pieces(2, 2)).map(|one| vec![one]));
    for first in pieces(2, 1) {
        let seconds = pieces(2, 1).filter(|second| second.delta >= first.delta).chain(pieces(3, 1));
        patterns.extend(seconds.map(|second| vec![first, second]));
    }
    let exponent = |pattern: &[Piece]| pattern.iter().map(|piece| piece.f * piece.delta).sum();
    patterns.into_iter().map(|pattern| (exponent(&pattern), pattern)).collect()
}

/// The values that c(P) can take.
pub(crate) fn possible_exponents(ideal: PrimeIdeal) -> BTreeSet<u32> {
    ramification_patterns(ideal).iter().map(|&(c, _)| c).collect()
}

/// A choice of c(P) for each P above S, which some square class fits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    /// Each P above S with c(P), which may be 0, in order of p.
    pub exponents: Vec<(PrimeIdeal, u32)>,
    /// The classes of K(S, 2) whose valuations have the parities of the c(P). One holds disc g.
    pub square_classes: Vec<Element<BigInt>>,
}

impl Target {
    /// The targets over `field` in which `wanted` accepts each p of S with its exponent in B. S
    /// must hold the primes of d.
    pub fn all(field: Field, primes: &[u32], wanted: impl Fn(u32, u32) -> bool) -> Vec<Self> {
        let above = |&p: &u32| {
            let mut choices = choices_above(field, p);
            choices.retain(|choice| wanted(p, norm_exponent(choice, p)));
            choices
        };
        let classes = classes_by_parity(field, primes);
        let target = |exponents: Exponents| {
            let parities: Vec<_> = exponents.iter().map(|(_, c)| c % 2).collect();
            Some(Self { square_classes: classes.get(&parities)?.clone(), exponents })
        };
        combinations(primes.iter().map(above)).into_iter().filter_map(target).collect()
    }

    /// The exponent of p in B, the norm of the relative discriminant.
    pub fn norm_exponent(&self, p: u32) -> u32 {
        norm_exponent(&self.exponents, p)
    }

    /// The Legendre symbol (1 or −1) that all the square classes have at `place`, if they agree.
    /// The place must be odd, of degree 1 and outside S. There disc g has this symbol, or is 0.
    pub fn symbol(&self, place: PrimeIdeal) -> Option<i8> {
        let mut symbols = self.square_classes.iter().map(|class| place.symbol(class.clone()));
        symbols.next().filter(|&first| symbols.all(|symbol| symbol == first))
    }

    /// Whether `a` ≠ 0 lies in one of the square classes.
    #[cfg(test)]
    pub fn fits(&self, a: &Element<BigInt>) -> bool {
        let field = self.exponents[0].0.field;
        let product = |class: &Element<BigInt>| field.mul(class.clone(), a.clone());
        self.square_classes.iter().any(|class| crate::math::is_square(field, &product(class)))
    }
}

type Exponents = Vec<(PrimeIdeal, u32)>;

/// Every choice of c(P) for the one or two primes P above p.
fn choices_above(field: Field, p: u32) -> Vec<Exponents> {
    let alone = |ideal| possible_exponents(ideal).into_iter().map(|c| vec![(ideal, c)]).collect();
    combinations(PrimeIdeal::above(field, p).into_iter().map(alone))
}

/// The exponents that p can have in B.
pub(crate) fn possible_norm_exponents(field: Field, p: u32) -> BTreeSet<u32> {
    choices_above(field, p).iter().map(|choice| norm_exponent(choice, p)).collect()
}

fn norm_exponent(exponents: &Exponents, p: u32) -> u32 {
    let above = exponents.iter().filter(|(ideal, _)| ideal.p == p);
    above.map(|(ideal, c)| ideal.degree() * c).sum()
}

/// Every way to take one choice from each list, joined.
fn combinations(lists: impl Iterator<Item = Vec<Exponents>>) -> Vec<Exponents> {
    lists.fold(vec![vec![]], |starts, list| {
        let extended =
            starts.iter().flat_map(|start| list.iter().map(move |end| [&start[..], end].concat()));
        extended.collect()
    })
}

type ClassesByParity = Arc<HashMap<Vec<u32>, Vec<Element<BigInt>>>>;

/// K(S, 2), grouped by the parities of the valuations above S. The thousands of families of a plan
/// share a few such groups, so each is computed once.
fn classes_by_parity(field: Field, primes: &[u32]) -> ClassesByParity {
    type Known = HashMap<(Field, Vec<u32>), ClassesByParity>;
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    let compute = || {
        let ideals: Vec<_> = primes.iter().flat_map(|&p| PrimeIdeal::above(field, p)).collect();
        let mut groups = HashMap::<_, Vec<_>>::new();
        for class in square_classes(field, primes) {
            let valuations = ideals.iter().flat_map(|ideal| ideal.valuation(class.clone()));
            groups.entry(valuations.map(|v| v % 2).collect()).or_default().push(class);
        }
        Arc::new(groups)
    };
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.entry((field, primes.to_vec())).or_insert_with(compute).clone()
}

#[cfg(test)]
mod tests;

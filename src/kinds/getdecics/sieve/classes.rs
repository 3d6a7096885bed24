//! The square classes that a flagged discriminant can lie in, and primes that tell few apart.
//!
//! A class is ± a product of primes of S, written as a bit for the sign and one for each prime.
//! A prime's Legendre symbol is a linear form on the classes. A filter keeps one bit for each
//! combination of the independent forms among its primes, so it wants few of those.

use crate::math::Field;

/// Whether `a` is not a square modulo the odd prime p, by Euler's criterion.
pub(super) fn is_nonresidue(a: i64, p: u32) -> bool {
    power(a, (p - 1) / 2, p) == p - 1
}

/// a to the power `exponent`, modulo p.
pub(super) fn power(a: i64, mut exponent: u32, p: u32) -> u32 {
    let p = u64::from(p);
    let (mut base, mut result) = (a.rem_euclid(p as i64) as u64, 1);
    while exponent > 0 {
        if exponent & 1 == 1 {
            result = result * base % p;
        }
        base = base * base % p;
        exponent >>= 1;
    }
    result as u32
}

fn parity(bits: u32) -> bool {
    bits.count_ones() % 2 == 1
}

/// A group of square classes.
pub(super) struct Classes {
    /// −1 and the primes of S.
    generators: Vec<i64>,
    basis: Vec<u32>,
}

impl Classes {
    pub fn all(primes: &[u32]) -> Self {
        let generators: Vec<i64> =
            [-1].into_iter().chain(primes.iter().map(|&p| p.into())).collect();
        Self { basis: (0..generators.len()).map(|k| 1 << k).collect(), generators }
    }

    /// The classes that can be Norm(D): those whose Hilbert symbol with disc K is 1 everywhere.
    /// The symbol at 2 follows from the others.
    pub fn of_norms(field: Field, primes: &[u32]) -> Self {
        let mut classes = Self::all(primes);
        if !field.is_real() {
            classes.keep_kernel(1);
        }
        for &q in primes.iter().filter(|&&q| q != 2) {
            let form = classes.form(|a| hilbert_is_negative(a, field.discriminant(), q));
            classes.keep_kernel(form);
        }
        classes
    }

    fn form(&self, is_negative: impl Fn(i64) -> bool) -> u32 {
        self.generators.iter().zip(0..).map(|(&a, bit)| u32::from(is_negative(a)) << bit).sum()
    }

    fn keep_kernel(&mut self, form: u32) {
        if let Some(index) = self.basis.iter().position(|&class| parity(class & form)) {
            let pivot = self.basis.remove(index);
            for class in self.basis.iter_mut().filter(|class| parity(**class & form)) {
                *class ^= pivot;
            }
        }
    }

    /// The Legendre symbols of the basis modulo an odd prime outside S, a bit for each −1.
    pub fn signature(&self, p: u32) -> u32 {
        let form = self.form(|a| is_nonresidue(a, p));
        self.basis.iter().zip(0..).map(|(class, bit)| u32::from(parity(class & form)) << bit).sum()
    }
}

/// Whether the Hilbert symbol (a, b) at the odd prime q is −1, where q² divides neither.
fn hilbert_is_negative(a: i64, b: i64, q: u32) -> bool {
    let split = |n: i64| if n % i64::from(q) == 0 { (true, n / i64::from(q)) } else { (false, n) };
    let ((in_a, a), (in_b, b)) = (split(a), split(b));
    (in_a && in_b && q % 4 == 3) ^ (in_b && is_nonresidue(a, q)) ^ (in_a && is_nonresidue(b, q))
}

/// A prime of a filter.
#[derive(Clone, Copy, Debug)]
pub(super) struct FilterPrime {
    pub prime: u32,
    /// Bit c is set if the symbol is −1 on combination c. The first k independent primes of a
    /// filter depend on c modulo 2ᵏ only.
    pub negative: u32,
    /// The independent signatures among this prime and those before it.
    pub rank: u32,
}

/// Takes primes, given with their signatures, in order. It admits independent signatures, at most
/// `max_rank` ≤ 5 of them, only while they are needed to get `wanted` dependent ones.
pub(super) fn choose(offered: &[(u32, u32)], max_rank: usize, wanted: usize) -> Vec<FilterPrime> {
    let within = |span: &[u32]| offered.iter().filter(|(_, s)| span.contains(s)).count();
    let extend =
        |span: &[u32], by: u32| [span.to_vec(), span.iter().map(|s| s ^ by).collect()].concat();
    let mut span = vec![0];
    for rank in 0..max_rank {
        if within(&span) >= wanted + rank {
            break;
        }
        let outside = offered.iter().filter(|(_, signature)| !span.contains(signature));
        match outside.map(|&(_, signature)| extend(&span, signature)).max_by_key(|s| within(s)) {
            Some(wider) if within(&wider) > within(&span) => span = wider,
            _ => break,
        }
    }
    // The index of a signature in `seen` is its coordinates in the basis of first appearances.
    let (mut seen, mut chosen) = (vec![0], Vec::new());
    for &(prime, signature) in offered.iter().filter(|(_, signature)| span.contains(signature)) {
        if chosen.len() >= wanted + seen.len().ilog2() as usize {
            break;
        }
        if !seen.contains(&signature) {
            seen = extend(&seen, signature);
        }
        let coordinates = seen.iter().position(|&s| s == signature).expect("just added") as u32;
        let negative = (0..32).map(|c| u32::from(parity(c & coordinates)) << c).sum();
        chosen.push(FilterPrime { prime, negative, rank: seen.len().ilog2() });
    }
    chosen
}

//! A quick proof of irreducibility, from the degrees of g's factors modulo small primes of K.
//!
//! With no root modulo one prime, g has no linear factor. If it is irreducible modulo one, or a
//! linear times an irreducible quartic, it has no quadratic factor. The number of roots and the
//! Legendre symbol of D tell these cases from all others (Stickelberger's theorem).

use std::sync::LazyLock;

use crate::algebra::{Divisor, Element, Field, Quintic, small_primes};

/// The primes are below this, so that a quintic's value fits `u16` before it is reduced.
const LIMIT: usize = 128;
const _: () = assert!(4 * (LIMIT - 1) * (LIMIT - 1) + 2 * (LIMIT - 1) <= u16::MAX as usize);
/// Residues evaluated at once, in one vector register of any CPU.
const LANES: usize = 8;

/// An odd prime p and its tables.
struct Prime {
    p: u16,
    /// n·inverse ≤ `last_multiple` modulo 2¹⁶ exactly when p divides n.
    inverse: u16,
    last_multiple: u16,
    /// Bit r is set if r is a square.
    squares: u128,
    /// x⁵, x⁴, …, x⁰ for each residue x. Spare lanes give the value 1.
    powers: Vec<[[u16; LANES]; 6]>,
}

/// Primes that are 1 modulo 5 come first, as x⁵ + a5 has a root modulo every other.
static PRIMES: LazyLock<Vec<Prime>> = LazyLock::new(|| {
    let odd_primes = small_primes().skip(1).take_while(|&p| p < LIMIT as u32);
    let mut primes: Vec<_> = odd_primes.map(|p| Prime::new(p as u16)).collect();
    primes.sort_by_key(|prime| prime.p % 5 != 1);
    primes
});

impl Prime {
    fn new(p: u16) -> Self {
        let power = |x: u16, k: usize| match x < p {
            true => (0..k).fold(1, |power, _| power * x % p),
            false => u16::from(k == 5),
        };
        let lanes = |first: u16| {
            std::array::from_fn(|k| std::array::from_fn(|lane| power(first + lane as u16, 5 - k)))
        };
        Self {
            p,
            inverse: Divisor::new(p.into()).inverse as u16,
            last_multiple: u16::MAX / p,
            squares: (0..p).fold(0, |mask, x| mask | 1 << (x * x % p)),
            powers: (0..p).step_by(LANES).map(lanes).collect(),
        }
    }

    /// The number of distinct roots of the monic quintic with these lower coefficients.
    fn count_roots(&self, lower: [u16; 5]) -> u16 {
        let mut counts = [0; LANES];
        for powers in &self.powers {
            let mut values = powers[0];
            for (c, power) in lower.iter().zip(&powers[1..]) {
                values = std::array::from_fn(|lane| values[lane] + c * power[lane]);
            }
            for (count, value) in counts.iter_mut().zip(values) {
                *count += u16::from(value.wrapping_mul(self.inverse) <= self.last_multiple);
            }
        }
        counts.iter().sum()
    }
}

/// The small primes of K of degree 1, each as p and the residue of w.
pub(super) struct Patterns(Vec<(&'static Prime, u16)>);

impl Patterns {
    pub fn new(field: Field) -> Self {
        let ideals = PRIMES.iter().flat_map(|prime| {
            let p = i32::from(prime.p);
            let norm = field.w_norm % p;
            let roots = (0..p).filter(move |w| (w * (w - field.w_trace) + norm) % p == 0);
            roots.map(move |w| (prime, w as u16))
        });
        Self(ideals.collect())
    }

    /// Whether they prove that g, of discriminant `disc`, is irreducible.
    pub fn prove_irreducible(&self, g: &Quintic, disc: Element<i128>) -> bool {
        let (mut no_linear, mut no_quadratic) = (false, false);
        self.0.iter().any(|&(prime, w)| {
            let (p, w) = (i64::from(prime.p), i64::from(w));
            let reduce = |a: Element<i64>| (a.x + a.y * w).rem_euclid(p) as u16;
            let roots = prime.count_roots(g.0.map(|a| reduce(a.widen())));
            no_linear |= roots == 0;
            if roots <= 1 && !no_quadratic {
                let [x, y] = [disc.x, disc.y].map(|component| (component % i128::from(p)) as i64);
                let residue = reduce(Element::new(x, y));
                let is_square = prime.squares >> residue & 1 == 1;
                no_quadratic = residue != 0 && is_square == (roots == 0);
            }
            no_linear && no_quadratic
        })
    }
}

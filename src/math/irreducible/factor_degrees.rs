//! A quick proof of irreducibility, from the degrees of g's factors modulo small primes of K.
//!
//! With no root modulo one prime, g has no linear factor. If it is irreducible modulo one, or a
//! linear times an irreducible quartic, it has no quadratic factor. The number of roots and the
//! Legendre symbol of D tell these cases from all others (Stickelberger's theorem).

use std::sync::LazyLock;

use crate::math::{Divisor, Element, Field, Quintic, small_primes};

/// The primes are below this, so that a quintic's value fits `u16` before it is reduced.
const LIMIT: usize = 128;
const _: () = assert!(4 * (LIMIT - 1) * (LIMIT - 1) + 2 * (LIMIT - 1) <= u16::MAX as usize);
/// The number of residues evaluated at once. They fill two vector registers of any CPU.
const LANES: usize = 16;
/// The bits in a part of a 128-bit number, which is reduced in three parts.
const LIMB: u32 = 44;

/// An odd prime p and its tables.
struct Prime {
    p: u16,
    /// n·inverse ≤ `last_multiple` modulo 2¹⁶ exactly when p divides n.
    inverse: u16,
    last_multiple: u16,
    /// 2⁶⁴/p, rounded up.
    reciprocal: u64,
    /// The residues of 2⁴⁴ and 2⁸⁸.
    limb_values: [i64; 2],
    /// Bit r is set if r is a square.
    squares: u128,
    /// x⁵, x⁴, …, x⁰ for each residue x. Spare lanes give the value 1.
    powers: [[u16; LIMIT]; 6],
}

/// Primes that are 1 modulo 5 come first and those that are −1 next. A sieve's survivors come in
/// solvable families, which have a root modulo all the others.
static PRIMES: LazyLock<Vec<Prime>> = LazyLock::new(|| {
    let odd_primes = small_primes().skip(1).take_while(|&p| p < LIMIT as u32);
    let mut primes: Vec<_> = odd_primes.map(|p| Prime::new(p as u16)).collect();
    primes.sort_by_key(|prime| (prime.p % 5 != 1, prime.p % 5 != 4));
    primes
});

impl Prime {
    fn new(p: u16) -> Self {
        let power = |x: u16, k: usize| match x < p {
            true => (0..k).fold(1, |power, _| power * x % p),
            false => u16::from(k == 5),
        };
        Self {
            p,
            inverse: Divisor::new(p.into()).inverse as u16,
            last_multiple: u16::MAX / p,
            reciprocal: u64::MAX / u64::from(p) + 1,
            limb_values: [1, 2].map(|k| ((1 << (k * LIMB)) % i128::from(p)) as i64),
            squares: (0..p).fold(0, |mask, x| mask | 1 << (x * x % p)),
            powers: std::array::from_fn(|k| std::array::from_fn(|x| power(x as u16, 5 - k))),
        }
    }

    /// n modulo p for |n| < 2⁴⁶·p, without a division (Lemire, Kaser and Kurz).
    #[inline(always)]
    fn reduce(&self, n: i64) -> u16 {
        let positive = (n + (i64::from(self.p) << 46)) as u64;
        ((u128::from(self.reciprocal.wrapping_mul(positive)) * u128::from(self.p)) >> 64) as u16
    }

    /// n modulo p for any n.
    #[inline(always)]
    fn reduce_wide(&self, n: i128) -> i64 {
        let limb = |k: u32| (n >> (k * LIMB)) as i64 & ((1 << LIMB) - 1);
        let [middle, top] = self.limb_values;
        self.reduce(limb(0) + limb(1) * middle + (n >> (2 * LIMB)) as i64 * top).into()
    }

    /// The number of distinct roots of the monic quintic with these lower coefficients.
    fn count_roots(&self, lower: [u16; 5]) -> u16 {
        let mut count = 0;
        for x in 0..usize::from(self.p).next_multiple_of(LANES).min(LIMIT) {
            let term = |k: usize| lower[k] * self.powers[k + 1][x];
            let value = self.powers[0][x] + term(0) + term(1) + term(2) + term(3) + term(4);
            count += u16::from(value.wrapping_mul(self.inverse) <= self.last_multiple);
        }
        count
    }
}

/// The small primes of K of degree 1, each as p and the residue of w.
pub(crate) struct FactorDegrees(Vec<(&'static Prime, u16)>);

impl FactorDegrees {
    pub fn new(field: Field) -> Self {
        let ideals = PRIMES.iter().flat_map(|prime| {
            let p = i32::from(prime.p);
            let norm = field.w_norm % p;
            let roots = (0..p).filter(move |w| (w * (w - field.w_trace) + norm) % p == 0);
            roots.map(move |w| (prime, w as u16))
        });
        Self(ideals.collect())
    }

    /// Whether these primes prove that g, of discriminant `disc`, is irreducible.
    pub fn prove_irreducible(&self, g: &Quintic, disc: Element<i128>) -> bool {
        let (mut no_linear, mut no_quadratic) = (false, false);
        self.0.iter().any(|&(prime, w)| {
            let reduce = |a: Element<i64>| prime.reduce(a.x + a.y * i64::from(w));
            let mut lower = [0; 5];
            for (residue, a) in lower.iter_mut().zip(g.0) {
                *residue = reduce(a.widen());
            }
            let roots = prime.count_roots(lower);
            no_linear |= roots == 0;
            if roots <= 1 && !no_quadratic {
                let residue =
                    reduce(Element::new(prime.reduce_wide(disc.x), prime.reduce_wide(disc.y)));
                let is_square = prime.squares >> residue & 1 == 1;
                no_quadratic = residue != 0 && is_square == (roots == 0);
            }
            no_linear && no_quadratic
        })
    }
}

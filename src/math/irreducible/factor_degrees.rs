//! A quick proof of irreducibility, from the degrees of g's factors modulo small primes of K.
//!
//! If g has no root modulo some prime, it has no linear factor. If g is irreducible modulo some
//! prime, or is a linear factor times an irreducible quartic, it has no quadratic factor. By
//! Stickelberger's theorem, the number of roots and the Legendre symbol of disc g identify these
//! cases.

use std::sync::LazyLock;

use crate::math::{Divisor, Element, Field, Quintic, Wrapped, small_primes};

/// The primes are below this limit, so that a quintic's value fits `u16` before it is reduced.
const LIMIT: usize = 128;
const _: () = assert!(4 * (LIMIT - 1) * (LIMIT - 1) + 2 * (LIMIT - 1) <= u16::MAX as usize);
/// The number of residues at which a quintic is evaluated at once. They fill two 128-bit registers.
const LANES: usize = 16;
/// A 128-bit number is reduced modulo p in three limbs, which have this many bits each.
const LIMB: u32 = 44;

/// An odd prime p and its tables.
struct TabulatedPrime {
    p: u16,
    /// A number n is a multiple of p exactly when n·`inverse` modulo 2¹⁶ is at most
    /// `last_multiple`.
    inverse: u16,
    last_multiple: u16,
    /// 2⁶⁴/p, rounded up.
    reciprocal: u64,
    /// The residues of 2⁴⁴ and 2⁸⁸.
    limb_values: [u16; 2],
    /// Bit r is set if r is a square modulo p.
    squares: u128,
    /// The powers x⁵, x⁴, …, x⁰ of each residue x. The columns from p on only pad a vector, and are
    /// filled so that every quintic has the value 1 there.
    powers: [[u16; LIMIT]; 6],
}

/// The primes to try, in order: those that are 1 modulo 5, then those that are −1, then the rest.
/// Most survivors of a sieve belong to solvable families, which always have a root modulo the rest.
static PRIMES: LazyLock<Vec<TabulatedPrime>> = LazyLock::new(|| {
    let odd_primes = small_primes().skip(1).take_while(|&p| p < LIMIT as u32);
    let mut primes: Vec<_> = odd_primes.map(|p| TabulatedPrime::new(p as u16)).collect();
    primes.sort_by_key(|prime| (prime.p % 5 != 1, prime.p % 5 != 4));
    primes
});

impl TabulatedPrime {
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
            limb_values: [1, 2].map(|k| ((1 << (k * LIMB)) % i128::from(p)) as u16),
            squares: (0..p).fold(0, |mask, x| mask | 1 << (x * x % p)),
            powers: std::array::from_fn(|k| std::array::from_fn(|x| power(x as u16, 5 - k))),
        }
    }

    /// Returns n modulo p, for |n| < 2⁴⁶·p, by the division-free method of Lemire, Kaser and Kurz.
    #[inline(always)]
    fn reduce(&self, n: i64) -> u16 {
        let positive = n.wrapping_add(i64::from(self.p) << 46) as u64;
        ((u128::from(self.reciprocal.wrapping_mul(positive)) * u128::from(self.p)) >> 64) as u16
    }

    /// Returns n modulo p, for any n.
    #[inline(always)]
    fn reduce_wide(&self, n: i128) -> i64 {
        let limb = |k: u32| (n >> (k * LIMB)) as i64 & ((1 << LIMB) - 1);
        let [middle, top] = self.limb_values.map(i64::from);
        self.reduce(limb(0) + limb(1) * middle + (n >> (2 * LIMB)) as i64 * top).into()
    }

    /// Counts the distinct roots modulo p of the monic quintic with these lower coefficients, by
    /// evaluating it at every residue.
    fn count_roots(&self, lower: [u16; 5]) -> u16 {
        // Overflow checks would keep this loop from being vectorised. The assertion under `LIMIT`
        // shows that the value does not wrap.
        let mut count = Wrapped(0);
        for x in 0..usize::from(self.p).next_multiple_of(LANES).min(LIMIT) {
            let power = |k: usize| Wrapped(self.powers[k][x]);
            let term = |k: usize| Wrapped(lower[k]) * power(k + 1);
            let value = power(0) + term(0) + term(1) + term(2) + term(3) + term(4);
            let is_root = value.0.wrapping_mul(self.inverse) <= self.last_multiple;
            count = count + Wrapped(u16::from(is_root));
        }
        count.0
    }
}

/// The small prime ideals of K that have degree 1. Each is given by the rational prime below it,
/// and the residue of w.
pub(crate) struct FactorDegrees(Vec<(&'static TabulatedPrime, u16)>);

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

    /// Whether these primes prove that g, of discriminant `disc`, is irreducible. `false` proves
    /// nothing.
    pub fn prove_irreducible(&self, g: &Quintic, disc: Element<i128>) -> bool {
        let mut no_linear = false;
        let mut no_quadratic = false;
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

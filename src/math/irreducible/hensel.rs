//! The full test of irreducibility: a search for a linear or quadratic factor of g over K.
//!
//! Take a prime p that splits in K, and at which g is squarefree. A factor of g reduces to a factor
//! modulo each of the two primes above p. By Hensel's lemma, those two reductions determine the
//! factor modulo every power of p. So the test lifts each pair of reductions to a power of p that
//! exceeds any coefficient of a true factor, and tries to divide g by the result.

use num_bigint::BigInt;
use num_integer::Integer;

use crate::math::{Element, Field, Quintic, Ring, Wrapped, small_primes};

/// Whether g, whose discriminant is `disc` ≠ 0, has a factor of degree 1 or 2.
pub(crate) fn has_factor(field: Field, g: &Quintic, disc: Element<BigInt>) -> bool {
    let split = SplitRing::new(field, g, &field.norm(disc));
    split.has_factor::<1>(field, g) || split.has_factor::<2>(field, g)
}

/// The integers of K modulo a power of a split prime. That ring is two copies of the integers
/// modulo the same power.
struct SplitRing {
    prime: PolyModulus,
    power: PolyModulus,
    /// The residue of w in each of the two copies.
    w: [i128; 2],
}

impl SplitRing {
    fn new(field: Field, g: &Quintic, disc_norm: &BigInt) -> Self {
        // A factor's coefficients are at most twice g's Mahler measure. By Landau's inequality,
        // that measure is at most the sum of the sizes of g's coefficients. A component of an
        // element is at most 2/√3 times the element's size.
        let w_size = i128::from(field.w_size());
        let sizes = g.coefficients::<i128>().map(|a| a.x.abs() + w_size * a.y.abs());
        let twice_any_component = 5 * sizes.iter().sum::<i128>();
        let equation = [1, -i128::from(field.w_trace), field.w_norm.into()];
        let split = small_primes().find_map(|p| {
            let prime = PolyModulus(p.into());
            let roots: [_; 2] = prime.factors::<1>(&equation).try_into().ok()?;
            if disc_norm % p == BigInt::ZERO {
                return None;
            }
            let mut power = prime;
            while power.0 <= twice_any_component {
                power.0 *= prime.0;
            }
            Some(Self {
                prime,
                power,
                w: roots.map(|root| -lift(&equation, root, prime, power)[0]),
            })
        });
        split.expect("infinitely many primes split")
    }

    /// Whether g has a monic factor of degree N.
    fn has_factor<const N: usize>(&self, field: Field, g: &Quintic) -> bool {
        let Self { prime, power, w } = *self;
        let [first, second] = w.map(|w| {
            let image = g.coefficients::<i128>().map(|a| power.mul_add(a.y, w, a.x));
            let factors = prime.factors::<N>(&image).into_iter();
            factors.map(|factor| lift(&image, factor, prime, power)).collect::<Vec<_>>()
        });
        let gap_inverse = (w[0] - w[1]).rem_euclid(power.0).extended_gcd(&power.0).x;
        let element = |first: i128, second: i128| {
            let y = power.mul_add(first - second, gap_inverse, 0);
            Element::new(power.centred(power.mul_add(-y, w[0], first)), power.centred(y))
        };
        first.iter().any(|first| {
            second.iter().any(|second| {
                let h: [_; N] = std::array::from_fn(|k| element(first[k], second[k]));
                // Nearly every false candidate already fails the cheap division modulo 2¹²⁸.
                divides(field, &h.map(|c| Element::new(Wrapped(c.x), Wrapped(c.y))), g)
                    && divides(field, &h.map(Element::widen::<BigInt>), g)
            })
        })
    }
}

/// Whether the monic polynomial with the lower coefficients `h` divides g.
pub(crate) fn divides<T: Ring + PartialEq>(field: Field, h: &[Element<T>], g: &Quintic) -> bool {
    let mut rest = g.coefficients::<T>();
    let steps = rest.len() - h.len();
    for i in 0..steps {
        for (j, c) in h.iter().enumerate() {
            rest[i + 1 + j] = rest[i + 1 + j].clone() - field.mul(rest[i].clone(), c.clone());
        }
    }
    rest[steps..].iter().all(|c| *c == Element::new(0, 0).widen())
}

/// Lifts `h`, a factor of `poly` modulo `prime`, to a factor modulo `power`. `poly` must be
/// squarefree modulo `prime`.
fn lift<const N: usize>(
    poly: &[i128],
    mut h: [i128; N],
    prime: PolyModulus,
    power: PolyModulus,
) -> [i128; N] {
    let monic: Vec<_> = std::iter::once(1).chain(h).collect();
    let slope = |poly: &[i128]| {
        let terms = poly.iter().zip((1..poly.len() as i128).rev());
        prime.remainder(terms.map(|(c, degree)| c * degree), h)
    };
    // Modulo h and the prime, h′/poly′ is the inverse of the cofactor poly/h. Each turn of the loop
    // makes one more base-p digit of h correct.
    let step = prime.product(slope(&monic), prime.inverse(slope(poly), h), h);
    loop {
        let error = power.remainder(poly.iter().copied(), h);
        if error == [0; N] {
            return h;
        }
        let correction = power.product(error, step, h);
        h = std::array::from_fn(|k| (h[k] + correction[k]) % power.0);
    }
}

/// Arithmetic modulo an integer and a monic polynomial h of degree N ≤ 2. A polynomial is a list
/// with its highest coefficient first. The list of h leaves out the leading 1.
#[derive(Clone, Copy)]
struct PolyModulus(i128);

impl PolyModulus {
    /// Returns a·b + c modulo the integer.
    fn mul_add(self, a: i128, b: i128, c: i128) -> i128 {
        match a.checked_mul(b).and_then(|product| product.checked_add(c)) {
            // A 128-bit division is a slow library call, so 64 bits are used where they suffice.
            Some(value) => match (i64::try_from(value), i64::try_from(self.0)) {
                (Ok(value), Ok(modulus)) => value.rem_euclid(modulus).into(),
                _ => value.rem_euclid(self.0),
            },
            None => {
                (BigInt::from(a) * b + c).mod_floor(&self.0.into()).try_into().expect("reduced")
            }
        }
    }

    fn centred(self, residue: i128) -> i128 {
        if 2 * residue > self.0 { residue - self.0 } else { residue }
    }

    /// Returns a·x + c modulo h, where x is the variable.
    fn shift<const N: usize>(self, a: [i128; N], c: i128, h: [i128; N]) -> [i128; N] {
        std::array::from_fn(|k| self.mul_add(-a[0], h[k], *a.get(k + 1).unwrap_or(&c)))
    }

    fn remainder<const N: usize>(
        self,
        poly: impl Iterator<Item = i128>,
        h: [i128; N],
    ) -> [i128; N] {
        poly.fold([0; N], |rest, c| self.shift(rest, c, h))
    }

    fn product<const N: usize>(self, a: [i128; N], b: [i128; N], h: [i128; N]) -> [i128; N] {
        a.iter().fold([0; N], |sum, &c| {
            let sum = self.shift(sum, 0, h);
            std::array::from_fn(|k| self.mul_add(c, b[k], sum[k]))
        })
    }

    /// Returns the inverse of a modulo a prime p and a squarefree h. The order of every unit there
    /// divides pᴺ − 1, so the inverse is a to the power pᴺ − 2.
    fn inverse<const N: usize>(self, a: [i128; N], h: [i128; N]) -> [i128; N] {
        let exponent = self.0.pow(N as u32) - 2;
        let one = self.shift([0; N], 1, h);
        (0..i128::BITS - exponent.leading_zeros()).rev().fold(one, |power, bit| {
            let square = self.product(power, power, h);
            if exponent >> bit & 1 == 1 { self.product(square, a, h) } else { square }
        })
    }

    /// Finds every monic factor of `poly` that has degree N, by trying all monic polynomials.
    fn factors<const N: usize>(self, poly: &[i128]) -> Vec<[i128; N]> {
        let digits = |index: i128| std::array::from_fn(|k| index / self.0.pow(k as u32) % self.0);
        let all = (0..self.0.pow(N as u32)).map(digits);
        all.filter(|&h| self.remainder(poly.iter().copied(), h) == [0; N]).collect()
    }
}

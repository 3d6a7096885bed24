//! Pohst's bounds on the power sums of n numbers with a given product and sum of squares.
//!
//! The extreme is reached where the absolute values take two sizes, u ≥ v. With squares measured
//! in units of their mean, both systems become zᵏ·((n − k·z)/(n − k))ⁿ⁻ᵏ = ρ for z = v², where k
//! numbers are small and ρ ≤ 1. That is solved by Newton's method from a start that is right near
//! both ends. Only IEEE's basic operations are used, so every machine gets the same bits.

use super::pack::Pack;

/// The start is within 15%, and each step squares the error.
const STEPS: usize = 5;
/// Where u and v are this close, a step would add more rounding than the start has error: power
/// sums are stationary there, and move by the cube of this.
const NEARLY_EQUAL: f64 = 1e-6;

/// `large_count` numbers of size u and `small_count` of size v.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extreme<const L: usize> {
    u: Pack<L>,
    v: Pack<L>,
    large_count: f64,
    small_count: f64,
}

/// N numbers with a given product and sum of squares, L times over.
#[derive(Clone, Copy)]
pub(super) struct System<const N: u32, const L: usize> {
    mean: Pack<L>,
    /// The squared product over the greatest that it could be. At 1, u = v.
    rho: Pack<L>,
}

impl<const N: u32, const L: usize> System<N, L> {
    const M: f64 = (N - 1) as f64;

    #[inline(always)]
    pub fn new(product: Pack<L>, t: Pack<L>) -> Self {
        let mean = t / f64::from(N);
        Self {
            mean,
            rho: (product * product / mean.power(N)).map(|rho| if rho < 1.0 { rho } else { 1.0 }),
        }
    }

    /// Starts from 1 − slope·s − (1 − slope)·s², where s = √`gap` is from 0 to 1.
    #[inline(always)]
    fn solve(gap: Pack<L>, slope: f64, step: impl Fn(Pack<L>) -> Pack<L>) -> Pack<L> {
        let s = gap.sqrt();
        let start = Pack::all(1.0) - s * slope - gap * (1.0 - slope);
        let mut z = start;
        for _ in 0..STEPS {
            z = z + step(z);
        }
        for k in 0..L {
            z.0[k] = if s.0[k] < NEARLY_EQUAL { start.0[k] } else { z.0[k] };
        }
        z
    }

    /// u² + (n−1)·v² = t and u·vⁿ⁻¹ = P, for the positive powers.
    #[inline(always)]
    pub fn one_large(self) -> Extreme<L> {
        let (Self { mean, rho }, n, m) = (self, f64::from(N), Self::M);
        let root = if N == 5 { rho.sqrt().sqrt() } else { rho * rho.inverse_root::<9>().power(8) };
        // 1 − root, without the cancellation.
        let mut geometric_sum = Pack::all(1.0);
        for _ in 2..N {
            geometric_sum = geometric_sum * root + 1.0;
        }
        let gap = (Pack::all(1.0) - rho) / geometric_sum;
        let large = |z: Pack<L>| z * -m + n;
        let z = Self::solve(
            gap,
            (2.0 / n).sqrt(),
            #[inline(always)]
            |z| {
                let lower = z.power(N - 2);
                (rho - lower * z * large(z)) / (lower * (z * -(n * m) + n * m))
            },
        );
        Extreme {
            u: (mean * large(z)).sqrt(),
            v: (mean * z).sqrt(),
            large_count: 1.0,
            small_count: m,
        }
    }

    /// (n−1)·u² + v² = t and uⁿ⁻¹·v = P, for the negative powers.
    #[inline(always)]
    pub fn one_small(self) -> Extreme<L> {
        let (Self { mean, rho }, n, m) = (self, f64::from(N), Self::M);
        let large = |z: Pack<L>| (z - 1.0) * (-1.0 / m) + 1.0;
        let z = Self::solve(
            Pack::all(1.0) - rho,
            (2.0 * m / n).sqrt(),
            #[inline(always)]
            |z| {
                // One call serves all three uses. Rust may give a repeated call of a closure the
                // argument as the first call left it (rust-lang/rust#155241).
                let large = large(z);
                let lower = large.power(N - 2);
                (rho - z * large * lower) / (lower * (large - z))
            },
        );
        Extreme {
            u: (mean * large(z)).sqrt(),
            v: (mean * z).sqrt(),
            large_count: m,
            small_count: 1.0,
        }
    }
}

impl<const L: usize> Extreme<L> {
    #[inline(always)]
    pub fn power_sum(&self, k: u32) -> Pack<L> {
        self.u.power(k) * self.large_count + self.v.power(k) * self.small_count
    }

    /// The sum of the −k-th powers.
    #[inline(always)]
    pub fn inverse_power_sum(&self, k: u32) -> Pack<L> {
        let (u, v) = (self.u.power(k), self.v.power(k));
        (v * self.large_count + u * self.small_count) / (u * v)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::pari;

    /// Bounds are widened by 2⁻⁴⁶, which must cover their rounding.
    #[test]
    fn the_bounds_are_those_of_pari_to_within_their_widening() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut script = "default(realprecision, 60);
            sums(n, P, t, few, k) = my(r = P^2 / (t/n)^n, z = if(r >= 1, 1, solve(z = 0, 1, z^few * ((n - few*z)/(n - few))^(n - few) - r)));\\
                few * (z*t/n)^(k/2) + (n - few) * ((n - few*z)/(n - few)*t/n)^(k/2);
            ulps(ours, exact) = print(floor(abs(ours/exact - 1) * 2^52));\n"
            .to_owned();
        let exactly = |value: f64| format!("({}/2^200)", value * 2f64.powi(200));
        for case in 0..600 {
            // Products from the least there is to the greatest, and just short of that.
            let t = 10.0 + 2038.0 * random.f64();
            let share = if case % 2 == 0 {
                1e-12f64.powf(random.f64().powi(3))
            } else {
                1.0 - 1e-17f64.powf(random.f64())
            };
            let (five, ten) = (share * (t / 5.0).powf(2.5), share * (t / 10.0).powi(5));
            let (small, large) = (
                System::<5, 1>::new(Pack([five]), Pack([t])),
                System::<10, 1>::new(Pack([ten]), Pack([t])),
            );
            for (n, product, few, k, ours) in [
                (5, five, 4, 4, small.one_large().power_sum(4)),
                (5, five, 1, -1, small.one_small().inverse_power_sum(1)),
                (10, ten, 9, 3, large.one_large().power_sum(3)),
                (10, ten, 9, 9, large.one_large().power_sum(9)),
                (10, ten, 1, -2, large.one_small().inverse_power_sum(2)),
            ] {
                let [ours, product, t] = [ours.0[0], product, t].map(exactly);
                script += &format!("ulps({ours}, sums({n}, {product}, {t}, {few}, {k}));\n");
            }
        }
        let Some(errors) = pari(&script) else { return };
        let errors: Vec<u64> = errors.lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(errors.len(), 3000);
        assert!(errors.iter().all(|&ulps| ulps < 40), "{:?}", errors.iter().max());
    }
}

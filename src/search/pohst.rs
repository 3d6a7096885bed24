//! Pohst's bounds on the power sums of n numbers with a given product and sum of squares.
//!
//! The extreme is reached where the absolute values take two sizes, u ≥ v. Both systems are
//! solved by Newton's method from the side on which it is monotonic. Only IEEE's basic operations
//! are used, so every machine gets the same bits.

/// Convergence is linear only at a double root, where it gains a bit a step.
const MAX_STEPS: usize = 64;

/// `large_count` numbers of size u and `small_count` of size v.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extreme {
    u: f64,
    v: f64,
    large_count: f64,
    small_count: f64,
}

/// `powi` may round differently from one platform to the next.
fn power(base: f64, exponent: u32) -> f64 {
    (0..exponent).fold(1.0, |product, _| product * base)
}

/// Climbs from `start` by Newton's steps until they stop helping or reach `limit`, where u = v.
fn climb(start: f64, limit: f64, step: impl Fn(f64) -> f64) -> f64 {
    let mut share = start.min(limit);
    for _ in 0..MAX_STEPS {
        if share >= limit {
            break;
        }
        let next = (share + step(share)).min(limit);
        if next <= share {
            break;
        }
        share = next;
    }
    share
}

impl Extreme {
    /// u² + (n−1)·v² = t and u·vⁿ⁻¹ = P, for the positive powers.
    pub fn one_large<const N: u32>(product: f64, t: f64) -> Self {
        let m = f64::from(N - 1);
        let q = product * product / power(t, N);
        // With V = v²/t the system is q/Vᵐ + m·V − 1 = 0, which is convex and falling.
        let start = if N == 5 { q.sqrt().sqrt() } else { libm::pow(q, 1.0 / m) };
        let share = climb(start, 1.0 / f64::from(N), |share| {
            let large = q / power(share, N - 1);
            (large + m * share - 1.0) * share / (m * (large - share))
        });
        let (u, v) = ((t * (1.0 - m * share)).sqrt(), (t * share).sqrt());
        Self { u, v, large_count: 1.0, small_count: m }
    }

    /// (n−1)·u² + v² = t and uⁿ⁻¹·v = P, for the negative powers.
    pub fn one_small<const N: u32>(product: f64, t: f64) -> Self {
        let m = f64::from(N - 1);
        let q = product * product / power(t, N);
        // With V = v²/t the system is V·((1 − V)/m)ᵐ = q, which is concave and rising.
        let share = climb(0.0, 1.0 / f64::from(N), |share| {
            let large = (1.0 - share) / m;
            let lower = power(large, N - 2);
            (q - share * large * lower) / (lower * (large - share))
        });
        let (u, v) = ((t * (1.0 - share) / m).sqrt(), (t * share).sqrt());
        Self { u, v, large_count: m, small_count: 1.0 }
    }

    pub fn power_sum(&self, k: u32) -> f64 {
        self.large_count * power(self.u, k) + self.small_count * power(self.v, k)
    }

    /// The sum of the −k-th powers.
    pub fn inverse_power_sum(&self, k: u32) -> f64 {
        self.large_count / power(self.u, k) + self.small_count / power(self.v, k)
    }
}

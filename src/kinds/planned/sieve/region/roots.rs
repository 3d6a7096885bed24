//! A lower bound on t = Σ|z|² for all the centred polynomials in a small box, from rough roots.
//!
//! The rough roots are approximations to the roots at the box's centre. For each rough root that is
//! well apart from the others, Rouché's theorem shows that every polynomial of the box has a root
//! nearby, whose position is known up to a linear term and a small error. Such a root is called tied.
//! The sum and the sum of squares of the other roots are then known. That bounds t from below by a
//! convex function of the tied roots, and so by that function's tangent.
//! `docs/internals/planned-search.md` has the proof, with these symbols. Poor rough roots weaken the
//! bound, but never make it false.

use crate::device::lanes::{Floats, Lanes};
use crate::math::Complex;

/// The degree.
const N: usize = 5;
/// This constant times (1 + |z|²)³ bounds the rounding error of a Taylor coefficient at z.
const TAYLOR_ERROR: f32 = 1.0 / (1 << 18) as f32;
/// This factor covers the rounding of a formula without cancellation.
const ROUNDED_UP: f32 = 1.001;
/// This bounds the rounding of the tangent's value and slopes.
const TANGENT_ERROR: f32 = 1.0 / (1 << 11) as f32;

impl<F: Floats> Complex<F> {
    #[inline(always)]
    pub(super) fn splat<L: Lanes<F = F>>(lanes: L, [re, im]: [f32; 2]) -> Self {
        Self { re: lanes.float(re), im: lanes.float(im) }
    }

    #[inline(always)]
    fn mul_add(self, other: Self, term: Self) -> Self {
        let re = self.re.mul_add(other.re, self.im.negated().mul_add(other.im, term.re));
        Self { re, im: self.re.mul_add(other.im, self.im.mul_add(other.re, term.im)) }
    }

    #[inline(always)]
    fn conjugate(self) -> Self {
        Self { re: self.re, im: self.im.negated() }
    }

    /// The real part of the product.
    #[inline(always)]
    pub(super) fn real_product(self, other: Self) -> F {
        self.re.mul_add(other.re, (self.im * other.im).negated())
    }

    #[inline(always)]
    fn clamped<L: Lanes<F = F>>(self, lanes: L, limit: f32) -> Self {
        let low = lanes.float(-limit);
        let high = lanes.float(limit);
        Self { re: self.re.max(low).min(high), im: self.im.max(low).min(high) }
    }
}

/// A centred quintic x⁵ + p2·x³ + …, with rough roots whose real and imaginary parts lie between −1
/// and 1.
pub(super) struct Polynomial<L: Lanes> {
    pub lanes: L,
    /// The coefficients p2 … p5. Their absolute values are below 0.51, 0.43, 0.17 and 0.05.
    pub p: [Complex<L::F>; 4],
    pub roots: [Complex<L::F>; N],
}

/// An affine lower bound on t. If p2 … p5 change by δ2 … δ5, then t is at least `value` plus the real
/// part of `slopes[0]`·δ2 + … + `slopes[3]`·δ5.
pub(super) struct Tangent<F> {
    pub value: F,
    pub slopes: [Complex<F>; 4],
    /// The number of roots that are not tied.
    pub untied: F,
}

/// What Rouché's theorem says at one rough root z.
#[derive(Clone, Copy)]
struct Tie<F> {
    /// This is 1 if the theorem applies at z and the disc around z is apart from the other rough
    /// roots. Otherwise it is 0.
    holds: F,
    /// `c0` is the value of the polynomial at z, and `inverse` is the inverse of its derivative at z.
    c0: Complex<F>,
    inverse: Complex<F>,
    /// A bound on |η|, the distance of the true root from the position that the linear term predicts.
    error: F,
}

impl<L: Lanes> Polynomial<L> {
    /// Moves each rough root by one step of Weierstrass's method. If `turn` is given, each step is
    /// multiplied by that complex number. A `turn` that is not real lets two real roots become a
    /// complex pair.
    #[inline(always)]
    pub fn improve_roots(&mut self, turn: Option<[f32; 2]>) {
        let lanes = self.lanes;
        for j in 0..N {
            let z = self.roots[j];
            let mut value = z.mul_add(z, self.p[0]);
            for k in 1..N - 1 {
                value = value.mul_add(z, self.p[k]);
            }
            // Adding a tiny constant keeps the imaginary parts of real roots from becoming subnormal
            // numbers, which are slow.
            value.im = value.im + lanes.float(1e-7);
            let mut slope = z - self.roots[(j + 1) % N];
            for k in 2..N {
                slope = slope * (z - self.roots[(j + k) % N]);
            }
            let inverse = lanes.float(1.0) / (slope.norm() + lanes.float(1e-16));
            let mut step = (value * slope.conjugate()).scaled(inverse);
            if let Some(turn) = turn {
                step = step * Complex::splat(lanes, turn);
            }
            self.roots[j] = (z - step.clamped(lanes, 0.25)).clamped(lanes, 1.0);
        }
    }

    /// Tries to tie a root to the rough root with the index j, as in step 1 of the proof. It finds
    /// the Taylor coefficients at that rough root, computes w, κ(2w) and the radius ρ, and checks
    /// that κ is below 1/2 and that no other rough root is within 2ρ.
    #[inline(always)]
    fn tie(&self, j: usize, radii: [L::F; 4], p2_size: L::F) -> Tie<L::F> {
        let lanes = self.lanes;
        let z = self.roots[j];
        let zero = lanes.float(0.0);
        let one = lanes.float(1.0);
        let mut c0 = z.mul_add(z, self.p[0]);
        let mut c1 = z + z;
        let mut c2 = Complex { re: one, im: zero };
        for k in 1..N - 1 {
            (c0, c1, c2) = (c0.mul_add(z, self.p[k]), c1.mul_add(z, c0), c2.mul_add(z, c1));
        }
        let norm = z.norm();
        let size = z.norm().sqrt();
        let rounding = (one + norm) * (one + norm) * (one + norm) * lanes.float(TAYLOR_ERROR);
        let inverse = one / c1.norm().sqrt().max(lanes.float(1e-9));
        let over_c1 = inverse * lanes.float(ROUNDED_UP);
        // The box changes the Taylor coefficient c_k at z by at most e_k.
        let mut e0 = radii[0].mul_add(size, radii[1]);
        let mut e1 = radii[0];
        let mut e2 = zero;
        for radius in [radii[2], radii[3]] {
            (e0, e1, e2) = (e0.mul_add(size, radius), e1.mul_add(size, e0), e2.mul_add(size, e1));
        }
        let change = c0.re.abs() + c0.im.abs() + e0 + rounding;
        let c3 = norm.mul_add(lanes.float(10.0), p2_size + radii[0]);
        let c4 = size * lanes.float(5.0);
        let rest = [one, c4, c3, c2.norm().sqrt() + e2 + rounding, e1 + rounding];
        let w = (change * over_c1).min(one);
        let k = horner(rest, w + w) * over_c1;
        let radius = w / (one - k.min(lanes.float(0.5)));
        let mut nearest = (z - self.roots[(j + 1) % N]).norm();
        for other in 2..N {
            nearest = nearest.min((z - self.roots[(j + other) % N]).norm());
        }
        let room = (lanes.float(0.49) - k).min(nearest - radius * radius * lanes.float(4.01));
        Tie {
            holds: (room * lanes.float(1e20)).max(zero).min(one).floor(),
            c0,
            inverse: c1.conjugate().scaled(inverse * inverse),
            error: horner(rest, radius).mul_add(radius, rounding) * over_c1,
        }
    }

    /// Returns an affine lower bound on t, which holds while the coefficients p2 … p5 change by at
    /// most `radii`. Step 2 of the proof gives a true bound for any complex u with |u| ≤ 1. If two or
    /// more roots are not tied, this function computes the best u. Otherwise it takes `direction`/t,
    /// shortened to length 1 if it is longer. So `direction` affects only how tight the bound is.
    #[inline(always)]
    pub fn tangent(&self, radii: [L::F; 4], direction: Complex<L::F>) -> Tangent<L::F> {
        let lanes = self.lanes;
        let zero = lanes.float(0.0);
        let one = lanes.float(1.0);
        let origin = Complex { re: zero, im: zero };
        let mut ties = [Tie { holds: zero, c0: origin, inverse: origin, error: zero }; N];
        let mut sum = origin;
        let mut squares = self.p[0].scaled(lanes.float(-2.0));
        let mut t = zero;
        let mut others = lanes.float(N as f32);
        let p2_size = self.p[0].norm().sqrt();
        for (j, tie) in ties.iter_mut().enumerate() {
            *tie = self.tie(j, radii, p2_size);
            let z = self.roots[j].scaled(tie.holds);
            (sum, squares, t, others) =
                (sum + z, squares - z * z, t + z.norm(), others - tie.holds);
        }
        let mean = sum.scaled(one / others.max(one));
        let spread = squares - sum * mean;
        // Any u with |u| ≤ 1 gives a true bound. If two or more roots are not tied, they form a
        // cluster, and the best u is `spread` divided by its absolute value.
        let has_cluster = (others - one).max(zero).min(one);
        let u = spread.scaled(has_cluster) + direction.scaled(one - has_cluster);
        let length = u.norm().sqrt().mul_add(lanes.float(1.0001), lanes.float(1e-12));
        let u_bar = u.conjugate().scaled(one / length.max(t * (one - has_cluster)));

        let mut value = t + sum.real_product(mean.conjugate()) + u_bar.real_product(spread);
        let mut slopes = [u_bar.scaled(lanes.float(-2.0)), origin, origin, origin];
        for (tie, &z) in ties.iter().zip(&self.roots) {
            let moved = z + mean;
            let gradient = (u_bar * moved - moved.conjugate()).scaled(tie.holds + tie.holds);
            let mut slope = gradient * tie.inverse;
            value = value + slope.real_product(tie.c0) - gradient.norm().sqrt() * tie.error;
            for k in (0..4).rev() {
                slopes[k] = slopes[k] + slope;
                slope = slope * z;
            }
        }
        Tangent { value: value - lanes.float(TANGENT_ERROR), slopes, untied: others }
    }
}

#[inline(always)]
fn horner<F: Floats>([a, b, c, d, e]: [F; 5], x: F) -> F {
    a.mul_add(x, b).mul_add(x, c).mul_add(x, d).mul_add(x, e)
}

//! The conditions on a4 as cuts across a row, in single precision with margins.
//!
//! With a4 = m11·(p + q·τ), each condition confines p to a band, a disc or a ring. Each has an
//! outer edge, beyond which no candidate lies whatever the rounding, and an inner edge, within
//! which it surely holds. The few borderline points between the two are decided in integers.
//! `docs/internals/method.md` derives the margins, and the kernels' `cuts.cl` is the same for GPUs.

use super::batch::{Band, Bundle, Disc};
use super::parameters::Parameters;
use crate::device::lanes::{Floats, Lanes};

/// 2⁻²⁴, the relative error of one rounding.
const UNIT: f32 = f32::EPSILON / 2.0;
/// The margin for evaluating a cut on a row, relative to the sizes of its terms.
pub(super) const ROUNDING: f32 = 16.0 * UNIT;
/// The margin that also covers Newton's identities up to s9: eight levels deep, or four if a1 = 0.
const POWER_SUM_ROUNDING: [f32; 2] = [128.0 * UNIT, 64.0 * UNIT];
/// A smaller leading coefficient, relative to the others, is raised to this. Its square is near
/// `ROUNDING`, which balances the error made against the cancellation avoided.
pub(super) const FLATTEST_RING: f32 = 1.0 / 1024.0;

/// `[at, slope, inner, outer, m0, m1, m2]`: (p − at − slope·q)² differs from m0 + m1·q + m2·q² by
/// at most a width.
pub(super) type Ring<T> = [T; 7];

/// The conditions that depend on a3, for a triple in each lane.
#[derive(Clone, Copy)]
pub(super) struct TripleCuts<T> {
    /// The bands of Tr s6, Tr s7, and Tr s9 if a1 = 0 or else Tr s5 and Tr s4.
    pub bands: [Band<T>; 4],
    /// The rings of γ(−2), Tr s8, and Tr s9 unless a1 = 0.
    pub rings: [Ring<T>; 3],
    /// The disc of T2(s4), unless a1 = 0.
    pub disc: Disc<T>,
}

/// An element p + q·τ, and a bound on |p| + |q| that ignores cancellation. Its rounding error is
/// a small multiple of that bound.
#[derive(Clone, Copy)]
struct Tracked<F> {
    p: F,
    q: F,
    size: F,
}

/// What the cuts of one bundle are made from.
#[derive(Clone, Copy)]
struct CutMaker<L: Lanes> {
    lanes: L,
    tau_squared: L::F,
    step: L::F,
    reach: L::F,
    rounding: L::F,
}

/// The cuts for the triples of `bundle` with these components of a3. `CENTRED` says that a1 = 0.
#[inline(always)]
pub(super) fn triple_cuts<L: Lanes, const CENTRED: bool>(
    lanes: L,
    parameters: &Parameters,
    bundle: &Bundle,
    a3: [L::F; 2],
) -> TripleCuts<L::F> {
    let maker = CutMaker {
        lanes,
        tau_squared: lanes.float(parameters.tau_squared),
        step: lanes.float(parameters.m11 as f32),
        reach: lanes.float(bundle.reach),
        rounding: lanes.float(POWER_SUM_ROUNDING[usize::from(CENTRED)]),
    };
    let (zero, a3) = (maker.whole(0.0), maker.element(parameters, a3));
    let mut a = [zero, zero, zero, a3, zero, zero];
    for (k, [x, y]) in [(1, bundle.a1), (2, bundle.a2), (5, bundle.a5)] {
        a[k] = maker.element(parameters, [lanes.float(x as f32), lanes.float(y as f32)]);
    }

    // s_k = t_k − k·h_(k−4)·a4 + α_k·a4², where t and h are the power sums and the complete
    // symmetric sums with a4 = 0. Only α8 = 4 and α9 = −9·a1 are not zero.
    let (mut t, mut h) = ([zero; 10], [maker.whole(1.0); 6]);
    macro_rules! newton {
        ($($k:literal)+) => {$(
            let last = if $k <= 5 { maker.scaled(a[$k % 6], -($k as f32)) } else { zero };
            t[$k] = maker.recurrence::<CENTRED>(last, &a, &t, $k);
            if $k <= 5 {
                h[$k % 6] = maker.recurrence::<CENTRED>(maker.scaled(a[$k % 6], -1.0), &a, &h, $k);
            }
        )+};
    }
    newton!(1 2 3 4 5 6 7 8 9);
    let mut sums = [(zero, zero, zero.p); 6];
    for (index, sum) in sums.iter_mut().enumerate() {
        let linear = maker.scaled(h[index], -((index + 4) as f32));
        *sum = (t[index + 4], linear, lanes.float(bundle.half_traces[index]));
    }
    let [s4, s5, s6, s7, s8, s9] = sums;

    let [slope, curvature, inner, outer] = bundle.inverse_ring;
    let [by_p, by_q] = bundle.inverse_weights;
    let middle = a3.p.mul_add(lanes.float(by_p), a3.q * lanes.float(by_q));
    let (inner, outer, curvature) =
        (lanes.float(inner), lanes.float(outer), lanes.float(curvature));
    let inverse = [zero.p, lanes.float(slope), inner, outer, middle, zero.p, curvature];
    let mut cuts = TripleCuts {
        bands: [maker.band(s6), maker.band(s7), [zero.p; 4], [zero.p; 4]],
        rings: [inverse, maker.ring(s8, maker.whole(4.0)), [zero.p; 7]],
        disc: [zero.p; 4],
    };
    if CENTRED {
        cuts.bands[2] = maker.band(s9);
    } else {
        (cuts.bands[2], cuts.bands[3]) = (maker.band(s5), maker.band(s4));
        cuts.rings[2] = maker.ring(s9, maker.scaled(a[1], -9.0));
        cuts.disc = maker.disc(t[4], lanes.float(bundle.s4_radius));
    }
    cuts
}

/// The constant and the linear coefficient of a power sum in a4, and half the bound on its trace.
type PowerSum<F> = (Tracked<F>, Tracked<F>, F);

impl<L: Lanes> CutMaker<L> {
    #[inline(always)]
    fn whole(self, value: f32) -> Tracked<L::F> {
        let p = self.lanes.float(value);
        Tracked { p, q: self.lanes.float(0.0), size: p }
    }

    #[inline(always)]
    fn element(self, parameters: &Parameters, [x, y]: [L::F; 2]) -> Tracked<L::F> {
        let p = y.mul_add(self.lanes.float(parameters.w_trace as f32 / 2.0), x);
        let q = y * self.lanes.float(parameters.half_root_d);
        Tracked { p, q, size: p.abs() + q.abs() }
    }

    #[inline(always)]
    fn scaled(self, a: Tracked<L::F>, factor: f32) -> Tracked<L::F> {
        let (size, factor) = (a.size * self.lanes.float(factor.abs()), self.lanes.float(factor));
        Tracked { p: a.p * factor, q: a.q * factor, size }
    }

    /// `sum` less the a_i·earlier_(k−i) with 0 < i < k.
    #[inline(always)]
    fn recurrence<const CENTRED: bool>(
        self,
        mut sum: Tracked<L::F>,
        a: &[Tracked<L::F>; 6],
        earlier: &[Tracked<L::F>],
        k: usize,
    ) -> Tracked<L::F> {
        for i in [1, 2, 3, 5] {
            if i < k && !(CENTRED && (i == 1 || k - i == 1)) {
                let (a, b) = (a[i], earlier[k - i]);
                sum.p = sum.p - a.p.mul_add(b.p, self.tau_squared * a.q * b.q);
                sum.q = sum.q - a.p.mul_add(b.q, a.q * b.p);
                sum.size = a.size.mul_add(b.size, sum.size);
            }
        }
        sum
    }

    #[inline(always)]
    fn band(self, (constant, linear, half): PowerSum<L::F>) -> Band<L::F> {
        let total = (linear.size * self.step).mul_add(self.reach, constant.size + half);
        // A slope of zero is replaced by one too small to matter.
        let least = self.lanes.float(UNIT) * total / self.reach;
        let per_slope = self.lanes.float(1.0) / (linear.p.abs() * self.step).max(least);
        let against = per_slope.with_sign_of(linear.p) * self.lanes.float(-1.0);
        let (by_q, error) = (self.tau_squared * linear.q * self.step, self.rounding * total);
        [
            constant.p * against,
            by_q * against,
            (half - error) * per_slope,
            (half + error) * per_slope,
        ]
    }

    #[inline(always)]
    fn ring(self, (constant, linear, half): PowerSum<L::F>, alpha: Tracked<L::F>) -> Ring<L::F> {
        let Self { lanes, tau_squared, step, reach, rounding } = self;
        let span = step * reach;
        let total = (alpha.size * (span + span) + linear.size).mul_add(span, constant.size + half);
        let leading = alpha.p.abs().max(lanes.float(FLATTEST_RING) * alpha.q.abs());
        let per_leading = lanes.float(1.0) / (leading * step * step);
        let against = per_leading.with_sign_of(alpha.p) * lanes.float(-1.0);
        let at = linear.p * step * against * lanes.float(0.5);
        let slope = tau_squared * alpha.q * step * step * against;
        let farthest = slope.abs().mul_add(reach, at.abs() + reach);
        let error = rounding.mul_add(total, (leading - alpha.p.abs()) * span * span) * per_leading
            + lanes.float(4.0 * ROUNDING) * farthest * farthest;
        let width = half * per_leading;
        let m0 = at.mul_add(at, constant.p * against);
        let m1 = (at + at).mul_add(slope, tau_squared * linear.q * step * against);
        let m2 = slope.mul_add(slope, tau_squared * alpha.p * step * step * against);
        [at, slope, width - error, width + error, m0, m1, m2]
    }

    #[inline(always)]
    fn disc(self, t4: Tracked<L::F>, radius: L::F) -> Disc<L::F> {
        let scale = self.lanes.float(0.25) / self.step;
        let margin = self.rounding * t4.size * scale
            + self.lanes.float(2.0 * ROUNDING) * (self.reach + radius);
        let (inner, outer) = ((radius - margin).max(self.lanes.float(0.0)), radius + margin);
        [t4.p * scale, t4.q * scale, inner * inner, outer * outer]
    }
}

//! Embeds K in the real plane, centres the coefficients of a quintic, and gives the bounds on those
//! coefficients that can be computed without finding roots.
//!
//! An element of K is a point with two coordinates: its real and imaginary parts, or its two real
//! embeddings. The roots are scaled so that the size limit reads t ≤ 1 if K is imaginary and
//! t₁ + t₂ ≤ 1 if it is real, where t is Σ|z|² over the five centred roots of one embedding.

use super::classes::{Modulus, Wide};
use crate::kinds::planned::family::Family;
use crate::math::{Element, Field, floor};

/// The factor c in |p_k| ≤ c·t^(k/2), rounded up, for k from 2 to 5.
pub(super) const FACTORS: [f64; 4] = [0.5, 0.2982, 0.1125, 0.017_89];
/// Every scaled bound is widened by this margin. The rounding error of double precision is less than
/// a quarter of the margin.
pub(super) const MARGIN: f64 = 1.0 / (1 << 19) as f64;

/// A point of the real plane, which stands for an element of K.
pub(super) type Point = [f64; 2];

/// The values of a function at 0 and at 1. Unlike `[0, 1].map`, this is inlined in any caller.
#[inline(always)]
pub(super) fn both<T>(value: impl Fn(usize) -> T) -> [T; 2] {
    [value(0), value(1)]
}

/// Returns the larger of two floats. This and `smaller` are `max` and `min` without the handling of
/// NaN, which takes three more instructions.
#[inline(always)]
pub(super) fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

#[inline(always)]
pub(super) fn smaller<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

/// Rounds x up, for |x| < 2⁵¹.
#[inline(always)]
pub(super) fn ceil(x: f64) -> i64 {
    -floor(-x)
}

/// Divides both components of `a` by n, in floating point.
#[inline(always)]
pub(super) fn over(a: Wide, n: f64) -> Element<f64> {
    Element::new(a.x as f64 / n, a.y as f64 / n)
}

/// A rectangle of the plane, as the least and the greatest value of each coordinate.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Window(pub [[f64; 2]; 2]);

impl Window {
    /// The intersection of two windows, or `None` if it has no area.
    #[inline(always)]
    pub fn meet(self, other: Self) -> Option<Self> {
        let side =
            |i: usize| [larger(self.0[i][0], other.0[i][0]), smaller(self.0[i][1], other.0[i][1])];
        let [xs, ys] = [side(0), side(1)];
        (xs[0] < xs[1] && ys[0] < ys[1]).then_some(Self([xs, ys]))
    }

    #[inline(always)]
    pub fn centre(self) -> Point {
        both(|i| (self.0[i][0] + self.0[i][1]) / 2.0)
    }

    #[inline(always)]
    pub fn half_sides(self) -> Point {
        both(|i| (self.0[i][1] - self.0[i][0]) / 2.0)
    }

    pub fn corners(self) -> [Point; 4] {
        let [[left, right], [bottom, top]] = self.0;
        [[left, bottom], [left, top], [right, bottom], [right, top]]
    }

    #[inline(always)]
    pub fn area(self) -> f64 {
        4.0 * self.half_sides()[0] * self.half_sides()[1]
    }
}

/// Centres a quintic that starts with the triple (a1, a2, a3). Returns the terms of p2 … p5 that
/// depend only on the triple, times the powers of 5 that make them integers: 5²·p2, 5³·p3,
/// k4 = 5⁴·(p4 − a4) and k5 = 5⁵·(p5 − a5 + a1·a4/5).
pub(super) fn centred(field: Field, [a1, a2, a3]: [Element; 3]) -> [Wide; 4] {
    Centring::new(field, [a1, a2]).of(a3.widen())
}

/// The values of [`centred`] for one a1 and a2, as affine functions of a3.
pub(super) struct Centring {
    field: Field,
    /// The values for a3 = 0, and the factors of a3 in k4 and in k5.
    pub constants: [Wide; 4],
    factors: [Wide; 2],
}

impl Centring {
    pub fn new(field: Field, pair: [Element; 2]) -> Self {
        let [a1, a2] = pair.map(Element::widen::<i64>);
        let square = field.mul(a1, a1);
        let inner = |m: i32, n: i32| field.mul(a1, a2.times(m) + square.times(n));
        let constants = [
            a2.times(25) - square.times(10),
            inner(-75, 20),
            field.mul(a1, inner(75, -15)),
            field.mul(square, inner(-25, 4)),
        ];
        Self { field, constants, factors: [a1.times(-250), square.times(125)] }
    }

    #[inline(always)]
    pub fn of(&self, a3: Wide) -> [Wide; 4] {
        let [p2, p3, k4, k5] = self.constants;
        let [of_k4, of_k5] = self.factors;
        [p2, p3 + a3.times(125), k4 + self.field.mul(of_k4, a3), k5 + self.field.mul(of_k5, a3)]
    }
}

/// The affine map from the coefficient a_k to the scaled centred coefficient p_k, when the earlier
/// coefficients are fixed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Embedding {
    /// `origin` is the image of 0, and `steps` are the changes of the image when x, or y, grows by 1.
    origin: Point,
    pub steps: [Point; 2],
}

impl Embedding {
    #[inline(always)]
    pub fn image(&self, a: Wide) -> Point {
        let at = |i: usize| {
            self.origin[i] + a.x as f64 * self.steps[0][i] + a.y as f64 * self.steps[1][i]
        };
        [at(0), at(1)]
    }

    /// The area of one cell of the lattice that the images of the integers of K form.
    pub fn cell_area(&self) -> f64 {
        self.determinant().abs()
    }

    fn determinant(&self) -> f64 {
        self.steps[0][0] * self.steps[1][1] - self.steps[0][1] * self.steps[1][0]
    }

    /// The two corners of the least rectangle of components (x, y) that holds every integer of K
    /// whose image is in `window`.
    #[inline(always)]
    pub fn corners(&self, window: Window) -> [Wide; 2] {
        let [x, y] = self.steps;
        let inverse = 1.0 / self.determinant();
        let centre = window.centre();
        let half = window.half_sides();
        let along = |factors: Point| {
            let term = |i: usize| (centre[i] - self.origin[i]) * factors[i] * inverse;
            let reach = (half[0] * factors[0].abs() + half[1] * factors[1].abs()) * inverse.abs();
            [ceil(term(0) + term(1) - reach), floor(term(0) + term(1) + reach)]
        };
        let xs = along([y[1], -y[0]]);
        let ys = along([-x[1], x[0]]);
        [Element::new(xs[0], ys[0]), Element::new(xs[1], ys[1])]
    }

    /// The least and the greatest x for which x + y·w has its image in `window`. The row y must lie
    /// between the rows of the two [`Embedding::corners`] of the window.
    #[inline(always)]
    pub fn columns(&self, window: Window, y: i64) -> [i64; 2] {
        let start = self.image(Element::new(0, y));
        let step = self.steps[0];
        let mut ends = [window.0[0][0] - start[0], window.0[0][1] - start[0]];
        if step[1] != 0.0 {
            ends = [ends[0].max(window.0[1][0] - start[1]), ends[1].min(window.0[1][1] - start[1])];
        }
        [ceil(ends[0] / step[0]), floor(ends[1] / step[0])]
    }

    /// The least window that holds the images of a rectangle of integers, widened by [`MARGIN`].
    pub fn window(&self, [first, last]: [Wide; 2]) -> Window {
        let start = self.image(first);
        let sides = over(last - first, 1.0);
        Window(std::array::from_fn(|i| {
            let x = sides.x * self.steps[0][i];
            let y = sides.y * self.steps[1][i];
            [start[i] + y.min(0.0) - MARGIN, start[i] + x + y.max(0.0) + MARGIN]
        }))
    }
}

/// The inverse of the matrix with these two rows.
pub(super) fn inverse([[a, b], [c, d]]: [Point; 2]) -> [Point; 2] {
    [[d, -b], [-c, a]].map(|row| row.map(|entry| entry / (a * d - b * c)))
}

/// The greatest value of each coordinate on the unit disc, if the points (1, 0) and (0, 1) have these
/// coordinates.
pub(super) fn unit_disc([first, second]: [Point; 2]) -> Point {
    [0, 1].map(|i| (first[i] * first[i] + second[i] * second[i]).sqrt())
}

/// A basis of an ideal: the steps to the next column and to the next row of its cosets.
#[derive(Clone, Copy, Debug)]
pub(super) struct Basis {
    pub steps: [Wide; 2],
    /// The coordinates of 1, and of w, in this basis, as fractional numbers of columns and rows.
    inverse: [[f64; 2]; 2],
}

impl Basis {
    pub fn new(steps: [Wide; 2]) -> Self {
        Self { steps, inverse: inverse(steps.map(|step| [step.x as f64, step.y as f64])) }
    }

    #[inline(always)]
    pub fn offset(&self, column: i64, row: i64) -> Wide {
        let [a, b] = self.steps;
        Element::new(a.x * column + b.x * row, a.y * column + b.y * row)
    }

    /// The coordinates of `a` in this basis, as fractional numbers of columns and rows.
    #[inline(always)]
    pub fn coordinates(&self, a: Element<f64>) -> [f64; 2] {
        let [one, w] = self.inverse;
        [a.x * one[0] + a.y * w[0], a.x * one[1] + a.y * w[1]]
    }

    /// The element of the ideal that is within half a column and half a row of `a`.
    #[inline(always)]
    pub fn nearest(&self, a: Element<f64>) -> Wide {
        let [column, row] = self.coordinates(a);
        self.offset(floor(column + 0.5), floor(row + 0.5))
    }
}

/// The embedding of K in the plane, and the scaling of the roots, for one family.
#[derive(Clone, Copy, Debug)]
pub(super) struct Geometry {
    pub field: Field,
    pub is_real: bool,
    /// The two coordinates of the generator w of O_K.
    w: Point,
    /// The factors that scale p2 … p5.
    scales: [f64; 4],
}

impl Geometry {
    pub fn new(family: &Family) -> Self {
        let field = family.subfield.field();
        let is_real = field.is_real();
        let trace = f64::from(field.w_trace) / 2.0;
        let root = (field.d() as f64).sqrt() / 2.0;
        let w = if is_real { [trace + root, trace - root] } else { [trace, root] };
        // Keeping the scaling divisor `unit` at 1 or more keeps the margins above the rounding errors
        // of double precision.
        let unit = (family.size_limit() / if is_real { 1.0 } else { 2.0 }).max(1.0);
        let step = 1.0 / unit.sqrt();
        let scales = [1.0 / unit, step / unit, 1.0 / (unit * unit), step / (unit * unit)];
        Self { field, is_real, w, scales }
    }

    /// The real and the imaginary part of w in each embedding.
    pub fn complex_w(&self) -> [Point; 2] {
        if self.is_real { self.w.map(|w| [w, 0.0]) } else { [self.w; 2] }
    }

    /// The factor that scales the roots.
    pub fn root_scale(&self) -> f64 {
        self.scales[0].sqrt()
    }

    /// Maps `a`, a value of the centred coefficient p_k, to its scaled point in the plane.
    #[inline(always)]
    pub fn point(&self, k: usize, a: Element<f64>) -> Point {
        let second = if self.is_real { a.x } else { 0.0 };
        let scale = self.scales[k - 2];
        [(a.x + a.y * self.w[0]) * scale, (second + a.y * self.w[1]) * scale]
    }

    /// The map from a_k to the scaled p_k, where p_k = a_k + `offset`/5ᵏ.
    #[inline(always)]
    pub fn embedding(&self, k: usize, offset: Wide) -> Embedding {
        let steps = [self.point(k, Element::new(1.0, 0.0)), self.point(k, Element::new(0.0, 1.0))];
        Embedding { origin: self.point(k, over(offset, f64::from(5u32.pow(k as u32)))), steps }
    }

    /// Lower bounds on t in each embedding, from the scaled p2 and p3. Applying Schoenberg's
    /// inequality twice shows that t is at least 10/3 times Σ|z|² over the roots of g″. Cardano's
    /// formula gives that sum.
    pub fn least_t(&self, p2: Point, p3: Point) -> Point {
        let least = |[a, b]: Point, [c, d]: Point| {
            // The roots of g″ are u + v with u·v = −p2/10 and u³ + v³ = −p3/10.
            let product = (a * a + b * b) / 100.0;
            let half_sum = (c * c + d * d) / 400.0;
            let real = (c * c - d * d) / 400.0 + a * (a * a - 3.0 * b * b) / 1000.0;
            let imaginary = c * d / 200.0 + b * (3.0 * a * a - b * b) / 1000.0;
            let mean = half_sum + (real * real + imaginary * imaginary).sqrt();
            let larger =
                (mean + (mean * mean - product * product * product).max(0.0).sqrt()).cbrt();
            (10.0 * (larger + product / larger.max(1e-30)) - 8.0 * MARGIN).max(0.0)
        };
        match self.is_real {
            true => [0, 1].map(|i| least([p2[i], 0.0], [p3[i], 0.0])),
            false => [least(p2, p3); 2],
        }
    }

    /// Lower bounds on t in each embedding, from the scaled p2 alone. The computation rounds alike on
    /// every machine, as it must because the numbering of positions depends on it.
    pub fn least_t_of_pair(&self, [a, b]: Point) -> Point {
        let sizes = if self.is_real { [a.abs(), b.abs()] } else { [(a * a + b * b).sqrt(); 2] };
        sizes.map(|size| (2.0 * size - MARGIN).max(0.0))
    }

    /// The size limit 1 minus the least size that these lower bounds on t allow. If the result is
    /// negative, no quintic with these bounds is within the limit.
    pub fn slack(&self, least_t: Point) -> f64 {
        1.0 - least_t[0] - if self.is_real { least_t[1] } else { 0.0 }
    }

    /// The window that holds the scaled p_k, given lower bounds on t for which [`Self::slack`] is not
    /// negative.
    pub fn window(&self, k: usize, least_t: Point) -> Window {
        Window(least_t.map(|least| {
            let t = least + self.slack(least_t);
            let power = (0..k / 2).fold(if k % 2 == 1 { t.sqrt() } else { 1.0 }, |p, _| p * t);
            let radius = FACTORS[k - 2] * power + MARGIN;
            [-radius, radius]
        }))
    }

    /// A basis of an ideal whose two vectors are short and nearly at right angles in the plane, with
    /// the shorter first. The loop is Lagrange's reduction: it subtracts the nearest multiple of the
    /// short vector from the long one, and swaps the two until that gives no shorter vector.
    pub fn reduced_basis(&self, ideal: Modulus) -> Basis {
        let dot = |a: Wide, b: Wide| {
            let a = self.point(2, over(a, 1.0));
            let b = self.point(2, over(b, 1.0));
            a[0] * b[0] + a[1] * b[1]
        };
        let [mut short, mut long] = ideal.basis();
        loop {
            let times = floor(dot(short, long) / dot(short, short) + 0.5);
            long = long - Element::new(short.x * times, short.y * times);
            if dot(long, long) >= 0.999 * dot(short, short) {
                return Basis::new([short, long]);
            }
            (short, long) = (long, short);
        }
    }
}

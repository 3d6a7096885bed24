//! Where disc g can be positive, and where negative, at one real place.
//!
//! For fixed p2 and p3, disc g changes its sign only where g has a real double root x. The (p4, p5)
//! with such a root lie on the curve p4 = −(5x⁴ + 3·p2·x² + 2·p3·x), p5 = 4x⁵ + 2·p2·x³ + p3·x². A
//! box that the curve may meet is taken to have both signs. In a run of other boxes the sign is
//! constant, so one value of disc g gives the sign of the whole run.

use super::EMPTY;
use crate::kinds::planned::sieve::places::quartic;

/// The number of boxes along p5. One word has a bit for each box.
const BOXES: u32 = 64;
/// An arc of the curve over an interval of x of length h strays from its chord by at most h² times
/// these factors, in p4 and in p5. Each is an eighth of the largest second derivative for |x| ≤ 1.
/// For larger x, |p4| is above 2 and so outside every window.
const BULGES: [f64; 2] = [8.0, 11.2];
/// Each box is widened by this much, which covers all rounding of the curve and of a point's box.
const MARGIN: f64 = 1e-6;
/// A bound on the rounding error of a computed value of disc g.
pub(crate) const DISCRIMINANT_ERROR: f64 = 1e-15;
/// If fewer than this many rows lie between two runs, they are sieved as one run, since each run has
/// a fixed cost.
const LEAST_GAP_ROWS: f32 = 16.0;

/// The boxes of one embedding, in a column for each interval of p4.
#[derive(Default)]
pub(super) struct Signs {
    p2: f64,
    p3: f64,
    /// `corner` holds the least p4 and the least p5. `density` holds the number of boxes for each
    /// unit of p4, and for each unit of p5.
    corner: [f64; 2],
    density: [f64; 2],
    /// For each interval of p4, the boxes that the curve may meet.
    crossed: Vec<u64>,
}

/// A word in which the bits from `first` to `last` are set. Both indices must be at most 63.
fn bits(first: u32, last: u32) -> u64 {
    (u64::MAX << first) & (u64::MAX >> (BOXES - 1 - last))
}

impl Signs {
    /// Marks the boxes that the curve may meet. The range `p4s` is cut into `count` intervals, and
    /// the range `p5s` into 64 boxes.
    pub fn find(&mut self, [p2, p3]: [f64; 2], p4s: [f64; 2], count: usize, p5s: [f32; 2]) {
        self.p2 = p2;
        self.p3 = p3;
        self.corner = [p4s[0], p5s[0].into()];
        self.density =
            [count as f64 / (p4s[1] - p4s[0]), f64::from(BOXES) / f64::from(p5s[1] - p5s[0])];
        self.crossed.clear();
        self.crossed.resize(count, 0);
        self.mark([-1.0, 1.0], [self.point(-1.0), self.point(1.0)]);
    }

    /// The point (p4, p5) of the curve for the double root x, measured in boxes from the corner.
    fn point(&self, x: f64) -> [f64; 2] {
        let square = x * x;
        let p4 = -x * (x * (5.0 * square + 3.0 * self.p2) + 2.0 * self.p3);
        let p5 = square * (x * (4.0 * square + 2.0 * self.p2) + self.p3);
        [(p4 - self.corner[0]) * self.density[0], (p5 - self.corner[1]) * self.density[1]]
    }

    /// Marks the boxes around the arc between two values of x, whose points are `ends`. An arc is
    /// halved until the rectangle around it is about one box wide or high.
    fn mark(&mut self, [first, last]: [f64; 2], ends: [[f64; 2]; 2]) {
        let length = last - first;
        let slack = [0, 1].map(|i| (BULGES[i] * length * length + MARGIN) * self.density[i]);
        let low = [0, 1].map(|i| ends[0][i].min(ends[1][i]) - slack[i]);
        let high = [0, 1].map(|i| ends[0][i].max(ends[1][i]) + slack[i]);
        let limits = [self.crossed.len() as f64, BOXES.into()];
        if (0..2).any(|i| high[i] < 0.0 || low[i] > limits[i]) {
            return;
        }
        let is_thin = (0..2).any(|i| high[i] - low[i] < 1.5) && slack[1] < 0.3;
        if is_thin || length < 1e-3 {
            let index = |i: usize, value: f64| value.min(limits[i] - 1.0) as u32;
            let boxes = bits(index(1, low[1]), index(1, high[1]));
            let columns = index(0, low[0]) as usize..=index(0, high[0]) as usize;
            return self.crossed[columns].iter_mut().for_each(|column| *column |= boxes);
        }
        let middle = (first + last) / 2.0;
        let point = self.point(middle);
        self.mark([first, middle], [ends[0], point]);
        self.mark([middle, last], [point, ends[1]]);
    }

    /// Returns at most two intervals that hold every p5 of `span` at which disc g can have the wanted
    /// sign, for the interval of p4 with this index. `sign` is 0 for positive and 1 for negative.
    /// `row` is the change of p5 from one row to the next. The loop evaluates disc g once in each run
    /// of boxes that the curve misses, and drops the run if the sign is surely wrong. The boxes that
    /// are left are split in two at the widest dropped run, if that run is wide enough.
    pub fn runs(&self, index: usize, sign: usize, span: [f32; 2], row: f32) -> [[f32; 2]; 2] {
        let box_of =
            |p5: f32| (((f64::from(p5) - self.corner[1]) * self.density[1]) as u32).min(BOXES - 1);
        let p5_at = |boxes: f64| self.corner[1] + boxes / self.density[1];
        let within = bits(box_of(span[0]), box_of(span[1]));
        let p4 = self.corner[0] + (index as f64 + 0.5) / self.density[0];
        let coefficients = quartic([self.p2, self.p3, p4], |value| value);
        let mut possible = within;
        let mut widest_gap = 0u64;
        let mut rest = within & !self.crossed[index];
        while rest != 0 {
            let first = rest.trailing_zeros();
            let last = first + (rest >> first).trailing_ones() - 1;
            let run = bits(first, last);
            rest &= !run;
            let p5 = p5_at(f64::from(first + last + 1) / 2.0);
            let disc = coefficients.iter().fold(0.0, |value, term| value * p5 + term);
            if [-disc, disc][sign] > DISCRIMINANT_ERROR {
                possible &= !run;
                let is_inner =
                    first > within.trailing_zeros() && BOXES - 1 - last > within.leading_zeros();
                if is_inner && run.count_ones() > widest_gap.count_ones() {
                    widest_gap = run;
                }
            }
        }
        let gap = f64::from(widest_gap.count_ones()) / self.density[1];
        let lower = if gap > f64::from(LEAST_GAP_ROWS * row) {
            bits(0, widest_gap.trailing_zeros())
        } else {
            u64::MAX
        };
        [possible & lower, possible & !lower].map(|boxes| match boxes {
            0 => EMPTY,
            _ => {
                let low = p5_at(boxes.trailing_zeros().into()) - MARGIN;
                [low as f32, (p5_at((BOXES - boxes.leading_zeros()).into()) + MARGIN) as f32]
            }
        })
    }
}

//! What the stored regions say of one triple: where its p4 can lie, and how large its planes are.

use std::sync::OnceLock;

use bytemuck::Zeroable;

use super::file::{BLOCKS, FULL_LIMIT, IMAGINARY, P4_ZERO, P5_UNIT, REAL, centre_of, factors};
use super::lookup::{CELL_BITS, LOOKUP_ORDER, MAP_BITS, block_at_limit, limit_left};
use crate::kinds::planned::sieve::geometry::{MARGIN, Point, Window, both};
use crate::kinds::planned::sieve::records::{Block, StoredLookup};
use crate::kinds::planned::sieve::region::Frame;
use crate::math::Complex;

/// For a real K, the share of the pairs of live cells that have a region, and the area of such a
/// region as a share of the product of the two embeddings' mean spans.
const REAL_LIVE_SHARE: f64 = 0.25;
const REAL_AREA_SHARE: f64 = 0.5;

/// The facts about a whole block that an outline needs.
#[derive(Clone, Copy)]
struct Summary {
    /// A disc that holds all the cells that are not empty, measured in cells. A real K does not use it.
    centre: [f32; 2],
    radius: f32,
    /// The number of entries that are not empty, and the mean area, or length, of their values of p5.
    live: f32,
    mean_p5: f32,
    largest_size: u8,
}

impl Summary {
    #[inline(always)]
    fn of(index: usize) -> &'static Self {
        static KNOWN: [OnceLock<Summary>; BLOCKS] = [const { OnceLock::new() }; BLOCKS];
        KNOWN[index].get_or_init(|| Self::new(index))
    }

    fn new(index: usize) -> Self {
        let entries = Vec::from_iter(Block::at(index).entries());
        let middles = entries.iter().map(|(place, _)| place.map(|k| (k - P4_ZERO) as f32 + 0.5));
        let centre = centre_of(middles.clone(), 10);
        let reach = |[x, y]: [f32; 2]| {
            let [x, y] = [(x - centre[0]).abs() + 0.5, (y - centre[1]).abs() + 0.5];
            (x * x + y * y).sqrt()
        };
        let extents = entries.iter().map(|(_, entry)| match index < IMAGINARY.first_block {
            true => f32::from(entry.p5[1]) - f32::from(entry.p5[0]),
            false => (2.0 * f32::from(entry.size)).powi(2),
        });
        let live = entries.len() as f32;
        Self {
            centre,
            radius: middles.map(reach).fold(0.0, f32::max),
            live,
            mean_p5: extents.sum::<f32>() / live.max(1.0),
            largest_size: entries.iter().map(|(_, entry)| entry.size).max().unwrap_or(0),
        }
    }
}

/// The bounds and estimates for one p2 and p3.
#[derive(Clone, Copy)]
pub(crate) struct Outline {
    /// The window that holds p4. For an imaginary K, the disc within that square holds it too.
    pub window: Window,
    pub is_disc: bool,
    /// Lower bounds on t in each embedding.
    pub least_t: Point,
    /// The estimated area of the p4 that have a region, and the mean area of those regions.
    pub live_area: f64,
    pub region_area: f64,
    /// The linear maps from p4 to the cells of the table, and from an entry's units to p5.
    p4_map: [Point; 2],
    p5_map: [Point; 2],
    blocks: [Block; 2],
    sizes: [[f32; 2]; 2],
}

/// The matrix of the multiplication by z, with its second row multiplied by `flip`.
fn times(z: Complex, flip: f64) -> [Point; 2] {
    [[z.re, -z.im], [flip * z.im, flip * z.re]]
}

impl Outline {
    /// The outline for these scaled p2 and p3, or `None` if they leave no quintic within the limit.
    #[inline(always)]
    pub fn new(is_real: bool, p2: Point, p3: Point) -> Option<Self> {
        if is_real { Self::real(p2, p3) } else { Self::imaginary(p2, p3) }
    }

    /// An outline that uses no stored region, for the reference engine. It has no lookup.
    pub fn of_window(window: Window, least_t: Point) -> Self {
        Self {
            window,
            is_disc: false,
            least_t,
            live_area: window.area() / 10.0,
            region_area: 0.0,
            p4_map: [[0.0; 2]; 2],
            p5_map: [[0.0; 2]; 2],
            blocks: Zeroable::zeroed(),
            sizes: [[0.0; 2]; 2],
        }
    }

    /// Negating the roots of an embedding changes the signs of p3 and p5, so the table has only p3 ≥ 0.
    /// The embeddings are then looked up in turn, as [`StoredLookup::rectangle`] does for one a4.
    #[inline(always)]
    fn real(p2: Point, p3: Point) -> Option<Self> {
        let [of_p2, of_p3, of_p4] = REAL.density;
        let fine = f64::from(1 << CELL_BITS);
        let sizes = both(|i| [(p2[i] * of_p2 * fine) as f32, (p3[i].abs() * of_p3 * fine) as f32]);
        let blocks = both(|i| block_at_limit(sizes[i], FULL_LIMIT));
        let mut limit = limit_left(FULL_LIMIT, Summary::of(blocks[0]).largest_size);
        let mut window = Window::default();
        let mut least_t = [0.0; 2];
        let mut live = [0.0; 2];
        let mut spans = [0.0; 2];
        for i in LOOKUP_ORDER {
            let index = block_at_limit(sizes[i], limit);
            let summary = Some(Summary::of(index)).filter(|summary| summary.largest_size > 0)?;
            let Block { low: [low, _], counts: [count, _], .. } = Block::at(index);
            let t = f64::from(limit) / f64::from(FULL_LIMIT);
            let cell = t * t / of_p4;
            let low = f64::from(i32::from(low) - P4_ZERO) * cell;
            window.0[i] = [low - MARGIN, low + f64::from(count) * cell + MARGIN];
            live[i] = f64::from(summary.live) / 2.0 * cell;
            spans[i] = f64::from(summary.mean_p5 * factors(limit)[3]) * P5_UNIT;
            limit = limit_left(limit, summary.largest_size);
            least_t[i] = 1.0 - f64::from(limit) / f64::from(FULL_LIMIT);
        }
        let units = both(|i| P5_UNIT.copysign(p3[i]));
        (least_t[0] + least_t[1] <= 1.0 + MARGIN).then_some(Self {
            window,
            is_disc: false,
            least_t: both(|i| (least_t[i] - MARGIN).max(0.0)),
            live_area: REAL_LIVE_SHARE * live[0] * live[1],
            region_area: REAL_AREA_SHARE * spans[0] * spans[1],
            p4_map: [[of_p4, 0.0], [0.0, of_p4]],
            p5_map: [[units[0], 0.0], [0.0, units[1]]],
            blocks: both(|i| Block::at(blocks[i])),
            sizes,
        })
    }

    /// Multiplying the roots by a number ω of absolute value 1 multiplies p_k by ωᵏ, and keeps t. So
    /// does conjugating them. The table has only the quintics whose p2 is real and not negative, and
    /// whose p3 has no negative part. This function finds the rotation that leads there.
    #[inline(always)]
    fn imaginary([a, b]: Point, [c, d]: Point) -> Option<Self> {
        let [of_p2, of_p3, of_p4] = IMAGINARY.density;
        let size = (a * a + b * b).sqrt();
        // Both choices have a square in the direction of the conjugate of p2, and neither cancels. The
        // tiny term gives ω = 1 for p2 = 0.
        let longer = size + a.abs() + 1e-100;
        let omega = if a >= 0.0 { Complex::new(longer, -b) } else { Complex::new(-b, longer) };
        let omega = omega.scaled(1.0 / omega.norm().sqrt());
        let square = omega * omega;
        let p3 = square * omega * Complex::new(c, d);
        // The sign of ω makes the real part of p3 positive, and `flip` is −1 for a conjugation.
        let sign = 1f64.copysign(p3.re);
        let flip = sign.copysign(sign * p3.im);
        let [re, im] = [(p3.re.abs() * of_p3) as i32, (p3.im.abs() * of_p3) as i32];
        let index = IMAGINARY.block_index([(size * of_p2) as i32, re, im]);
        let summary = Some(Summary::of(index)).filter(|summary| summary.largest_size > 0)?;

        let fourth = square * square;
        // A rotation is undone by the transpose of its matrix.
        let transposed = |[[a, b], [c, d]]: [Point; 2]| [[a, c], [b, d]];
        let [x, y] = both(|i| f64::from(summary.centre[i]) / of_p4);
        let back = transposed(times(fourth, flip));
        let centre = both(|i| back[i][0] * x + back[i][1] * y);
        let radius = f64::from(summary.radius) / of_p4 + MARGIN;
        Some(Self {
            window: Window(both(|i| [centre[i] - radius, centre[i] + radius])),
            is_disc: true,
            least_t: [0.0; 2],
            live_area: f64::from(summary.live) / (of_p4 * of_p4),
            region_area: f64::from(summary.mean_p5) * P5_UNIT * P5_UNIT,
            p4_map: times(fourth.scaled(of_p4), flip),
            p5_map: transposed(times((fourth * omega).scaled(sign * P5_UNIT), flip)),
            blocks: [Block::at(index); 2],
            sizes: [[0.0; 2]; 2],
        })
    }

    /// The lookup for a patch, given the p4 of its least a4, and what a step of each component of a4 adds
    /// to p4.
    #[inline(always)]
    pub fn lookup(&self, [at_low, per_x, per_y]: [Point; 3], frame: &Frame) -> StoredLookup {
        // A step that is too large for `i64` is far longer than the window, and so is never taken.
        let fixed = |i: usize, [x, y]: Point| {
            ((self.p4_map[i][0] * x + self.p4_map[i][1] * y) * (1u64 << MAP_BITS) as f64) as i64
        };
        let [[a, b], [c, d]] = self.p5_map;
        let [of_first, of_second] = [frame.coordinates([a, c]), frame.coordinates([b, d])];
        let mut sizes = self.sizes;
        if self.is_disc {
            // The first coordinate follows the rectangle of columns and rows around the disc.
            let [columns, rows] = frame.unit_disc;
            sizes[0] = both(|i| ((rows + frame.slopes[i] * columns) * P5_UNIT) as f32);
        }
        StoredLookup {
            p4_maps: both(|i| [fixed(i, at_low), fixed(i, per_x), fixed(i, per_y)]),
            blocks: self.blocks,
            sizes,
            p5_map: both(|i| [of_first[i] as f32, of_second[i] as f32]),
        }
    }
}

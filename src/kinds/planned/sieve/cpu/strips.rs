//! Cuts the region of a plane into strips.

use crate::kinds::planned::sieve::geometry::{larger, smaller};
use crate::kinds::planned::sieve::planes::Plane;
use crate::kinds::planned::sieve::records::{LEVELS, Steps};
use crate::kinds::planned::sieve::target_search::TargetSearch;
use crate::math::floor;

/// The most columns in a strip. Each column is one bit of a word.
const STRIP_COLUMNS: i32 = 64;
/// If one rectangle around a plane's whole region fits in a strip of this many rows, that strip is
/// sieved. Following the region more closely would cost more than it saves. For an imaginary K the
/// strip may have any number of rows.
const SMALL_PLANE_ROWS: i32 = 16;

/// Some consecutive columns and rows of one plane.
#[derive(Clone, Copy)]
pub(super) struct Strip {
    pub coset: u32,
    pub candidate: u32,
    pub a4: [i32; 2],
    /// The a5 in the strip's first column and first row.
    pub a5: [i32; 2],
    pub columns: u32,
    pub rows: u32,
}

/// The least and the greatest value of one coordinate at each level.
type Spans = [[f32; LEVELS]; 2];

/// Maps the bits of a float to an integer so that the order is kept. Applying the map twice gives the
/// bits back. The compiler uses vectors to find the greatest of several integers, but would compare
/// floats one at a time.
#[inline(always)]
fn ordered(bits: i32) -> i32 {
    bits ^ (bits >> 31 & i32::MAX)
}

/// The first and the last integer of an interval. The ends must be below 2³¹ in size.
#[inline(always)]
fn integers([low, high]: [f32; 2]) -> [i32; 2] {
    [floor(-f64::from(low)).wrapping_neg() as i32, floor(high.into()) as i32]
}

/// The first and the last integer of the least interval that holds all the non-empty intervals of the
/// levels.
#[inline(always)]
fn whole_range([lows, highs]: Spans) -> [i32; 2] {
    let mut least = i32::MAX;
    let mut most = i32::MIN;
    for level in 0..LEVELS {
        let is_empty = lows[level] > highs[level];
        let low = if is_empty { 2e9 } else { lows[level] };
        let high = if is_empty { -2e9 } else { highs[level] };
        least = least.min(ordered(low.to_bits().cast_signed()));
        most = most.max(ordered(high.to_bits().cast_signed()));
    }
    integers([least, most].map(|bits| f32::from_bits(ordered(bits).cast_unsigned())))
}

/// The interval of columns and the interval of rows that a rectangle of the two coordinates covers.
#[inline(always)]
fn columns_and_rows(steps: &Steps, xs: [f32; 2], ys: [f32; 2]) -> [[f32; 2]; 2] {
    let [x_weight, y_weight] = steps.row_weights;
    let of_x = [xs[0] * x_weight, xs[1] * x_weight];
    let of_y = [ys[0] * y_weight, ys[1] * y_weight];
    [
        [(xs[0] - ys[1]) * steps.column_factor, (xs[1] - ys[0]) * steps.column_factor],
        [
            smaller(of_x[0], of_x[1]) + smaller(of_y[0], of_y[1]),
            larger(of_x[0], of_x[1]) + larger(of_y[0], of_y[1]),
        ],
    ]
}

/// Adds strips that cover the region of a plane.
///
/// A small plane gets one strip around its whole region. Otherwise the region is taken in parts, one
/// for each pair of a run of the first coordinate and a run of the second. A run is an interval in
/// which disc g can have the right sign.
#[inline(always)]
pub(super) fn cut_plane(search: &TargetSearch, plane: &Plane, strips: &mut Vec<Strip>) {
    let steps = &search.steps;
    let [x4, y4] = plane.a4_in_patch();
    let [x5, y5] = plane.a5_offset;
    let mut hull = plane.stored;
    let mut own = [0.0; 2];
    for (i, own) in own.iter_mut().enumerate() {
        let [origin, per_x4, per_y4] = plane.patch.coordinates[i];
        let of_a5 = steps.frame[i][0] * x5 as f32 + steps.frame[i][1] * y5 as f32;
        *own = origin + per_x4 * x4 as i32 as f32 + per_y4 * y4 as i32 as f32 + of_a5;
    }
    if plane.patch.cell_counts[0] > 0 {
        // For a real K, the first coordinate has its widest span at the last level, and the second has
        // its widest span at the first level.
        let widest = [plane.levels.end.wrapping_sub(1) % LEVELS, plane.levels.start % LEVELS];
        for (i, [first, second]) in plane.runs().into_iter().enumerate() {
            let [low, high] = [smaller(first[0], second[0]), larger(first[1], second[1])];
            let side = plane.sides[i];
            hull[i] = match steps.is_real == 1 {
                true => [larger(low, side.lows[widest[i]]), smaller(high, side.highs[widest[i]])],
                false => [low, high],
            };
        }
    }
    for (span, own) in hull.iter_mut().zip(own) {
        *span = [span[0] - own, span[1] - own];
    }
    if hull[0][0] > hull[0][1] || hull[1][0] > hull[1][1] {
        return;
    }
    let [columns, rows] = columns_and_rows(steps, hull[0], hull[1]);
    let [columns, rows] = [integers(columns), integers(rows)];
    let is_short = rows[1].wrapping_sub(rows[0]) < SMALL_PLANE_ROWS || steps.is_real == 0;
    if is_short && columns[1].wrapping_sub(columns[0]) < STRIP_COLUMNS {
        return add_strip(search, plane, columns, rows, strips);
    }
    for &first_run in plane.runs()[0].iter().filter(|run| run[0] <= run[1]) {
        for &second_run in plane.runs()[1].iter().filter(|run| run[0] <= run[1]) {
            let mut spans = [[[0.0; LEVELS]; 2]; 2];
            for (i, run) in [first_run, second_run].into_iter().enumerate() {
                let [lows, highs] = &mut spans[i];
                for level in 0..LEVELS {
                    lows[level] = larger(plane.sides[i].lows[level], run[0]) - own[i];
                    highs[level] = smaller(plane.sides[i].highs[level], run[1]) - own[i];
                }
            }
            cut_part(search, plane, &spans, strips);
        }
    }
}

/// Adds strips that cover a union of rectangles, whose coordinates are `spans`. The first loop finds
/// the columns and the rows of all the rectangles side by side. The second steps through those
/// columns, and gives each strip the rows in which it meets any rectangle.
#[inline(always)]
fn cut_part(search: &TargetSearch, plane: &Plane, spans: &[Spans; 2], strips: &mut Vec<Strip>) {
    let [xs, ys] = spans;
    let mut columns = [[0.0; LEVELS]; 2];
    let mut rows = [[0.0; LEVELS]; 2];
    for level in 0..LEVELS {
        let x = [xs[0][level], xs[1][level]];
        let y = [ys[0][level], ys[1][level]];
        let is_empty = (x[0] > x[1]) | (y[0] > y[1]);
        let [own_columns, own_rows] = columns_and_rows(&search.steps, x, y);
        columns[0][level] = if is_empty { f32::MAX } else { own_columns[0] };
        columns[1][level] = own_columns[1];
        rows[0][level] = if is_empty { f32::MAX } else { own_rows[0] };
        rows[1][level] = own_rows[1];
    }
    let [mut first, last_column] = whole_range(columns);
    while first <= last_column {
        let last = last_column.min(first + STRIP_COLUMNS - 1);
        let mut rows = rows;
        for (spans, slope) in spans.iter().zip(search.steps.slopes) {
            let ends = [first as f32 * slope, last as f32 * slope];
            for level in 0..LEVELS {
                rows[0][level] = larger(rows[0][level], spans[0][level] - larger(ends[0], ends[1]));
                rows[1][level] =
                    smaller(rows[1][level], spans[1][level] - smaller(ends[0], ends[1]));
            }
        }
        add_strip(search, plane, [first, last], whole_range(rows), strips);
        first += STRIP_COLUMNS;
    }
}

/// Adds the strip with these first and last columns and rows, unless it is empty.
#[inline(always)]
fn add_strip(
    search: &TargetSearch,
    plane: &Plane,
    columns: [i32; 2],
    rows: [i32; 2],
    strips: &mut Vec<Strip>,
) {
    if (columns[0] <= columns[1]) & (rows[0] <= rows[1]) {
        strips.push(Strip {
            coset: plane.coset,
            candidate: plane.candidate,
            a4: plane.a4,
            a5: plane.a5(search, columns[0].into(), rows[0].into()),
            columns: columns[1].abs_diff(columns[0]).wrapping_add(1),
            rows: rows[1].abs_diff(rows[0]).wrapping_add(1),
        });
    }
}

//! The plane sieve on a CPU.
//!
//! The loops here run over short arrays of a fixed length, and are inlined into [`Lanes::run`], so
//! the compiler turns them into the vector instructions of each instruction set. They use wrapping
//! arithmetic only to avoid overflow checks. The comments in `records.rs` state the bounds that keep
//! that arithmetic exact.

use super::patterns::{self, Pattern};
use super::places::{Residues, quartic};
use super::planes::Plane;
use super::records::{LEVELS, Listing, MAX_PATTERNS, PatternSteps, PerPattern, Survivor, reduce};
use super::target_search::TargetSearch;
use crate::device::lanes::{Lanes, Shifts};
use crate::device::{Isa, with_lanes};

/// The number of columns in a strip. Each column is one bit of a word.
const STRIP_COLUMNS: i32 = 64;
/// `ROWS` rows are sieved together. After each band of `BAND_ROWS` rows, the rotation of the patterns
/// is computed afresh.
const ROWS: usize = 8;
const BAND_ROWS: usize = 64;
/// The number of places without patterns at which one point is tested side by side.
const PLACES: usize = 8;

/// The survivors of a listing, with counts of the work that was done.
#[derive(Default)]
pub(super) struct Sieved {
    pub survivors: Vec<Survivor>,
    /// The number of planes that were sieved, and the number of points in their strips. A GPU does
    /// not count the points.
    pub planes: u64,
    pub points: u64,
}

/// Sieves all the planes of a listing.
pub(super) fn sieve(isa: Isa, search: &TargetSearch, listing: &Listing) -> Sieved {
    let mut sieve = Sieve::new(search);
    with_lanes!(isa, lanes => lanes.run(#[inline(always)] || {
        for coset in 0..listing.cosets.len() as u32 {
            sieve.start_coset(listing, coset);
            listing.for_each_plane(search, coset, #[inline(always)] |plane| sieve.sieve_plane(lanes, plane));
        }
    }));
    sieve.sieved
}

/// The constants of up to eight places without patterns, arranged so that a point can be tested at
/// all of them side by side. `first` is the index of the first of these places.
struct PlaceGroup {
    first: usize,
    primes: [f64; PLACES],
    reciprocals: [f64; PLACES],
    w: [f64; PLACES],
    fifth: [f64; PLACES],
}

struct Sieve<'a> {
    search: &'a TargetSearch,
    tables: Vec<&'static [Pattern]>,
    /// For each place, the patterns of the current coset. The pattern for the residue p4 is the word
    /// with the index 2·p4.
    of_coset: PerPattern<&'static [u64; 128]>,
    /// For each group of `ROWS` rows in a band, the shifts that rotate each pattern from the band's
    /// first row to each row of the group.
    rotations: Vec<PerPattern<Shifts>>,
    groups: Vec<PlaceGroup>,
    sieved: Sieved,
}

/// The least and the greatest value of one coordinate at each level.
type Spans = [[f32; LEVELS]; 2];

/// Returns the larger of two floats. This and `smaller` are `f32::max` and `f32::min` without the
/// handling of NaN, which takes three more instructions.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
fn smaller(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// Maps the bits of a float to an integer so that the order is kept. Applying the map twice gives the
/// bits back. The compiler uses vectors to find the greatest of several integers, but would compare
/// floats one at a time.
#[inline(always)]
fn ordered(bits: i32) -> i32 {
    bits ^ (bits >> 31 & i32::MAX)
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
    let low = f32::from_bits(ordered(least).cast_unsigned());
    let high = f32::from_bits(ordered(most).cast_unsigned());
    [low.ceil() as i32, high.floor() as i32]
}

impl<'a> Sieve<'a> {
    fn new(search: &'a TargetSearch) -> Self {
        let PatternSteps { primes, row_steps, .. } = search.steps.patterns;
        let rotations_from = |first_row: usize| {
            std::array::from_fn(|k| {
                let right = std::array::from_fn(|row| {
                    u64::from((first_row + row) as u32 * row_steps[k] % primes[k])
                });
                Shifts([right, right.map(|bits| u64::from(primes[k]) - bits)])
            })
        };
        let group = |first: usize| {
            let place = |k: usize| &search.places[(first + k).min(search.places.len() - 1)];
            PlaceGroup {
                first,
                primes: std::array::from_fn(|k| place(k).p().into()),
                reciprocals: std::array::from_fn(|k| Residues::new(place(k).p()).reciprocal),
                w: std::array::from_fn(|k| place(k).w.into()),
                fifth: std::array::from_fn(|k| place(k).fifth.into()),
            }
        };
        Self {
            search,
            tables: search.patterns.tables.iter().copied().map(patterns::table).collect(),
            of_coset: [&[0; 128]; _],
            rotations: (0..BAND_ROWS).step_by(ROWS).map(rotations_from).collect(),
            groups: (search.patterns.tables.len()..search.places.len())
                .step_by(PLACES)
                .map(group)
                .collect(),
            sieved: Sieved::default(),
        }
    }

    /// Finds the patterns for the triple and the square class of a coset.
    #[inline(always)]
    fn start_coset(&mut self, listing: &Listing, coset: u32) {
        let coset = &listing.cosets[coset as usize];
        let firsts = &listing.patches[coset.patch as usize].first_patterns;
        let class = &listing.square_classes[coset.square_class as usize];
        for (k, (own, table)) in self.of_coset.iter_mut().zip(&self.tables).enumerate() {
            let first = 2 * firsts[k] as usize + (class.symbols >> k & 1) as usize;
            let words = table.as_flattened()[first..].first_chunk().expect("a table is padded");
            *own = if class.places >> k & 1 == 1 { words } else { &[0; 128] };
        }
    }

    /// Cuts the region of a plane into strips of 64 columns, and sieves the rows that each strip has.
    ///
    /// The region has one part for each pair of a run of the first coordinate and a run of the
    /// second, where a run is an interval in which disc g can have the right sign. A part is a union
    /// of rectangles, one for each level. For each part, the loop clips all the rectangles to the
    /// runs side by side, finds the columns and rows that they cover, and sieves those columns strip
    /// by strip.
    #[inline(always)]
    fn sieve_plane(&mut self, lanes: impl Lanes, plane: &Plane) {
        let steps = &self.search.steps;
        let [x4, y4] = plane.a4_in_patch();
        let [x5, y5] = plane.a5_offset;
        let mut own = [0.0; 2];
        for (i, own) in own.iter_mut().enumerate() {
            let [origin, per_x4, per_y4] = plane.patch.coordinates[i];
            let of_a5 = steps.frame[i][0] * x5 as f32 + steps.frame[i][1] * y5 as f32;
            *own = origin + per_x4 * x4 as i32 as f32 + per_y4 * y4 as i32 as f32 + of_a5;
        }
        let mut patterns = None;
        for first_run in plane.runs()[0].iter().filter(|run| run[0] <= run[1]) {
            for second_run in plane.runs()[1].iter().filter(|run| run[0] <= run[1]) {
                let mut spans = [[[0.0; LEVELS]; 2]; 2];
                for (i, run) in [first_run, second_run].into_iter().enumerate() {
                    let [lows, highs] = &mut spans[i];
                    for level in 0..LEVELS {
                        lows[level] = larger(plane.sides[i].lows[level], run[0]) - own[i];
                        highs[level] = smaller(plane.sides[i].highs[level], run[1]) - own[i];
                    }
                }
                let [xs, ys] = &spans;
                let mut columns = [[0.0; LEVELS]; 2];
                let mut rows = [[0.0; LEVELS]; 2];
                for level in 0..LEVELS {
                    let is_empty = (xs[0][level] > xs[1][level]) | (ys[0][level] > ys[1][level]);
                    let [x_weight, y_weight] = steps.row_weights;
                    let of_x = [xs[0][level] * x_weight, xs[1][level] * x_weight];
                    let of_y = [ys[0][level] * y_weight, ys[1][level] * y_weight];
                    let first_row = smaller(of_x[0], of_x[1]) + smaller(of_y[0], of_y[1]);
                    let first_column = (xs[0][level] - ys[1][level]) * steps.column_factor;
                    rows[0][level] = if is_empty { f32::MAX } else { first_row };
                    rows[1][level] = larger(of_x[0], of_x[1]) + larger(of_y[0], of_y[1]);
                    columns[0][level] = if is_empty { f32::MAX } else { first_column };
                    columns[1][level] = (xs[1][level] - ys[0][level]) * steps.column_factor;
                }
                let [first_column, last_column] = whole_range(columns);
                let all_rows = whole_range(rows);
                if first_column > last_column || all_rows[0] > all_rows[1] {
                    continue;
                }
                if patterns.is_none() {
                    patterns = Some(self.patterns_of(plane));
                }
                let Some(patterns) = &patterns else { continue };
                let mut column = first_column;
                while column <= last_column {
                    let last = last_column.min(column + STRIP_COLUMNS - 1);
                    let is_whole = column == first_column && last == last_column;
                    let strip_rows = if is_whole {
                        all_rows
                    } else {
                        self.strip_rows(&spans, &rows, [column, last])
                    };
                    self.sieve_strip(lanes, plane, patterns, [column, last], strip_rows);
                    column += STRIP_COLUMNS;
                }
            }
        }
        self.sieved.planes += 1;
    }

    /// The first and the last row in which the strip of the columns `first` to `last` meets any
    /// rectangle. `spans` holds the coordinates of the rectangles, and `rows` the rows that each
    /// covers.
    #[inline(always)]
    fn strip_rows(&self, spans: &[Spans; 2], rows: &Spans, [first, last]: [i32; 2]) -> [i32; 2] {
        let mut rows = *rows;
        for (spans, slope) in spans.iter().zip(self.search.steps.slopes) {
            let ends = [first as f32 * slope, last as f32 * slope];
            for level in 0..LEVELS {
                rows[0][level] = larger(rows[0][level], spans[0][level] - larger(ends[0], ends[1]));
                rows[1][level] =
                    smaller(rows[1][level], spans[1][level] - smaller(ends[0], ends[1]));
            }
        }
        whole_range(rows)
    }

    /// Returns the plane's pattern at each place, and the index of the bit in each pattern that
    /// belongs to the plane's point in column 0 and row 0.
    #[inline(always)]
    fn patterns_of(&self, plane: &Plane) -> (PerPattern<u64>, PerPattern) {
        let steps = &self.search.steps.patterns;
        let [x4, y4] = plane.a4_in_patch();
        let [x5, y5] = [plane.a5_offset[0].cast_unsigned(), plane.a5_offset[1].cast_unsigned()];
        let mut indices = [0; MAX_PATTERNS];
        let mut bits = [0; MAX_PATTERNS];
        for k in 0..MAX_PATTERNS {
            let divisor = [steps.primes[k], steps.reciprocals[k]];
            let offsets = plane.patch.pattern_offsets[k];
            let of_a4 = x4
                .wrapping_mul(steps.a4_factors[0][k])
                .wrapping_add(y4.wrapping_mul(steps.a4_factors[1][k]));
            let of_a5 = x5
                .wrapping_mul(steps.a5_factors[0][k])
                .wrapping_add(y5.wrapping_mul(steps.a5_factors[1][k]));
            let p4 = reduce(of_a4.wrapping_add(offsets & 0xff), divisor);
            let at_origin = (offsets >> 16).wrapping_mul(p4).wrapping_add(offsets >> 8 & 0xff);
            bits[k] = reduce(of_a5.wrapping_add(at_origin).wrapping_add(steps.biases[k]), divisor);
            indices[k] = p4.wrapping_mul(2);
        }
        let mut patterns = [0; MAX_PATTERNS];
        for k in 0..self.tables.len().min(MAX_PATTERNS) {
            patterns[k] = self.of_coset[k][indices[k] as usize % 128];
        }
        (patterns, bits)
    }

    /// Sieves a strip by patterns, and tests the points that are left at the other places.
    ///
    /// A pattern has the period p, so two shifts rotate it to start at any bit. For each band of 64
    /// rows, the loop first rotates every pattern to the band's first point. Each row of the band
    /// then rotates the patterns further, by amounts that are the same for all bands. The union of
    /// the rotated patterns marks the row's rejected columns, and each column that is left is tested
    /// singly.
    #[inline(always)]
    fn sieve_strip(
        &mut self,
        lanes: impl Lanes,
        plane: &Plane,
        (patterns, own_bits): &(PerPattern<u64>, PerPattern),
        [column, last_column]: [i32; 2],
        [mut band_row, last_row]: [i32; 2],
    ) {
        let steps = &self.search.steps.patterns;
        let beyond = (!1u64).wrapping_shl((last_column - column) as u32);
        while band_row <= last_row {
            let mut rotated = [0; MAX_PATTERNS];
            for k in 0..MAX_PATTERNS {
                let divisor = [steps.primes[k], steps.reciprocals[k]];
                let of_row = reduce(steps.biases[k].wrapping_add_signed(band_row), divisor)
                    .wrapping_mul(steps.row_steps[k]);
                let of_column = steps.biases[k].wrapping_add_signed(column);
                let bit = reduce(of_column.wrapping_add(of_row).wrapping_add(own_bits[k]), divisor);
                rotated[k] = patterns[k].wrapping_shr(bit)
                    | patterns[k].wrapping_shl(steps.primes[k].wrapping_sub(bit));
            }
            let rotated = &rotated[..self.tables.len()];
            let count = ((last_row - band_row) as usize + 1).min(BAND_ROWS);
            for (group, rotations) in self.rotations[..count.div_ceil(ROWS)].iter().enumerate() {
                let rejected = lanes.shifted_unions(rotated, rotations);
                if rejected.iter().fold(u64::MAX, |all, word| all & word) | beyond == u64::MAX {
                    continue;
                }
                for (row, word) in (group * ROWS..count).zip(rejected) {
                    let mut left = !(word | beyond);
                    while left != 0 {
                        let at = column + left.trailing_zeros() as i32;
                        let a5 = plane.a5(self.search, at.into(), i64::from(band_row) + row as i64);
                        left &= left - 1;
                        if self.passes_other_places(plane, a5) {
                            self.sieved.survivors.push(Survivor {
                                coset: plane.coset,
                                candidate: plane.candidate,
                                a5,
                            });
                        }
                    }
                }
            }
            self.sieved.points += (count * STRIP_COLUMNS as usize) as u64;
            band_row += BAND_ROWS as i32;
        }
    }

    /// Tests one point at the places that have no patterns, eight places side by side. At each place,
    /// the loop reduces the coefficients, centres the quintic, and evaluates disc g as a quartic in
    /// p5. It stops as soon as a group of places rejects the point.
    #[inline(always)]
    fn passes_other_places(&self, plane: &Plane, a5: [i32; 2]) -> bool {
        let [a1, a2, a3] = plane.patch.triple;
        let mut g = [[0.0; 2]; 5];
        for (components, [x, y]) in g.iter_mut().zip([a1, a2, a3, plane.a4, a5]) {
            *components = [f64::from(x), f64::from(y)];
        }
        for group in &self.groups {
            let mut values = [0; PLACES];
            for (k, value) in values.iter_mut().enumerate() {
                let residues = Residues { p: group.primes[k], reciprocal: group.reciprocals[k] };
                let mut a = [0.0; 5];
                for (a, [x, y]) in a.iter_mut().zip(g) {
                    *a = residues.reduce(x + y * group.w[k]);
                }
                // With s = a1/5, the centred quintic is g(x − s).
                let s = residues.reduce(a[0] * group.fifth[k]);
                let ss = s * s;
                let p2 = residues.reduce(a[1] - 10.0 * ss);
                let p3 = residues.reduce(a[2] + s * (20.0 * ss - 3.0 * a[1]));
                let p4 = residues.reduce(a[3] - 2.0 * s * a[2] + ss * (3.0 * a[1] - 15.0 * ss));
                let p5 = residues.reduce(a[4] - s * a[3] + ss * (a[2] + s * (4.0 * ss - a[1])));
                let [k4, k3, k2, k1, k0] = quartic(
                    [p2, p3, p4],
                    #[inline(always)]
                    |x| residues.reduce(x),
                );
                *value = residues.least((((k4 * p5 + k3) * p5 + k2) * p5 + k1) * p5 + k0);
            }
            let class = plane.square_class;
            let mut rejected = 0;
            for (k, (place, value)) in
                (group.first..).zip(self.search.places[group.first..].iter().zip(values))
            {
                rejected |= u64::from(place.rejects(class.symbols.wrapping_shr(k as u32), value))
                    .wrapping_shl(k as u32);
            }
            if rejected & class.places != 0 {
                return false;
            }
        }
        true
    }
}

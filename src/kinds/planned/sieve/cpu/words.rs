//! Sieves strips by patterns, with one word for each row.

use super::STRIPS_AT_ONCE;
use super::points::LeftPoint;
use super::strips::Strip;
use crate::device::lanes::{Lanes, Shifts};
use crate::kinds::planned::sieve::patterns::{self, Origins, Pattern, Patterns};
use crate::kinds::planned::sieve::places::Residues;
use crate::kinds::planned::sieve::planes::moved;
use crate::kinds::planned::sieve::records::{Listing, PatternSteps, PerPattern, SquareClass};
use crate::kinds::planned::sieve::target_search::TargetSearch;

/// `ROWS` rows are sieved together. After each band of `BAND_ROWS` rows, the rotation of the patterns
/// is computed afresh.
const ROWS: usize = 8;
const BAND_ROWS: usize = 64;

/// One word for each place, aligned so that vectors load it quickly.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct PlaceWords(PerPattern<u64>);

pub(super) struct WordSieve<'a> {
    search: &'a TargetSearch,
    listing: &'a Listing,
    tables: Vec<&'static [Pattern]>,
    /// These two fields are those of [`PatternSteps`] in double precision.
    a4_factors: [PerPattern<f64>; 2],
    a5_factors: [PerPattern<f64>; 2],
    /// The number of bits by which the position in a pattern advances from one band to the next.
    band_steps: PerPattern<u64>,
    /// For each group of `ROWS` rows in a band, the shifts that rotate each pattern from the band's
    /// first row to each row of the group.
    rotations: Vec<PerPattern<Shifts>>,
    /// For each of the strips that are being sieved, its patterns, and the position of its first
    /// point in each of them.
    starts: Vec<[PlaceWords; 2]>,
    /// The index of the patch that was sieved last, and its origins.
    patch: Option<u32>,
    origins: Origins,
}

impl<'a> WordSieve<'a> {
    pub fn new(search: &'a TargetSearch, listing: &'a Listing) -> Self {
        let PatternSteps { primes, row_steps, a4_factors, a5_factors, .. } = search.steps.patterns;
        let position = |row: usize, k: usize| u64::from(row as u32 * row_steps[k] % primes[k]);
        let rotations_from = |first_row: usize| {
            std::array::from_fn(|k| {
                let right = std::array::from_fn(|row| position(first_row + row, k));
                Shifts([right, right.map(|bits| u64::from(primes[k]) - bits)])
            })
        };
        Self {
            search,
            listing,
            tables: search.patterns.tables.iter().copied().map(patterns::table).collect(),
            a4_factors: a4_factors.map(|factors| factors.map(f64::from)),
            a5_factors: a5_factors.map(|factors| factors.map(f64::from)),
            band_steps: std::array::from_fn(|k| position(BAND_ROWS, k)),
            rotations: (0..BAND_ROWS).step_by(ROWS).map(rotations_from).collect(),
            starts: vec![Default::default(); STRIPS_AT_ONCE],
            patch: None,
            origins: Origins::default(),
        }
    }

    #[inline(always)]
    fn square_class(&self, strip: &Strip) -> &'a SquareClass {
        let listing = self.listing;
        &listing.square_classes[listing.cosets[strip.coset as usize].square_class as usize]
    }

    /// Fills `starts` for strips of one patch. The first loop computes, at all places side by side,
    /// the index of each strip's pattern and the position of its first point. The second loop reads
    /// the patterns from their tables, one place at a time.
    #[inline(always)]
    fn find_patterns<const PLACES: usize>(&mut self, patch: u32, strips: &[Strip]) {
        let is_new = self.patch.replace(patch) != Some(patch);
        let patch = &self.listing.patches[patch as usize];
        if is_new {
            self.origins = self.search.patterns.origins::<PLACES>(patch);
        }
        let Origins { first_patterns, at_low, at_origin, slopes } = &self.origins;
        let Patterns { primes, reciprocals, .. } = &self.search.patterns;
        for (index, strip) in strips.iter().enumerate() {
            let [x4, y4] = [0, 1].map(|i| f64::from(strip.a4[i].wrapping_sub(patch.low[i])));
            let [x5, y5] = [0, 1].map(|i| f64::from(strip.a5[i].wrapping_sub(patch.a5_origin[i])));
            let symbols = self.square_class(strip).symbols;
            let mut start = [PlaceWords::default(); 2];
            for k in 0..PLACES {
                let residues = Residues { p: primes[k], reciprocal: reciprocals[k] };
                let p4 = at_low[k] + x4 * self.a4_factors[0][k] + y4 * self.a4_factors[1][k];
                let of_a5 = x5 * self.a5_factors[0][k] + y5 * self.a5_factors[1][k];
                start[0].0[k] = residues.least_word(p4) << 1 | symbols >> k & 1;
                start[1].0[k] = residues.least_word(at_origin[k] + slopes[k] * p4 + of_a5);
            }
            self.starts[index] = start;
        }
        for (k, table) in self.tables.iter().enumerate().take(PLACES) {
            let words = &table.as_flattened()[2 * first_patterns[k] as usize..];
            let words: &[u64; 128] = words.first_chunk().expect("a table is padded");
            for [PlaceWords(patterns), _] in &mut self.starts[..strips.len()] {
                patterns[k] = words[patterns[k] as usize % 128];
            }
        }
    }

    /// Sieves up to [`STRIPS_AT_ONCE`] strips of one patch, and adds the points that are left to
    /// `left`. Returns the number of points in the strips. At most `PLACES` places may have patterns.
    ///
    /// A pattern has the period p, so two shifts rotate it to start at any bit. For each band of 64
    /// rows, the loop first rotates every pattern to the band's first point. Each row of the band
    /// then rotates the patterns further, by amounts that are the same for all bands. The union of
    /// the rotated patterns marks the row's rejected columns.
    #[inline(always)]
    pub fn sieve<const PLACES: usize>(
        &mut self,
        lanes: impl Lanes,
        patch: u32,
        strips: &[Strip],
        left: &mut Vec<LeftPoint>,
    ) -> u64 {
        self.find_patterns::<PLACES>(patch, strips);
        let primes = self.search.steps.patterns.primes.map(u64::from);
        let [a1, a2, a3] = self.listing.patches[patch as usize].triple;
        let mut points = 0u64;
        let mut rejected = [[0; ROWS]; BAND_ROWS / ROWS];
        for (strip, &[PlaceWords(patterns), PlaceWords(mut bits)]) in
            strips.iter().zip(&self.starts)
        {
            let class = self.square_class(strip);
            let beyond = (!1u64).wrapping_shl(strip.columns.wrapping_sub(1));
            points = points.wrapping_add(u64::from(strip.rows).wrapping_mul(strip.columns.into()));
            let mut band_row = 0;
            while band_row < strip.rows {
                let mut rotated = PlaceWords::default();
                for k in 0..PLACES {
                    let pattern = if class.places >> k & 1 == 1 { patterns[k] } else { 0 };
                    rotated.0[k] = pattern >> (bits[k] & 63)
                        | pattern << (primes[k].wrapping_sub(bits[k]) & 63);
                    let next = bits[k].wrapping_add(self.band_steps[k]);
                    bits[k] = if next.cast_signed() < primes[k].cast_signed() {
                        next
                    } else {
                        next.wrapping_sub(primes[k])
                    };
                }
                let rotated = &rotated.0[..self.tables.len().min(PLACES)];
                let count = (strip.rows.wrapping_sub(band_row) as usize).min(BAND_ROWS);
                // `open_rows` has a bit for each row in which some column is left.
                let mut open_rows = 0u64;
                let groups = rejected.iter_mut().zip(&self.rotations[..count.div_ceil(ROWS)]);
                for (group, (rejected, rotations)) in groups.enumerate() {
                    let (unions, open) = lanes.shifted_unions(beyond, rotated, rotations);
                    *rejected = unions;
                    open_rows |= u64::from(open) << (group * ROWS);
                }
                open_rows &= u64::MAX >> (BAND_ROWS.wrapping_sub(count) % 64);
                while open_rows != 0 {
                    let row = open_rows.trailing_zeros();
                    open_rows &= open_rows - 1;
                    let mut columns = !rejected.as_flattened()[row as usize];
                    while columns != 0 {
                        let column = columns.trailing_zeros() as i32;
                        columns &= columns - 1;
                        let basis = self.search.steps.a5_basis;
                        let a5 = moved(strip.a5, basis, column, band_row.wrapping_add(row) as i32);
                        left.push(LeftPoint {
                            g: [a1, a2, a3, strip.a4, a5],
                            coset: strip.coset,
                            candidate: strip.candidate,
                            symbols: class.symbols,
                            places: class.places,
                        });
                    }
                }
                band_row += BAND_ROWS as u32;
            }
        }
        points
    }
}

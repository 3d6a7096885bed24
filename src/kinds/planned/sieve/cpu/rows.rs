//! The [screen](crate::kinds::planned::sieve::screen) in lanes: each lane takes 25 columns of a row.

use std::ops::Range;

use super::points::lane_numbers;
use super::surface::{Line, Modulo, Surface};
use crate::device::lanes::{Lanes, MAX_LANES, Words};
use crate::kinds::planned::sieve::planes::Plane;
use crate::kinds::planned::sieve::screen::{
    COLUMNS, MAX_CLASSES, MAX_PRIMES, Patterns, Screen, ScreenPatterns, ScreenPrime,
};

/// A number for each prime. Loops over them become vector instructions.
type Each = [f64; MAX_PRIMES];

/// Defines an [`Each`] by an expression in its index.
macro_rules! each {
    ($k:ident => $value:expr) => {{
        let mut values = [Default::default(); MAX_PRIMES];
        for ($k, value) in values.iter_mut().enumerate() {
            *value = $value;
        }
        values
    }};
}

/// The screen at work on one triple and one plane. A pattern's bit t is for p5 = t·(the column step).
pub(super) struct RowSieve<'a> {
    screen: &'a Screen,
    all_patterns: &'a ScreenPatterns,
    p: Each,
    inverse: Each,
    w: Each,
    fifth: Each,
    over_step: Each,
    /// What a row adds to t, and what it has added in each lane.
    row_step: Each,
    row_offsets: [[u32; MAX_LANES]; MAX_PRIMES],
    /// For the triple: p4 = a4 + `c0` and p5 = a5 − `s`·p4 + `d0`, and its patterns.
    s: Each,
    c0: Each,
    d0: Each,
    patterns: [&'a [[[u8; 16]; 2]]; MAX_PRIMES],
    /// For the plane: p4, and a multiple of p more than the t of its first point.
    p4: [u32; MAX_PRIMES],
    origin: Each,
}

impl<'a> RowSieve<'a> {
    pub fn new(screen: &'a Screen, all_patterns: &'a ScreenPatterns) -> Self {
        let place = |k: usize| &screen.primes[k % screen.primes.len()].places[0];
        let row_step = |k| place(k).row_step * place(k).over_column_step % place(k).p;
        Self {
            screen,
            all_patterns,
            p: each!(k => place(k).p.into()),
            inverse: each!(k => 1.0 / f64::from(place(k).p)),
            w: each!(k => place(k).w.into()),
            fifth: each!(k => place(k).fifth.into()),
            over_step: each!(k => place(k).over_column_step.into()),
            row_step: each!(k => row_step(k).into()),
            row_offsets: each!(k => std::array::from_fn(|row| row as u32 * row_step(k) % place(k).p)),
            s: Each::default(),
            c0: Each::default(),
            d0: Each::default(),
            patterns: Default::default(),
            p4: Default::default(),
            origin: Each::default(),
        }
    }

    #[inline(always)]
    fn modulo(&self, k: usize) -> Modulo {
        Modulo { p: self.p[k], inverse: self.inverse[k] }
    }

    #[inline(always)]
    fn residue(&self, k: usize, [x, y]: [i32; 2]) -> f64 {
        f64::from(x) + f64::from(y) * self.w[k]
    }

    #[inline(always)]
    pub fn start_triple<L: Lanes>(&mut self, lanes: L, [a1, a2, a3]: [[i32; 2]; 3]) {
        let s: Each = each!(k => self.modulo(k).reduce(self.residue(k, a1) * self.fifth[k]));
        let a2: Each = each!(k => self.modulo(k).reduce(self.residue(k, a2)));
        let a3: Each = each!(k => self.modulo(k).reduce(self.residue(k, a3)));
        let ss: Each = each!(k => s[k] * s[k]);
        let p2 = each!(k => self.modulo(k).index(a2[k] - 10.0 * ss[k]));
        let p3 = each!(k => self.modulo(k).index(a3[k] + s[k] * (20.0 * ss[k] - 3.0 * a2[k])));
        self.s = s;
        self.c0 = each!(k => ss[k] * (3.0 * a2[k] - 15.0 * ss[k]) - 2.0 * s[k] * a3[k]);
        self.d0 = each!(k => s[k] * self.c0[k] + ss[k] * (a3[k] + s[k] * (4.0 * ss[k] - a2[k])));
        for (k, prime) in self.screen.primes.iter().enumerate() {
            let p = prime.places[0].p;
            let make = || {
                lanes.run(
                    #[inline(always)]
                    || patterns(lanes, prime, p2[k], p3[k]),
                )
            };
            self.patterns[k] = self.all_patterns[k][(p2[k] * p + p3[k]) as usize].get_or_init(make);
        }
    }

    #[inline(always)]
    pub fn start_plane(&mut self, plane: &Plane) {
        self.p4 = each!(k => self.modulo(k).index(self.residue(k, plane.a4) + self.c0[k]));
        self.origin = each!(k => {
            let p4 = f64::from(self.p4[k] as i32);
            (self.residue(k, plane.a5) - self.s[k] * p4 + self.d0[k]) * self.over_step[k]
        });
    }

    /// Adds to `found` the column and the row of each point that passes, in a rectangle of the plane.
    #[inline(always)]
    pub fn sieve<L: Lanes>(
        &self,
        lanes: L,
        columns: Range<u32>,
        rows: Range<u32>,
        found: &mut Vec<[u32; 2]>,
    ) {
        for row in rows.clone().step_by(L::COUNT) {
            let present = u32::MAX >> (32 - (rows.end - row).min(L::COUNT as u32));
            for column in columns.clone().step_by(COLUMNS as usize) {
                let width = (columns.end - column).min(COLUMNS);
                let live = self.sieve_step(lanes, column, row) & lanes.word((1 << width) - 1);
                let mut occupied = live.occupied() & present;
                while occupied != 0 {
                    let lane = occupied.trailing_zeros();
                    let mut bits = live.lanes()[lane as usize];
                    while bits != 0 {
                        found.push([column + bits.trailing_zeros(), row + lane]);
                        bits &= bits - 1;
                    }
                    occupied &= occupied - 1;
                }
            }
        }
    }

    #[inline(always)]
    fn sieve_step<L: Lanes>(&self, lanes: L, column: u32, row: u32) -> L::W {
        let (column, row, all) = (f64::from(column), f64::from(row), lanes.word(u32::MAX));
        let starts =
            each!(k => self.modulo(k).index(self.origin[k] + column + row * self.row_step[k]));
        // What passes for each symbol at all the primes of one character, and for each class.
        let mut passing = [all; 2];
        let mut classes = [all; MAX_CLASSES];
        let primes = &self.screen.primes[..self.screen.primes.len().min(MAX_PRIMES)];
        for (k, prime) in primes.iter().enumerate() {
            let bits = lanes.word(starts[k]) + lanes.words(&self.row_offsets[k]);
            let cursor = lanes.cursor(bits.reduced(lanes.word(prime.places[0].p)));
            let [first, second] = &self.patterns[k][self.p4[k] as usize];
            passing = [
                passing[0] & lanes.window(first, cursor),
                passing[1] & lanes.window(second, cursor),
            ];
            if primes.get(k + 1).is_none_or(|next| next.character != prime.character) {
                for (index, class) in classes[..self.screen.classes].iter_mut().enumerate() {
                    *class = *class
                        & if prime.character >> index & 1 == 0 { passing[0] } else { passing[1] };
                }
                passing = [all; 2];
            }
        }
        let mut live = lanes.word(0);
        for &class in &classes[..self.screen.classes] {
            live = live | class;
        }
        live
    }
}

#[inline(always)]
fn patterns<L: Lanes>(lanes: L, prime: &ScreenPrime, p2: u32, p3: u32) -> Patterns {
    let ([place, _], p) = (&prime.places, prime.places[0].p);
    let surface = Surface::new(place, [[0, 0], [p2 as i32, 0], [p3 as i32, 0]]);
    let mut patterns = vec![[[0; 16]; 2]; p as usize];
    for (p4, pair) in (0..).zip(&mut patterns) {
        let (line, mut bits) = (Line::new(lanes, place, &surface, [p4, 0], [0, 0]), [0u128; 2]);
        for first in (0..p).step_by(L::COUNT) {
            let value = line.value(lane_numbers(lanes) + lanes.float((line.start + first) as f32));
            for (bits, place) in bits.iter_mut().zip(&prime.places) {
                *bits |= u128::from(line.modulo.passes(place, value).occupied()) << first;
            }
        }
        for (pattern, mut bits) in pair.iter_mut().zip(bits) {
            let mut length = p;
            while length < p + COLUMNS {
                (bits, length) = (bits | bits << length, 2 * length);
            }
            *pattern = bits.to_le_bytes();
        }
    }
    patterns.into()
}

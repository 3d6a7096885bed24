//! Places: prime ideals of degree 1 at which disc g has a known Legendre symbol, or is 0.

use bytemuck::{Pod, Zeroable};

use super::classes::Wide;
use crate::device::lanes::SET_WORDS;
use crate::kinds::planned::target::Target;
use crate::math::{Field, PrimeIdeal, small_primes};

/// The most places. They leave about one point in 3·10⁹ by chance.
pub(super) const MAX_PLACES: usize = 32;
/// The most places that a plane is sieved at by patterns.
pub(super) const MAX_DEPTH: usize = 16;
/// The words of all the patterns of a plane. They fit a first-level cache, and the 32 KiB of local
/// memory that OpenCL promises.
pub(super) const PATTERN_WORDS: u32 = 7168;
/// A pattern goes on for this many words past its period, so that no load wraps around.
pub(super) const PATTERN_OVERLAP: u32 = 128;
/// Below this, five products of residues from −p/2 − 3 to p/2 + 3 add up to less than 2²⁴.
const PRIME_LIMIT: u32 = 3600;
const _: () = assert!(5 * (PRIME_LIMIT / 2 + 3).pow(2) + PRIME_LIMIT < 1 << 24);
const _: () = assert!(PRIME_LIMIT as usize + 8 <= 32 * SET_WORDS);

/// What one more place of patterns costs, in survivors that it would have to spare: at once, for
/// each residue, and for each point. CPUs and GPUs differ little in this.
const PATTERN_COSTS: [f64; 3] = [4.0, 0.05, 8e-5];

/// A place, laid out as in `assets/kernels/planned/places.cl`. All residues are from 0 to p − 1.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Place {
    pub p: u32,
    /// ⌊2³²/p⌋, and a multiple of p above 2³⁰.
    pub reciprocal: u32,
    pub bias: u32,
    /// The residues of w, 1/5 and 1/3125.
    pub w: u32,
    pub fifth: u32,
    pub over_3125: u32,
    /// The steps of a5 to the next column and the next row, and their inverses.
    pub column_step: u32,
    pub row_step: u32,
    pub over_column_step: u32,
    pub over_row_step: u32,
    /// The sums of the lengths of the earlier patterns: in words, and in words of single bits.
    pub first_word: u32,
    pub first_bit_word: u32,
    /// Bit r, for r below p + 8, says whether g passes if disc g ≡ 3125·r.
    pub passes: [u32; SET_WORDS],
}

impl Place {
    pub fn residue(&self, a: Wide) -> i64 {
        (a.x + a.y % i64::from(self.p) * i64::from(self.w)).rem_euclid(self.p.into())
    }

    pub fn passes(&self, residue: u32) -> bool {
        self.passes[residue as usize / 32] >> (residue % 32) & 1 == 1
    }

    /// The place of `ideal`, where disc g has this `symbol`, unless a step of a5 is 0 there.
    pub fn new(ideal: PrimeIdeal, symbol: i8, basis: [Wide; 2]) -> Option<Self> {
        let p = ideal.p;
        let inverse = |a: u32| {
            let step = |power: u32, bit: u32| power * power % p * a.pow((p - 2) >> bit & 1) % p;
            (0..12).rev().fold(1, step)
        };
        let mut place = Self { p, w: ideal.w_residue, ..Self::zeroed() };
        let [column_step, row_step] = basis.map(|step| place.residue(step) as u32);
        let mut is_square = vec![false; p as usize];
        (1..=p / 2).for_each(|root| is_square[(root * root % p) as usize] = true);
        for r in 0..p + 8 {
            let passes = r % p == 0 || is_square[(5 * r % p) as usize] == (symbol == 1);
            place.passes[r as usize / 32] |= u32::from(passes) << (r % 32);
        }
        (column_step * row_step != 0).then_some(Self {
            reciprocal: u32::MAX / p,
            bias: (1u32 << 30).next_multiple_of(p),
            fifth: inverse(5),
            over_3125: inverse(3125 % p),
            column_step,
            row_step,
            over_column_step: inverse(column_step),
            over_row_step: inverse(row_step),
            ..place
        })
    }
}

/// The primes of degree 1 above the p from 7 on that are outside S, in order of p.
pub(super) fn degree_one_ideals(field: Field, target: &Target) -> impl Iterator<Item = PrimeIdeal> {
    let is_outside = |p: &u32| *p > 5 && target.exponents.iter().all(|(ideal, _)| ideal.p != *p);
    let primes = small_primes().take_while(|&p| p < PRIME_LIMIT).filter(is_outside);
    primes.flat_map(move |p| PrimeIdeal::above(field, p)).filter(|ideal| ideal.degree() == 1)
}

/// The first places of a target, for planes with these steps of a5.
pub(super) fn places(field: Field, target: &Target, basis: [Wide; 2]) -> Vec<Place> {
    let all = degree_one_ideals(field, target)
        .filter_map(|ideal| Place::new(ideal, target.symbol(ideal)?, basis));
    let mut ends = [0; 2];
    let placed = |place: Place| {
        let [first_word, first_bit_word] = ends;
        ends = [first_word + place.p + PATTERN_OVERLAP, first_bit_word + place.p / 32 + 2];
        Place { first_word, first_bit_word, ..place }
    };
    all.take(MAX_PLACES).map(placed).collect()
}

/// At how many places a plane of this many points is best sieved by patterns.
pub(super) fn depth(places: &[Place], points: f64) -> u32 {
    let mut left = points;
    let pays = |place: &&Place| {
        left /= 2.0;
        let [once, per_residue, per_point] = PATTERN_COSTS;
        left > once + per_residue * f64::from(place.p) + per_point * points
            && place.first_word + place.p + PATTERN_OVERLAP <= PATTERN_WORDS
    };
    places.iter().take(MAX_DEPTH).take_while(pays).count() as u32
}

//! The screen: a first stage for a CPU's smaller planes, at the smallest primes of degree 1.
//!
//! Few of those are places, so the square classes are followed one by one. A point passes if some
//! class has the symbols of disc g at all these primes. A pattern for one row of a plane fits 128
//! bits, and depends only on p2, p3 and p4 modulo p. So the planes of a target share them.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use super::classes::Wide;
use super::places::{Place, degree_one_ideals};
use crate::kinds::planned::target::Target;
use crate::math::Field;

/// The most primes and the most square classes.
pub(super) const MAX_PRIMES: usize = 16;
pub(super) const MAX_CLASSES: usize = 16;
/// The columns that one step sieves. A pattern holds a period and that many bits more.
pub(super) const COLUMNS: u32 = 25;
const LARGEST_PRIME: u32 = 128 - COLUMNS;
/// The most patterns of a target, which take 32 bytes each.
const MOST_PATTERNS: u32 = 1 << 20;
/// The screen should leave one point in 2¹⁰, and is not worth having for less than one in 2⁴.
const WANTED_BITS: u32 = 10;
const LEAST_BITS: u32 = 4;

/// For one p2 and p3, and each p4: the columns that pass for each of a prime's two symbols.
pub(super) type Patterns = Box<[[[u8; 16]; 2]]>;

/// For each prime of a screen, and each p2 and p3: the patterns, made on first use.
pub(super) type ScreenPatterns = Vec<Vec<OnceLock<Patterns>>>;

pub(super) struct ScreenPrime {
    /// The prime with the symbol of the first square class, and with the other symbol.
    pub places: [Place; 2],
    /// A bit for each class that has the other symbol.
    pub character: u32,
}

pub(super) struct Screen {
    /// The primes, with those of one character together.
    pub primes: Vec<ScreenPrime>,
    pub classes: usize,
    /// How many of the first places are among the primes.
    pub places: usize,
    /// A unit can have hundreds of targets, so the patterns last only while a batch holds them.
    patterns: Mutex<Weak<ScreenPatterns>>,
}

impl Screen {
    /// The screen for planes with these steps of a5, if K has enough small primes for one.
    pub fn new(field: Field, target: &Target, basis: [Wide; 2]) -> Option<Self> {
        let classes =
            Some(target.square_classes.len()).filter(|&classes| classes <= MAX_CLASSES)?;
        let prime = |ideal: crate::math::PrimeIdeal| {
            let symbols: Vec<_> =
                target.square_classes.iter().map(|class| ideal.symbol(class.clone())).collect();
            let places =
                [Place::new(ideal, symbols[0], basis)?, Place::new(ideal, -symbols[0], basis)?];
            let character = symbols
                .iter()
                .rfold(0, |bits, &symbol| bits << 1 | u32::from(symbol != symbols[0]));
            Some(ScreenPrime { places, character })
        };
        let mut patterns = 0;
        let fits = |prime: &ScreenPrime| {
            patterns += prime.places[0].p.pow(3);
            patterns <= MOST_PATTERNS
        };
        let small = degree_one_ideals(field, target).take_while(|ideal| ideal.p <= LARGEST_PRIME);
        let wanted = MAX_PRIMES.min((WANTED_BITS + classes.ilog2()) as usize);
        let mut primes: Vec<_> = small.filter_map(prime).take_while(fits).take(wanted).collect();
        primes.sort_by_key(|prime| prime.character);
        let places = primes.iter().filter(|prime| prime.character == 0).count();
        (primes.len() as u32 >= LEAST_BITS + classes.ilog2()).then_some(Self {
            primes,
            classes,
            places,
            patterns: Mutex::default(),
        })
    }

    /// The patterns that other batches hold, or else an empty set.
    pub fn patterns(&self) -> Arc<ScreenPatterns> {
        let mut held = self.patterns.lock().unwrap_or_else(PoisonError::into_inner);
        held.upgrade().unwrap_or_else(|| {
            let empty =
                |prime: &ScreenPrime| vec![OnceLock::new(); prime.places[0].p.pow(2) as usize];
            let patterns = Arc::new(self.primes.iter().map(empty).collect());
            *held = Arc::downgrade(&patterns);
            patterns
        })
    }
}

//! Cubes: the symbols of D along a row, built a layer at a time on first use.
//!
//! A cube holds the patterns for one p, a1 and m11, by a2, a5 and a3, all modulo p. It does not
//! depend on K, so both ideals above p use it, as do all the units of a data set.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::parameters::{ENTRY_BYTES, Parameters, SievePrime};
use super::residue::Modulo;
use crate::device::lanes::{Lanes, Words};

/// The patterns of one triple at one ideal. Bit k describes D at a4 = k·m11.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub(super) struct Entry {
    pub nonresidue: [u8; 16],
    pub nonzero: [u8; 16],
}

const _: () = assert!(size_of::<Entry>() == ENTRY_BYTES);

impl Entry {
    pub const EMPTY: Self = Self { nonresidue: [0; 16], nonzero: [0; 16] };
}

/// The residues that name a cube.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CubeKey {
    pub p: u32,
    pub a1: u32,
    pub step: u32,
}

impl CubeKey {
    /// The key for one ideal. `ideal` counts through both ideals of each pattern prime.
    pub fn new(parameters: &Parameters, ideal: usize, a1: [i32; 2]) -> Self {
        let prime = &parameters.patterns[ideal / 2];
        let p = prime.p as u32;
        Self { p, a1: prime.residue(ideal % 2, a1), step: parameters.m11 % p }
    }
}

pub(super) struct Cube {
    key: CubeKey,
    layers: Vec<OnceLock<Box<[Entry]>>>,
}

/// The cubes that a CPU's threads share.
pub(crate) struct CubeCache {
    /// Each cube with the time of its last use. The least recently used is dropped first.
    cubes: Mutex<HashMap<CubeKey, (Arc<Cube>, usize)>>,
    clock: AtomicUsize,
    budget: usize,
}

impl CubeCache {
    /// Cubes that no batch is using are kept up to `budget` bytes.
    pub fn new(budget: usize) -> Self {
        Self { cubes: Mutex::default(), clock: AtomicUsize::new(0), budget }
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    pub(super) fn cube(&self, key: CubeKey) -> Arc<Cube> {
        let mut cubes = self.cubes.lock().expect("no thread panics with the cubes locked");
        let empty = || Cube { key, layers: (0..key.p).map(|_| OnceLock::new()).collect() };
        let (cube, used) = cubes.entry(key).or_insert_with(|| (Arc::new(empty()), 0));
        *used = self.clock.fetch_add(1, Ordering::Relaxed);
        cube.clone()
    }

    /// Drops cubes that nobody holds until the rest are within the budget.
    pub(super) fn trim(&self) {
        let mut cubes = self.cubes.lock().expect("no thread panics with the cubes locked");
        let mut bytes: usize = cubes.values().map(|(cube, _)| cube.bytes()).sum();
        while bytes > self.budget {
            let idle = cubes.values().filter(|(cube, _)| Arc::strong_count(cube) == 1);
            let Some((oldest, _)) = idle.min_by_key(|(_, used)| *used) else { return };
            bytes = bytes.saturating_sub(oldest.bytes());
            let key = oldest.key;
            cubes.remove(&key);
        }
    }
}

impl Cube {
    fn bytes(&self) -> usize {
        self.layers.iter().filter_map(OnceLock::get).map(|layer| size_of_val(&**layer)).sum()
    }

    /// The entries for this a2, by a5 and then a3.
    pub fn layer<L: Lanes>(&self, lanes: L, prime: &SievePrime, a2: u32) -> &[Entry] {
        self.layers[a2 as usize].get_or_init(|| {
            lanes.run(
                #[inline(always)]
                || build_layer(lanes, prime, self.key, a2),
            )
        })
    }
}

/// Builds one layer. D has degree 5 in a3, so six values and their differences give all the others by additions.
#[inline(always)]
fn build_layer<L: Lanes>(lanes: L, prime: &SievePrime, key: CubeKey, a2: u32) -> Box<[Entry]> {
    let (modulo, p) = (Modulo::new(lanes, prime), key.p as usize);
    let nonresidues: Vec<u8> =
        prime.nonresidues[..4].iter().flat_map(|w| w.to_le_bytes()).collect();
    let nonresidues = nonresidues.try_into().expect("four words are sixteen bytes");
    let nonzero = (u128::MAX - 1).to_le_bytes();
    let a4s: [f32; 128] = std::array::from_fn(|k| (k as u32 * key.step % key.p) as f32);
    let (a1, a2) = (lanes.float(key.a1 as f32), lanes.float(a2 as f32));
    let mut layer = Vec::with_capacity(p * p);
    for a5 in 0..p {
        let a5 = lanes.float(a5 as f32);
        let mut differences = [[0u8; 128]; 6];
        for (a3, values) in differences.iter_mut().enumerate() {
            let a3 = lanes.float(a3 as f32);
            for k in (0..p).step_by(L::COUNT) {
                let a4 = lanes.floats(&a4s[k..]);
                let g = match key.a1 {
                    0 => [a2, a3, a4, a5],
                    _ => modulo.centred([a1, a2, a3, a4, a5]),
                };
                let residues = modulo.least(modulo.discriminant(g));
                for (value, &residue) in values[k..].iter_mut().zip(residues.lanes()) {
                    *value = residue as u8;
                }
            }
            for k in (p..128).step_by(p) {
                values.copy_within(..p.min(128 - k), k);
            }
        }
        for order in 1..6 {
            for k in (order..6).rev() {
                let negated = differences[k - 1].map(|value| p as u8 - value);
                add(&mut differences[k], &negated, p as u8);
            }
        }
        for _ in 0..p {
            layer.push(Entry {
                nonresidue: lanes.members(&nonresidues, &differences[0]),
                nonzero: lanes.members(&nonzero, &differences[0]),
            });
            for order in 0..5 {
                let higher = differences[order + 1];
                add(&mut differences[order], &higher, p as u8);
            }
        }
    }
    layer.into()
}

/// Adds values of at most p to residues modulo p, for p < 128.
#[inline(always)]
fn add(residues: &mut [u8; 128], values: &[u8; 128], p: u8) {
    for (residue, value) in residues.iter_mut().zip(values) {
        let sum = residue.wrapping_add(*value);
        *residue = sum.min(sum.wrapping_sub(p));
    }
}

//! These tests prove the stored regions again, and check them against polynomials that are built from
//! random roots.

use fastrand::Rng;

use super::file::{BLOCKS, Entry, FILE, IMAGINARY};
use super::{Outline, proof};
use crate::kinds::planned::sieve::records::Block;
use crate::kinds::planned::sieve::region::Frame;
use crate::kinds::planned::sieve::region::tests::{holds, random_frame, random_quintic};
use crate::work::Checksum;

/// The checksum of the file that last passed the proof of all its blocks. A new file needs that proof
/// before its checksum is put here.
const PROVED_FILE: &str = "8bc451d51a9aa4b1d76826a8f7dfe0db67ac7c0449ebfce4b0a5ff807d608c17";

/// This test proves a sample of the blocks. With `DECISIEVE_REGIONS=all` it proves all of them, and
/// with `DECISIEVE_REGIONS=make` it writes the file anew instead.
#[test]
fn the_stored_regions_are_proved() {
    let step = match std::env::var("DECISIEVE_REGIONS").as_deref() {
        Ok("make") => {
            let path = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/stored-regions.bin");
            return std::fs::write(path, proof::make_file()).unwrap();
        }
        Ok("all") => 1,
        _ => 307,
    };
    assert!(FILE.starts_with(proof::factor_words().as_flattened()));
    assert_eq!(proof::unproved(&Vec::from_iter((0..BLOCKS).step_by(step))), []);
    assert_eq!(Checksum::of(FILE).to_string(), PROVED_FILE);
}

#[test]
fn entries_that_are_too_small_are_not_proved() {
    let [real, imaginary] = [50 * 80 + 20, IMAGINARY.first_block + 6 * 400 + 4 * 20 + 3];
    type Change = fn(Entry) -> Entry;
    let changes: [(usize, Change); 4] = [
        (real, |entry| Entry { size: entry.size - entry.size / 3, ..entry }),
        (real, |entry| Entry { p5: [entry.p5[0].saturating_add(9), entry.p5[1]], ..entry }),
        (real, |entry| Entry { p5: [entry.p5[0], entry.p5[1].saturating_sub(9)], ..entry }),
        (imaginary, |entry| Entry { size: entry.size / 3, ..entry }),
    ];
    for (block, change) in changes {
        let ([column, row], _) = Block::at(block).entries().max_by_key(|(_, it)| it.size).unwrap();
        let cell = [column, if block == real { 0 } else { row }];
        let tree = &mut Default::default();
        assert!(proof::is_proved(tree, block, cell, |entry| entry), "{block}");
        assert!(!proof::is_proved(tree, block, cell, change), "{block}");
    }
}

/// Whether a random polynomial of size t lies in its outline and in its stored rectangle.
fn is_covered(rng: &mut Rng, is_real: bool, t: f64) -> bool {
    let ([p2, p3, p4, p5], signs) = random_quintic(rng, is_real, t);
    let frame: Frame = random_frame(rng, is_real).0;
    let Some(outline) = Outline::new(is_real, p2, p3) else { return false };
    let [x, y] = outline.window.centre();
    let is_in_disc = (p4[0] - x).hypot(p4[1] - y) <= outline.window.half_sides()[0];
    let is_in_outline =
        (0..2).all(|i| holds(outline.window.0[i], p4[i])) && (is_real || is_in_disc);
    // The patch starts some steps away from p4.
    let steps = [(); 2].map(|()| [(); 2].map(|()| (rng.f64() - 0.5) * 1e-4));
    let [x, y] = [(); 2].map(|()| rng.i32(0..4000));
    let at_low = [0, 1].map(|i| p4[i] - f64::from(x) * steps[0][i] - f64::from(y) * steps[1][i]);
    let lookup = outline.lookup([at_low, steps[0], steps[1]], &frame);
    let signs = (signs[0] + 2 * signs[1]) as u32;
    let at = frame.coordinates(p5);
    let rectangle = lookup.rectangle(is_real, signs, lookup.p4([x, y]));
    is_in_outline
        && rectangle.is_some_and(|sides| (0..2).all(|i| holds(sides[i].map(f64::from), at[i])))
}

#[test]
fn a_polynomial_at_the_limit_is_in_its_stored_region() {
    for seed in 0..2_000_000 {
        let rng = &mut Rng::with_seed(seed);
        let t = if seed % 16 < 2 { rng.f64().powi(3) } else { 1.0 };
        assert!(is_covered(rng, seed % 2 == 0, t), "{seed}");
    }
}

#[test]
fn most_polynomials_well_beyond_the_limit_are_outside_the_stored_regions() {
    let rng = &mut Rng::with_seed(1);
    for is_real in [false, true] {
        let inside = (0..1000).filter(|_| is_covered(rng, is_real, 1.3)).count();
        assert!(inside < 200, "{inside}");
    }
}

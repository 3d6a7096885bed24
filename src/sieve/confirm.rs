//! The second stage: testing single points by the symbol of Norm(D), a point in each lane.

use super::batch::{BatchView, Point};
use super::lanes::{Lanes, MAX_LANES, Words};
use super::plan::Prime;
use super::residue::Modulo;

/// Points are tested this many at a time: enough to fill the lanes for several primes, and few
/// enough to stay in the first-level cache.
const RUN: usize = 512;

/// Removes the `points` that fit no class at `primes`, in order. `tested` hears of every point,
/// with the number of primes that it was tested at.
pub(super) fn confirm<L: Lanes>(
    lanes: L,
    batch: BatchView,
    primes: &[Prime],
    points: &mut Vec<Point>,
    mut tested: impl FnMut(&Point, u32),
) {
    let mut kept = 0;
    for start in (0..points.len()).step_by(RUN) {
        let run = &points[start..points.len().min(start + RUN)];
        let fates = lanes.run(
            #[inline(always)]
            || fates(lanes, batch, primes, run),
        );
        for (index, fate) in (start..start + run.len()).zip(fates) {
            tested(&points[index], u32::from(fate).min(primes.len() as u32));
            points[kept] = points[index];
            kept += usize::from(fate == SURVIVED);
        }
    }
    points.truncate(kept);
}

const SURVIVED: u8 = u8::MAX;

/// For each point, how many primes it took to rule it out.
#[inline(always)]
fn fates<L: Lanes>(lanes: L, batch: BatchView, primes: &[Prime], points: &[Point]) -> [u8; RUN] {
    let mut components = [[[0.0; 2]; 5]; RUN];
    let mut alive = [(0, u32::MAX); RUN];
    let mut is_centred = true;
    for (index, point) in points.iter().enumerate() {
        let bundle = &batch.bundles[point.bundle as usize];
        let g = [bundle.a1, bundle.a2, batch.triples[point.triple as usize], point.a4, bundle.a5];
        for (kept, [x, y]) in components[index].iter_mut().zip(g) {
            *kept = [x as f32, y as f32];
        }
        alive[index].0 = index as u16;
        is_centred &= bundle.a1 == [0, 0];
    }
    let (mut fates, mut count) = ([SURVIVED; RUN], points.len());
    let mut columns = [[[0.0; MAX_LANES]; 2]; 5];
    for (prime, tests) in primes.iter().zip(1..) {
        let (modulo, mut kept) = (Modulo::new(lanes, prime), 0);
        for first in (0..count).step_by(L::COUNT) {
            let run = first..count.min(first + L::COUNT);
            for (lane, &(index, _)) in alive[run.clone()].iter().enumerate() {
                for (column, [x, y]) in columns.iter_mut().zip(components[usize::from(index) % RUN])
                {
                    (column[0][lane], column[1][lane]) = (x, y);
                }
            }
            let residues = norm_of_discriminant(lanes, modulo, &columns, is_centred);
            for (slot, &residue) in run.zip(residues.lanes()) {
                let (index, classes) = (alive[slot].0, alive[slot].1 & prime.allowed(residue));
                fates[usize::from(index) % RUN] = if classes == 0 { tests } else { SURVIVED };
                alive[kept] = (index, classes);
                kept += usize::from(classes != 0);
            }
        }
        count = kept;
    }
    fates
}

#[inline(always)]
fn norm_of_discriminant<L: Lanes>(
    lanes: L,
    modulo: Modulo<L>,
    columns: &[[[f32; MAX_LANES]; 2]; 5],
    is_centred: bool,
) -> L::W {
    let mut sides = [[lanes.float(0.0); 5]; 2];
    for (k, [x, y]) in columns.iter().enumerate() {
        [sides[0][k], sides[1][k]] = modulo.images([lanes.floats(x), lanes.floats(y)]);
    }
    let [[_, a @ ..], [_, b @ ..]] = sides;
    let [a, b] =
        if is_centred { [a, b] } else { [modulo.centred(sides[0]), modulo.centred(sides[1])] };
    modulo.least(modulo.discriminant(a) * modulo.discriminant(b))
}

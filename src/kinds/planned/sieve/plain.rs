//! The sieve in plain integers, one plane at a time: the reference, the audit, and the way for
//! points too large for single precision.

use super::places::Place;
use super::planes::{Plane, Planes, Sieved, Steps, wide};

/// disc g on one plane at one place, as a quartic in the residue of p5.
struct Quartic<'a> {
    place: &'a Place,
    coefficients: [i64; 5],
    /// The residue of p5 at the plane's first point.
    origin: i64,
}

impl<'a> Quartic<'a> {
    fn new(place: &'a Place, [a1, a2, a3]: [[i32; 2]; 3], plane: &Plane) -> Self {
        let p = i64::from(place.p);
        let mut g = [[1, 0], a1, a2, a3, plane.a4, plane.a5].map(|a| place.residue(wide(a)));
        let mean = (p - g[1]) * i64::from(place.fifth) % p;
        for end in (1..6).rev() {
            (1..=end).for_each(|k| g[k] = (g[k] + g[k - 1] * mean) % p);
        }
        let [_, _, a, b, c, origin] = g;
        let [aa, bb, cc] = [a * a % p, b * b % p, c * c % p];
        let [aaa, bbb, ccc] = [aa * a % p, bb * b % p, cc * c % p];
        // The discriminant of x⁵ + a·x³ + b·x² + c·x + d.
        let coefficients = [
            3125,
            -3750 * a * b,
            108 * aaa * aa - 900 * aaa * c + 825 * aa * bb + 2000 * a * cc + 2250 * bb * c,
            16 * aaa * bbb + 108 * bbb * bb - 1600 * b * ccc
                + (560 * aa * c - 72 * aa * aa - 630 * a * bb) * b * c,
            (16 * aa * aa * c - 4 * aaa * bb - 128 * aa * cc + 144 * a * bb * c - 27 * bb * bb)
                * cc
                + 256 * ccc * cc,
        ];
        let monic = coefficients.map(|term| term.rem_euclid(p) * i64::from(place.over_3125) % p);
        Self { place, coefficients: monic, origin }
    }

    fn residue(&self, column: u32, row: u32) -> i64 {
        let steps = [(column, self.place.column_step), (row, self.place.row_step)];
        let moved: i64 =
            steps.iter().map(|&(count, step)| i64::from(count) * i64::from(step)).sum();
        (self.origin + moved) % i64::from(self.place.p)
    }

    fn passes(&self, residue: i64) -> bool {
        let value = self.coefficients.iter().fold(0, |value, term| value * residue + term);
        self.place.passes((value % i64::from(self.place.p)) as u32)
    }

    /// For each residue of p5, whether 64 columns in a row pass, from a point with that residue on.
    fn masks(&self) -> Vec<u64> {
        let (p, step) = (i64::from(self.place.p), i64::from(self.place.column_step));
        let (mut masks, mut mask) = (vec![0; p as usize], 0);
        for column in (0..p + 64).rev() {
            let residue = column * step % p;
            mask = mask << 1 | u64::from(self.passes(residue));
            masks[residue as usize] = mask;
        }
        masks
    }
}

/// Adds the survivors of one plane to `sieved`, and returns what it would add to the tally.
pub(super) fn sieve(steps: &Steps, planes: &Planes, plane: &Plane, sieved: &mut Sieved) -> u32 {
    let quartic = |place| Quartic::new(place, planes.triples[plane.triple as usize], plane);
    let depth = if plane.is_large() { planes.outline(plane).depth } else { 0 };
    let screen = steps.screen_for(planes, depth);
    let (patterned, later) =
        (&steps.places[..depth], &steps.places[screen.map_or(depth, |screen| screen.places)..]);
    let primes = screen.iter().flat_map(|screen| &screen.primes);
    let screening: Vec<_> =
        primes.map(|prime| (prime.character, prime.places.each_ref().map(quartic))).collect();
    // The square classes that the screen leaves a point.
    let classes_left = |column, row| {
        let fitting = |(character, quartics): &(u32, [Quartic; 2])| {
            let [first, other] = quartics.each_ref().map(|at| at.passes(at.residue(column, row)));
            (if first { !character } else { 0 }) | if other { *character } else { 0 }
        };
        let all = screen.map_or(1, |screen| (1 << screen.classes) - 1);
        screening.iter().fold(all, |left, prime| if left == 0 { 0 } else { left & fitting(prime) })
    };
    let patterns: Vec<_> = patterned.iter().map(|at| (quartic(at), quartic(at).masks())).collect();
    let (mut quartics, mut tests) = (Vec::new(), 0u32);
    for (row, columns) in planes.rows(plane) {
        for first in columns.clone().step_by(64) {
            let mut live = u64::MAX >> 64u32.saturating_sub(columns.end - first);
            for (quartic, masks) in &patterns {
                if live != 0 {
                    live &= masks[quartic.residue(first, row) as usize];
                }
            }
            while live != 0 {
                let column = first + live.trailing_zeros();
                live &= live - 1;
                let passes = classes_left(column, row) != 0
                    && later.iter().enumerate().all(|(index, place)| {
                        if index == quartics.len() {
                            quartics.push(quartic(place));
                        }
                        tests = tests.wrapping_add(1);
                        quartics[index].passes(quartics[index].residue(column, row))
                    });
                sieved
                    .survivors
                    .extend(planes.quintic(steps, plane, column, row).filter(|_| passes));
            }
        }
    }
    tests
}

/// Sieves the tallied planes.
pub(super) fn sieve_tallied(steps: &Steps, planes: &Planes) -> Sieved {
    let ([small, large], mut sieved) = (planes.tallied.clone(), Sieved::default());
    for plane in planes.small[small].iter().chain(&planes.large[large]) {
        sieved.tally = sieve(steps, planes, plane, &mut sieved).wrapping_add(sieved.tally);
    }
    sieved
}

/// Sieves all the planes.
pub(super) fn sieve_all(steps: &Steps, planes: &Planes) -> Sieved {
    let mut sieved = Sieved::default();
    for (list, tallied) in [&planes.small, &planes.large].into_iter().zip(&planes.tallied) {
        for (index, plane) in list.iter().enumerate() {
            let tests = sieve(steps, planes, plane, &mut sieved);
            sieved.tally = sieved.tally.wrapping_add(tests * u32::from(tallied.contains(&index)));
        }
    }
    sieved
}

//! The canaries and the audit, which catch a device that errs.

use super::layout::narrow;
use super::places::depth;
use super::plain;
use super::planes::{BAND_ROWS, Plane, Planes, Sieved, Steps};
use crate::device::WrongAnswer;
use crate::math::{Element, Field, Quintic};

/// How many small and how many large planes are tallied.
const TALLIED: [usize; 2] = [64, 1];
/// The columns and the rows of the small and of the large canary's plane.
const CANARY_SIDES: [[u32; 2]; 2] = [[9, 9], [160, 40]];

impl Planes {
    /// Picks the planes that an audit would repeat. A device counts its tests there in every batch.
    pub fn choose_tallied(&mut self, rng: &mut fastrand::Rng) {
        let counts = [self.small.len(), self.large.len()];
        self.tallied = [0, 1].map(|list| {
            let first = rng.usize(..counts[list].max(1));
            first..(first + TALLIED[list]).min(counts[list])
        });
    }

    /// Ends each list that is not empty with a plane that must have a survivor, and returns those.
    ///
    /// Nearly every plane has none, so the audit would seldom notice a device that loses them. A
    /// canary has a double root, so its discriminant is 0 at every place.
    pub fn plant_canaries(
        &mut self,
        field: Field,
        steps: &Steps,
        rng: &mut fastrand::Rng,
    ) -> Vec<Quintic> {
        let lists = [(false, self.small.len()), (true, self.large.len())];
        let mut plant = |(is_large, _)| {
            let mut element = || Element::new(rng.i32(1..6), rng.i32(-1..2));
            // g = (x + r)²·(x³ + a·x² + b·x + c), with a rational r that keeps the products small.
            let (r, [a, b, c]) = (element().x, [element(), element(), element()]);
            let (r2, r1) = (Element::new(r * r, 0), Element::new(2 * r, 0));
            let term = |u: Element, v: Element| field.mul(u, r1) + field.mul(v, r2);
            let one = Element::new(1, 0);
            let g = [a + r1, b + term(a, one), c + term(b, a), term(c, b), field.mul(c, r2)];
            // Long steps leave room only for a plane of one point.
            let is_short = steps.basis.iter().all(|step| step.x.abs().max(step.y.abs()) < 1 << 14);
            let [columns, rows] =
                if is_short { CANARY_SIDES[usize::from(is_large)] } else { [1, 1] };
            let a5 = narrow(
                g[4].widen() - steps.offset(rng.u32(..columns).into(), rng.u32(..rows).into()),
            );
            let triple = self.triples.len() as u32;
            self.triples.push([g[0], g[1], g[2]].map(|a| [a.x, a.y]));
            let plane = |shape| Plane { triple, a4: [g[3].x, g[3].y], a5: [a5.x, a5.y], shape };
            if is_large {
                self.large.push(plane(Plane::outlined(self.outlines.len())));
                self.outlines.push([rows, depth(&steps.places, 1e9)]);
                self.outlines.extend((0..rows.div_ceil(BAND_ROWS)).map(|_| [0, columns]));
            } else {
                self.small.push(plane(Plane::rectangle(columns, rows)));
            }
            Quintic(g)
        };
        lists.into_iter().filter(|&(_, count)| count > 0).map(&mut plant).collect()
    }

    /// Repeats the tallied planes by the plain method.
    pub fn audit(&self, steps: &Steps, sieved: &Sieved) -> Result<(), WrongAnswer> {
        let plain = plain::sieve_tallied(steps, self);
        WrongAnswer::unless(
            plain.tally == sieved.tally,
            "the audit counted another number of tests",
        )?;
        let has_all = plain.survivors.iter().all(|g| sieved.survivors.contains(g));
        WrongAnswer::unless(has_all, "the audit found a survivor that it lacks")
    }
}

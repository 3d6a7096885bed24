//! Checking an upload: its checksum, and each polynomial against the unit.
//!
//! This shows that all that was reported is true. Only recomputing shows that nothing was left out.

use super::folder::Folder;
use super::ledger::{Claim, Evidence};
use super::wire::{MAX_NAME_BYTES, Submission, UnitKey};
use crate::kinds::getdecics::search::{Coset, Judge, StemBounds, VectorBounds};
use crate::kinds::getdecics::unit::Vector;
use crate::math::{Element, Quintic};
use crate::{Decic, Outcome, Unit};

/// Reads and checks one result of an upload. An error says why it is false.
pub(super) fn examine(folder: &Folder, json: &[u8]) -> Result<Claim, String> {
    let submission: Submission = serde_json::from_slice(json)
        .map_err(|error| format!("the result cannot be read: {error}"))?;
    if submission.name.len().max(submission.device.len()) > MAX_NAME_BYTES {
        return Err(format!("a name is past the limit of {MAX_NAME_BYTES} bytes"));
    }
    let key = UnitKey { name: submission.name.clone(), sha256: submission.report.unit_sha256 };
    let about = |cause: &dyn std::fmt::Display| format!("{}: {cause}", key.name);
    let outcome = submission.report.outcome().map_err(|error| about(&error))?;
    if i64::try_from(outcome.inspected).is_err() {
        return Err(about(&"no unit has that many polynomials"));
    }
    let evidence = match folder.load(&key) {
        Ok(unit) => check_finds(&unit, &outcome).map(|()| Evidence::Checked),
        Err(error) => Ok(Evidence::NoUnit(format!("{error:#}"))),
    };
    Ok(Claim::new(submission, evidence.map_err(|error| about(&error))?))
}

/// How a result contradicts its unit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Falsehood {
    #[error("the result is over another field than the unit")]
    Field,
    #[error("{0} is not in the unit's search, or is repeated or out of order")]
    Place(Box<Decic>),
    #[error("{0} does not pass exactly the tests that are claimed for it")]
    Grade(Box<Decic>),
}

/// Checks that the search of `unit` meets these finds in this order, and grades them alike.
pub(super) fn check_finds(unit: &Unit, outcome: &Outcome) -> Result<(), Falsehood> {
    if outcome.field != unit.field {
        return Err(Falsehood::Field);
    }
    let judge = Judge::new(unit.field, &unit.primes);
    let mut walk = Walk { unit, vectors: &unit.vectors, last: None, stem: None };
    for find in &outcome.finds {
        let f = || Box::new(Decic(find.quintic.norm_coefficients(unit.field)));
        // First, since it bounds the coefficients that the judge is given.
        if !walk.advance_to(&find.quintic) {
            return Err(Falsehood::Place(f()));
        }
        if judge.grade(&find.quintic) != Some(find.grade) {
            return Err(Falsehood::Grade(f()));
        }
    }
    Ok(())
}

/// The j and i of a5, a2, a3 and a4, which a vector's search meets in increasing order.
type Place = [(i64, i64); 4];

/// A position in the order of the search. It only moves forward, so a whole result is checked in
/// one pass over the unit's vectors, of which there can be 20,000.
struct Walk<'a> {
    unit: &'a Unit,
    /// The current vector, and those after it.
    vectors: &'a [Vector],
    last: Option<Place>,
    /// The bounds of the latest a1 and a5. They are slow to compute, and neighbours share them.
    stem: Option<([Element; 2], Option<StemBounds>)>,
}

impl Walk<'_> {
    /// Moves to where the search next inspects g, if it does.
    fn advance_to(&mut self, g: &Quintic) -> bool {
        while let [vector, later @ ..] = self.vectors {
            let place = self.place_in(vector, g);
            if place > self.last {
                self.last = place;
                return self.is_within_bounds(vector, g);
            }
            (self.vectors, self.last) = (later, None);
        }
        false
    }

    fn place_in(&self, vector: &Vector, g: &Quintic) -> Option<Place> {
        let [a1, a2, a3, a4, a5] = g.0;
        if a1 != vector.a1 {
            return None;
        }
        let place = |class, a| Coset::new(self.unit, class).place_of(a);
        let ranges = &self.unit.ranges;
        Some([
            place(vector.c5, a5).filter(|(j, i)| ranges.j5.contains(j) && ranges.i5.contains(i))?,
            place(vector.c2, a2).filter(|(j, i)| ranges.j2.contains(j) && ranges.i2.contains(i))?,
            place(vector.c3, a3)?,
            place(vector.c4, a4)?,
        ])
    }

    fn is_within_bounds(&mut self, vector: &Vector, g: &Quintic) -> bool {
        let [a1, a2, _, _, a5] = g.0;
        let bounds = VectorBounds::new(self.unit, vector);
        self.stem.take_if(|(key, _)| *key != [a1, a5]);
        let (_, stem) = self.stem.get_or_insert_with(|| ([a1, a5], bounds.admit_a5(a5)));
        let field = self.unit.field;
        bounds.admits_a2(a2)
            && stem.is_some_and(|stem| stem.admits_a3(field, g) && stem.admits_a4(field, g))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::BlockingEngine;
    use crate::kinds::getdecics::search::is_candidate;
    use crate::testing::repository;

    fn searched(sample: &str) -> (Unit, Outcome) {
        let unit = Unit::load(&repository(&format!("assets/units/{sample}.dat"))).unwrap();
        let selector = "cpu".parse().unwrap();
        let searcher =
            BlockingEngine::start(crate::EngineOptions { selector, ..Default::default() });
        let finished = searcher.unwrap().search(unit.clone().into(), || false, drop).unwrap();
        (unit, finished.unwrap().outcome)
    }

    #[test]
    fn a_changed_coefficient_passes_only_if_it_gives_another_true_find() {
        for sample in ["real_tiny", "sqrt-7_two_primes", "sqrt13_three_primes"] {
            let (unit, truth) = searched(sample);
            assert_eq!(check_finds(&unit, &truth), Ok(()));
            // Multiples of m11 keep the class, so that the bounds and the judge must decide.
            let m11 = unit.modulus.m11;
            let steps = [1, m11, -m11, 50 * m11, (1 << 30) / m11 * m11, i32::MAX / m11 * -m11];
            for (find, step) in truth.finds.iter().flat_map(|find| steps.map(|step| (find, step))) {
                for number in 0..10 {
                    let mut changed = *find;
                    let a = &mut changed.quintic.0[number / 2];
                    let component = if number % 2 == 0 { &mut a.x } else { &mut a.y };
                    *component = component.wrapping_add(step);
                    let claim = Outcome { finds: vec![changed], ..truth.clone() };
                    let verdict = check_finds(&unit, &claim);
                    assert_eq!(verdict.is_ok(), truth.finds.contains(&changed), "{changed:?}");
                    let is_misplaced = matches!(verdict, Err(Falsehood::Place(_)));
                    assert_eq!(is_misplaced, !is_candidate(&unit, &changed.quintic), "{changed:?}");
                }
            }
        }
    }
}

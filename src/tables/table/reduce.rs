//! From the polynomials of the results to distinct fields.
//!
//! A field has some 25 quintics among the results. Only the first is reduced: `gp` then lists all
//! the field's short quintics, and the others are looked up in that list.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use super::claim::Claim;
use super::fault::Fault;
use super::field::NumberField;
use super::gp::{Gp, SplitHit};
use super::workers::Workers;
use crate::work::Decic;

const LABEL: &str = "Reducing the fields";

/// The distinct fields of the claims and of GetDecics' hits. `claims` must be sorted by
/// [`Claim::discriminant`]. Each polynomial that PARI finds false adds to `faults`.
pub(super) fn reduce(
    claims: &[Claim],
    getdecics_hits: &BTreeMap<[i128; 10], PathBuf>,
    workers: Workers,
    faults: &mut Vec<Fault>,
) -> anyhow::Result<Vec<NumberField>> {
    let groups = claims.chunk_by(|a, b| a.discriminant() == b.discriminant());
    let has_hits = |group: &&[Claim]| group.iter().any(|claim| !claim.result().quintics.is_empty());
    let mut fields = BTreeMap::new();
    for (found, false_hits) in
        workers.map_with_gp(LABEL, groups.filter(has_hits).collect(), reduce_claims)?
    {
        fields.extend(found.into_iter().map(|field| (field.polynomial.0, field)));
        faults.extend(false_hits);
    }

    let reduced = workers.map_with_gp(LABEL, getdecics_hits.keys().collect(), |gp, &f| {
        let Some(hit) = gp.split(Decic(f))? else { return Ok(None) };
        Ok(Some((gp.reduced(Decic(f), &hit.ramified_primes)?.0, hit)))
    })?;
    let mut hits_by_field = BTreeMap::<_, Vec<SplitHit>>::new();
    for ((&f, path), reduced) in getdecics_hits.iter().zip(reduced) {
        match reduced {
            Some((polynomial, hit)) => hits_by_field.entry(polynomial).or_default().push(hit),
            None => {
                let cause =
                    "is reducible, has no quadratic subfield, or is too large for any search";
                faults.push(Fault::new(path, format!("the hit {} {cause}", Decic(f))));
            }
        }
    }
    let new = hits_by_field.iter().filter(|(f, _)| !fields.contains_key(*f)).collect();
    let new = workers.map_with_gp(LABEL, new, |gp, (&f, hits): (_, &Vec<SplitHit>)| {
        Ok((f, gp.describe(Decic(f), hits[0].subfield, &hits[0].ramified_primes)?))
    })?;
    fields.extend(new);
    for (polynomial, hits) in hits_by_field {
        let field = fields.get_mut(&polynomial).expect("every field has been described");
        field.generators.extend(hits.iter().map(|hit| hit.factor));
    }
    Ok(fields.into_values().collect())
}

/// The fields of claims that share D and B, and a fault for each hit that PARI finds false.
fn reduce_claims(gp: &mut Gp, claims: &[Claim]) -> anyhow::Result<(Vec<NumberField>, Vec<Fault>)> {
    let mut fields = Vec::new();
    let mut field_of_quintic = HashMap::new();
    let mut faults = Vec::new();
    for claim in claims {
        let family = &claim.planned_unit().family;
        for g in &claim.result().quintics {
            if !field_of_quintic.contains_key(g) {
                let primes = family.primes();
                let polynomial = gp.reduced(family.subfield.decic(g), &primes)?;
                let field = gp.describe(polynomial, family.subfield, &primes)?;
                if field.norm == family.norm && field.short_quintics.contains_key(g) {
                    field_of_quintic
                        .extend(field.short_quintics.keys().map(|&g| (g, fields.len())));
                    fields.push(field);
                }
            }
            match field_of_quintic.get(g).map(|&index| &mut fields[index]) {
                Some(field) if field.short_quintics[g] <= family.scale => {
                    field.generators.insert(*g);
                }
                _ => faults.push(claim.fault(format!(
                    "by PARI, the quintic {g} has another discriminant or is too large"
                ))),
            }
        }
    }
    Ok((fields, faults))
}

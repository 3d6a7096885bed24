//! A table of distinct fields, from results of either kind, and whether it is complete.

mod completeness;
mod gp;
mod print;
mod reduce;
mod results;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use num_bigint::BigInt;

pub(crate) use gp::Gp;
pub(crate) use results::Results;

use super::plan::{Plan, Primes, Scope};
use crate::kinds::planned::family::{DiscriminantNorm, Scale};
use crate::kinds::planned::subfield::Subfield;
use crate::kinds::planned::unit::PlannedUnit;
use crate::math::Quintic;
use crate::work::Decic;

/// A field L of degree 10.
struct NumberField {
    /// The polynomial that `polredabs` gives.
    polynomial: Decic,
    subfield: Subfield,
    discriminant: BigInt,
    signature: [u32; 2],
    /// The T of its Galois group 10T*T*.
    group: u32,
    /// B.
    norm: DiscriminantNorm,
    /// All its normalised quintics within Martinet's bound, each with the least scale that holds it.
    short_quintics: BTreeMap<Quintic, Scale>,
    /// Its quintics among the results.
    generators: BTreeSet<Quintic>,
}

/// A result file that is damaged or wrong.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fault {
    pub path: PathBuf,
    /// The message names the file.
    pub message: String,
}

impl Fault {
    fn wrong_result(path: &Path, unit: &PlannedUnit, cause: String) -> Self {
        let (file, name) = (path.display(), unit.name());
        Self {
            path: path.into(),
            message: format!("{file}: the result of unit {name} is wrong: {cause}"),
        }
    }
}

/// The fields of some results.
pub(crate) struct Table {
    primes: Vec<u32>,
    subfields: Vec<Subfield>,
    fields: Vec<NumberField>,
    /// A sentence for each thing that a complete table would have besides.
    missing: Vec<String>,
    pub faults: Vec<Fault>,
}

impl Table {
    /// The table for these primes and subfields. Where none are given, those of the manifests and
    /// the results are taken.
    pub fn new(
        mut results: Results,
        primes: Option<&Primes>,
        subfields: &[Subfield],
        threads: Option<NonZeroUsize>,
    ) -> anyhow::Result<Self> {
        if let Some(primes) = primes {
            Scope::new(primes.clone(), subfields, Scale::FULL)?;
        }
        let is_wanted = |subfield: Subfield, norm: &DiscriminantNorm| {
            let is_within =
                |s: &Primes| norm.primes_with(subfield).iter().all(|p| s.as_slice().contains(p));
            (subfields.is_empty() || subfields.contains(&subfield)) && primes.is_none_or(is_within)
        };
        let largest_scale = |results: &Results| {
            results.planned.values().flat_map(|cuts| cuts.keys().map(|&(scale, _)| scale)).max()
        };
        let any_scale = largest_scale(&results);
        results.planned.retain(|(subfield, norm), _| is_wanted(*subfield, norm));
        let (mut fields, mut faults) = reduce::reduce(&results, threads)?;
        fields.retain(|field| is_wanted(field.subfield, &field.norm));
        fields.sort_by_cached_key(|field| {
            (field.subfield, field.norm.value(), field.group, field.polynomial.0)
        });
        faults.append(&mut results.faults);
        faults.extend(fields.iter().flat_map(|field| completeness::cross_check(field, &results)));
        faults.sort();

        let of_fields = fields.iter().map(|field| (field.subfield, field.norm.clone()));
        let met: BTreeSet<_> = results.planned.keys().cloned().chain(of_fields).collect();
        let (primes, subfields) = match primes {
            Some(primes) => (primes.as_slice().to_vec(), subfields.to_vec()),
            None => implied_scope(&met, &results.manifests, subfields),
        };
        let scales = results.manifests.iter().map(|scope| scope.scale);
        let scale = scales.chain(largest_scale(&results)).max().or(any_scale);
        let (subfields, missing) = match (Primes::new(primes.clone()), scale) {
            (Ok(primes), Some(scale)) => {
                let plan = Plan::new(Scope::new(primes, &subfields, scale)?);
                let missing = completeness::missing(&plan, &results);
                (plan.scope.subfields, missing)
            }
            (primes, _) => {
                let cause = match primes {
                    Err(cause) if scale.is_some() => {
                        format!("no plan has these primes ({cause}); give --primes")
                    }
                    _ => "no result is of a planned unit, and only those cover a set of primes"
                        .into(),
                };
                let met = met.iter().map(|(subfield, _)| *subfield).chain(subfields);
                (Vec::from_iter(met.collect::<BTreeSet<_>>()), vec![cause])
            }
        };
        Ok(Self { primes, subfields, fields, missing, faults })
    }

    /// Whether these are all the fields that have one of the subfields and are unramified outside S.
    pub fn is_complete(&self) -> bool {
        self.missing.is_empty() && self.faults.is_empty()
    }
}

/// The primes and the subfields that were asked for, going by the manifests and by each D and B
/// that was `met`. An empty list of subfields stands for all.
fn implied_scope(
    met: &BTreeSet<(Subfield, DiscriminantNorm)>,
    manifests: &[Scope],
    named: &[Subfield],
) -> (Vec<u32>, Vec<Subfield>) {
    let mut primes: BTreeSet<_> =
        met.iter().flat_map(|(subfield, norm)| norm.primes_with(*subfield)).collect();
    primes.extend(manifests.iter().flat_map(|scope| scope.primes.as_slice()));
    primes.extend(named.iter().flat_map(|subfield| subfield.ramified_primes()));
    let mut subfields: BTreeSet<_> = met.iter().map(|(subfield, _)| *subfield).collect();
    // Results of several subfields may be all that is left of a whole plan.
    if manifests.is_empty() && subfields.len() > 1 {
        subfields.clear();
    }
    subfields.extend(manifests.iter().flat_map(|scope| &scope.subfields));
    (
        Vec::from_iter(primes),
        if named.is_empty() { Vec::from_iter(subfields) } else { named.to_vec() },
    )
}

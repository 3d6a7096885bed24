//! From the polynomials of the results to distinct fields.
//!
//! A field has some 25 quintics among the results. Only the first is reduced: `gp` then lists all
//! the field's short quintics, and the others are looked up in that list.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::results::{Cuts, Results};
use super::{Fault, Gp, NumberField};
use crate::kinds::planned::exact::Decider;
use crate::kinds::planned::outcome::PlannedResult;
use crate::kinds::planned::subfield::Subfield;
use crate::math::Quintic;
use crate::work::Decic;

/// Each `gp` may take up to a gigabyte, and more of them gain little.
const MAX_PROCESSES: usize = 16;

/// A share of the work. All the quintics of one field are in one `Family` task.
enum Task<'a> {
    Family(&'a Cuts),
    Hit(Decic, &'a Path),
}

/// The fields that one `gp` has met, by their reduced polynomials.
struct Reducer {
    gp: Gp,
    fields: BTreeMap<[i128; 10], NumberField>,
    known: HashMap<(Subfield, Quintic), [i128; 10]>,
    faults: Vec<Fault>,
}

/// The distinct fields of the results, and a fault for each polynomial that is false.
pub(super) fn reduce(
    results: &Results,
    threads: Option<NonZeroUsize>,
) -> anyhow::Result<(Vec<NumberField>, Vec<Fault>)> {
    let has_quintics = |cuts: &&Cuts| all_in(cuts).any(|(_, result)| !result.quintics.is_empty());
    let mut tasks: Vec<_> =
        results.planned.values().filter(has_quintics).map(Task::Family).collect();
    tasks.extend(results.hits.iter().map(|(&f, path)| Task::Hit(Decic(f), path)));
    let style = ProgressStyle::with_template("Reducing the fields {wide_bar} {percent}%")?;
    let bar = ProgressBar::new(tasks.len() as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let threads = threads.or(std::thread::available_parallelism().ok());
    let processes = threads.map_or(1, NonZeroUsize::get).min(MAX_PROCESSES).min(tasks.len());
    let tasks = Mutex::new(tasks);
    let next_task = || tasks.lock().expect("popping cannot panic").pop();
    let work = || {
        let mut reducer = Reducer {
            gp: Gp::start()?,
            fields: BTreeMap::new(),
            known: HashMap::new(),
            faults: Vec::new(),
        };
        while let Some(task) = next_task() {
            match task {
                Task::Family(cuts) => {
                    all_in(cuts).try_for_each(|(path, result)| reducer.add_result(path, result))?
                }
                Task::Hit(f, path) => reducer.add_hit(f, path)?,
            }
            bar.inc(1);
        }
        anyhow::Ok((reducer.fields, reducer.faults))
    };
    let shares: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..processes).map(|_| scope.spawn(work)).collect();
        threads.into_iter().map(|thread| thread.join().expect("reducing does not panic")).collect()
    });
    let (mut fields, mut faults) = (BTreeMap::<_, NumberField>::new(), Vec::new());
    for share in shares {
        let (found, false_ones) = share?;
        for (key, mut field) in found {
            field
                .generators
                .extend(fields.remove(&key).into_iter().flat_map(|same| same.generators));
            fields.insert(key, field);
        }
        faults.extend(false_ones);
    }
    Ok((fields.into_values().collect(), faults))
}

fn all_in(cuts: &Cuts) -> impl Iterator<Item = &(PathBuf, PlannedResult)> {
    cuts.values().flat_map(BTreeMap::values).flatten()
}

impl Reducer {
    fn add_result(
        &mut self,
        path: &Path,
        PlannedResult { unit, quintics, .. }: &PlannedResult,
    ) -> anyhow::Result<()> {
        let family = &unit.family;
        for &g in quintics {
            // Only a quintic that has passed the exact tests reaches gp, which bounds its time.
            let is_known = self.known.contains_key(&(family.subfield, g));
            let decision = if is_known { Ok(()) } else { Decider::new(family).decide(&g) };
            if let Err(cause) = decision {
                self.faults.push(Fault::wrong_result(
                    path,
                    unit,
                    format!("the quintic {g} {cause}"),
                ));
                continue;
            }
            let field = self.field_of(family.subfield, g, family.subfield.decic(&g))?;
            let is_short = field.short_quintics.get(&g).is_some_and(|&least| least <= family.scale);
            if is_short && field.norm == family.norm {
                field.generators.insert(g);
            } else {
                let cause =
                    format!("by PARI, the quintic {g} has another discriminant or is too large");
                self.faults.push(Fault::wrong_result(path, unit, cause));
            }
        }
        Ok(())
    }

    fn add_hit(&mut self, f: Decic, path: &Path) -> anyhow::Result<()> {
        if let Some((subfield, g)) = self.gp.split(f)? {
            self.field_of(subfield, g, f)?.generators.insert(g);
        } else {
            let cause = "is reducible, has no quadratic subfield, or is too large for any search";
            let message = format!("{}: the hit {f} {cause}", path.display());
            self.faults.push(Fault { path: path.into(), message });
        }
        Ok(())
    }

    /// The field of g, which `f` generates too.
    fn field_of(
        &mut self,
        subfield: Subfield,
        g: Quintic,
        f: Decic,
    ) -> anyhow::Result<&mut NumberField> {
        let key = match self.known.get(&(subfield, g)) {
            Some(&key) => key,
            None => self.gp.reduced(f)?.0,
        };
        Ok(match self.fields.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let field = self.gp.describe(Decic(key), subfield)?;
                self.known.extend(field.short_quintics.keys().map(|&g| ((subfield, g), key)));
                entry.insert(field)
            }
        })
    }
}

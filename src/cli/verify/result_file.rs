//! Reading a result file back.

use anyhow::{Context, bail, ensure};

use crate::Counts;

/// A line that is not blank, without the spaces around it.
#[derive(Clone, Copy, Debug)]
pub(in crate::cli) struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
}

/// A result file that has all its lines. Whether they are true is another matter.
#[derive(Debug)]
pub(in crate::cli) struct ResultFile<'a> {
    pub hits: Vec<Line<'a>>,
    pub counts: Counts,
    /// The lines of the three tests, each with its percentage.
    pub tests: [Line<'a>; 3],
}

impl<'a> ResultFile<'a> {
    pub fn parse(text: &'a str) -> anyhow::Result<Self> {
        let mut lines = (text.trim_start_matches('\u{feff}').lines().zip(1..))
            .map(|(line, number)| Line { number, text: line.trim() })
            .filter(|line| !line.text.is_empty())
            .peekable();
        let hits = std::iter::from_fn(|| lines.next_if(|line| line.text.starts_with('x')));
        let hits = hits.collect();
        let mut next = |form: &str| {
            let line = lines.next();
            let line = line.with_context(|| format!("the file is cut short before '{form}'"))?;
            let count = count_in(line.text, form);
            let count = count.with_context(|| format!("line {}: expected '{form}'", line.number));
            anyhow::Ok((line, count?))
        };
        next("# The search is complete. Stats:")?;
        let (_, inspected) = next("# Inspected COUNT polynomials.")?;
        let flagged = next("# Num Polys passing PolDisc test = COUNT (SHARE%).")?;
        let irreducible = next("# Num Polys passing irreducibility test = COUNT (SHARE%).")?;
        let passed = next("# Num Polys passing field disc test = COUNT (SHARE%).")?;
        next("# Elapsed Time = COUNT (sec)")?;
        if let Some(extra) = lines.next() {
            bail!("line {}: expected the end of the file", extra.number);
        }
        let counts =
            Counts { inspected, flagged: flagged.1, irreducible: irreducible.1, hits: passed.1 };
        Ok(Self { hits, counts, tests: [flagged.0, irreducible.0, passed.0] })
    }

    /// Checks that as many hits are listed as are counted.
    pub fn check_hit_count(&self) -> anyhow::Result<()> {
        let (listed, counted) = (self.hits.len() as u64, self.counts.hits);
        ensure!(listed == counted, "{listed} hits are listed, but {counted} are counted");
        Ok(())
    }
}

/// If `line` has the words of `form`, the number that stands for COUNT, or 0 where there is none.
fn count_in(line: &str, form: &str) -> Option<u64> {
    let mut words = line.split_whitespace();
    let mut count = 0;
    for wanted in form.split(' ') {
        let word = words.next()?;
        match wanted {
            "COUNT" => count = word.parse().ok()?,
            "(SHARE%)." if word.starts_with('(') && word.ends_with("%).") => {}
            _ if word == wanted => {}
            _ => return None,
        }
    }
    words.next().is_none().then_some(count)
}

//! Reading a result file back.

use anyhow::{Context, bail, ensure};

use crate::Counts;
use crate::kinds::getdecics::unit::LONE_CR;

/// A line that is not blank.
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
    /// Of the three tests.
    pub percentages: [f64; 3],
}

impl<'a> ResultFile<'a> {
    pub fn parse(text: &'a str) -> anyhow::Result<Self> {
        ensure!(text.lines().all(|line| !line.trim().contains('\r')), LONE_CR);
        let mut lines = (text.trim_start_matches('\u{feff}').lines().zip(1..))
            .map(|(text, number)| Line { number, text })
            .filter(|line| !line.text.trim_start().is_empty())
            .peekable();
        let is_hit = |line: &Line| line.text.trim_start().starts_with('x');
        let hits = std::iter::from_fn(|| lines.next_if(is_hit)).collect();
        let mut next = |form: &str| {
            let line = lines.next();
            let line = line.with_context(|| format!("the file is cut short before '{form}'"))?;
            numbers_in(line.text, form)
                .with_context(|| format!("line {}: expected '{form}'", line.number))
        };
        next("# The search is complete. Stats:")?;
        let (inspected, _) = next("# Inspected COUNT polynomials.")?;
        let flagged = next("# Num Polys passing PolDisc test = COUNT (SHARE%).")?;
        let irreducible = next("# Num Polys passing irreducibility test = COUNT (SHARE%).")?;
        let passed = next("# Num Polys passing field disc test = COUNT (SHARE%).")?;
        next("# Elapsed Time = COUNT (sec)")?;
        if let Some(extra) = lines.next() {
            bail!("line {}: expected the end of the file", extra.number);
        }
        let counts =
            Counts { inspected, flagged: flagged.0, irreducible: irreducible.0, hits: passed.0 };
        Ok(Self { hits, counts, percentages: [flagged.1, irreducible.1, passed.1] })
    }

    /// Checks that as many hits are listed as are counted.
    pub fn check_hit_count(&self) -> anyhow::Result<()> {
        let (listed, counted) = (self.hits.len() as u64, self.counts.hits);
        ensure!(listed == counted, "{listed} hits are listed, but {counted} are counted");
        Ok(())
    }
}

/// If `line` has the words of `form`, however spaced, its COUNT and SHARE, or 0 for those it lacks.
fn numbers_in(line: &str, form: &str) -> Option<(u64, f64)> {
    let (mut rest, mut count, mut share) = (line, 0, 0.0);
    for word in form.split(' ') {
        rest = rest.trim_start();
        rest = match word {
            "COUNT" => {
                let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
                count = digits.parse().ok()?;
                after
            }
            "(SHARE%)." => {
                let (number, after) = rest.strip_prefix('(')?.split_once("%).")?;
                share = number.trim().parse().ok()?;
                after
            }
            _ => rest.strip_prefix(word)?,
        };
    }
    rest.trim_start().is_empty().then_some((count, share))
}

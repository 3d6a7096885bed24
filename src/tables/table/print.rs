//! A table as people, gp, Sage and CSV readers take it. `docs/tables.md` defines the forms.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{NumberField, Table};
use crate::kinds::planned::subfield::Subfield;
use crate::math::Quintic;
use crate::util::format::{columns, counted};

const JSON_VERSION: u32 = 1;

#[derive(Serialize)]
struct TableJson<'a> {
    version: u32,
    primes: &'a [u32],
    subfields: &'a [Subfield],
    complete: bool,
    fields: Vec<FieldJson<'a>>,
}

#[derive(Serialize)]
struct FieldJson<'a> {
    polynomial: String,
    subfield: Subfield,
    discriminant: String,
    signature: [u32; 2],
    group: String,
    generators: &'a BTreeSet<Quintic>,
}

impl Table {
    /// Lines that say whether the table is complete, and if not, why.
    pub fn verdict(&self) -> String {
        let count = counted(self.fields.len() as u64, "field");
        let scope = format!(
            "S = {:?}, D = {}",
            BTreeSet::from_iter(&self.primes),
            Subfield::list(&self.subfields)
        );
        let scope = if self.subfields.is_empty() { String::new() } else { format!(" for {scope}") };
        if self.is_complete() {
            return format!("The table is complete{scope}: {count}.\n");
        }
        let wrong = BTreeSet::from_iter(self.faults.iter().map(|fault| &fault.path)).len() as u64;
        let wrong =
            (wrong > 0).then(|| format!("damaged or wrong: {}", counted(wrong, "result file")));
        let reasons: String =
            self.missing.iter().chain(&wrong).map(|reason| format!("- {reason}\n")).collect();
        format!("The table is not complete{scope}: {count} so far.\n{reasons}")
    }

    /// The fields, their counts by subfield and group, and the verdict.
    pub fn text(&self) -> String {
        if self.fields.is_empty() {
            return self.verdict();
        }
        let mut list = vec![
            ["D", "Group", "Signature", "Discriminant", "  Polynomial"].map(String::from).to_vec(),
        ];
        list.extend(self.fields.iter().map(|field| {
            let NumberField { subfield, signature, discriminant, polynomial, .. } = field;
            vec![
                subfield.to_string(),
                field.group_name(),
                format!("{signature:?}"),
                discriminant.to_string(),
                format!("  {polynomial}"),
            ]
        }));
        // The polynomials stand after the columns, since their lengths differ widely.
        let polynomials: Vec<_> = list.iter_mut().flat_map(Vec::pop).collect();
        let list = columns(&list);
        let list: String =
            list.lines().zip(polynomials).map(|(row, f)| format!("{row}{f}\n")).collect();
        format!("{list}\n{}\n{}", self.counts(), self.verdict())
    }

    /// A row for each group, and a column for each subfield.
    fn counts(&self) -> String {
        let row = |name: String, group: Option<u32>| {
            let in_group =
                || self.fields.iter().filter(|field| group.is_none_or(|t| t == field.group));
            let cells = self
                .subfields
                .iter()
                .map(|&k| in_group().filter(|field| field.subfield == k).count());
            std::iter::once(name)
                .chain(cells.chain([in_group().count()]).map(|n| n.to_string()))
                .collect()
        };
        let heads = self.subfields.iter().map(|subfield| format!("D = {subfield}"));
        let mut rows =
            vec![["Group".into()].into_iter().chain(heads).chain(["All".into()]).collect()];
        let groups = BTreeSet::from_iter(self.fields.iter().map(|field| field.group));
        rows.extend(groups.into_iter().map(|t| row(format!("10T{t}"), Some(t))));
        rows.push(row("All".into(), None));
        columns(&rows)
    }

    pub fn json(&self) -> String {
        let fields = self.fields.iter().map(|field| FieldJson {
            polynomial: field.polynomial.to_string(),
            subfield: field.subfield,
            discriminant: field.discriminant.to_string(),
            signature: field.signature,
            group: field.group_name(),
            generators: &field.generators,
        });
        let table = TableJson {
            version: JSON_VERSION,
            primes: &self.primes,
            subfields: &self.subfields,
            complete: self.is_complete(),
            fields: fields.collect(),
        };
        serde_json::to_string(&table).expect("numbers and strings can be serialised") + "\n"
    }

    /// A line for each field, which `readvec` reads.
    pub fn gp(&self) -> String {
        let head = self.comment("\\\\")
            + "\\\\ readvec gives [D, T, disc, polredabs, [r1, r2]] for each field, of group 10TT.\n";
        head + &self.lines(
            |NumberField { subfield, group, discriminant, polynomial, signature, .. }| {
                format!("[{subfield}, {group}, {discriminant}, {polynomial}, {signature:?}]")
            },
        )
    }

    /// A script that sets `fields`. With `**` for powers, it needs no preparser.
    pub fn sage(&self) -> String {
        let fields = self.lines(|field @ NumberField { subfield, discriminant, signature: [r1, r2], .. }| {
            let (polynomial, group) = (field.polynomial.to_string().replace('^', "**"), field.group_name());
            format!(
                "    {{\"polynomial\": {polynomial}, \"subfield\": {subfield}, \"discriminant\": \
                 {discriminant}, \"signature\": ({r1}, {r2}), \"group\": \"{group}\"}},"
            )
        });
        let complete = if self.is_complete() { "True" } else { "False" };
        let comment = self.comment("#");
        format!("{comment}x = polygen(QQ, \"x\")\ncomplete = {complete}\nfields = [\n{fields}]\n")
    }

    pub fn csv(&self) -> String {
        let rows = self.lines(
            |field @ NumberField { polynomial, subfield, discriminant, signature, .. }| {
                format!(
                    "{polynomial},{subfield},{discriminant},\"{signature:?}\",{}",
                    field.group_name()
                )
            },
        );
        format!("polynomial,subfield,discriminant,signature,group\n{rows}")
    }

    fn lines(&self, line: impl Fn(&NumberField) -> String) -> String {
        self.fields.iter().map(|field| line(field) + "\n").collect()
    }

    /// The verdict as comments. It holds no text of any file, not even a name.
    fn comment(&self, mark: &str) -> String {
        self.verdict().lines().map(|line| format!("{mark} {line}\n")).collect()
    }
}

impl NumberField {
    fn group_name(&self) -> String {
        format!("10T{}", self.group)
    }
}

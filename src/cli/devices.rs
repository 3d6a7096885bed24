//! `devices`: what was found, its launch shape, and why anything is unusable.

use std::fmt;
use std::io::IsTerminal;
use std::process::ExitCode;

use serde::Serialize;

use super::compute::ComputeArgs;
use super::output::{print, print_line};
use crate::device::{Access, Card, Isa, Shape, cpu_name, host_threads};
use crate::{EngineOptions, Selector, kinds};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    compute: ComputeArgs,
}

#[derive(Default, Serialize)]
struct Entry {
    /// A value of `--device`, except for a card that no API offers.
    id: String,
    /// Other values that reach the same hardware.
    also: Vec<String>,
    name: String,
    usable: bool,
    /// Whether `--device`, by default `auto`, allows it.
    selected: bool,
    problem: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu: Option<Cpu>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu: Option<Card>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shape: Option<Shape>,
}

#[derive(Serialize)]
struct Cpu {
    threads: usize,
    lanes: usize,
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let options = args.compute.engine_options();
    let (access, selector) = (&options.access(), &options.selector);
    let (cards, absent) = access.survey();
    if !cards.is_empty() && std::io::stderr().is_terminal() {
        eprintln!("Opening each device; the first time, its kernels are built ...");
    }
    let mut entries = vec![cpu(&options)];
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            cards.into_iter().map(|routes| scope.spawn(|| gpu(routes, access, selector))).collect();
        entries.extend(
            threads.into_iter().map(|thread| thread.join().expect("opening does not panic")),
        );
    });
    entries.extend(absent.cards.into_iter().map(|card| Entry {
        id: format!("pci:{}", card.pci),
        name: card.name,
        problem: Some(card.problem),
        ..Entry::default()
    }));
    if args.json {
        let all =
            serde_json::json!({ "version": 1, "devices": entries, "missing": absent.reasons });
        print_line(format!("{all:#}"))?;
    } else {
        print(entries.iter().map(Entry::to_string).collect::<String>())?;
        absent.reasons.iter().try_for_each(print_line)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn cpu(options: &EngineOptions) -> Entry {
    let is_selected = |isa: &Isa| options.selector.allows_cpu(isa.name());
    let chosen = Isa::available().find(is_selected).unwrap_or_else(Isa::fastest);
    let id = |isa: Isa| format!("cpu:{}", isa.name());
    Entry {
        id: id(chosen),
        also: Isa::available()
            .filter(|&isa| isa != chosen)
            .map(id)
            .chain(["reference".into()])
            .collect(),
        name: cpu_name(),
        usable: true,
        selected: is_selected(&chosen),
        cpu: Some(Cpu {
            threads: options.threads.map_or_else(host_threads, usize::from),
            lanes: chosen.lanes(),
        }),
        ..Entry::default()
    }
}

/// Opens a card by the first of its `routes` that is selected.
fn gpu(mut routes: Vec<Card>, access: &Access, selector: &Selector) -> Entry {
    let card = routes.remove(routes.iter().position(|card| selector.allows(card)).unwrap_or(0));
    let shape = access.gpu(card.clone()).open().and_then(|mut slots| {
        let programs = kinds::ALL.iter().filter_map(|kind| kind.gpu_program());
        let shapes = programs.map(|program| slots[0].load(program)).collect::<Result<Vec<_>, _>>();
        Ok(shapes?.pop().expect("a kind has kernels"))
    });
    Entry {
        id: card.id().to_string(),
        also: routes.iter().map(|route| route.id().to_string()).chain(card.uuid.clone()).collect(),
        name: card.name.clone(),
        usable: shape.is_ok(),
        selected: selector.allows(&card),
        problem: shape.as_ref().err().map(ToString::to_string),
        shape: shape.ok(),
        gpu: Some(card),
        cpu: None,
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{:<12} {}", self.id, self.name)?;
        let mut line = |text: String| writeln!(out, "{:<12} {text}", "");
        if let Some(Cpu { threads, lanes }) = self.cpu {
            line(format!("threads: {threads}, each with {lanes} lanes"))?;
        }
        if let Some(Card { memory, compute_units, driver, pci, .. }) = &self.gpu {
            let place = pci.as_ref().map(|pci| format!(", at {pci}")).unwrap_or_default();
            line(format!(
                "{compute_units} compute units, {} MiB, driver {driver}{place}",
                memory >> 20
            ))?;
        }
        if let Some(Shape { warp, group, slots, first_volume, table_bytes, .. }) = self.shape {
            line(format!(
                "groups of {group} threads in warps of {warp}; {slots} batches in flight"
            ))?;
            line(format!(
                "a batch has {first_volume} points at first, and {} MiB of tables",
                table_bytes >> 20
            ))?;
        }
        if !self.also.is_empty() {
            line(format!("also: {}", self.also.join(", ")))?;
        }
        match &self.problem {
            Some(problem) => line(format!("unusable: {problem}")),
            None if !self.selected => line(format!("not selected; --device {} uses it", self.id)),
            None => Ok(()),
        }
    }
}

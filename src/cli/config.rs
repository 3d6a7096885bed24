//! `config`: each setting as `work` would see it, and where it came from.

use std::process::ExitCode;

use serde_json::json;

use super::compute::ComputeArgs;
use super::output::print;
use crate::config::settings::{Flags, Layers, Origin, Settings, TOKEN_VARIABLE, TokenPlace};
use crate::util::format::printable;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    compute: ComputeArgs,
    #[command(flatten)]
    flags: Flags,
}

pub(super) fn main(Args { json, compute, flags }: Args) -> anyhow::Result<ExitCode> {
    let mut layers = flags.state.layers()?;
    let settings = Settings::resolve(&mut layers, flags, compute.device, compute.threads)?;
    let mut rows: Vec<Row> =
        settings.values().map(|(key, value)| (key, value, layers.origin(key))).collect();
    if settings.token == TokenPlace::Variable {
        rows.push(("token", Some("(hidden)".into()), Origin::Environment(TOKEN_VARIABLE.into())));
    }
    let text = if json { as_json(&layers, rows) } else { as_table(&layers, &rows) };
    print(text)?;
    Ok(ExitCode::SUCCESS)
}

type Row = (&'static str, Option<String>, Origin);

fn as_json(layers: &Layers, rows: Vec<Row>) -> String {
    let entry = |(key, value, origin): Row| {
        (key.to_owned(), json!({ "value": value, "origin": origin.to_string() }))
    };
    let settings: serde_json::Map<_, _> = rows.into_iter().map(entry).collect();
    let file = layers.file().map(|path| path.display().to_string());
    format!("{}\n", json!({ "version": 1, "file": file, "settings": settings }))
}

fn as_table(layers: &Layers, rows: &[Row]) -> String {
    let mut text = match layers.file() {
        Some(path) => format!("# Settings were read from {}\n", path.display()),
        None => {
            let places = Layers::default_files();
            let places: Vec<_> = places.iter().map(|path| path.display().to_string()).collect();
            format!("# No settings were found at {}\n", places.join(" or "))
        }
    };
    for (key, value, origin) in rows {
        let unset = if *key == "threads" { "(all)" } else { "(none)" };
        let value = printable(value.as_deref().unwrap_or(unset));
        text += &format!("{key:15} = {value:24} # {origin}\n");
    }
    text
}

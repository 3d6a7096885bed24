//! `generate`: the manual pages and the shells' completions, from the command line's definition.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;

use super::output::print;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Print the main manual page, or write a page for every command
    Man {
        /// Write the pages into this folder
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Print a shell's completions
    Completions {
        /// The shell
        shell: Shell,
    },
}

pub(super) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let mut command = super::Cli::command().disable_help_subcommand(true);
    let mut text = Vec::new();
    match args.what {
        What::Man { out: None } => clap_mangen::Man::new(command).render(&mut text)?,
        What::Man { out: Some(folder) } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command, &folder))
            .with_context(|| format!("cannot write the manual into {}", folder.display()))?,
        What::Completions { shell } => {
            clap_complete::generate(shell, &mut command, env!("CARGO_PKG_NAME"), &mut text);
        }
    }
    print(String::from_utf8(text)?)?;
    Ok(ExitCode::SUCCESS)
}

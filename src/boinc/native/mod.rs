//! The native client: a BOINC project's own protocol, spoken without the stock client.

mod account;
mod attach;
mod demand;
mod download;
mod encoding;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod http;
mod machine;
mod project;
mod reply;
mod request;
mod ticket;
mod upload;

use std::path::Path;
use std::time::Duration;

pub(crate) use account::Key;
pub(crate) use attach::{Credentials, MasterUrl, attach, check_vacant};
use md5::{Digest, Md5};
pub(crate) use project::Project;
use reqwest::Url;

use crate::source::SourceError;

/// The longest wait that a server may demand, as with the stock client.
const MAX_DELAY: Duration = Duration::from_secs(2 * 86_400);

/// Removes the account from a state folder.
pub(crate) fn forget(state_dir: &Path) -> anyhow::Result<()> {
    account::Store::of(state_dir).forget_account()
}

fn md5_hex(bytes: &[u8]) -> String {
    hex::encode(Md5::digest(bytes))
}

/// Parses the address that a task gives for `file`.
fn file_url(url: &str, file: &str) -> Result<Url, SourceError> {
    let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    parsed
        .ok_or_else(|| SourceError::permanent(format!("the address of {file} is not an HTTP URL")))
}

/// The files of each task in a recorded reply.
#[cfg(test)]
fn recorded_files(name: &str) -> Vec<ticket::Files> {
    let offers = reply::read(&super::capture(name).unwrap()).unwrap().reply.offers;
    let ticket = |note: &str| ticket::from_note::<ticket::Ticket>(note).unwrap();
    offers.iter().map(|offer| ticket(&offer.task.note).files.unwrap()).collect()
}

//! PARI's `gp` as a child process, which answers one question at a time.
//!
//! Questions are written from parsed integers only, so no text of a file can reach `gp`.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, bail, ensure};
use serde::de::DeserializeOwned;

use super::NumberField;
use crate::kinds::planned::family::{DiscriminantNorm, Scale};
use crate::kinds::planned::subfield::Subfield;
use crate::math::Quintic;
use crate::util::format::printable;
use crate::work::Decic;

const SCRIPT: &str = include_str!("../../../assets/planned/fields.gp");

const HOW_TO_INSTALL: &str = "install PARI/GP with its Galois data: `apt install pari-gp \
    pari-galdata` on Debian or Ubuntu, `dnf install pari-gp pari-galdata` on Fedora, `brew install \
    pari pari-galdata` on macOS, or see https://pari.math.u-bordeaux.fr/download.html";

pub(crate) struct Gp {
    child: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Gp {
    /// Starts `gp`, and checks that it can name a Galois group.
    pub fn start() -> anyhow::Result<Self> {
        let mut command = Command::new("gp");
        // With -f, gp reads no gprc, which could change what it prints or run commands.
        command.args(["-q", "-f", "-D", "parisizemax=1G", "-D", "nbthreads=1"]);
        let mut child = match command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
        {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!(
                    "PARI's gp is needed to reduce fields, and it is not on the PATH; {HOW_TO_INSTALL}"
                )
            }
            started => started.context("cannot start PARI's gp")?,
        };
        let questions = child.stdin.take().expect("stdin is piped");
        let answers = BufReader::new(child.stdout.take().expect("stdout is piped"));
        let mut gp = Self { child, questions, answers };
        // A script that gp cannot read must not leave this process waiting for an answer.
        let test = "print(iferr(has_galois_data(), E, \"error: this version is too old\"))";
        let has_data: u8 = gp.exchange(&format!("{SCRIPT}\n{test}")).with_context(|| {
            format!("the gp on the PATH is not a working PARI/GP 2.13 or later; {HOW_TO_INSTALL}")
        })?;
        ensure!(
            has_data == 1,
            "PARI's gp lacks galdata, which names Galois groups; {HOW_TO_INSTALL}"
        );
        Ok(gp)
    }

    /// The `polredabs` polynomial of an irreducible decic.
    pub(super) fn reduced(&mut self, f: Decic) -> anyhow::Result<Decic> {
        self.ask(format!("reduced({:?})", f.0)).map(Decic)
    }

    /// The subfield of a decic and its factor over that, or `None` if no search has such a hit.
    pub(super) fn split(&mut self, f: Decic) -> anyhow::Result<Option<(Subfield, Quintic)>> {
        self.ask(format!("split({:?})", f.0))
    }

    /// The field of a reduced polynomial, with no generators yet.
    pub(super) fn describe(
        &mut self,
        polynomial: Decic,
        subfield: Subfield,
    ) -> anyhow::Result<NumberField> {
        let (discriminant, real_places, group, norm, short): (String, u32, _, _, Vec<_>) =
            self.ask(format!("describe({:?}, {subfield})", polynomial.0))?;
        Ok(NumberField {
            polynomial,
            subfield,
            discriminant: discriminant.parse()?,
            signature: [real_places, 5 - real_places / 2],
            group,
            norm: DiscriminantNorm(norm),
            short_quintics: short.into_iter().map(|(scale, g)| (g, Scale(scale))).collect(),
            generators: Default::default(),
        })
    }

    fn ask<T: DeserializeOwned>(&mut self, call: String) -> anyhow::Result<T> {
        self.exchange(&format!("answer(() -> {call})"))
            .with_context(|| format!("gp failed on {call}"))
    }

    fn exchange<T: DeserializeOwned>(&mut self, lines: &str) -> anyhow::Result<T> {
        let mut answer = String::new();
        let sent = self.questions.write_all(format!("{lines}\n").as_bytes());
        let received = sent.and_then(|()| self.answers.read_line(&mut answer));
        ensure!(matches!(received, Ok(1..)), "gp ended without an answer");
        serde_json::from_str(&answer).ok().with_context(|| printable(answer.trim()))
    }
}

impl Drop for Gp {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

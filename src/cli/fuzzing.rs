//! The command line's part of [`crate::fuzzing`].

use clap::Parser;

use super::{Cli, attach, flag, verify};
use crate::Decic;
use crate::engine::ListedDecic;
use crate::fuzzing::SAMPLE;
use crate::kinds::getdecics::unit::report::Checksum;

/// A list of decics. Each that is read is read again from its printed form.
pub fn list(bytes: &[u8]) {
    let check = |batch: flag::list::Batch| {
        assert_eq!(batch.lines().count(), batch.decics.len());
        for (line, decic) in batch.lines().zip(&batch.decics) {
            if let ListedDecic::Small(b) = decic {
                let printed = Decic(b.map(i128::from)).to_string();
                let [again, first] = [&printed, line].map(flag::decic::parse);
                assert_eq!(again.unwrap(), first.unwrap());
            }
        }
        true
    };
    flag::list::read(bytes, check).ok();
}

/// A result in any form. It is accepted only with the true counts and hits.
pub fn result(bytes: &[u8]) {
    let (unit, truth) = &*SAMPLE;
    for claim in verify::read_claims(bytes, Checksum(unit.sha256)).unwrap_or_default() {
        if claim.differences(unit, truth).is_empty() {
            assert_eq!((claim.counts, claim.hits), (truth.counts(), truth.hits().collect()));
        }
    }
}

/// The value of each option that has a syntax of our own, and the file that `attach` reads.
pub fn options(bytes: &[u8]) {
    let value = String::from_utf8_lossy(bytes);
    for start in [
        "decisieve run unit --device",
        "decisieve run unit --max-time",
        "decisieve run unit --shard",
        "decisieve flag --primes",
        "decisieve serve units --lease-time",
        "decisieve serve units --recompute",
    ] {
        Cli::try_parse_from(format!("{start}={value}").splitn(start.split(' ').count(), ' ')).ok();
    }
    attach::read(bytes).ok();
}

//! The flag test on a list of decics: a device narrows the list, and the host decides.

pub(crate) mod list;

use num_bigint::BigInt;

use super::gpu::{self, MAX_DECICS};
use super::search::is_flagged;
use super::sieve::{SievePrime, screening_primes};
use crate::device::{Fault, Finder, Isa, Slot, WrongAnswer, host_threads};
use crate::engine::{EngineError, EngineOptions, HostEngine};

/// The CPU screens again one in this many of the decics that a GPU was given, and the GPU's
/// answers must be the same.
const AUDIT_STRIDE: usize = 64;
/// Fewer decics than this are not worth a thread.
const LEAST_SHARE: usize = 1024;

/// `[b1, …, b10]` of x¹⁰ + b1·x⁹ + … + b10.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ListedDecic {
    Small([i64; 10]),
    Large(Box<[BigInt; 10]>),
}

/// The flag test for one S, on a device that a selector allows.
pub(crate) struct DecicTester {
    s: Vec<u32>,
    primes: Vec<SievePrime>,
    threads: usize,
    selector: String,
    /// The GPU's label and slot. Reading a list is slower than a CPU screens it, so `auto` opens none.
    gpu: Option<(String, Box<dyn Slot>)>,
    isa: Option<Isa>,
}

impl DecicTester {
    /// Opens a device. `s` has from 1 to 8 distinct primes below 2³⁰.
    pub fn open(options: &EngineOptions, s: &[u32]) -> Result<Self, EngineError> {
        let selector = options.selector.to_string();
        let no_device = |cause| EngineError::NoDevice { selector: selector.clone(), cause };
        let (isa, gpu) = match HostEngine::allowed_by(&options.selector).map_err(no_device)? {
            Some(HostEngine::Sieve(isa)) => (Some(isa), None),
            Some(HostEngine::Reference) => (None, None),
            None => (None, Some(open_gpu(options).map_err(no_device)?)),
        };
        let threads = options.threads.map_or_else(host_threads, usize::from);
        Ok(Self { s: s.to_vec(), primes: screening_primes(s), threads, selector, gpu, isa })
    }

    /// Whether each decic is flagged. Tens of thousands at a time keep a device busy.
    pub fn flagged(&mut self, decics: &[ListedDecic]) -> Result<Vec<bool>, EngineError> {
        let mut verdicts = vec![true; decics.len()];
        if let Some((label, slot)) = &mut self.gpu {
            for (decics, verdicts) in decics.chunks(MAX_DECICS).zip(verdicts.chunks_mut(MAX_DECICS))
            {
                screen(decics, verdicts, |small| audited(&mut **slot, &self.primes, small))
                    .map_err(|fault| EngineError::NoDevice {
                        selector: self.selector.clone(),
                        cause: format!("{label}: {fault}"),
                    })?;
            }
        }
        let (isa, primes, s) = (self.isa, &self.primes, &self.s);
        let share = decics.len().div_ceil(self.threads).max(LEAST_SHARE);
        std::thread::scope(|scope| {
            for (decics, verdicts) in decics.chunks(share).zip(verdicts.chunks_mut(share)) {
                scope.spawn(move || decide(decics, verdicts, isa, primes, s));
            }
        });
        Ok(verdicts)
    }
}

/// The first allowed GPU that opens.
fn open_gpu(options: &EngineOptions) -> Result<(String, Box<dyn Slot>), String> {
    let (mut gpus, mut problems) = (Vec::new(), Vec::new());
    let absent =
        Finder::new(options.access(), options.selector.clone()).look(&mut |gpu| gpus.push(gpu));
    for mut gpu in gpus {
        match gpu.open_for(&gpu::PROGRAM) {
            Ok(slot) => return Ok((gpu.card().label(), slot)),
            Err(fault) => problems.push(format!("{}: {fault}", gpu.card().label())),
        }
    }
    Err(if problems.is_empty() { absent.to_string() } else { problems.join("; ") })
}

/// Clears the verdict of each small decic for which `classes` finds none.
fn screen<E>(
    decics: &[ListedDecic],
    verdicts: &mut [bool],
    classes: impl FnOnce(&[[i64; 10]]) -> Result<Vec<u32>, E>,
) -> Result<(), E> {
    let small = decics.iter().enumerate().filter_map(|(index, decic)| match decic {
        ListedDecic::Small(b) => Some((index, *b)),
        ListedDecic::Large(_) => None,
    });
    let (indices, small): (Vec<_>, Vec<_>) = small.unzip();
    for (index, fitting) in indices.into_iter().zip(classes(&small)?) {
        verdicts[index] = fitting != 0;
    }
    Ok(())
}

/// Nearly every right answer is "no", so the audit would miss a GPU that says nothing else. Hence
/// the last decic of each call is (x − 1)(x − 2)…(x − 10), whose discriminant is a square.
fn audited(
    slot: &mut dyn Slot,
    primes: &[SievePrime],
    decics: &[[i64; 10]],
) -> Result<Vec<u32>, Fault> {
    const SQUARE: [i64; 10] = [
        -55,
        1320,
        -18_150,
        157_773,
        -902_055,
        3_416_930,
        -8_409_500,
        12_753_576,
        -10_628_640,
        3_628_800,
    ];
    let mut all = Vec::with_capacity(decics.len());
    for part in decics.chunks(MAX_DECICS - 1) {
        let part = [part, &[SQUARE]].concat();
        let classes = gpu::screen(slot, primes, &part)?;
        WrongAnswer::unless(classes.len() == part.len(), "it did not test every decic")?;
        let sample: Vec<_> = part.iter().rev().step_by(AUDIT_STRIDE).copied().collect();
        if !classes.iter().rev().step_by(AUDIT_STRIDE).eq(&Isa::fastest().screen(primes, &sample)) {
            return Err(WrongAnswer("the audit ruled out other decics".into()).into());
        }
        all.extend_from_slice(&classes[..part.len() - 1]);
    }
    Ok(all)
}

fn decide(
    decics: &[ListedDecic],
    verdicts: &mut [bool],
    isa: Option<Isa>,
    primes: &[SievePrime],
    s: &[u32],
) {
    if let Some(isa) = isa {
        let Ok(()) = screen(decics, verdicts, |small| {
            Ok::<_, std::convert::Infallible>(isa.screen(primes, small))
        });
    }
    for (decic, verdict) in decics.iter().zip(verdicts).filter(|(_, verdict)| **verdict) {
        *verdict = match decic {
            ListedDecic::Small(b) => is_flagged(&b.map(BigInt::from), s),
            ListedDecic::Large(b) => is_flagged(b, s),
        };
    }
}

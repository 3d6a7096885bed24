//! Asking both APIs for their devices, and keeping each card once.

use std::path::{Path, PathBuf};

use super::blocked::{Blocked, blocked};
use super::child::Child;
use super::local::OpenCard;
use super::{Api, Card, Fault, Gpu, Selector, Slot, driver};

/// How drivers are reached.
#[derive(Clone, Debug, Default)]
pub(crate) struct Access {
    /// The executable that drives GPUs. Without one this process does.
    pub driver_host: Option<PathBuf>,
    pub cache_dir: Option<PathBuf>,
}

/// What a look for GPUs did not find.
#[derive(Clone, Debug, Default)]
pub(crate) struct Absent {
    /// A sentence for each API that offers no allowed device.
    pub reasons: Vec<String>,
    pub cards: Vec<Blocked>,
}

impl std::fmt::Display for Absent {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let cards = self.cards.iter().map(|card| format!("{}: {}", card.name, card.problem));
        out.write_str(&self.reasons.iter().cloned().chain(cards).collect::<Vec<_>>().join("; "))
    }
}

/// An API's devices, and the child that listed them, which can go on to open one.
type Listing = Result<(Vec<Card>, Option<Child>), Fault>;

impl Access {
    fn list(&self, api: Api) -> Listing {
        let Some(executable) = &self.driver_host else { return Ok((driver::cards(api)?, None)) };
        let (child, cards) = Child::start(executable, api)?;
        Ok((cards, Some(child)))
    }

    /// Asks `apis` at once, and gives `each` their answers in order as they come.
    fn list_all(&self, apis: &[Api], mut each: impl FnMut(Api, Listing)) {
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                apis.iter().map(|&api| (api, scope.spawn(move || self.list(api)))).collect();
            for (api, thread) in threads {
                each(
                    api,
                    thread
                        .join()
                        .unwrap_or_else(|_| Err(Fault::Driver("its library failed".into()))),
                );
            }
        });
    }

    /// Every device of both APIs. Those that are one card are together, with CUDA's first.
    pub fn survey(&self) -> (Vec<Vec<Card>>, Absent) {
        let (mut cards, mut reasons) = (Vec::<Vec<Card>>::new(), Vec::new());
        self.list_all(&Api::ALL, |api, listing| match listing {
            Ok((found, _)) if found.is_empty() => {
                reasons.push(format!("{}: it lists no device", api.name()))
            }
            Ok((found, _)) => {
                for card in found {
                    match cards.iter_mut().find(|known| known[0].is_same_as(&card)) {
                        Some(known) => known.push(card),
                        None if is_hidden(&card, &[]) => {}
                        None => cards.push(vec![card]),
                    }
                }
            }
            Err(fault) => reasons.push(format!("{}: {fault}", api.name())),
        });
        let absent = Absent { reasons, cards: blocked(Path::new("/"), &cards.concat(), &Api::ALL) };
        (cards, absent)
    }

    pub fn gpu(&self, card: Card) -> Box<dyn Gpu> {
        Box::new(Found { card, access: self.clone(), child: None })
    }
}

fn limits_cuda() -> bool {
    std::env::var_os("CUDA_VISIBLE_DEVICES").is_some()
}

/// Under `CUDA_VISIBLE_DEVICES`, OpenCL may use only those of NVIDIA's cards that CUDA shows.
fn is_hidden(card: &Card, seen: &[Card]) -> bool {
    let is_shown = || seen.iter().any(|other| other.api == Api::Cuda && other.is_same_as(card));
    card.api == Api::OpenCl && card.is_nvidia() && limits_cuda() && !is_shown()
}

/// Looks for the GPUs that a selector allows, as often as it is asked.
pub(crate) struct Finder {
    access: Access,
    selector: Selector,
    seen: Vec<Card>,
    given: Vec<Card>,
    /// The APIs that have yet to offer an allowed device.
    silent: Vec<Api>,
}

impl Finder {
    pub fn new(access: Access, selector: Selector) -> Self {
        let silent = Api::ALL.into_iter().filter(|&api| selector.may_use(api)).collect();
        Self { access, selector, seen: Vec::new(), given: Vec::new(), silent }
    }

    /// Gives `found` each card that it has not had before.
    pub fn look(&mut self, found: &mut dyn FnMut(Box<dyn Gpu>)) -> Absent {
        let wanted = |api| {
            self.silent.contains(&api)
                || (api == Api::Cuda && limits_cuda() && !self.silent.is_empty())
        };
        let apis: Vec<_> = Api::ALL.into_iter().filter(|&api| wanted(api)).collect();
        let (access, mut reasons) = (self.access.clone(), Vec::new());
        access.list_all(&apis, |api, listing| {
            let reason = match listing {
                Ok((cards, child)) => self.offer(api, cards, child, found),
                Err(fault) => fault.to_string(),
            };
            if self.silent.contains(&api) {
                reasons.push(format!("{}: {reason}", api.name()));
            }
        });
        Absent { reasons, cards: blocked(Path::new("/"), &self.seen, &self.silent) }
    }

    /// Returns what to say if none of `cards` is allowed.
    fn offer(
        &mut self,
        api: Api,
        mut cards: Vec<Card>,
        mut child: Option<Child>,
        found: &mut dyn FnMut(Box<dyn Gpu>),
    ) -> String {
        cards.retain(|card| !is_hidden(card, &self.seen));
        self.seen.retain(|card| card.api != api);
        self.seen.extend_from_slice(&cards);
        for card in cards.iter().filter(|card| self.selector.allows(card)) {
            self.silent.retain(|&other| other != api);
            if !self.given.iter().any(|given| given.is_same_as(card)) {
                self.given.push(card.clone());
                found(Box::new(Found {
                    card: card.clone(),
                    access: self.access.clone(),
                    child: child.take(),
                }));
            }
        }
        let labels: Vec<_> = cards.iter().map(Card::label).collect();
        if labels.is_empty() {
            "it lists no device".into()
        } else {
            format!("it lists only {}", labels.join(", "))
        }
    }
}

struct Found {
    card: Card,
    access: Access,
    child: Option<Child>,
}

impl Gpu for Found {
    fn card(&self) -> &Card {
        &self.card
    }

    fn open(&mut self) -> Result<Vec<Box<dyn Slot>>, Fault> {
        let cache = self.access.cache_dir.as_deref();
        let child = match self.child.take() {
            Some(child) => Some(child),
            None => self.access.list(self.card.api)?.1,
        };
        match child {
            Some(child) => Ok(child.open(&self.card, cache)?),
            None => Ok(OpenCard::new(&self.card, cache)?
                .into_slots()
                .map(|slot| Box::new(slot) as _)
                .collect()),
        }
    }
}

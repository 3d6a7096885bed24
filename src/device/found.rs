//! Opening a card that has been found: through its next driver if one fails, and without a cached
//! kernel that has failed.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::child::Child;
use super::inventory::Routes;
use super::local::OpenCard;
use super::{Access, Card, Fault, Gpu, GpuProgram, Selector, Shape, Slot, kernel_cache};

/// A real card, with all the routes to it.
pub(crate) struct FoundGpu {
    access: Access,
    routes: Routes,
    selector: Selector,
    /// The route in use.
    card: Card,
    /// The routes that have been given up, and why.
    failures: Vec<(Card, Fault)>,
    cached: CachedFiles,
    /// The child that listed the card, which saves the first opening from starting one.
    pub(super) child: Option<Child>,
}

/// What came of building some programs on a card.
pub(crate) struct Examination {
    /// The route that was used.
    pub card: Card,
    /// The routes that failed before it.
    pub failures: Vec<(Card, Fault)>,
    /// The shape of each program, or why it has none.
    pub shapes: Vec<Result<Shape, Fault>>,
}

impl Access {
    /// The card with these routes, of which `selector` chooses some, or else all are used.
    pub fn gpu_with_routes(&self, routes: Vec<Card>, selector: &Selector) -> FoundGpu {
        let routes = Routes::new(routes);
        FoundGpu::allowed(self, &routes, selector)
            .or_else(|| FoundGpu::allowed(self, &routes, &Selector::ANY))
            .expect("a card has a route")
    }

    #[cfg(test)]
    pub fn gpu(&self, card: Card) -> Box<dyn Gpu> {
        Box::new(self.gpu_with_routes(vec![card], &Selector::ANY))
    }
}

impl FoundGpu {
    pub(super) fn allowed(access: &Access, routes: &Routes, selector: &Selector) -> Option<Self> {
        let card = selector.choose(&routes.lock()).into_iter().next()?;
        Some(Self {
            access: access.clone(),
            routes: routes.clone(),
            selector: selector.clone(),
            card,
            failures: Vec::new(),
            cached: CachedFiles::default(),
            child: None,
        })
    }

    /// Builds `programs` through the first route on which any of them builds.
    pub fn examine(mut self, programs: &[&'static GpuProgram]) -> Examination {
        let shapes = loop {
            let shapes = match self.build_each(programs) {
                Ok(shapes) => shapes,
                Err(fault) => break vec![Err(fault); programs.len()],
            };
            let faults: Vec<_> = shapes.iter().filter_map(|shape| shape.clone().err()).collect();
            let Some(fault) = faults.first().filter(|_| faults.len() == shapes.len()) else {
                break shapes;
            };
            if let Err(fault) = self.try_next_driver(fault.clone()) {
                break vec![Err(fault); programs.len()];
            }
        };
        Examination { card: self.card, failures: self.failures, shapes }
    }

    fn build_each(
        &mut self,
        programs: &[&'static GpuProgram],
    ) -> Result<Vec<Result<Shape, Fault>>, Fault> {
        let (mut open, mut shapes) = (None, Vec::new());
        while let Some(&program) = programs.get(shapes.len()) {
            // A build that fails may have crashed the driver, so the card is then opened again.
            let mut slot = open.take().map_or_else(|| self.open().map(first), Ok)?;
            match slot.load(program) {
                Err(_) if self.discard_kernels(program) => {}
                Err(fault) => shapes.push(Err(fault)),
                Ok(shape) => {
                    shapes.push(Ok(shape));
                    open = Some(slot);
                }
            }
        }
        Ok(shapes)
    }

    fn open_route(&mut self) -> Result<Vec<Box<dyn Slot>>, Fault> {
        let child = self.child.take();
        if let Some(problem) = &self.card.too_old {
            return Err(Fault::Driver(problem.clone()));
        }
        let cache = self.access.cache_dir.as_deref();
        let slots = match child.map_or_else(|| self.start_child(), |child| Ok(Some(child)))? {
            Some(child) => child.open(&self.card, cache)?,
            None => {
                let slots = OpenCard::new(&self.card, cache)?.into_slots();
                slots.map(|slot| Box::new(slot) as _).collect()
            }
        };
        let place = cache.map(|folder| (folder.to_owned(), self.card.clone()));
        self.cached = CachedFiles { place, ..CachedFiles::default() };
        let watched = |inner| Box::new(WatchedSlot { inner, cached: self.cached.clone() }) as _;
        Ok(slots.into_iter().map(watched).collect())
    }

    fn start_child(&self) -> Result<Option<Child>, Fault> {
        Ok(self.access.list(&self.card.source)?.1)
    }
}

fn first(mut slots: Vec<Box<dyn Slot>>) -> Box<dyn Slot> {
    slots.swap_remove(0)
}

impl Gpu for FoundGpu {
    fn card(&self) -> &Card {
        &self.card
    }

    fn open(&mut self) -> Result<Vec<Box<dyn Slot>>, Fault> {
        loop {
            match self.open_route() {
                Ok(slots) => return Ok(slots),
                Err(fault) => self.try_next_driver(fault)?,
            }
        }
    }

    fn discard_kernels(&mut self, program: &'static GpuProgram) -> bool {
        if !self.cached.remove(program) {
            // A file that cannot be deleted must not be loaded again.
            self.access.cache_dir = None;
        }
        self.cached.were_present().remove(program.name).unwrap_or(false)
    }

    fn try_next_driver(&mut self, fault: Fault) -> Result<(), Fault> {
        let routes = self.selector.choose(&self.routes.lock());
        self.failures.push((self.card.clone(), fault.clone()));
        let has_failed = |route: &Card| self.failures.iter().any(|(card, _)| card == route);
        if let Some(next) = routes.iter().find(|route| !has_failed(route)) {
            tracing::warn!("{}: {fault}. Trying it as {}.", self.card.label(), next.id());
            self.card = next.clone();
            return Ok(());
        }
        // The next attempt starts again from the first route.
        self.card = routes[0].clone();
        let mut failures = std::mem::take(&mut self.failures);
        failures.sort_by_key(|(card, _)| *card != self.card);
        let words = failures.iter().map(|(card, fault)| {
            if *card == self.card {
                fault.to_string()
            } else {
                format!("as {}: {fault}", card.id())
            }
        });
        Err(Fault::Driver(words.collect::<Vec<_>>().join("; ")))
    }
}

/// The cache's files for one opening of a card. The parent keeps this record, since a bad file may
/// crash the driver's process.
#[derive(Clone, Default)]
struct CachedFiles {
    place: Option<(PathBuf, Card)>,
    /// For each program that was loaded, whether its file was there before.
    were_present: Arc<Mutex<HashMap<&'static str, bool>>>,
}

impl CachedFiles {
    fn path(&self, program: &GpuProgram) -> Option<PathBuf> {
        self.place.as_ref().map(|(folder, card)| kernel_cache::path(folder, card, program))
    }

    fn were_present(&self) -> MutexGuard<'_, HashMap<&'static str, bool>> {
        self.were_present.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Deletes the file of `program`, and says whether it is gone.
    fn remove(&self, program: &GpuProgram) -> bool {
        self.path(program).is_none_or(|path| std::fs::remove_file(&path).is_ok() || !path.exists())
    }
}

/// A slot that deletes a program's cached file as soon as the program fails.
struct WatchedSlot {
    inner: Box<dyn Slot>,
    cached: CachedFiles,
}

impl Slot for WatchedSlot {
    fn load(&mut self, program: &'static GpuProgram) -> Result<Shape, Fault> {
        let is_present = || self.cached.path(program).is_some_and(|path| path.exists());
        self.cached.were_present().entry(program.name).or_insert_with(is_present);
        self.inner.load(program).inspect_err(|_| _ = self.cached.remove(program))
    }

    fn call(
        &mut self,
        program: &'static GpuProgram,
        operation: u32,
        input: &[&[u8]],
    ) -> Result<Vec<Vec<u8>>, Fault> {
        self.inner.call(program, operation, input).inspect_err(|_| _ = self.cached.remove(program))
    }
}

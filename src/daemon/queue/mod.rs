//! The tasks that the daemon holds, and which of them the disk has yet to hear of.

mod entry;
mod store;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

pub(super) use entry::{Entry, Packed, Run, Stage};
pub(super) use store::{Delay, Facts, Row, Store, Stored, Update};

use crate::JobId;
use crate::source::{Offer, Task};

/// The tasks of one source, in their order of arrival. A task's id is also its job in the engine.
#[derive(Default)]
pub(super) struct Queue {
    entries: BTreeMap<JobId, Entry>,
    ids: HashMap<String, JobId>,
    last_id: JobId,
    /// Tasks whose row is out of date, the removed ones included.
    changed: BTreeSet<JobId>,
    /// Tasks whose row is being written.
    saving: BTreeSet<JobId>,
}

/// What an offer did to the queue.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Arrival {
    New,
    AlreadyHeld,
    /// It is new, and the task of this id had the same name and another unit.
    Replaces(JobId),
}

/// How many tasks are at each stage.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Census {
    /// Not yet in the engine.
    pub waiting: usize,
    pub computing: usize,
    pub packing: usize,
    pub unsent: usize,
    pub ended: usize,
    pub unit_bytes: usize,
    pub unsent_bytes: usize,
}

impl Census {
    /// The tasks whose search is not over.
    pub fn unsearched(self) -> usize {
        self.waiting + self.computing
    }
}

impl Queue {
    /// The queue of `rows`. New tasks get ids above `last_id`.
    pub fn restore(rows: Vec<(JobId, Row)>, last_id: JobId) -> Self {
        let mut queue = Self { last_id, ..Self::default() };
        for (id, row) in rows {
            let entry = Entry::restore(row);
            queue.ids.insert(entry.task.name.clone(), id);
            queue.entries.insert(id, entry);
        }
        queue
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (JobId, &Entry)> {
        self.entries.iter().map(|(&id, entry)| (id, entry))
    }

    /// The ids of the tasks that pass a test.
    pub fn select(&self, test: impl Fn(&Entry) -> bool) -> Vec<JobId> {
        self.iter().filter(|(_, entry)| test(entry)).map(|(id, _)| id).collect()
    }

    pub fn find(&self, name: &str) -> Option<(JobId, &Entry)> {
        self.ids.get(name).map(|id| (*id, &self.entries[id]))
    }

    pub fn get(&self, id: JobId) -> Option<&Entry> {
        self.entries.get(&id)
    }

    /// A task, for a change that a crash may forget. See [`Self::mark_changed`].
    pub fn get_mut(&mut self, id: JobId) -> Option<&mut Entry> {
        self.entries.get_mut(&id)
    }

    /// Has the next save write this task.
    pub fn mark_changed(&mut self, id: JobId) {
        self.changed.insert(id);
    }

    /// Takes an offer. Taking the same one twice does no more than once.
    pub fn accept(&mut self, Offer { task, unit }: Offer) -> Arrival {
        let mut arrival = Arrival::New;
        if let Some((id, held)) = self.find(&task.name) {
            if unit.as_deref().zip(held.unit.as_deref()).is_none_or(|(new, old)| new == old) {
                self.update(id, task);
                return Arrival::AlreadyHeld;
            }
            self.remove(id);
            arrival = Arrival::Replaces(id);
        }
        self.last_id += 1;
        self.ids.insert(task.name.clone(), self.last_id);
        self.entries.insert(self.last_id, Entry::new(task, unit.map(Arc::from)));
        self.changed.insert(self.last_id);
        arrival
    }

    fn update(&mut self, id: JobId, task: Task) {
        if let Some(entry) = self.entries.get_mut(&id).filter(|entry| *entry.task != task) {
            entry.task = Arc::new(task);
            self.changed.insert(id);
        }
    }

    pub fn remove(&mut self, id: JobId) -> Option<Entry> {
        let entry = self.entries.remove(&id)?;
        self.ids.remove(&entry.task.name);
        self.changed.insert(id);
        Some(entry)
    }

    pub fn census(&self) -> Census {
        let mut census = Census::default();
        for entry in self.entries.values() {
            census.unit_bytes += entry.unit.as_ref().map_or(0, |unit| unit.len());
            match &entry.stage {
                Stage::Announced | Stage::Waiting => census.waiting += 1,
                Stage::Computing(_) => census.computing += 1,
                Stage::Packing => census.packing += 1,
                Stage::Packed(packed) => {
                    census.unsent += 1;
                    census.unsent_bytes += packed.package.bytes.len();
                }
                Stage::Ended(_) => census.ended += 1,
            }
        }
        census
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Whether the disk has every marked change to this task.
    pub fn is_saved(&self, id: JobId) -> bool {
        !self.changed.contains(&id) && !self.saving.contains(&id)
    }

    /// The rows to write, with `None` for those to delete. [`Self::end_save`] must follow.
    pub fn begin_save(&mut self) -> Vec<(JobId, Option<Row>)> {
        self.saving = std::mem::take(&mut self.changed);
        self.saving.iter().map(|id| (*id, self.entries.get(id).map(Entry::row))).collect()
    }

    pub fn end_save(&mut self, succeeded: bool) {
        let mut saving = std::mem::take(&mut self.saving);
        if !succeeded {
            self.changed.append(&mut saving);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offer(note: &str, unit: &[u8]) -> Offer {
        let task = Task { name: "a".into(), deadline: None, note: note.into() };
        Offer { task, unit: Some(unit.into()) }
    }

    #[test]
    fn a_resent_task_keeps_its_place_unless_its_unit_changed() {
        let mut queue = Queue::default();
        assert_eq!(queue.accept(offer("first", b"unit")), Arrival::New);
        assert_eq!(queue.accept(offer("second", b"unit")), Arrival::AlreadyHeld);
        let (id, entry) = queue.find("a").unwrap();
        assert_eq!((id, entry.task.note.as_str()), (1, "second"));
        assert_eq!(queue.accept(offer("second", b"other")), Arrival::Replaces(1));
        assert_eq!((queue.len(), queue.find("a").unwrap().0), (1, 2));
    }

    #[test]
    fn a_failed_save_is_repeated_with_the_latest_state() {
        let mut queue = Queue::default();
        queue.accept(offer("", b"unit"));
        assert!(matches!(queue.begin_save()[..], [(1, Some(_))]));
        queue.end_save(false);
        assert!(!queue.is_saved(1));
        queue.remove(1);
        assert!(matches!(queue.begin_save()[..], [(1, None)]));
        queue.end_save(true);
        assert!(!queue.has_changes());
    }
}

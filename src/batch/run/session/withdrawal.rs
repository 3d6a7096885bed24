//! Taking back what a device delivered before it gave a wrong answer, in this run or an earlier one.

use std::collections::HashSet;

use super::{RunningUnit, Session, UnitState};
use crate::batch::inputs::result_path;
use crate::batch::run::ResultFolder;
use crate::util::format::counted;

impl Session {
    /// Blocks the loop while it reads the folder's records, which a rare event can afford.
    pub(super) fn withdraw_if_due(&mut self) {
        if !self.is_withdrawal_due {
            return;
        }
        // No file may be on its way to or from the disk while the records are read.
        while self.reading + self.unwritten > 0 {
            let message = self.inbox.recv().expect("the disk threads outlive the session");
            self.handle(message);
        }
        self.is_withdrawal_due = false;
        let distrusted = self.distrusted.clone();
        let is_suspect = |unit: &RunningUnit| {
            unit.resumed_from.as_ref().is_some_and(|devices| !devices.is_disjoint(&distrusted))
        };
        for (job, unit) in Vec::from_iter(self.running.extract_if(|_, unit| is_suspect(unit))) {
            self.engine.cancel(job);
            self.search_again(unit.index);
        }
        if self.kept.take_if(|(_, devices)| !devices.is_disjoint(&distrusted)).is_some() {
            self.search_again(0);
        }
        if let Some(folder) = &self.files.clone().folder {
            self.withdraw_files(folder);
            self.save_checkpoints();
        }
    }

    fn withdraw_files(&mut self, folder: &ResultFolder) {
        let removed = folder.withdraw(&self.distrusted).into_iter();
        let mut removed: HashSet<_> = removed
            .filter_map(|path| path.map_err(|error| self.progress.error(error)).ok())
            .collect();
        if removed.is_empty() {
            return;
        }
        let results = counted(removed.len() as u64, "result");
        self.progress.say(format!("removed {results} which that device had worked on"));
        for (index, unit) in self.files.clone().units.iter().enumerate() {
            let was_removed = removed.remove(&result_path(folder.path(), unit));
            let state = self.progress.state(index);
            if was_removed && matches!(state, UnitState::Searched { .. } | UnitState::Skipped) {
                self.search_again(index);
            }
        }
        if !removed.is_empty() {
            let units = counted(removed.len() as u64, "unit");
            self.progress.error(format!(
                "that leaves {units} outside this run with no result; search them again with --resume"
            ));
        }
    }

    pub(super) fn search_again(&mut self, index: usize) {
        self.progress.set_state(index, UnitState::Left);
        self.unread.push_back(index);
    }
}

//! Runs the steps of making a table on several copies of `gp`.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::gp::Gp;
use crate::tables::threads::{run, thread_count};

/// Each `gp` may take up to a gigabyte, and more of them gain little.
const MAX_GP_PROCESSES: usize = 16;

/// The threads and the copies of `gp` that may work on a table.
#[derive(Clone, Copy)]
pub(crate) struct Workers {
    /// `None` means one thread for each core.
    pub threads: Option<NonZeroUsize>,
    /// How long `gp` may take over one answer.
    pub gp_timeout: Duration,
}

impl Workers {
    /// The value of `work` for each task, in the order of the tasks. Each thread has a `gp` of its own,
    /// and the first error ends the work.
    pub(super) fn map_with_gp<T: Send, R: Send>(
        self,
        label: &str,
        tasks: Vec<T>,
        work: impl Fn(&mut Gp, T) -> anyhow::Result<R> + Sync,
    ) -> anyhow::Result<Vec<R>> {
        let threads = thread_count(self.threads).min(MAX_GP_PROCESSES);
        run(label, tasks, threads, || Gp::start(self.gp_timeout), work)
    }
}

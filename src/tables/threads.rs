//! Deals the tasks of a plan or a table to several threads, with a progress bar.

use std::num::NonZeroUsize;
use std::sync::Mutex;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// The threads to use for the option `--threads`. `None` means one thread for each core.
pub(super) fn thread_count(threads: Option<NonZeroUsize>) -> usize {
    let threads = threads.or(std::thread::available_parallelism().ok());
    threads.map_or(1, NonZeroUsize::get).min(1024)
}

/// The value of `work` for each task, in the order of the tasks.
pub(super) fn map<T: Send, R: Send>(
    label: &str,
    tasks: Vec<T>,
    threads: Option<NonZeroUsize>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let values = run(label, tasks, thread_count(threads), || Ok(()), |(), task| Ok(work(task)));
    values.expect("neither closure fails")
}

/// Each thread makes its state with `start`, and then takes tasks from one queue until it is empty.
pub(super) fn run<T: Send, State, R: Send>(
    label: &str,
    tasks: Vec<T>,
    threads: usize,
    start: impl Fn() -> anyhow::Result<State> + Sync,
    work: impl Fn(&mut State, T) -> anyhow::Result<R> + Sync,
) -> anyhow::Result<Vec<R>> {
    let threads = threads.min(tasks.len());
    let bar = progress_bar(label, tasks.len() as u64);
    let queue = Mutex::new(tasks.into_iter().enumerate());
    let next_task = || queue.lock().expect("taking a task cannot panic").next();
    let run_thread = || {
        let mut state = start()?;
        let mut done = Vec::new();
        while let Some((index, task)) = next_task() {
            // An error empties the queue, which stops the other threads.
            let value = work(&mut state, task).inspect_err(|_| while next_task().is_some() {})?;
            done.push((index, value));
            bar.inc(1);
        }
        anyhow::Ok(done)
    };
    let shares = std::thread::scope(|scope| {
        let handles: Vec<_> = (0..threads).map(|_| scope.spawn(run_thread)).collect();
        let shares = handles.into_iter().map(|handle| handle.join().expect("no task panics"));
        shares.collect::<anyhow::Result<Vec<_>>>()
    })?;
    let mut done: Vec<_> = shares.into_iter().flatten().collect();
    done.sort_by_key(|(index, _)| *index);
    Ok(done.into_iter().map(|(_, value)| value).collect())
}

/// A bar on a terminal's stderr, which vanishes when it is dropped.
pub(super) fn progress_bar(label: &str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%");
    ProgressBar::new(length)
        .with_style(style.expect("the template is valid"))
        .with_message(label.to_owned())
        .with_finish(ProgressFinish::AndClear)
}

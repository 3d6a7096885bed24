//! The search of a task's unit, while this thread serves the client and writes checkpoints.

use std::sync::Arc;
use std::time::Instant;

use super::client::{Client, TICK};
use super::slot::{self, InitData};
use super::{Stop, history, log};
use crate::engine::{BlockingEngine, CheckpointFile};
use crate::{Engine, EngineOptions, Finished, JobId, Unit};

const JOB: JobId = 0;

/// Searches the unit. Without `data` there is no client, and no checkpoint is kept.
pub(super) fn compute(
    options: EngineOptions,
    unit: &Arc<Unit>,
    data: Option<&InitData>,
    client: &mut Client,
) -> Result<Finished, Stop> {
    let mut engine =
        BlockingEngine::start(options).map_err(|error| Stop::Transient(error.into()))?;
    let file = data.map(|data| slot::checkpoint_file(&data.task));
    let checkpoint = file.as_ref().and_then(|file| file.load(unit).map_err(log).ok()?);
    let mut unsubmitted = Some(checkpoint.inspect(|_| log("resuming from a checkpoint")));
    let (mut saved, mut fraction, mut distrusted) = (Instant::now(), 0.0, 0);
    loop {
        fraction = engine.snapshot().jobs.first().map_or(fraction, |job| job.fraction);
        if let Err(stop) = client.poll(fraction) {
            if !matches!(stop, Stop::Aborted) {
                save(&engine, file.as_ref(), client);
                client.send_status(fraction);
            }
            return Err(stop);
        }
        engine.set_paused(client.is_suspended());
        // The job starts only now, so that an order that was already waiting is obeyed first.
        if let Some(checkpoint) = unsubmitted.take_if(|_| !client.is_suspended()) {
            engine.submit(JOB, unit.clone(), checkpoint);
        }
        let is_due = data.is_some_and(|data| saved.elapsed() >= data.checkpoint_period);
        if is_due && !client.is_suspended() {
            save(&engine, file.as_ref(), client);
            saved = Instant::now();
        }
        let waited = engine.wait(TICK, log);
        for label in &engine.distrusted()[distrusted..] {
            distrusted += 1;
            // The checkpoint on disk may hold that device's work.
            file.iter().for_each(|file| _ = std::fs::remove_file(&file.path));
            data.inspect(|data| log(history::describe_wrong_device(data, label)));
        }
        if let Some(finished) = waited.map_err(|error| Stop::Transient(error.into()))? {
            return Ok(finished);
        }
    }
}

fn save(engine: &Engine, file: Option<&CheckpointFile>, client: &mut Client) {
    let Some((file, checkpoint)) = file.zip(engine.checkpoint(JOB)) else { return };
    match file.save(&checkpoint) {
        Ok(()) => client.note_checkpoint(),
        Err(error) => log(format_args!("{error:#}")),
    }
}

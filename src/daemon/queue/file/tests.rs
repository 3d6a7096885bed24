//! The queue's file, closed and opened again.

use std::sync::Arc;
use std::time::Duration;

use super::super::row::{SavedStage, TaskResult};
use super::*;
use crate::source::{Ending, Package, Task};

fn packed(bytes: Vec<u8>) -> SavedStage {
    let package =
        Arc::new(Package { bytes, checksum: "c".into(), note: "n".into(), unpacked: None });
    SavedStage::Packed(TaskResult {
        package,
        counts: Default::default(),
        devices: Some("d".into()),
    })
}

fn rows() -> Vec<(JobId, TaskRow)> {
    let stages = [
        (None, SavedStage::ToCompute),
        (Some(&b"the unit"[..]), SavedStage::ToCompute),
        (Some(b""), packed(b"result".into())),
        (None, SavedStage::Ended(Ending::Refused("why".into()))),
    ];
    let row = |(id, (unit, stage)): (JobId, (Option<&[u8]>, _))| {
        let task = Task { name: format!("t{id}"), deadline: None, note: "note".into() };
        let kind = (id == 3).then(|| "rare".into());
        (id, TaskRow { task, kind, unit: unit.map(Arc::from), stage })
    };
    (1..).zip(stages).map(row).collect()
}

fn apply(folder: &Path, source: &str, update: Update) {
    QueueFile::open(folder, source, None).unwrap().0.apply(&update).unwrap();
}

fn stored(folder: &Path, source: &str) -> StoredQueue {
    QueueFile::open(folder, source, None).unwrap().1
}

fn filled_folder(facts: Facts) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let rows = rows().into_iter().map(|(id, row)| (id, Some(row))).collect();
    apply(folder.path(), "a", Update { rows, facts, ..Update::default() });
    folder
}

#[test]
fn every_stage_comes_back_for_its_own_source_only() {
    let delay = Some(Delay::from_now(Duration::from_secs(7)));
    let facts = Facts { totals: Totals { units: 3, ..Totals::default() }, delay };
    let folder = filled_folder(facts.clone());
    let other = stored(folder.path(), "b");
    assert_eq!((other.rows, other.foreign), (vec![], vec![1, 2, 3, 4]));
    assert_eq!(other.facts, Facts { delay: None, ..facts.clone() });
    let own = stored(folder.path(), "a");
    assert_eq!((own.rows, own.facts), (rows(), facts));
}

#[test]
fn a_task_of_an_unknown_kind_is_left_alone() {
    let folder = filled_folder(Facts::default());
    assert_eq!(QueueFile::open(folder.path(), "a", Some(Kinds(&[]))).unwrap().1.foreign, [3]);
    assert_eq!(stored(folder.path(), "a").rows, rows());
}

#[test]
fn a_result_of_several_parts_comes_back_whole_and_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = [vec![1; PART_BYTES], vec![2; PART_BYTES], vec![3; 5]].concat();
    let row = TaskRow { stage: packed(bytes), ..rows().remove(2).1 };
    apply(folder.path(), "a", Update { rows: vec![(1, Some(row.clone()))], ..Update::default() });
    assert!(stored(folder.path(), "a").rows == [(1, row)]);
    apply(folder.path(), "a", Update { rows: vec![(1, None)], ..Update::default() });
    assert!(folder.path().join(FILE).metadata().unwrap().len() < 1 << 20);
}

#[test]
fn every_source_has_to_hear_of_a_distrusted_device() {
    let folder = filled_folder(Facts::default());
    let task = DeliveredTask { name: "t".into(), devices: "card".into() };
    let trust = vec![
        TrustChange::Delivered(task.clone()),
        TrustChange::Distrusted("card".into()),
        TrustChange::Told("card".into()),
    ];
    apply(folder.path(), "b", Update { trust, ..Update::default() });
    let earlier = stored(folder.path(), "a");
    let present = stored(folder.path(), "b");
    assert_eq!((earlier.untold, earlier.delivered), (vec!["card".into()], vec![]));
    assert_eq!((present.untold, present.delivered), (vec![], vec![task]));
}

#[test]
fn a_flipped_bit_drops_only_its_task() {
    let folder = filled_folder(Facts::default());
    let mut bytes = std::fs::read(folder.path().join(FILE)).unwrap();
    let at = bytes.windows(8).position(|window| window == b"the unit").unwrap();
    bytes[at] ^= 1;
    std::fs::write(folder.path().join(FILE), bytes).unwrap();
    let stored = stored(folder.path(), "a");
    assert_eq!(stored.rows.iter().map(|row| row.0).collect::<Vec<_>>(), [1, 3, 4]);
    assert_eq!(stored.damage.len(), 1);
}

#[test]
fn a_damaged_file_is_set_aside() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(FILE), [7; 5000]).unwrap();
    assert_eq!(stored(folder.path(), "a").damage.len(), 1);
    assert_eq!(std::fs::read(folder.path().join(SET_ASIDE).join(FILE)).unwrap(), [7; 5000]);
}

#[test]
fn a_newer_format_is_refused() {
    let folder = filled_folder(Facts::default());
    let newer = |file: Connection| file.pragma_update(None, "user_version", 3);
    Connection::open(folder.path().join(FILE)).and_then(newer).unwrap();
    let error = QueueFile::open(folder.path(), "a", None).err().unwrap();
    assert!(format!("{error:#}").contains("needs a newer decisieve"));
}

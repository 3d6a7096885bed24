//! Upgrading a ledger of version 1. All that it holds becomes one job, whose folder is not known.

use rusqlite::{Connection, Result, Row, params};
use serde_json::json;

use super::results::compress;
use super::status::LISTED;
use super::trust::{COORDINATOR, FIRST_RUN, RUN_AFTER_ERROR, VOUCHED_FOR};
use super::{Statements, counts};
use crate::work::{Checksum, DEFAULT_KIND};

/// The caller holds a transaction.
pub(super) fn upgrade(connection: &Connection) -> Result<()> {
    let sql = "SELECT format('DROP %s %s', type, name) FROM sqlite_schema
               WHERE type != 'table' AND sql NOT NULL";
    for drop in connection.column::<String>(sql, [])? {
        connection.execute_batch(&drop)?;
    }
    connection.execute_batch(
        "DROP TABLE tally; DROP TABLE totals;
         ALTER TABLE workers RENAME TO old_workers;
         ALTER TABLE units RENAME TO old_units;
         ALTER TABLE results RENAME TO old_results;",
    )?;
    connection.execute_batch(include_str!("schema.sql"))?;
    // The triggers work out the sums, and which units are done.
    connection.execute_batch(&format!(
        "INSERT INTO jobs (id, turn) VALUES (1, 1);
         INSERT INTO accounts (id, owed, erred)
         SELECT number,
                CASE WHEN id IN ('', 'embedded') THEN {VOUCHED_FOR}
                     WHEN mismatches > 0 THEN {RUN_AFTER_ERROR} ELSE {FIRST_RUN} END,
                mismatches > 0
         FROM old_workers;
         INSERT INTO workers (number, credential, id, account, name)
         SELECT number, -(id IN ('', 'embedded')), id, number, name FROM old_workers;
         INSERT INTO contributions (job, worker, rejected, mismatches)
         SELECT 1, number, rejected, mismatches FROM old_workers;
         INSERT INTO units (id, job, name, state, kind, work, sha256, bytes, stamp, holder, cause)
         SELECT id, 1, name, iif(state = 'done', 'waiting', state),
                iif(sha256 IS NULL, '', '{DEFAULT_KIND}'),
                iif(sha256 IS NULL OR state = 'removed', 0, NULL), sha256, bytes, stamp, holder, cause
         FROM old_units;
         INSERT INTO results (id, job, unit, unit_sha256, sha256, review, confirmer, released, worker,
                              device, elapsed_ms, inspected, flagged, irreducible, hits, accepted_at)
         SELECT id, 1, unit, unit_sha256, sha256, iif(review = 'checked', 'accepted', review),
                iif(review = 'confirmed', {COORDINATOR}, NULL), 1, worker,
                device, elapsed_ms, inspected, flagged, irreducible, hits, accepted_at
         FROM old_results;"
    ))?;
    connection.all(
        "SELECT id, unit_sha256, sha256, w_trace, w_norm, inspected, irreducible,
                old_results.flagged AS flagged, old_results.hits AS hits,
                polynomials.flagged AS packed, polynomials.hits AS lines
         FROM old_results JOIN polynomials ON result = id",
        [],
        |row| store_report(connection, row),
    )?;
    connection.execute_batch(
        "DROP TABLE old_workers; DROP TABLE old_units; DROP TABLE old_results; DROP TABLE polynomials",
    )
}

/// Stores the report that version 1 had taken apart. Any damage to it shows when it is exported.
fn store_report(connection: &Connection, row: &Row) -> Result<()> {
    let hits = Vec::from_iter(row.get_ref("lines")?.as_str()?.lines());
    let report = json!({
        "version": 1,
        "unit_sha256": row.get::<_, Checksum>("unit_sha256")?,
        "field": {"w_trace": row.get::<_, i64>("w_trace")?, "w_norm": row.get::<_, i64>("w_norm")?},
        "counts": counts(row)?,
        "flagged": unpack(row.get_ref("packed")?.as_blob()?),
        "hits": hits,
        "sha256": row.get::<_, Checksum>("sha256")?,
    });
    let first_hits = hits[..hits.len().min(LISTED)].join("\n");
    let values = params![row.get::<_, i64>("id")?, first_hits, compress(&report.to_string())];
    connection.run("INSERT INTO reports VALUES (?, ?, ?)", values).map(drop)
}

/// Reads flagged polynomials of 11 numbers each. A number is stored as its difference from the same
/// number of the polynomial before, modulo 2³², as a zigzag LEB128 integer.
fn unpack(bytes: &[u8]) -> Vec<[i32; 11]> {
    const MORE: u8 = 0x80;
    let (mut polynomials, mut numbers) = (Vec::new(), [0i32; 11]);
    let columns = (0..numbers.len()).cycle();
    for (groups, column) in bytes.split_inclusive(|&byte| byte < MORE).zip(columns) {
        let code = groups.iter().rfold(0u32, |code, group| code << 7 | u32::from(group & !MORE));
        let step = (code >> 1).cast_signed() ^ -(code & 1).cast_signed();
        numbers[column] = numbers[column].wrapping_add(step);
        if column + 1 == numbers.len() {
            polynomials.push(numbers);
        }
    }
    polynomials
}

#[cfg(test)]
mod tests {
    #[test]
    fn packed_polynomials_are_read() {
        let first = [0, 1, -1, 63, -64, 64, 300, 0, 0, 0, 1];
        let bytes =
            [0, 2, 1, 126, 127, 128, 1, 216, 4, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        assert_eq!(super::unpack(&bytes), [first, first]);
    }
}

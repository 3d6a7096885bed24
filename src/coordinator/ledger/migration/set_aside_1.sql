-- Renames the tables of version 1, and shows them in the shape of version 2. All that version 1
-- holds becomes one job, whose folder is not known. Each worker gets an account of its own.

DROP TABLE tally;
DROP TABLE totals;
ALTER TABLE workers RENAME TO old_1_workers;
ALTER TABLE units RENAME TO old_1_units;
ALTER TABLE results RENAME TO old_1_results;
ALTER TABLE polynomials RENAME TO old_1_polynomials;

CREATE VIEW old_jobs AS SELECT 1 AS id, NULL AS folder, NULL AS identity, 1 AS turn;

CREATE VIEW old_accounts AS
SELECT number AS id, NULL AS name, NULL AS token, mismatches > 0 AS erred, 0 AS banned,
       iif(id IN ('', 'embedded'), -(1 << 60), iif(mismatches > 0, 100, 10)) AS owed
FROM old_1_workers;

CREATE VIEW old_workers AS
SELECT number, -(id IN ('', 'embedded')) AS credential, id, number AS account, name,
       NULL AS version, NULL AS devices
FROM old_1_workers;

CREATE VIEW old_contributions AS
SELECT 1 AS job, number AS worker, rejected, mismatches FROM old_1_workers;

CREATE VIEW old_units AS
SELECT id, 1 AS job, name, state, iif(sha256 IS NULL, '', 'getdecics') AS kind, '' AS heading,
       iif(sha256 IS NULL OR state = 'removed', 0, NULL) AS work, sha256, bytes, stamp, holder, cause
FROM old_1_units;

CREATE VIEW old_results AS
SELECT id, 1 AS job, unit, unit_sha256, sha256, iif(review = 'checked', 'accepted', review) AS review,
       iif(review = 'confirmed', 0, NULL) AS confirmer, NULL AS own_device, 1 AS released, worker,
       device, elapsed_ms, inspected, flagged, irreducible, hits, accepted_at
FROM old_1_results;

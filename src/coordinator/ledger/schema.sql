-- Version 1 of the ledger. A result is never deleted.

CREATE TABLE workers (
    number      INTEGER PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,       -- '' is the coordinator itself
    name        TEXT NOT NULL,
    rejected    INTEGER NOT NULL DEFAULT 0,
    mismatches  INTEGER NOT NULL DEFAULT 0,
    -- Sums over its standing results, kept by the triggers below.
    results     INTEGER NOT NULL DEFAULT 0,
    inspected   INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE units (
    id     INTEGER PRIMARY KEY,
    name   TEXT NOT NULL UNIQUE,
    state  TEXT NOT NULL,                   -- waiting, leased, done, refused or removed
    sha256 BLOB,                            -- NULL if the file is no unit
    bytes  INTEGER,
    stamp  INTEGER,                         -- NULL makes the next scan read the file
    holder INTEGER,                         -- a worker's number, while leased
    result INTEGER,                         -- while done
    cause  TEXT                             -- while refused
);
CREATE INDEX waiting_units ON units (id) WHERE state = 'waiting';
CREATE INDEX leased_units ON units (holder) WHERE state = 'leased';
CREATE INDEX refused_units ON units (name) WHERE state = 'refused';

CREATE TABLE results (
    id          INTEGER PRIMARY KEY,
    unit        INTEGER NOT NULL,
    unit_sha256 BLOB NOT NULL,
    sha256      BLOB NOT NULL,
    review      TEXT NOT NULL,              -- checked, due, confirmed or withdrawn
    worker      INTEGER NOT NULL,
    device      TEXT NOT NULL,
    elapsed_ms  INTEGER NOT NULL,
    inspected   INTEGER NOT NULL,
    flagged     INTEGER NOT NULL,
    irreducible INTEGER NOT NULL,
    hits        INTEGER NOT NULL,
    accepted_at INTEGER NOT NULL DEFAULT (unixepoch())  -- for people; nothing depends on it
);
-- This is what makes it impossible to count a unit twice.
CREATE UNIQUE INDEX one_result_a_unit ON results (unit, unit_sha256) WHERE review != 'withdrawn';
CREATE INDEX due_results ON results (id) WHERE review = 'due';
CREATE INDEX results_with_hits ON results (id) WHERE hits > 0;

-- Apart from `results`, so that those can be read without their bulk.
CREATE TABLE polynomials (
    result  INTEGER PRIMARY KEY,
    w_trace INTEGER NOT NULL,
    w_norm  INTEGER NOT NULL,
    hits    TEXT NOT NULL,                  -- a line each
    flagged BLOB NOT NULL                   -- see packing.rs
);

CREATE VIEW standing AS SELECT * FROM results WHERE review != 'withdrawn';

CREATE VIEW recomputable AS
    SELECT results.id, worker, name, unit_sha256
    FROM results INDEXED BY due_results CROSS JOIN units ON units.id = unit
    WHERE review = 'due' AND units.result = results.id;

-- How many units are in each state, and how many results in each review.
CREATE TABLE tally (kind TEXT PRIMARY KEY, count INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
INSERT INTO tally (kind) VALUES
    ('waiting'), ('leased'), ('done'), ('refused'), ('removed'),
    ('checked'), ('due'), ('confirmed'), ('withdrawn');

-- One row: the sums over the units that are done.
CREATE TABLE totals (inspected INTEGER, flagged INTEGER, irreducible INTEGER, hits INTEGER);
INSERT INTO totals VALUES (0, 0, 0, 0);

CREATE TRIGGER unit_added AFTER INSERT ON units BEGIN
    UPDATE tally SET count = count + 1 WHERE kind = new.state;
END;

CREATE TRIGGER unit_moved AFTER UPDATE OF state ON units BEGIN
    UPDATE tally SET count = count - 1 WHERE kind = old.state;
    UPDATE tally SET count = count + 1 WHERE kind = new.state;
END;

CREATE TRIGGER unit_settled AFTER UPDATE OF result ON units
WHEN new.result IS NOT old.result BEGIN
    UPDATE totals SET
        inspected = totals.inspected - results.inspected,
        flagged = totals.flagged - results.flagged,
        irreducible = totals.irreducible - results.irreducible,
        hits = totals.hits - results.hits
    FROM results WHERE results.id = old.result;
    UPDATE totals SET
        inspected = totals.inspected + results.inspected,
        flagged = totals.flagged + results.flagged,
        irreducible = totals.irreducible + results.irreducible,
        hits = totals.hits + results.hits
    FROM results WHERE results.id = new.result;
END;

CREATE TRIGGER result_added AFTER INSERT ON results BEGIN
    UPDATE tally SET count = count + 1 WHERE kind = new.review;
    UPDATE workers SET results = results + 1, inspected = inspected + new.inspected
    WHERE number = new.worker;
    UPDATE units SET state = 'done', result = new.id, holder = NULL, cause = NULL
    WHERE id = new.unit AND sha256 = new.unit_sha256 AND state != 'removed';
END;

CREATE TRIGGER result_reviewed AFTER UPDATE OF review ON results BEGIN
    UPDATE tally SET count = count - 1 WHERE kind = old.review;
    UPDATE tally SET count = count + 1 WHERE kind = new.review;
END;

CREATE TRIGGER result_withdrawn AFTER UPDATE OF review ON results
WHEN new.review = 'withdrawn' AND old.review != 'withdrawn' BEGIN
    UPDATE workers SET results = results - 1, inspected = inspected - old.inspected
    WHERE number = old.worker;
    UPDATE units SET state = 'waiting', result = NULL WHERE id = old.unit AND result = old.id;
END;

PRAGMA user_version = 1;

-- Version 2 of the ledger. A result is never deleted.

CREATE TABLE jobs (
    id          INTEGER PRIMARY KEY,
    folder      TEXT,                       -- NULL if version 1 did not record it
    identity    INTEGER,                    -- of the folder itself, if its file system gives one
    turn        INTEGER NOT NULL,           -- the highest is the latest job
    -- The triggers below keep these sums. The four counts are of the units in the folder.
    confirmed   INTEGER NOT NULL DEFAULT 0,
    inspected   INTEGER NOT NULL DEFAULT 0,
    flagged     INTEGER NOT NULL DEFAULT 0,
    irreducible INTEGER NOT NULL DEFAULT 0,
    hits        INTEGER NOT NULL DEFAULT 0
);

-- Whoever is trusted or not: all the holders of an issued token, or else one worker.
CREATE TABLE accounts (
    id      INTEGER PRIMARY KEY,
    name    TEXT UNIQUE,                    -- of its issued token
    token   BLOB UNIQUE,                    -- that token's SHA-256; NULL once it is revoked
    owed    INTEGER NOT NULL,               -- confirmations still needed; trusted from 0 down
    erred   INTEGER NOT NULL DEFAULT 0,
    banned  INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE workers (
    number     INTEGER PRIMARY KEY,
    credential INTEGER NOT NULL,            -- -1 this process, 0 the shared token, or an account
    id         TEXT NOT NULL,               -- '' is the coordinator itself
    account    INTEGER NOT NULL,
    name       TEXT NOT NULL,
    version    TEXT,
    devices    TEXT,
    UNIQUE (credential, id)
);
CREATE INDEX workers_by_account ON workers (account);

-- What a worker has done for a job. The last two columns are sums over its standing results.
CREATE TABLE contributions (
    job        INTEGER NOT NULL,
    worker     INTEGER NOT NULL,
    rejected   INTEGER NOT NULL DEFAULT 0,
    mismatches INTEGER NOT NULL DEFAULT 0,
    results    INTEGER NOT NULL DEFAULT 0,
    inspected  INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (job, worker)
) WITHOUT ROWID;

CREATE TABLE units (
    id      INTEGER PRIMARY KEY,
    job     INTEGER NOT NULL,
    name    TEXT NOT NULL,
    state   TEXT NOT NULL,                  -- waiting, leased, unchecked, done, refused or removed
    kind    TEXT NOT NULL,                  -- '' if the file is no unit
    heading TEXT NOT NULL DEFAULT '',       -- the group in which progress counts it
    work    REAL,                           -- its estimated work; NULL until that is known
    sha256  BLOB,                           -- NULL if the file is no unit
    bytes   INTEGER,
    stamp   INTEGER,                        -- NULL makes the next scan read the file
    holder  INTEGER,                        -- the number of the worker that has its lease
    result  INTEGER,                        -- while unchecked or done
    cause   TEXT,                           -- why it was last refused
    lot     INTEGER NOT NULL DEFAULT (random() >> 32),  -- a secret order, in which checks are made
    UNIQUE (job, name)
);
CREATE INDEX waiting_units ON units (job, kind, id) WHERE state = 'waiting';
CREATE INDEX unchecked_units ON units (job, lot) WHERE state = 'unchecked';
CREATE INDEX refused_units ON units (job, name) WHERE state = 'refused';
CREATE INDEX removed_units ON units (job, name) WHERE state = 'removed';
CREATE INDEX held_units ON units (holder) WHERE holder NOT NULL;
CREATE INDEX unestimated_units ON units (job) WHERE work IS NULL;

-- The workers that could not search a unit, and are not offered it again.
CREATE TABLE refusals (unit INTEGER, worker INTEGER, PRIMARY KEY (unit, worker)) WITHOUT ROWID;

CREATE TABLE results (
    id          INTEGER PRIMARY KEY,
    job         INTEGER NOT NULL,
    unit        INTEGER NOT NULL,
    unit_sha256 BLOB NOT NULL,
    sha256      BLOB NOT NULL,
    review      TEXT NOT NULL,              -- trust.rs explains the six values
    confirmer   INTEGER,                    -- a worker's number, or 0 for the coordinator
    own_device  TEXT,                       -- on which the coordinator computed it
    released    INTEGER NOT NULL,           -- whether it could ever be exported
    worker      INTEGER NOT NULL,
    device      TEXT NOT NULL,
    elapsed_ms  INTEGER NOT NULL,
    inspected   INTEGER NOT NULL,
    flagged     INTEGER NOT NULL,
    irreducible INTEGER NOT NULL,
    hits        INTEGER NOT NULL,
    accepted_at INTEGER NOT NULL DEFAULT (unixepoch()),
    unchecked   INTEGER AS (review IN ('probation', 'due', 'disputed'))
);
-- This index makes it impossible to count a unit twice.
CREATE UNIQUE INDEX one_result_a_unit ON results (unit, unit_sha256) WHERE review != 'withdrawn';
CREATE INDEX withdrawn_results ON results (unit) WHERE review = 'withdrawn';
CREATE INDEX disputed_results ON results (job) WHERE review = 'disputed';
CREATE INDEX results_by_worker ON results (worker, review, flagged > 0);
CREATE INDEX results_by_confirmer ON results (confirmer) WHERE confirmer NOT NULL;
CREATE INDEX results_with_hits ON results (job, id) WHERE hits > 0;

-- These are kept apart, so that `results` can be read without their bulk.
CREATE TABLE reports (
    result     INTEGER PRIMARY KEY,
    first_hits TEXT NOT NULL,               -- a line each, for the status
    report     BLOB NOT NULL                -- JSON, compressed with zlib
);

-- What other computations of a result's unit gave.
CREATE TABLE checks (
    result INTEGER,
    worker INTEGER,
    sha256 BLOB,
    device TEXT NOT NULL,
    PRIMARY KEY (result, worker, sha256)
) WITHOUT ROWID;
CREATE INDEX checks_by_worker ON checks (worker);

-- The wrong results that have been counted as mismatches, so that none counts twice.
CREATE TABLE mismatches (
    worker INTEGER,
    unit   INTEGER,
    sha256 BLOB,
    PRIMARY KEY (worker, unit, sha256)
) WITHOUT ROWID;

CREATE VIEW standing AS SELECT * FROM results WHERE review != 'withdrawn';

-- Sums over the units, so that the status never reads them all.
CREATE TABLE tally (
    job       INTEGER,
    kind      TEXT,
    heading   TEXT,
    state     TEXT,
    count     INTEGER NOT NULL,
    estimated INTEGER NOT NULL,             -- how many of them `work` covers
    work      REAL NOT NULL,
    PRIMARY KEY (job, kind, heading, state)
) WITHOUT ROWID;

CREATE TRIGGER unit_added AFTER INSERT ON units BEGIN
    INSERT INTO tally
    VALUES (new.job, new.kind, new.heading, new.state, 1, new.work NOT NULL, ifnull(new.work, 0))
    ON CONFLICT DO UPDATE SET
        count = count + 1, estimated = estimated + excluded.estimated, work = work + excluded.work;
END;

CREATE TRIGGER unit_changed AFTER UPDATE OF state, kind, heading, work ON units BEGIN
    -- The sum starts afresh with each empty row, so that rounding errors do not pile up.
    UPDATE tally SET
        count = count - 1,
        estimated = estimated - (old.work NOT NULL),
        work = iif(count = 1, 0, max(0, work - ifnull(old.work, 0)))
    WHERE (job, kind, heading, state) = (old.job, old.kind, old.heading, old.state);
    INSERT INTO tally
    VALUES (new.job, new.kind, new.heading, new.state, 1, new.work NOT NULL, ifnull(new.work, 0))
    ON CONFLICT DO UPDATE SET
        count = count + 1, estimated = estimated + excluded.estimated, work = work + excluded.work;
END;

CREATE TRIGGER unit_lost_result AFTER UPDATE OF result ON units WHEN old.result NOT NULL BEGIN
    UPDATE jobs SET (inspected, flagged, irreducible, hits) = (
        SELECT jobs.inspected - inspected, jobs.flagged - flagged,
               jobs.irreducible - irreducible, jobs.hits - hits
        FROM results WHERE id = old.result)
    WHERE id = old.job;
END;

CREATE TRIGGER unit_got_result AFTER UPDATE OF result ON units WHEN new.result NOT NULL BEGIN
    UPDATE jobs SET (inspected, flagged, irreducible, hits) = (
        SELECT jobs.inspected + inspected, jobs.flagged + flagged,
               jobs.irreducible + irreducible, jobs.hits + hits
        FROM results WHERE id = new.result)
    WHERE id = new.job;
END;

CREATE TRIGGER result_added AFTER INSERT ON results WHEN new.review != 'withdrawn' BEGIN
    UPDATE jobs SET confirmed = confirmed + 1 WHERE id = new.job AND new.review = 'confirmed';
    UPDATE contributions SET results = results + 1, inspected = inspected + new.inspected
    WHERE job = new.job AND worker = new.worker;
    UPDATE units
    SET state = iif(new.unchecked, 'unchecked', 'done'), result = new.id, holder = NULL, cause = NULL
    WHERE id = new.unit AND sha256 = new.unit_sha256 AND state != 'removed';
END;

CREATE TRIGGER result_reviewed AFTER UPDATE OF review ON results
WHEN new.review != 'withdrawn' BEGIN
    UPDATE jobs SET confirmed = confirmed + (new.review = 'confirmed') - (old.review = 'confirmed')
    WHERE id = new.job;
    UPDATE results SET released = 1 WHERE id = new.id AND NOT released AND NOT new.unchecked;
    UPDATE units
    SET state = iif(new.unchecked, 'unchecked', 'done'), holder = iif(new.unchecked, holder, NULL)
    WHERE id = new.unit AND result = new.id;
END;

CREATE TRIGGER result_withdrawn AFTER UPDATE OF review ON results
WHEN new.review = 'withdrawn' AND old.review != 'withdrawn' BEGIN
    UPDATE jobs SET confirmed = confirmed - 1 WHERE id = old.job AND old.review = 'confirmed';
    UPDATE contributions SET results = results - 1, inspected = inspected - old.inspected
    WHERE job = old.job AND worker = old.worker;
    -- A worker that was checking the result goes on with the unit.
    UPDATE units SET state = iif(holder IS NULL, 'waiting', 'leased'), result = NULL
    WHERE id = old.unit AND result = old.id;
END;

PRAGMA user_version = 2;

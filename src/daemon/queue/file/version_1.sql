BEGIN;
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    -- JSON: the task, its kind, and its package's small parts or its ending.
    record BLOB NOT NULL,
    unit BLOB,
    -- The first part of the package's bytes.
    result BLOB,
    -- The checksum of `record`, `unit` and the whole result.
    sha256 BLOB NOT NULL
);
CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = 1;
COMMIT;

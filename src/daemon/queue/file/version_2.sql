BEGIN;
-- What follows `tasks.result`, in the order of `number`.
CREATE TABLE result_parts (number INTEGER PRIMARY KEY, task INTEGER NOT NULL, bytes BLOB NOT NULL);
-- The devices that erred, for each source that has yet to hear of them.
CREATE TABLE distrusted (source TEXT, label TEXT, PRIMARY KEY (source, label)) WITHOUT ROWID;
-- The latest deliveries to sources that cannot have a result computed again.
CREATE TABLE delivered (
    number INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    devices TEXT NOT NULL
);
PRAGMA user_version = 2;
COMMIT;

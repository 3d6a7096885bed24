-- Renames the tables of version 2 that version 3 changes, or whose sums it works out again.

DROP TABLE tally;
ALTER TABLE jobs RENAME TO old_jobs;
ALTER TABLE accounts RENAME TO old_accounts;
ALTER TABLE workers RENAME TO old_workers;
ALTER TABLE contributions RENAME TO old_contributions;
ALTER TABLE units RENAME TO old_units;
ALTER TABLE results RENAME TO old_results;

-- Format 1 of the store, for SQLite and PostgreSQL alike. A later format adds a file, and leaves this one as it is.

-- Its one row counts the changes to organisations and tokens.
CREATE TABLE sqlcordon_store (version bigint NOT NULL);
INSERT INTO sqlcordon_store VALUES (0);

-- The latest of those changes, from which each host learns what to read again.
CREATE TABLE sqlcordon_changes (version bigint NOT NULL PRIMARY KEY, org text NOT NULL);

CREATE TABLE sqlcordon_orgs (
  name text COLLATE "C" NOT NULL PRIMARY KEY,
  settings text NOT NULL -- JSON, with the keys of [orgs.NAME] but tokens
);

CREATE TABLE sqlcordon_tokens (
  digest text NOT NULL PRIMARY KEY,
  org text NOT NULL,
  settings text NOT NULL -- JSON, with the keys of a token in the config file
);
CREATE INDEX sqlcordon_tokens_by_org ON sqlcordon_tokens (org);

CREATE TABLE sqlcordon_usage (
  org text NOT NULL,
  per text NOT NULL, -- hour, day or month
  start bigint NOT NULL, -- of the latest such period with a call, in Unix seconds
  calls bigint NOT NULL,
  run_us bigint NOT NULL,
  fuel bigint NOT NULL,
  PRIMARY KEY (org, per)
);

-- The last batch of usage from each process, so that one that is sent again is not added again.
CREATE TABLE sqlcordon_hosts (id text NOT NULL PRIMARY KEY, batch bigint NOT NULL, seen bigint NOT NULL);

-- Format 1 of the audit store. A later format adds a migration, and leaves this file as it is.
CREATE TABLE guardrail_audit (
  audit_id TEXT NOT NULL PRIMARY KEY,
  time TEXT NOT NULL, -- UTC, ISO 8601, with milliseconds
  org TEXT NOT NULL,
  surface TEXT NOT NULL,
  tool TEXT NOT NULL,
  datasource TEXT,
  sql TEXT,
  outcome TEXT NOT NULL, -- ok, started, or the kind of the refusal
  limit_hit TEXT,
  reason TEXT,
  verdicts TEXT NOT NULL, -- JSON
  applied TEXT NOT NULL, -- JSON
  limits TEXT NOT NULL, -- JSON
  row_count INTEGER,
  elapsed_ms REAL,
  fuel INTEGER,
  engine_error TEXT
);
CREATE INDEX guardrail_audit_by_time ON guardrail_audit (time);
CREATE INDEX guardrail_audit_by_org ON guardrail_audit (org, time);

-- Takes the audit trail in PostgreSQL to the current format, step by step. The format is in the table's comment.
DO $$
BEGIN
  -- Hosts that start together would race to create it.
  PERFORM pg_advisory_xact_lock(hashtext('guardrail_audit'));
  IF to_regclass('guardrail_audit') IS NULL THEN
    CREATE TABLE guardrail_audit (
      audit_id text PRIMARY KEY,
      time timestamptz NOT NULL,
      org text NOT NULL,
      surface text NOT NULL,
      tool text NOT NULL,
      datasource text,
      sql text,
      outcome text NOT NULL,
      limit_hit text,
      reason text,
      verdicts jsonb,
      applied jsonb,
      limits jsonb,
      row_count bigint,
      elapsed_ms double precision,
      fuel bigint,
      engine_error text
    );
    CREATE INDEX guardrail_audit_by_time ON guardrail_audit (time);
    CREATE INDEX guardrail_audit_by_org ON guardrail_audit (org, time);
    COMMENT ON TABLE guardrail_audit IS 'sqlcordon audit format 1';
  END IF;
  IF obj_description('guardrail_audit'::regclass, 'pg_class') = 'sqlcordon audit format 1' THEN
    ALTER TABLE guardrail_audit ADD COLUMN params jsonb DEFAULT '[]';
    COMMENT ON TABLE guardrail_audit IS 'sqlcordon audit format 2';
  END IF;
  IF obj_description('guardrail_audit'::regclass, 'pg_class') = 'sqlcordon audit format 2' THEN
    ALTER TABLE guardrail_audit ADD COLUMN "user" text, ADD COLUMN role text, ADD COLUMN token_name text,
      ADD COLUMN tags jsonb DEFAULT '{}', ADD COLUMN run_ms double precision, ADD COLUMN executed_sql text;
    COMMENT ON TABLE guardrail_audit IS 'sqlcordon audit format 3';
  END IF;
  IF obj_description('guardrail_audit'::regclass, 'pg_class') IS DISTINCT FROM 'sqlcordon audit format 3' THEN
    RAISE 'the table guardrail_audit is not in format 3; a newer sqlcordon may have written it';
  END IF;
END $$

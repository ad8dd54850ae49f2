-- From format 2 to format 3.
ALTER TABLE guardrail_audit ADD COLUMN user TEXT;
ALTER TABLE guardrail_audit ADD COLUMN role TEXT;
ALTER TABLE guardrail_audit ADD COLUMN token_name TEXT;
ALTER TABLE guardrail_audit ADD COLUMN tags TEXT NOT NULL DEFAULT '{}';
ALTER TABLE guardrail_audit ADD COLUMN run_ms REAL;
ALTER TABLE guardrail_audit ADD COLUMN executed_sql TEXT;

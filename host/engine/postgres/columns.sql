SELECT n.nspname, c.relname, c.relkind IN ('v', 'm'), t.description,
  a.attname, format_type(a.atttypid, a.atttypmod), a.attnotnull, d.description,
  a.attnum = ANY (k.conkey), NOT has_column_privilege(c.oid, a.attnum, 'SELECT'),
  CASE WHEN a.atthasdef THEN to_jsonb(a) ->> 'attgenerated' = 'v' END, nullif(nullif(a.attcollation, 0), 100)::text,
  NOT (has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT'))
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
LEFT JOIN pg_catalog.pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
LEFT JOIN pg_catalog.pg_description t ON (t.objoid, t.classoid, t.objsubid) = (c.oid, c.tableoid, 0)
LEFT JOIN pg_catalog.pg_description d ON (d.objoid, d.classoid, d.objsubid) = (c.oid, c.tableoid, a.attnum)
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND n.nspname !~ '^(pg_|information_schema$)'
  AND has_any_column_privilege(c.oid, 'SELECT')
ORDER BY 1, 2, a.attnum

SELECT n.nspname, c.relname, d.kind, d.attname, d.text
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN (
  SELECT adrelid, 'default', attname, pg_get_expr(adbin, adrelid), 0
  FROM pg_catalog.pg_attrdef JOIN pg_catalog.pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
  WHERE attgenerated = ''
  UNION ALL
  SELECT attrelid, 'label', attname, enumlabel::text, enumsortorder
  FROM pg_catalog.pg_attribute
  JOIN pg_catalog.pg_type t ON t.oid = atttypid
  JOIN pg_catalog.pg_enum ON enumtypid IN (t.oid, t.typelem, t.typbasetype)
  UNION ALL
  SELECT conrelid, 'check', NULL, pg_get_expr(conbin, conrelid, true), 0 FROM pg_catalog.pg_constraint WHERE contype = 'c'
  UNION ALL
  SELECT partrelid, 'partitioned_by', NULL, pg_get_partkeydef(partrelid), 0 FROM pg_catalog.pg_partitioned_table
) d (relid, kind, attname, text, place) ON d.relid = c.oid
WHERE n.nspname !~ '^(pg_|information_schema$)' AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
ORDER BY d.place, d.text

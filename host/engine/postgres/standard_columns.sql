SELECT c.table_schema::text, c.table_name::text, t.table_type = 'VIEW', NULL::text,
  c.column_name::text, c.data_type::text, c.is_nullable = 'NO'
FROM information_schema.columns c
JOIN information_schema.tables t ON t.table_schema = c.table_schema AND t.table_name = c.table_name
WHERE c.table_schema !~ '^(pg_|information_schema$|crdb_internal$)'
ORDER BY 1, 2, c.ordinal_position

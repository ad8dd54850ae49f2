SELECT schema_name, table_name, 'default', column_name, column_default
FROM duckdb_columns() c
WHERE NOT internal AND column_default IS NOT NULL AND database_name = current_database()
  AND NOT EXISTS (FROM duckdb_tables() t WHERE t.table_oid = c.table_oid AND contains(t.sql, 'GENERATED ALWAYS'))
UNION ALL
SELECT schema_name, table_name, 'check', NULL, expression FROM duckdb_constraints() WHERE constraint_type = 'CHECK'
UNION ALL
SELECT schema_name, table_name, 'rows', NULL, estimated_size::VARCHAR FROM duckdb_tables()

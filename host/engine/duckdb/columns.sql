SELECT c.schema_name, c.table_name, t.table_oid IS NULL, coalesce(t.comment, v.comment),
  c.column_name, c.data_type, NOT c.is_nullable, c.comment, list_contains(k.constraint_column_names, c.column_name),
  false, c.column_default IS NOT NULL AND contains(t.sql, 'GENERATED ALWAYS'), NULL,
  CASE WHEN c.column_index = 1 THEN v.sql END
FROM duckdb_columns() c
LEFT JOIN duckdb_tables() t USING (table_oid)
LEFT JOIN duckdb_views() v ON v.view_oid = c.table_oid
LEFT JOIN duckdb_constraints() k ON k.table_oid = c.table_oid AND k.constraint_type = 'PRIMARY KEY'
WHERE NOT c.internal AND c.database_name = current_database()
ORDER BY 1, 2, c.column_index

SELECT schema_name, table_name, generate_subscripts(constraint_column_names, 1), unnest(constraint_column_names),
  if(schema_name = 'main', referenced_table, schema_name || '.' || referenced_table), unnest(referenced_column_names)
FROM duckdb_constraints()
WHERE constraint_type = 'FOREIGN KEY' AND database_name = current_database()

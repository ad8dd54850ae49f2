SELECT c.table_schema, c.table_name, t.table_type LIKE '%VIEW', t.comment,
  c.column_name, c.data_type, c.is_nullable = 'NO', c.comment, FALSE
FROM information_schema.columns c
JOIN information_schema.tables t ON t.table_schema = c.table_schema AND t.table_name = c.table_name
WHERE c.table_schema <> 'INFORMATION_SCHEMA'
ORDER BY 1, 2, c.ordinal_position

SELECT c.table_schema, c.table_name, t.table_type LIKE '%VIEW', COALESCE(JSON_VALUE(o.option_value), TRIM(o.option_value, '"')),
  c.column_name, c.data_type, c.is_nullable = 'NO', p.description, FALSE, c.is_hidden = 'YES'
FROM INFORMATION_SCHEMA.COLUMNS c
JOIN INFORMATION_SCHEMA.TABLES t ON t.table_name = c.table_name
LEFT JOIN INFORMATION_SCHEMA.COLUMN_FIELD_PATHS p ON p.table_name = c.table_name AND p.field_path = c.column_name
LEFT JOIN INFORMATION_SCHEMA.TABLE_OPTIONS o ON o.table_name = c.table_name AND o.option_name = 'description'
ORDER BY 2, c.ordinal_position NULLS LAST

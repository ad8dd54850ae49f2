SELECT c.table_schema, c.table_name, t.table_type = 'VIEW', IF(t.table_type = 'VIEW', '', t.table_comment),
  c.column_name, c.column_type, c.is_nullable = 'NO', c.column_comment, c.column_key = 'PRI',
  c.extra LIKE '%INVISIBLE%', c.extra LIKE '%VIRTUAL%', NULL, c.privileges NOT LIKE '%select%'
FROM information_schema.columns c
JOIN information_schema.tables t
  ON t.table_schema = c.table_schema AND CAST(t.table_name AS BINARY) = CAST(c.table_name AS BINARY)
WHERE c.table_schema = DATABASE() OR c.table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
ORDER BY CAST(c.table_schema AS BINARY), CAST(c.table_name AS BINARY), c.ordinal_position

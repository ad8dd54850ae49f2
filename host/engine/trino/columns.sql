SELECT c.table_schem, c.table_name, t.table_type = 'VIEW', t.remarks,
  c.column_name, c.type_name, c.is_nullable = 'NO', c.remarks, false
FROM system.jdbc.columns c
JOIN system.jdbc.tables t ON (t.table_cat, t.table_schem, t.table_name) = (c.table_cat, c.table_schem, c.table_name)
WHERE c.table_cat = current_catalog AND c.table_schem = coalesce(current_schema, c.table_schem)
  AND t.table_cat = current_catalog AND t.table_schem = coalesce(current_schema, t.table_schem)
  AND c.table_schem <> 'information_schema'
ORDER BY 1, 2, c.ordinal_position

SELECT table_schema, table_name, 'default', column_name, CAST(column_default AS CHAR)
FROM information_schema.columns
WHERE column_default <> 'NULL' AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
UNION ALL
SELECT table_schema, table_name, 'rows', NULL, CAST(table_rows AS CHAR)
FROM information_schema.tables
WHERE table_rows > 0 AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')

SELECT SCHEMA_NAME(o.schema_id), o.name, IIF(o.type = 'V', 1, 0), CAST(p.value AS nvarchar(4000)),
  c.name, TYPE_NAME(c.user_type_id), IIF(c.is_nullable = 0, 1, 0), CAST(q.value AS nvarchar(4000)),
  IIF(k.column_id IS NULL, 0, 1), 0, 0, NULL,
  IIF(HAS_PERMS_BY_NAME(QUOTENAME(SCHEMA_NAME(o.schema_id)) + '.' + QUOTENAME(o.name), 'OBJECT', 'SELECT', c.name, 'COLUMN') = 0, 1, 0)
FROM sys.objects o
JOIN sys.columns c ON c.object_id = o.object_id
LEFT JOIN sys.extended_properties p
  ON p.class = 1 AND p.major_id = o.object_id AND p.minor_id = 0 AND p.name = 'MS_Description'
LEFT JOIN sys.extended_properties q
  ON q.class = 1 AND q.major_id = o.object_id AND q.minor_id = c.column_id AND q.name = 'MS_Description'
LEFT JOIN sys.indexes i ON i.object_id = o.object_id AND i.is_primary_key = 1
LEFT JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id AND k.column_id = c.column_id
WHERE o.type IN ('U', 'V', 'ET') AND o.is_ms_shipped = 0
  AND ISNULL(COLUMNPROPERTY(c.object_id, c.name, 'IsHidden'), 0) = 0
ORDER BY 1, 2, c.column_id

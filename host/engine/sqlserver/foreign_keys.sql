SELECT OBJECT_SCHEMA_NAME(parent_object_id), OBJECT_NAME(parent_object_id), constraint_column_id,
  COL_NAME(parent_object_id, parent_column_id),
  CONCAT(NULLIF(OBJECT_SCHEMA_NAME(referenced_object_id), SCHEMA_NAME()) + '.', OBJECT_NAME(referenced_object_id)),
  COL_NAME(referenced_object_id, referenced_column_id)
FROM sys.foreign_key_columns
ORDER BY constraint_object_id, constraint_column_id

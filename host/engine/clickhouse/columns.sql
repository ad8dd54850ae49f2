SELECT database, table,
  (database, table) IN (SELECT database, name FROM system.tables WHERE engine LIKE '%View'), '',
  name, type, type NOT LIKE '%Nullable%', comment, is_in_primary_key,
  default_kind IN ('MATERIALIZED', 'ALIAS', 'EPHEMERAL'), default_kind = 'ALIAS'
FROM system.columns
WHERE database = currentDatabase() OR lower(database) NOT IN ('system', 'information_schema')

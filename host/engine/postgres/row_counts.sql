SELECT n.nspname, c.relname, 'rows', NULL, sum(leaf.reltuples::int8)::text
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_catalog.pg_partition_tree(c.oid) tree ON tree.isleaf
JOIN pg_catalog.pg_class leaf ON leaf.oid = coalesce(tree.relid, c.oid) AND leaf.reltuples > 0
WHERE c.relkind IN ('r', 'p', 'm') AND NOT c.relrowsecurity
GROUP BY 1, 2

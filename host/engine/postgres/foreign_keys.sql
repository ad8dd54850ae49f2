SELECT n.nspname, c.relname, u.place, a.attname, k.confrelid::regclass::text, b.attname
FROM pg_catalog.pg_constraint k
JOIN pg_catalog.pg_class c ON c.oid = k.conrelid
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
CROSS JOIN unnest(k.conkey, k.confkey) WITH ORDINALITY u (own, other, place)
JOIN pg_catalog.pg_attribute a ON (a.attrelid, a.attnum) = (k.conrelid, u.own)
JOIN pg_catalog.pg_attribute b ON (b.attrelid, b.attnum) = (k.confrelid, u.other)
WHERE k.contype = 'f' AND coalesce(to_jsonb(k) ->> 'conparentid', '0') = '0'
ORDER BY k.oid, u.place

-- MariaDB has the table's name in both views, since a constraint's name is unique only in its table.
SELECT constraint_schema, table_name, 'check', NULL, check_clause
FROM information_schema.check_constraints NATURAL JOIN information_schema.table_constraints
WHERE constraint_type = 'CHECK'

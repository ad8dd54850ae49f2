-- settings: {"rows": 3}
-- schema:
CREATE TABLE orders (id INTEGER);

-- tier: warn
-- expect: warn
SELECT id FROM orders;

-- tier: recommend
-- expect: recommend
-- rewritten: SELECT id FROM orders LIMIT 3
SELECT id FROM orders;

-- tier: enforce
-- expect: rewrite
-- rewritten: SELECT id FROM orders LIMIT 3
SELECT id FROM orders;

-- dialect: postgres
-- expect: pass
SELECT id FROM orders FETCH FIRST 5 ROWS ONLY;

-- settings: {"max_cost": 1000}
-- tier: enforce
-- dialect: postgres
-- schema:
CREATE TABLE orders (id integer, total numeric);

-- estimate: {"cost": 1000, "rows": 1}
-- expect: pass
SELECT total FROM orders WHERE id = 7;

-- expect: reject
EXPLAIN ANALYZE SELECT * FROM orders a, orders b;

-- estimate: {"cost": 1000.5}
-- expect: reject
SELECT sum(total) FROM orders;

-- estimate:
-- expect: reject
SELECT total FROM orders;

-- settings: {"max_cost": 1000, "allow_unknown": true}
-- expect: pass
SELECT total FROM orders;

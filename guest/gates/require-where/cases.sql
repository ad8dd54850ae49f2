-- settings: {"tables": ["orders"]}
-- schema:
CREATE TABLE orders (id INTEGER);

-- expect: warn
SELECT * FROM orders;

-- tier: enforce

-- expect: reject
WITH everything AS (SELECT * FROM orders)
SELECT * FROM everything WHERE id = 1;

-- expect: pass
SELECT * FROM orders WHERE id = 1;

-- expect: pass
WITH orders AS (SELECT 1) SELECT * FROM orders;

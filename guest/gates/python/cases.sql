-- settings: {"columns": ["email"]}
-- schema:
CREATE TABLE customers (id INTEGER, email TEXT, region TEXT, note TEXT);

-- expect: mask
SELECT id, lower(email) FROM customers;

-- expect: pass
SELECT id FROM customers;

-- tier: enforce
-- settings: {"columns": [], "required": {"customers": "id"}, "max_cost": 100}
-- estimate: {"cost": 1}
-- expect: pass
SELECT note FROM customers WHERE id IN (1, 2);

-- expect: reject
SELECT note FROM customers WHERE id = 1 OR 1 = 1;

-- estimate: {"cost": 101}
-- expect: reject
SELECT note FROM customers WHERE id = 1;

-- settings: {"columns": [], "row_filters": {"customers": "region = {region}"}}
-- attributes: {"region": "eu"}
-- expect: filter
-- filtered: customers: region = {region}
SELECT note FROM customers;

-- role: admin
-- expect: pass
SELECT note FROM customers;

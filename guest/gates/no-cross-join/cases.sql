-- tier: enforce
-- schema:
CREATE TABLE customers (id INTEGER, name TEXT, tags TEXT);
CREATE TABLE orders (id INTEGER, customer_id INTEGER, total REAL);
CREATE TABLE items (order_id INTEGER, product TEXT);

-- expect: pass
SELECT name FROM customers c JOIN orders o ON o.customer_id = c.id;

-- expect: pass
SELECT name FROM customers c, items i, orders o WHERE o.customer_id = c.id AND i.order_id = o.id;

-- expect: pass
WITH sums AS (SELECT customer_id AS id, sum(total) AS spent FROM orders GROUP BY 1)
SELECT name, spent FROM customers LEFT JOIN sums USING (id);

-- expect: pass
SELECT total / everything FROM orders CROSS JOIN (SELECT sum(total) AS everything FROM orders);

-- expect: pass
SELECT name, value FROM customers, json_each(customers.tags);

-- expect: reject
SELECT count(*) FROM customers, orders;

-- expect: reject
SELECT count(*) FROM customers JOIN orders ON 1 = 1;

-- expect: reject
SELECT count(*) FROM customers c JOIN orders o ON o.customer_id = c.id OR o.total > 0;

-- expect: reject
SELECT count(*) FROM customers c JOIN orders o ON o.customer_id = c.id CROSS JOIN items;

-- expect: reject
SELECT (SELECT count(*) FROM customers NATURAL JOIN items);

-- dialect: postgres
-- expect: pass
SELECT 1 FROM customers c JOIN (SELECT id FROM orders LIMIT 1) o ON o.id = c.id JOIN items ON order_id = o.id;

-- expect: pass
SELECT 1 FROM customers c FULL JOIN orders o ON o.id = c.id JOIN items ON order_id = coalesce(o.id, c.id);

-- expect: pass
SELECT 1 FROM customers c JOIN items ON product = ANY(c.tags) JOIN orders o ON c.id IN (o.id, o.customer_id);

-- expect: pass
SELECT 1 FROM customers c JOIN generate_series(1, 3) n ON n = c.id;

-- expect: reject
SELECT 1 FROM customers, (SELECT unnest(array_agg(id)) FROM orders) o;

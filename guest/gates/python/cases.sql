-- settings: {"columns": ["email"]}

-- expect: mask
SELECT id, lower(email) FROM customers;

-- expect: pass
SELECT id FROM customers;

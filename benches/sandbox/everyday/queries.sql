-- Each query has a line of its own, after its kind and its name. None is among those that SQLite's profile is trained on.

-- scan: filter
SELECT count(*), total(total), min(issued) FROM invoices WHERE status IN ('open', 'overdue') AND total > 300 AND coupon IS NULL
-- scan: buckets
SELECT sum(celsius < 12), sum(celsius BETWEEN 12 AND 20), sum(CASE WHEN humidity > 80 THEN 1 WHEN humidity IS NULL THEN 0.5 END) FROM readings
-- scan: a page of rows
SELECT * FROM invoices WHERE status = 'void' AND total > 2000 LIMIT 1000

-- sort: numbers
SELECT id, total FROM invoices ORDER BY total, id LIMIT 20 OFFSET 50000
-- sort: median
WITH ranked AS MATERIALIZED (SELECT celsius FROM readings ORDER BY celsius LIMIT -1) SELECT celsius FROM ranked LIMIT 1 OFFSET 80000
-- sort: text without case
SELECT length(group_concat(url ORDER BY url COLLATE NOCASE DESC)) FROM events
-- sort: several keys
SELECT count(*), max(id) FROM (SELECT id FROM invoices ORDER BY status, due DESC, total LIMIT -1 OFFSET 1)
-- sort: wide rows
SELECT sum(length(body)) FROM (SELECT body FROM posts ORDER BY title, id LIMIT -1 OFFSET 1)
-- sort: top ten
SELECT invoice, sku, quantity * price AS amount FROM lines ORDER BY amount DESC, invoice, sku LIMIT 10

-- distinct: integers
SELECT count(DISTINCT invoice * quantity % 50021) FROM lines
-- distinct: texts
SELECT count(*) FROM (SELECT DISTINCT visitor, kind FROM events)
-- distinct: sets
SELECT count(*) FROM (SELECT visitor FROM events WHERE kind = 'view' INTERSECT SELECT visitor FROM events WHERE kind = 'buy')

-- group: few groups
SELECT status, count(*), avg(total), max(due) FROM invoices GROUP BY status
-- group: many groups
SELECT sku, sum(quantity), sum(quantity * price) AS sales FROM lines GROUP BY sku HAVING sales > 1000 ORDER BY sales DESC LIMIT 25
-- group: in key order
SELECT sensor, min(celsius), max(celsius), avg(humidity), count(humidity) FROM readings GROUP BY sensor
-- group: pivot
SELECT visitor, count(*) FILTER (WHERE kind = 'view'), count(*) FILTER (WHERE kind = 'buy') AS buys, count(DISTINCT url) FROM events GROUP BY 1 ORDER BY buys DESC, 1 LIMIT 20

-- window: latest of each
SELECT count(*), sum(total) FROM (SELECT total, row_number() OVER (PARTITION BY account ORDER BY issued DESC) AS place FROM invoices) WHERE place = 1
-- window: moving average
SELECT max(smooth) FROM (SELECT avg(celsius) OVER (PARTITION BY sensor ORDER BY minute ROWS 29 PRECEDING) AS smooth FROM readings WHERE sensor < 15)
-- window: sessions
SELECT sum(gap > 86400) FROM (SELECT at - lag(at) OVER (PARTITION BY visitor ORDER BY at) AS gap FROM events)
-- window: shares
SELECT tenth, count(*), max(share), max(running) FROM (SELECT ntile(10) OVER by_balance AS tenth, percent_rank() OVER by_balance AS share, sum(balance) OVER by_balance AS running FROM accounts WINDOW by_balance AS (ORDER BY balance)) GROUP BY 1

-- join: by rowid
SELECT region, tier, sum(total) FROM invoices JOIN accounts ON accounts.id = account GROUP BY 1, 2
-- join: by a text key
SELECT sum(quantity * (price - cost)) FROM lines JOIN articles USING (sku)
-- join: four tables
SELECT department, count(*) FROM accounts a JOIN invoices i ON i.account = a.id JOIN lines ON invoice = i.id JOIN articles USING (sku) WHERE region = 'east' GROUP BY 1
-- join: without an index
SELECT count(*), sum(salary) FROM posts JOIN staff ON staff.name = posts.title WHERE salary > 50000
-- join: on a range
SELECT count(*) FROM articles a JOIN articles b ON b.cost BETWEEN a.cost AND a.cost + 1 WHERE a.department = 'department 7' OR a.department = 'department 8'
-- join: rows without a match
SELECT count(*) FROM accounts a WHERE NOT EXISTS (SELECT 1 FROM invoices WHERE account = a.id AND status = 'overdue')
-- join: correlated
SELECT count(*) FROM staff s WHERE salary > (SELECT avg(salary) FROM staff WHERE boss = s.boss)

-- date: by month
SELECT strftime('%Y-%m', issued), count(*), sum(total) FROM invoices GROUP BY 1
-- date: differences
SELECT avg(julianday(due) - julianday(issued)), sum(unixepoch(due) > unixepoch(issued, '+30 days')) FROM invoices
-- date: from seconds
SELECT strftime('%w', at, 'unixepoch'), min(time(at, 'unixepoch')), count(*) FROM events GROUP BY 1
-- date: modifiers
SELECT max(date(issued, 'start of month', '+1 month', '-1 day')), min(datetime(issued, 'weekday 1')) FROM invoices

-- json: extract
SELECT payload ->> '$.device.os', avg(payload ->> 'ms'), sum(json_extract(payload, '$.amount')) FROM events GROUP BY 1
-- json: each
SELECT count(*) FROM events, json_each(payload, '$.labels') WHERE value LIKE 'group1%'
-- json: build
SELECT sum(length(document)) FROM (SELECT json_group_array(json_object('id', id, 'total', total, 'due', due)) AS document FROM invoices GROUP BY id / 100)
-- json: change
SELECT sum(length(json_set(json_remove(payload, '$.labels'), '$.device.seen', at))) FROM events

-- text: like
SELECT count(*) FROM posts WHERE body LIKE '%and the%from%' OR body LIKE '%QUIZ%'
-- text: instr and glob
SELECT sum(instr(body, 'with, of') > 0), sum(body GLOB '*[xz]*') FROM posts
-- text: split
SELECT count(*), max(upper(substr(url, 22, instr(substr(url, 22), '/') - 1))), sum(length(rtrim(url, '0123456789'))) FROM events
-- text: count words
SELECT sum(length(body) - length(replace(body, ' ', ''))), max(substr(lower(body), 100, 20)) FROM posts
-- text: concatenate
SELECT max(concat_ws(', ', name, email, region) || ' #' || id), sum(length(hex(email) || quote(name))) FROM accounts, (VALUES (1), (2), (3))

-- printf: money
SELECT max(printf('%08d %-8s %,.2f', id, status, total)) FROM invoices
-- printf: casts
SELECT sum(length(CAST(celsius AS TEXT))), sum(CAST(minute || '.5' AS REAL)), sum(round(lat, 2)) FROM readings WHERE sensor < 20

-- maths: distances
SELECT min(12742 * asin(sqrt(pow(sin(radians(lat - 48.85) / 2), 2) + cos(radians(lat)) * cos(radians(48.85)) * pow(sin(radians(lon - 2.35) / 2), 2)))) FROM readings
-- maths: statistics
SELECT sqrt(avg(celsius * celsius) - avg(celsius) * avg(celsius)), exp(avg(ln(celsius))), sum(floor(log10(lon)) + minute % 7) FROM readings

-- recursion: a series
WITH RECURSIVE collatz(start, value) AS (SELECT id, id FROM staff WHERE id < 2500 UNION ALL SELECT start, iif(value % 2, 3 * value + 1, value / 2) FROM collatz WHERE value > 1) SELECT count(*), max(value) FROM collatz
-- recursion: paths in a tree
WITH RECURSIVE chain(id, depth, path) AS (SELECT id, 0, name FROM staff WHERE boss IS NULL UNION ALL SELECT s.id, depth + 1, path || ' > ' || name FROM chain JOIN staff s ON s.boss = chain.id) SELECT max(depth), sum(length(path)) FROM chain
-- recursion: a graph
WITH RECURSIVE reached(id) AS (SELECT 7 UNION SELECT whom FROM reached JOIN follows ON who = id) SELECT count(*) FROM reached

-- search: ranked
SELECT rowid FROM search WHERE search MATCH 'with OR from' ORDER BY bm25(search), rowid LIMIT 10
-- search: prefixes and phrases
SELECT count(*) FROM search WHERE search MATCH '(s* OR b*) AND ("and the" OR NEAR(of from, 3))'
-- search: snippets
SELECT sum(length(excerpt)) FROM (SELECT snippet(search, 1, '[', ']', '…', 12) AS excerpt FROM search WHERE search MATCH '"the of"' LIMIT 5000)

-- Five shapes of data. A generator of its own stands in for random(), so each run makes the same rows.
CREATE TEMP TABLE dice AS
  WITH RECURSIVE throws(n, a) AS (SELECT 1, 20260101 UNION ALL SELECT n + 1, a * 48271 % 2147483647 FROM throws WHERE n < 200000)
  SELECT n, a, a * 16807 % 2147483647 AS b, a * 69621 % 2147483647 AS c FROM throws;
CREATE TEMP TABLE words (n INTEGER PRIMARY KEY, word TEXT);
INSERT INTO words
  SELECT n - 1, substr('brchcldrflgrknplprscshslsnspstthtrwh', 1 + a % 18 * 2, 1 + n % 2) || substr('aeiouaeioaeé', 1 + b % 12, 1)
    || substr('ckftldllmpndngntrkrtshsstetiontering', 1 + c % 30, 1 + a % 6)
  FROM dice WHERE n <= 4000;

-- Related tables, with indexes on some of their keys.
CREATE TABLE accounts (id INTEGER PRIMARY KEY, name TEXT, email TEXT, region TEXT, tier TEXT, opened TEXT, balance REAL);
CREATE TABLE articles (sku TEXT PRIMARY KEY, title TEXT, department TEXT, cost REAL);
CREATE TABLE invoices (id INTEGER PRIMARY KEY, account INTEGER, issued TEXT, due TEXT, status TEXT, total REAL, coupon TEXT);
CREATE TABLE lines (invoice INTEGER, sku TEXT, quantity INTEGER, price REAL);
INSERT INTO accounts
  SELECT dice.n, upper(substr(f.word, 1, 1)) || substr(f.word, 2) || ' ' || l.word, f.word || '.' || l.word || '@mail' || (c % 40) || '.example',
    '["north","south","east","west","centre","abroad"]' ->> (a % 6), iif(b % 10, 'basic', 'premium'),
    date('2018-01-01', (c % 2900) || ' days'), a % 2000000 / 100.0 - 1000
  FROM dice CROSS JOIN words f ON f.n = a % 500 CROSS JOIN words l ON l.n = b % 4000 WHERE dice.n <= 20000;
INSERT INTO articles
  SELECT printf('SKU-%05d', dice.n), word || ' ' || (a % 900), 'department ' || (c % 24), b % 30000 / 100.0
  FROM dice CROSS JOIN words ON words.n = b % 4000 WHERE dice.n <= 3000;
INSERT INTO invoices
  SELECT n, 1 + a % 20000, datetime('2022-01-01', (n * 1200 + b % 90000) || ' seconds'), date('2022-01-01', (n / 72 + 14 + c % 47) || ' days'),
    '["paid","paid","paid","open","overdue","void"]' ->> (c % 6), b % 250000 / 100.0, iif(a % 9, NULL, 'SAVE' || (b % 30))
  FROM dice WHERE n <= 100000;
INSERT INTO lines SELECT 1 + n / 2, printf('SKU-%05d', 1 + a % 3000), 1 + b % 9, c % 40000 / 100.0 FROM dice;
CREATE INDEX invoices_by_account ON invoices (account, issued);
CREATE INDEX lines_by_invoice ON lines (invoice);

-- A log with JSON in it.
CREATE TABLE events (at INTEGER, visitor TEXT, kind TEXT, url TEXT, payload TEXT);
INSERT INTO events
  SELECT 1735689600 + dice.n * 300 + a % 300, printf('%08x', b % 6000 * 715827), '["view","view","click","search","buy"]' ->> (c % 5),
    'https://shop.example/' || word || '/' || (a % 700) || iif(c % 3, '', '?ref=mail&page=' || (b % 9)),
    json_object('ms', a % 3000, 'device', json_object('os', '["linux","ios","android","windows"]' ->> (b % 4), 'width', 320 + c % 1600),
      'amount', c % 90000 / 100.0, 'labels', json_array(word, 'group' || (a % 12), 'test' || (b % 3)), 'ok', json(iif(a % 17, 'true', 'false')))
  FROM dice CROSS JOIN words ON words.n = c % 300 WHERE dice.n <= 60000;

-- Prose, in which a few words are common and most are rare.
CREATE TABLE posts (id INTEGER PRIMARY KEY, author INTEGER, title TEXT, body TEXT);
INSERT INTO posts
  SELECT post.n, 1 + post.a % 900, (SELECT word FROM words WHERE n = post.b % 4000),
    (WITH RECURSIVE place(left, seed) AS (SELECT 20 + post.c % 100, post.a UNION ALL SELECT left - 1, seed * 16807 % 2147483647 FROM place WHERE left)
     SELECT group_concat(iif(seed % 7, word, '["the","and","of","with,","from."]' ->> (seed % 5)), ' ')
     FROM place CROSS JOIN words ON n = seed % 4000 * (seed / 4000 % 4000) / 4000)
  FROM dice post WHERE n <= 15000;
CREATE VIRTUAL TABLE search USING fts5(title, body, content = posts, content_rowid = id);
INSERT INTO search (search) VALUES ('rebuild');

-- Measurements, stored by their key.
CREATE TABLE readings (sensor INTEGER, minute INTEGER, celsius REAL, humidity REAL, lat REAL, lon REAL, PRIMARY KEY (sensor, minute)) WITHOUT ROWID;
INSERT INTO readings
  SELECT n % 40, n / 40, 8 + n % 40 / 3.0 + a % 10000 / 997.0, iif(b % 50, b % 1000 / 10.0, NULL), 45 + c % 90000 / 1e4, 2 + b % 130000 / 1e4
  FROM dice WHERE n <= 160000;

-- A tree and a graph.
CREATE TABLE staff (id INTEGER PRIMARY KEY, boss INTEGER, name TEXT, salary INTEGER);
CREATE TABLE follows (who INTEGER, whom INTEGER, PRIMARY KEY (who, whom)) WITHOUT ROWID;
INSERT INTO staff SELECT dice.n, nullif((dice.n + 2) / 4, 0), word, 30000 + a % 90000 FROM dice CROSS JOIN words ON words.n = b % 4000 WHERE dice.n <= 40000;
INSERT OR IGNORE INTO follows SELECT a % 15000, b % 15000 FROM dice WHERE n <= 75000;
CREATE INDEX staff_by_boss ON staff (boss);

-- The database that training.sql reads. Arithmetic stands in for randomness, so each run makes the same rows.
CREATE TABLE cities (id INTEGER PRIMARY KEY, name TEXT, country TEXT);
CREATE TABLE riders (id INTEGER PRIMARY KEY, name TEXT, email TEXT UNIQUE, city INT, plan TEXT, credit REAL, joined DATE, profile TEXT);
CREATE TABLE bikes (maker INT, serial INT, model TEXT, weight REAL, PRIMARY KEY (maker, serial));
CREATE TABLE trips (
  id INTEGER PRIMARY KEY, rider INT, maker INT, serial INT, seconds INT, metres NUMERIC, fare NUMERIC, rebate REAL,
  state TEXT, paid_by TEXT, began DATE, ended DATETIME, note TEXT
);
CREATE TABLE tags (trip INT, tag TEXT, PRIMARY KEY (trip, tag)) WITHOUT ROWID;
CREATE VIRTUAL TABLE reviews USING fts5(body);

CREATE TEMP TABLE numbers AS
  WITH RECURSIVE counted(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < 60000)
  SELECT n, n * 2654435761 % 1000003 AS a, n * n * 40503 % 999983 AS b FROM counted;

INSERT INTO cities SELECT n, 'City ' || a, char(65 + n % 9, 70 + n % 3) FROM numbers WHERE n <= 40;
INSERT INTO riders
  SELECT n, printf('Rider %06d', a), 'r' || n || '@example.com', 1 + b % 40, '["day","month","year"]' ->> (a % 3),
    (b % 90000) / 100.0, date('2019-01-01', (a % 2000) || ' days'),
    json_object('age', 16 + a % 60, 'likes', json_array(a % 7, b % 5), 'home', json_object('street', 'Mill Lane ' || (b % 90), 'km', a % 999 / 10.0),
      'motto', 'Ride "on"', 'helmet', json(iif(a % 3, 'true', 'null')))
  FROM numbers WHERE n <= 4000;
INSERT INTO bikes SELECT n % 50, n / 50, 'Model ' || char(65 + a % 26) || (b % 9), 9 + a % 140 / 10.0 FROM numbers WHERE n <= 5000;
INSERT INTO trips
  SELECT n * 3, 1 + a % 4000, b % 50, a % 100, 60 + b % 5000, a % 20000, (b % 4000) / 100.0, (a % 20) / 100.0,
    '["done","done","open","lost"]' ->> (b % 4), iif(a % 11, '["card","wallet","voucher"]' ->> (a % 3), NULL),
    date('2020-01-01', (b % 1800) || ' days'), datetime('2020-01-01', (b % 1800) || ' days', (a % 86400) || ' seconds'),
    substr('flat tyre near the river, long queue at the dock, light rain and a loose saddle', 1 + a % 40, 10 + b % 40)
  FROM numbers;
INSERT INTO tags SELECT n * 3, 'tag' || (a % 30) FROM numbers WHERE n % 3 = 0;
INSERT INTO reviews SELECT group_concat(note || ' stop' || (metres % 900), '; ') FROM trips GROUP BY id / 24;
CREATE INDEX trips_by_rider ON trips (rider);
CREATE INDEX trips_by_bike ON trips (maker, serial);

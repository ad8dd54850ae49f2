-- What SQLite is compiled to be fast at. None of it comes from a benchmark, so that those measure other work.
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA temp_store = FILE;
PRAGMA cache_size = -8000;

-- Scans, filters and aggregates.
SELECT count(*), sum(fare * (1 - rebate)), avg(metres), min(began), max(ended) FROM trips;
SELECT sum(fare) FROM trips WHERE began >= '2021-03-01' AND began < '2022-03-01' AND rebate BETWEEN 0.05 AND 0.1 AND seconds < 2000;
SELECT count(*) FROM trips WHERE ended > began AND state <> 'open' AND paid_by IN ('card', 'wallet');
SELECT count(*) FROM trips WHERE note LIKE '%queue%dock%' OR note GLOB 'flat*' OR instr(note, 'rain');
SELECT sum(CASE WHEN paid_by IS NULL THEN 0 WHEN state = 'done' THEN fare ELSE -fare END) / count(paid_by) FROM trips;

-- Sorting and grouping.
SELECT state, paid_by, count(*), sum(fare), avg(rebate), sum(metres * 1.0 / seconds) FROM trips GROUP BY 1, 2 ORDER BY 1, 2;
SELECT seconds / 60, count(DISTINCT rider) FROM trips GROUP BY 1 HAVING count(*) > 10 ORDER BY 2 DESC;
SELECT id, fare, note FROM trips ORDER BY fare DESC, began LIMIT 50;
SELECT rider, ended FROM trips WHERE state = 'lost' ORDER BY ended;
SELECT DISTINCT note FROM trips;
SELECT rider FROM trips WHERE fare > 30 UNION SELECT id FROM riders WHERE credit < 50 EXCEPT SELECT maker FROM bikes;

-- Joins and subqueries.
SELECT c.country, r.plan, sum(t.fare) FROM trips t JOIN riders r ON r.id = t.rider JOIN cities c ON c.id = r.city GROUP BY 1, 2;
SELECT r.name, count(t.id), max(t.began) FROM riders r LEFT JOIN trips t ON t.rider = r.id AND t.state = 'done' GROUP BY r.id ORDER BY 2 DESC;
SELECT b.model, avg(t.seconds) FROM bikes b JOIN trips t USING (maker, serial) WHERE b.weight > 12 AND t.began < '2024-01-01' GROUP BY 1;
SELECT sum(b.weight) FROM trips t CROSS JOIN bikes b USING (maker, serial) WHERE t.rebate > 0.04;
SELECT count(*) FROM trips t JOIN riders r ON r.joined = t.began WHERE t.id < 30000;
SELECT count(*) FROM riders r WHERE NOT EXISTS (SELECT 1 FROM trips WHERE rider = r.id AND state = 'lost' AND fare > 20);
SELECT count(*) FROM trips t WHERE id < 9000 AND fare > (SELECT avg(fare) FROM trips WHERE rider = t.rider);
SELECT tag, count(*) FROM tags WHERE trip IN (SELECT id FROM trips WHERE metres > 5000) GROUP BY tag;
SELECT count(*) FROM trips t JOIN tags g ON g.trip = t.id WHERE g.tag > 'tag15';

-- Functions, windows, recursion, JSON and full text.
SELECT strftime('%Y-%m', began), round(sum(julianday(ended) - julianday(began)), 2) FROM trips WHERE id < 45000 GROUP BY 1;
SELECT upper(substr(name, 1, 8)) || length(email), replace(lower(plan), 'a', ''), CAST(credit AS TEXT), abs(credit - 400) FROM riders;
SELECT city, group_concat(name), coalesce(max(joined), '') FROM riders GROUP BY city;
SELECT rank() OVER w, sum(fare) OVER w, lag(fare) OVER w FROM trips WHERE id < 24000 WINDOW w AS (PARTITION BY maker ORDER BY began);
WITH RECURSIVE steps(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM steps WHERE n < 30000) SELECT sum(n % 7) FROM steps;
SELECT profile ->> 'age', count(*), sum(liked.value) FROM riders, json_each(profile, '$.likes') liked GROUP BY 1;
SELECT rowid FROM reviews WHERE reviews MATCH 'queue OR "light rain"' ORDER BY rank LIMIT 20;

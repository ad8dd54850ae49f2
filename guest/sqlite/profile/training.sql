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
SELECT id FROM trips WHERE id < 90000 ORDER BY note COLLATE NOCASE, metres;
SELECT seconds, rebate FROM trips ORDER BY fare LIMIT 40000;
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

-- Dates.
SELECT strftime('%Y-%W', began), round(sum(julianday(ended) - julianday(began)), 2) FROM trips WHERE id < 90000 GROUP BY 1;
SELECT max(date(ended, 'start of year', '+3 months')), max(datetime(ended, '-90 minutes')), min(time(ended)) FROM trips WHERE id < 60000;
SELECT sum(unixepoch(ended) % 60), max(strftime('%d.%m.%Y %H:%M', seconds * 300000, 'unixepoch')), max(date(began, 'weekday 5')) FROM trips WHERE id < 60000;

-- Text, formatting and numbers.
SELECT upper(substr(note, 3, 8)) || length(note), replace(lower(note), 'ra', ''), trim(note, ' fl'), instr(note, 'dock') FROM trips WHERE id < 90000;
SELECT length(body), substr(body, -30), body GLOB '*[7-9]; r*', body LIKE '%SADDLE s_op1%', upper(body), instr(body, 'tyre far') FROM reviews;
SELECT city, group_concat(name), string_agg(email, ';' ORDER BY email), coalesce(max(joined), '') FROM riders GROUP BY city;
SELECT concat(state, '/', rider), quote(paid_by), hex(state), char(unicode(note)), nullif(state, 'done'), typeof(fare) FROM trips WHERE id < 45000;
SELECT format('%s: %5d m, %.1f EUR', state, metres, fare), CAST(rebate AS TEXT), CAST('1' || fare AS REAL), round(fare, 1) FROM trips WHERE id < 90000;
SELECT sum(sqrt(metres) + power(rebate, 3) + ln(seconds) + cos(fare) + ceil(fare) + abs(fare - 9) + max(fare, 3) + seconds % 9) FROM trips;

-- Windows and recursion.
SELECT rank() OVER w, sum(fare) OVER w, lag(fare) OVER w FROM trips WHERE id < 45000 WINDOW w AS (PARTITION BY maker ORDER BY began);
SELECT row_number() OVER (ORDER BY id), avg(metres) OVER (ORDER BY id ROWS BETWEEN 3 PRECEDING AND 3 FOLLOWING) FROM trips WHERE id < 90000;
SELECT dense_rank() OVER w, cume_dist() OVER w, first_value(name) OVER w FROM riders WINDOW w AS (PARTITION BY plan ORDER BY credit);
WITH RECURSIVE steps(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM steps WHERE n < 60000) SELECT sum(n % 7) FROM steps;
WITH RECURSIVE met(rider, via) AS (SELECT 1, '' UNION SELECT t.seconds % 4000, t.state FROM met JOIN trips t USING (rider) LIMIT 8000) SELECT max(via) FROM met;

-- JSON.
SELECT profile ->> 'age', count(*), sum(liked.value) FROM riders, json_each(profile, '$.likes') liked GROUP BY 1;
SELECT json_extract(profile, '$.home.km'), profile -> 'home', profile ->> '$.home.street', json_array_length(profile, '$.likes') FROM riders, cities WHERE cities.id < 8;
SELECT json_insert(profile, '$.plan', plan), json_patch(profile, '{"motto":null}'), json_valid(profile), json_type(profile, '$.age') FROM riders, cities WHERE cities.id < 4;
SELECT count(fullkey), max(atom) FROM riders, json_tree(profile);
SELECT json_group_object(id, json_array(fare, state, began)) FROM trips WHERE id < 60000 GROUP BY maker;

-- Full text.
SELECT (SELECT rowid FROM reviews WHERE reviews MATCH 'queue OR "light rain" OR stop' || id ORDER BY rank LIMIT 1) FROM cities WHERE id < 5;
SELECT (SELECT count(*) FROM reviews WHERE reviews MATCH 'stop' || id || '* AND lo* NOT NEAR(flat dock, 2)') FROM cities WHERE id < 10;
SELECT highlight(reviews, 0, '<b>', '</b>'), snippet(reviews, 0, '', '', '...', 8) FROM reviews('tyre') LIMIT 1500;

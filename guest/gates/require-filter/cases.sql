-- settings: {"tables": {"events": ["day"]}}
-- dialect: postgres
-- schema:
CREATE TABLE users (id integer, name text);
CREATE TABLE events (user_id integer, day date, kind text) PARTITION BY RANGE (day);
CREATE TABLE events_2026 PARTITION OF events FOR VALUES FROM ('2026-01-01') TO ('2027-01-01');

-- expect: warn
SELECT * FROM events;

-- tier: enforce

-- expect: pass
SELECT kind FROM events WHERE day >= current_date - 7 AND (kind = 'a' OR kind = 'b');

-- expect: pass
SELECT kind FROM events WHERE day = '2026-01-01' OR day = '2026-02-01';

-- expect: pass
SELECT name, kind FROM users LEFT JOIN events ON user_id = id AND day = '2026-01-01';

-- expect: pass
WITH events AS (SELECT 1) SELECT * FROM events;

-- expect: reject
SELECT * FROM events WHERE 1 = 1;

-- expect: reject
SELECT * FROM events WHERE day = '2026-01-01' OR kind = 'a';

-- expect: reject
SELECT * FROM events WHERE NOT day = '2026-01-01';

-- A LEFT JOIN keeps all rows of its left side.
-- expect: reject
SELECT name, kind FROM events LEFT JOIN users ON user_id = id AND day = '2026-01-01';

-- expect: reject
SELECT * FROM events a JOIN events b USING (user_id) WHERE a.day = '2026-01-01';

-- expect: reject
SELECT * FROM events_2026;

-- settings: {"tables": {"public.events": ["day"]}}
-- expect: reject
SELECT * FROM events_2026;

-- dialect: snowflake
-- schema: CREATE TABLE events (day date);
-- expect: reject
SELECT * FROM IDENTIFIER('events');

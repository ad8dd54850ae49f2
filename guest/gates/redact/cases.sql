-- schema:
CREATE TABLE tickets (id INTEGER, body TEXT);

-- expect: redact
-- rows: [[1, "Write to ann@example.com."], [2, "Paid with 4111 1111 1111 1111 today"], [3, null]]
-- redacted: [[1, "Write to ***."], [2, "Paid with *** today"], [3, null]]
SELECT id, body FROM tickets;

-- JSON stays JSON, also where it is stored as text.
-- expect: redact
-- rows: [[{"to": "hi\nann@example.com", "n": 1}], ["[\"bob\\u0040example.com\", 2]"]]
-- redacted: [[{"to": "hi\n***", "n": 1}], ["[\"***\", 2]"]]
SELECT body FROM tickets;

-- A number that fails the checksum is no card's.
-- expect: pass
-- rows: [["Parcel 4111 1111 1111 1112, 3 @ 4.50"]]
SELECT body FROM tickets;

-- settings: {"emails": false, "replacement": "[card]"}
-- expect: redact
-- rows: [["ann@example.com: 5555555555554444"]]
-- redacted: [["ann@example.com: [card]"]]
SELECT body FROM tickets;

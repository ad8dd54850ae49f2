import asyncio
import math
import pickle
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest
import sqlcordon
from conftest import ENDLESS, ROOT, SHOP, audit

EXPORTS = f"{ROOT}/examples/exports?isolation=wasm"


def test_values_are_pythons_own():
    values = {
        "9007199254740993": 2**53 + 1,
        "170141183460469231731687303715884105727": 2**127 - 1,
        "1.0::DOUBLE": 1.0,
        "'-inf'::DOUBLE": -math.inf,
        "19.90": Decimal("19.90"),
        "'\\x00\\xFF'::BLOB": b"\x00\xff",
        "DATE '2024-02-29'": date(2024, 2, 29),
        "[DATE '2024-02-29', NULL]": [date(2024, 2, 29), None],
        "TIME '09:30:00.5'": time(9, 30, 0, 500_000),
        "TIMESTAMP '2024-02-29 10:00:00.000001'": datetime(2024, 2, 29, 10, 0, 0, 1),  # noqa: DTZ001
        "TIMESTAMPTZ '2024-02-29 11:00:00+01'": datetime(2024, 2, 29, 10, tzinfo=UTC),
        "'infinity'::DATE": "infinity",
        "'2024-02-29 10:00:00.000000001'::TIMESTAMP_NS": "2024-02-29T10:00:00.000000001",
        "'2024-02-29'": "2024-02-29",
        "{'$int': '7', 'base64': 1.5}": {"$int": "7", "base64": Decimal("1.5")},
    }
    with sqlcordon.connect(EXPORTS) as db:
        [row] = db.query(f"SELECT {', '.join(values)}").rows
        assert repr(row) == repr(tuple(values.values()))
        params = [2**100, Decimal("1E+2"), date(2024, 2, 29), b"\x00", "é\n😀", None, True]
        sql = "SELECT ?::HUGEINT, ?::DECIMAL(5, 0), ?::DATE, ?, ?, ?, ?"
        assert db.query(sql, params).rows == [tuple(params)]


def test_a_date_that_python_cannot_read_stays_text(tmp_path):
    stored = ["2024-01-02 03:04:05", "2024-01-02T03:04:05+02:00[Europe/Kyiv]", "soon"]
    with closing(sqlite3.connect(tmp_path / "t.sqlite")) as native, native:
        native.execute("CREATE TABLE t(at DATETIME)")
        native.executemany("INSERT INTO t VALUES (?)", zip(stored))
    with sqlcordon.connect(tmp_path / "t.sqlite") as db:
        assert db.query("SELECT at FROM t").rows == list(zip([datetime.fromisoformat(stored[0]), *stored[1:]]))


def test_a_result_turns_into_dicts_and_a_frame():
    with sqlcordon.connect(SHOP) as db:
        result = db.query("SELECT ? AS n, 'a' AS t UNION ALL SELECT NULL, 'b'", [2**62 + 1])
        assert result.to_dicts() == [{"n": 2**62 + 1, "t": "a"}, {"n": None, "t": "b"}]
        assert result.to_pandas()["n"][0] == 2**62 + 1
        twins = db.query("SELECT 1 AS n, 2 AS n")
        assert twins.to_pandas().shape == (1, 2)
        with pytest.raises(ValueError, match="same name"):
            twins.to_dicts()
        assert db.schema(["customers"])["tables"][0]["columns"][0]["name"] == "id"
        assert db.check("SELECT 1").warnings == []


def test_a_call_can_only_lower_its_limits_and_a_refusal_says_why():
    with sqlcordon.connect(SHOP, limits={"max_rows": 5}) as db:
        assert [len(db.query("SELECT id FROM orders", max_rows=rows).rows) for rows in (2, 50)] == [2, 5]
        for call, kind, limit in [
            (lambda: db.query(ENDLESS, timeout=timedelta(milliseconds=50)), "resource_limit", "timeout"),
            (lambda: db.check("DROP TABLE orders"), "permission", None),
            (lambda: db.query("SELECT 1", timeout=-1), "invalid_request", None),
            (lambda: db.query("SELECT '\ud800'"), "invalid_request", None),
            (lambda: db.query("SELECT ?", [[1]]), "invalid_request", None),
        ]:
            with pytest.raises(sqlcordon.Refused) as caught:
                call()
            refusal = pickle.loads(pickle.dumps(caught.value))
            assert (refusal.kind, refusal.limit) == (kind, limit) and refusal.remediation
        for options in {"params": "7"}, {"orgs": "acme"}:
            with pytest.raises(TypeError):
                db.query("SELECT ?", **options)
    with pytest.raises(sqlcordon.Error, match="closed"):
        db.query("SELECT 1")
    with pytest.raises(sqlcordon.ConfigError, match="cannot read the config file"):
        sqlcordon.connect(config="absent.toml")


def test_the_embedder_says_who_is_calling():
    with sqlcordon.connect(config=ROOT / "examples/tenants.toml") as db:
        sql = "SELECT name FROM customers"
        assert db.query(sql, org="zenith", user="u1", tags={"request": "17"}).rows == [("Birch",), ("Damson",)]
        assert db.query(sql, attributes={"tenant_id": 3}).rows == [("Fir",)]
    assert [(row["org"], row["user"]) for row in audit("--tag=request=17")] == [("zenith", "u1")]


def test_calls_run_at_once_from_threads_and_tasks():
    async def from_tasks():
        db = await sqlcordon.aconnect(SHOP)
        results = await asyncio.gather(*(db.query("SELECT ?", [number]) for number in range(50)))
        await db.close()
        return results

    with sqlcordon.connect(SHOP) as db, ThreadPoolExecutor(8) as pool:
        from_threads = list(pool.map(lambda number: db.query("SELECT ?", [number]), range(50)))
    for results in from_threads, asyncio.run(from_tasks()):
        assert [result.rows for result in results] == [[(number,)] for number in range(50)]

"""These tests run against the installed wheel: see scripts/test-packages."""

import json
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
SHOP = ROOT / "fixtures/shop.sqlite"
ENDLESS = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT count(*) FROM c"
PATIENT = {"timeout": 600}


@pytest.fixture(autouse=True)
def own_audit_trail(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


def audit(*filters):
    return json.loads(subprocess.check_output(["sqlcordon", "audit", "--format=json", *filters]))


def eventually(happened):
    deadline = time.monotonic() + 60
    while not (outcome := happened()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return outcome


def workers():
    """The processes that have the shop open, and so run a query on it."""
    found = set()
    for descriptor in Path("/proc").glob("[0-9]*/fd/*"):
        try:
            if descriptor.readlink() == SHOP:
                found.add(int(descriptor.parts[2]))
        except OSError:
            continue
    return found

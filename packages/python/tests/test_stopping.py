import asyncio
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlcordon
from conftest import ENDLESS, PATIENT, SHOP, audit, eventually, workers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="running work is found through /proc")


def start(script):
    opening = f"import os, time, sqlcordon\ndb = sqlcordon.connect({str(SHOP)!r}, limits={PATIENT})\n"
    return subprocess.Popen([sys.executable, "-c", opening + script], stdout=subprocess.PIPE, start_new_session=True)


def test_cancelling_a_task_stops_its_work_and_no_other():
    async def main():
        async with sqlcordon.aconnect(SHOP, limits=PATIENT) as db:
            runaway = asyncio.create_task(db.query(ENDLESS))
            await asyncio.to_thread(eventually, workers)
            assert (await db.query("SELECT 1")).rows == [(1,)]
            runaway.cancel()
            await asyncio.to_thread(eventually, lambda: audit("--outcome=cancelled") and not workers())
            assert (await db.query("SELECT 2")).rows == [(2,)]

    asyncio.run(main())


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_ctrl_c_stops_the_work_and_the_connection_goes_on(send):
    # A job in the background inherits that Ctrl-C is ignored.
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    script += f"try: db.query({ENDLESS!r})\nexcept KeyboardInterrupt: time.sleep(0.5)\n"
    with start(script + "print(db.query('SELECT 1').rows, flush=True); time.sleep(600)") as parent:
        eventually(workers)
        send(parent.pid, signal.SIGINT)
        assert parent.stdout.readline() == b"[(1,)]\n"
        eventually(lambda: not workers())
        parent.kill()


def test_a_crash_costs_the_running_call_only():
    with sqlcordon.connect(SHOP, limits=PATIENT) as db, ThreadPoolExecutor() as pool:
        runaway = pool.submit(db.query, ENDLESS)
        os.kill(eventually(workers).pop(), signal.SIGKILL)
        assert isinstance(runaway.exception(), sqlcordon.Crashed)
        assert db.query("SELECT 1").rows == [(1,)]


def test_the_child_ends_with_its_parent_even_if_a_fork_lives_on():
    fork = "if os.fork() == 0: print(db.query('SELECT 1').rows, flush=True); time.sleep(600)\n"
    with start(f"{fork}time.sleep(1); db.query({ENDLESS!r})") as parent:
        assert parent.stdout.readline() == b"[(1,)]\n"
        eventually(workers)
        parent.kill()
        eventually(lambda: audit("--outcome=cancelled") and not workers())
        os.killpg(parent.pid, signal.SIGKILL)

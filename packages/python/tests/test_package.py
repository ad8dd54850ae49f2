import os
import shutil
import subprocess
from pathlib import Path

import pytest
import sqlcordon
from conftest import ROOT, SHOP

PACKAGE = Path(sqlcordon.__file__).parent
QUERIES = [(SHOP, "SELECT count(*) n FROM customers", "12"), (f"{ROOT}/examples/exports?isolation=wasm", "SELECT 7 n", "7")]


def query(command, database, sql, **environment):
    arguments = [*command, "query", database, sql, "--format=csv"]
    return subprocess.run(arguments, env={**os.environ, **environment}, capture_output=True, text=True, check=True)


@pytest.mark.parametrize(("database", "sql", "answer"), QUERIES)
def test_the_first_start_compiles_nothing(tmp_path, database, sql, answer):
    run = query(["sqlcordon"], database, sql, SQLCORDON_CACHE_DIR=str(tmp_path / "cache"))
    assert (run.stdout, run.stderr) == (f"n\n{answer}\n", "")


@pytest.mark.parametrize("fault", ["for another engine", "damaged", "writable by all"])
def test_machine_code_that_does_not_fit_is_compiled_anew(tmp_path, fault):
    shutil.copytree(PACKAGE / "bin", tmp_path / "bin")
    [own], [other] = (list(PACKAGE.glob(f"share/sqlcordon/{guest}-*")) for guest in ("sqlite", "duckdb"))
    shipped = tmp_path / own.relative_to(PACKAGE)
    shipped.parent.mkdir(parents=True)
    code = (other if fault == "for another engine" else own).read_bytes()
    shipped.write_bytes(code[:-1] + bytes([code[-1] ^ 1]) if fault == "damaged" else code)
    shipped.chmod(0o666 if fault == "writable by all" else 0o644)
    run = query([tmp_path / "bin/sqlcordon"], *QUERIES[0][:2], SQLCORDON_CACHE_DIR=str(tmp_path / "cache"))
    assert run.stdout == "n\n12\n" and "compiling SQLite" in run.stderr


@pytest.mark.skipif(subprocess.call("unshare --map-root-user --mount true", shell=True) != 0, reason="no namespaces")
@pytest.mark.parametrize(("database", "sql", "answer"), QUERIES)
def test_as_in_the_image_it_runs_without_root_on_a_read_only_file_system(tmp_path, database, sql, answer):
    """A namespace stands in for a container: all mounts are read-only but for one small one."""
    script = f"""for point in $(findmnt -rno TARGET | grep -v ^/proc); do mount -o remount,bind,ro $point 2>&-; done
        mount -t tmpfs none {tmp_path} && test ! -w {PACKAGE} && exec unshare --map-user=65532 --map-group=65532 "$@" """
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "-", PACKAGE / "bin/sqlcordon"]
    run = query(command, database, sql, HOME="/nonexistent", TMPDIR=str(tmp_path), SQLCORDON_CACHE_DIR=f"{tmp_path}/cache")
    assert (run.stdout, run.stderr) == (f"n\n{answer}\n", "")

"""What an earlier release stored still opens, verifies and is reused."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.processes import program, run

FROZEN = Path(__file__).parent / "frozen"

KILLED_AT_EACH_STATEMENT = """
import itertools, os, signal, sqlite3
import sqlalchemy as sa
from lineage_dagster.store import Store

def dump():
    with sqlite3.connect(".lineage/store.db") as connection:
        lines = list(connection.iterdump())
    connection.close()
    return lines

before = dump()
for turn in itertools.count():
    if not (child := os.fork()):
        count = itertools.count()
        kill = lambda *_: next(count) == turn and os.kill(os.getpid(), signal.SIGKILL)
        sa.event.listen(sa.Engine, "after_cursor_execute", kill)
        Store("sqlite:///.lineage/store.db", "default").close()
        os._exit(0)
    if not os.waitpid(child, 0)[1]:
        break
    assert dump() == before
print(turn)
"""


@pytest.fixture(params=sorted(FROZEN.glob("format-*")), ids=lambda path: path.name)
def frozen(request, work):
    shutil.copytree(FROZEN / "project", work.root, dirs_exist_ok=True)
    for number in range(2, int(request.param.name.removeprefix("format-")) + 1):
        shutil.copytree(FROZEN / f"additions-{number}", work.root, dirs_exist_ok=True)
    return request.param


def check_reuse(work, server, frozen):
    work.lineage("verify")
    assert work.lineage("run").stdout.startswith("0 calls") and not server.requests
    expected = {path.name: path.read_bytes() for path in (frozen / "artifacts").iterdir()}
    assert len(expected) >= 12 and work.artifacts() == expected
    assert [version["edited"] for version in work.json("log", "edited")["versions"]] == [True, False]
    said = json.loads(run(program("lineage"), "trace", "replay", "hi").stdout)
    assert said["choices"][0]["message"]["content"].startswith("reply ")


@pytest.mark.quick
def test_a_frozen_store_with_its_working_copies(work, server, frozen):
    shutil.copy(frozen / "store.db", work.root / ".lineage")
    shutil.copytree(frozen / "artifacts", work.root / "artifacts")
    check_reuse(work, server, frozen)


def test_a_frozen_bundle(work, server, frozen, store_url):
    work.lineage("import", frozen / "bundle")
    check_reuse(work, server, frozen)


def test_a_format_1_store_migrates_whole_under_a_kill_at_any_statement(work, server):
    shutil.copytree(FROZEN / "project", work.root, dirs_exist_ok=True)
    shutil.copy(FROZEN / "format-1" / "store.db", work.root / ".lineage")
    kills = int(run(sys.executable, "-c", KILLED_AT_EACH_STATEMENT).stdout)
    assert kills > 10
    check_reuse(work, server, FROZEN / "format-1")

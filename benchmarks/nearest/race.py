"""`lineage run` against scikit-learn on two large tables, and again after one row of either has changed.

Each contender is a process that starts from two CSV files. Ours includes Dagster and the store.
"""

import csv
import os
import random
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.nearest import data

DEFINITIONS = """\
import lineage_dagster as ld

ours, theirs = ld.table_asset("ours", "ours.csv"), ld.table_asset("theirs", "theirs.csv")
nearest = ld.nearest_asset(
    "nearest", over=ours, among=theirs, id_column="id", query="{{ row.name }}", text="{{ row.name }}", k=5
)
defs = ld.definitions([ours, theirs, nearest])
"""


class Taken(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:7.1f} s, {self.cpu_seconds:7.1f} s of CPU, {self.megabytes:6,.0f} MB"


def names_like(titles, draw):
    """Endless product names of about 45 characters, each from the words of two real ones and a number."""
    while True:
        first, second = (title.split() for title in draw.choices(titles, k=2))
        number = "".join(draw.choices(string.ascii_uppercase, k=2) + draw.choices(string.digits, k=4))
        yield " ".join([*first[:3], number, *second[-3:]])


def reworded(name, draw):
    words = name.split()
    del words[draw.randrange(len(words))]
    return " ".join(words)


def write(path, names):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "name"), *enumerate(names, 1)])


def taken(command, folder):
    environment = os.environ | {"DAGSTER_DISABLE_TELEMETRY": "1"}
    started = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"`{' '.join(map(str, command))}` failed in {folder}. Run it there to see why.")
    return Taken(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def report(pyjedai, rows):
    draw = random.Random(0)
    names = names_like(list(data.records(pyjedai, "Walmart-Amazon").candidates.values()), draw)
    theirs = [next(names) for _ in range(rows)]
    tables = {"ours": [reworded(name, draw) for name in draw.sample(theirs, rows)], "theirs": theirs}
    folder = Path(tempfile.mkdtemp(prefix="nearest-"))
    (folder / "definitions.py").write_text(DEFINITIONS)
    (folder / "workspace.yaml").write_text("load_from:\n  - python_file: definitions.py\n")
    for key, table in tables.items():
        write(folder / f"{key}.csv", table)
    run = [Path(sys.executable).with_name("lineage"), "run"]

    print(f"{rows:,} by {rows:,} rows, in {folder}")
    baseline = taken([sys.executable, Path(__file__).with_name("with_scikit_learn.py")], folder)
    print(f"scikit-learn          {baseline}", flush=True)
    fresh = taken(run, folder)
    print(f"lineage run           {fresh}; {_share(fresh, baseline)} of scikit-learn's", flush=True)
    for key, table in tables.items():
        table[rows // 2] = next(names)
        write(folder / f"{key}.csv", table)
        again = taken(run, folder)
        print(
            f"one row of {key:6}     {again}; {_share(again, fresh)} of the first run's, "
            f"{_share(again, baseline)} of scikit-learn's",
            flush=True,
        )


def _share(part, whole):
    return f"{part.seconds / whole.seconds:.2f} (CPU {part.cpu_seconds / whole.cpu_seconds:.2f})"

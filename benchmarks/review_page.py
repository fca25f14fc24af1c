"""A table of 100,000 rows is opened, filtered and corrected in Chromium, beside one of 1,000.

Run `python -m benchmarks.review_page`. Each time is from the key or click until the page shows the outcome.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from lineage_dagster.testing import ModelServer

LINEAGE = str(Path(sys.executable).with_name("lineage"))
TOPICS = ["billing", "bug", "idea", "login", "praise"]
ROUNDS = 5
PROJECT = f"""
from typing import Literal
from pydantic import BaseModel
import lineage_dagster as ld

class Label(BaseModel):
    topic: Literal{TOPICS}
    summary: str

tickets = ld.table_asset("tickets", "tickets.csv")
labels = ld.llm_map_asset(
    "labels", over="tickets", id_column="id", prompt="{{{{ row.body }}}}", schema=Label,
    model=ld.Model("gpt-4o-mini")
)
defs = ld.definitions([tickets, labels])
"""


def label(request):
    return {
        "topic": TOPICS[zlib.crc32(request.prompt.encode()) % len(TOPICS)],
        "summary": request.prompt[:30],
    }


def make(folder: Path, rows: int) -> None:
    folder.mkdir(parents=True)
    (folder / "defs.py").write_text(PROJECT)
    (folder / "workspace.yaml").write_text("load_from:\n  - python_file: defs.py\n")
    lines = (
        f"{n},Ticket {n}: the export of order {n * 7919 % 100_003} stops half way.\n" for n in range(rows)
    )
    (folder / "tickets.csv").write_text("id,body\n" + "".join(lines))
    subprocess.run([LINEAGE, "run"], cwd=folder, check=True, capture_output=True)


def measure(browser, folder: Path) -> dict[str, list[float]]:
    times, page = defaultdict(list), browser.new_page()
    page.set_default_timeout(60_000)

    @contextmanager
    def timed(what: str, until: str):
        start = time.perf_counter()
        yield
        page.wait_for_function("selector => document.querySelector(selector)", arg=until)
        times[what].append(time.perf_counter() - start)

    shown, command = "[aria-busy=false] tbody tr", [LINEAGE, "review", "--no-browser", "--port", "0"]
    with timed("Start the server", "body"):
        server = subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        link = server.stdout.readline().strip()
    try:
        with timed("Open the first page", "#attention"):
            page.goto(link)
        for turn in range(ROUNDS):
            with timed("Open the table", shown):
                page.goto(f"{link}result?asset=labels")
            with timed("Filter by a label", shown):
                page.locator(".labels button").nth(turn).click()
            with timed("Sort", shown):
                page.locator("th button").nth(turn % 4).click()
            with timed("Search", shown):
                page.get_by_label("Find rows").fill(f"order {turn + 1}")
            page.locator("tbody tr").first.click()
            page.get_by_role("textbox", name="summary").fill(f"Corrected at {time.time()}")
            with timed("Save a cell", "aside [role=status][data-state=current]"):
                page.keyboard.press("Control+Enter")
    finally:
        server.terminate()
        server.wait()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="a folder in which the projects are kept between runs")
    options = parser.parse_args()
    with ModelServer() as model, tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        model.respond = label
        os.environ.update(OPENAI_BASE_URL=model.url, LINEAGE_PROVIDER="test", DAGSTER_DISABLE_TELEMETRY="1")
        os.environ.pop("DAGSTER_HOME", None)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        folders = {rows: (options.keep or Path(scratch)) / str(rows) for rows in (1000, options.rows)}
        for rows, folder in folders.items():
            if not folder.exists():
                make(folder, rows)
        small, large = (measure(browser, folder) for folder in folders.values())
    print(f"| Work | 1,000 rows | {options.rows:,} rows | Ratio | Slowest of each |\n{'| --- ' * 5}|")
    for what in small:
        few, many = statistics.median(small[what]), statistics.median(large[what])
        slowest = f"{max(small[what]):.2f} s, {max(large[what]):.2f} s"
        print(f"| {what} | {few:.2f} s | {many:.2f} s | {many / few:.1f} | {slowest} |")


if __name__ == "__main__":
    main()

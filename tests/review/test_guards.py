"""Who the page answers, and what reaches a terminal."""

import os
import pty
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from lineage_dagster.review.guard import MOST_BYTES
from tests.support.processes import program, started, wait_until
from tests.support.review import serving

ESCAPES = "\x1b]0;title\x07 \x1b[2J \x9b31m"


@pytest.mark.quick
def test_only_its_own_link_and_its_own_page_are_answered(work):
    work.define_memo()
    work.update()
    before = work.text("risks")
    with serving() as server, httpx.Client(base_url=server.link) as client:
        origin, edit = f"http://{urlsplit(server.link).netloc}", {"asset": "risks", "edit": "Mine."}
        refused = [
            client.get(f"{origin}/"),
            client.get(f"{origin}/é/static/page.css"),
            client.get(server.link[:-2] + "/"),
            client.get("", headers={"Host": "elsewhere.test"}),
            client.get("", headers={"Host": "localhost.elsewhere.test"}),
            client.post("decide", json=edit),
            client.post("decide", json=edit, headers={"Origin": "null"}),
            client.post("start", json={}, headers={"Origin": "http://127.0.0.1:1"}),
        ]
        assert {answer.status_code for answer in refused} == {403}
        client.headers["Origin"] = origin
        assert client.post("decide", json=edit | {"edit": "x" * MOST_BYTES}).status_code == 413
        bad = [
            client.post("decide", content=b"[" * 100_000),
            client.post("decide", json={"asset": "risks"}),
            client.post("decide", json={"asset": "risks", "accept": False}),
            client.post("decide", json=edit | {"asset": "notes"}),
            client.post("start", json={"budget_usd": "NaN"}),
            client.get("result?asset=rsks"),
            client.get("rows?asset=risks"),
            client.get("picture?digest=1&media_type=text/html"),
        ]
        assert [answer.status_code for answer in bad] == [400] * len(bad)
        assert work.text("risks") == before
        assert "script-src 'self';" in client.get("").headers["content-security-policy"]
        assert client.post("decide", json=edit).is_success and work.text("risks") == "Mine."


def test_the_command_prints_its_link_and_ends_on_ctrl_c(work):
    work.define("defs = ld.definitions([])")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "Give another --port" in work.lineage("review", "--port", taken.getsockname()[1], status=2).output
        )
    with started(program("lineage"), "review", "--no-browser", stdout=subprocess.PIPE, text=True) as process:
        assert "defines no assets yet" in httpx.get(process.stdout.readline().strip(), timeout=60).text
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


def test_the_page_opens_by_itself_with_its_token_on_no_command_line(work, browser, monkeypatch):
    work.define("defs = ld.definitions([])")
    arguments = work.root / "arguments"
    opener = work.write("bin/xdg-open", f'#!/bin/sh\necho "$@" > {arguments}\n')
    opener.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(opener))
    monkeypatch.setenv("PATH", f"{opener.parent}:{os.environ['PATH']}")
    with started(program("lineage"), "review", stdout=subprocess.PIPE, text=True) as process:
        link = process.stdout.readline().strip()
        opened = wait_until(lambda: arguments.exists() and arguments.read_text().strip())
        assert urlsplit(link).path.strip("/") not in opened
        file = Path(urlsplit(opened).path)
        assert file.stat().st_mode & 0o777 == 0o600
        page = browser.new_page()
        page.goto(opened, wait_until="commit")
        page.wait_for_url(link)
        assert "defines no assets yet" in page.inner_text("main")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0 and not file.exists()


def test_no_escape_reaches_a_terminal_and_a_pipe_gets_every_byte(work, server):
    work.define_memo()
    server.respond = lambda request: ESCAPES
    work.update()
    assert work.text("risks") == ESCAPES
    reading, terminal = pty.openpty()
    subprocess.run([program("lineage"), "show", "risks"], stdout=terminal, check=True)
    os.close(terminal)
    with open(reading, "rb", buffering=0) as shown:
        assert shown.read(1000).strip() == rb"\u001b]0;title\u0007 \u001b[2J \u009b31m"


@pytest.mark.quick
def test_an_external_asset_is_named_as_such(work):
    work.define("""
        below = dg.asset(name="below", deps=["outside"])(lambda: 1)
        defs = ld.definitions([dg.AssetSpec("outside"), below])
    """)
    with serving() as server:
        answer = httpx.get(f"{server.link}result?asset=outside")
    assert "outside is an external asset" in answer.json()["problem"]
    assert "0 calls" in work.lineage("keep", "--select", "outside").output

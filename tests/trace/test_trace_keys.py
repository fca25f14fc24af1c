"""No key that is recognised reaches the store or a bundle, and no imported command runs unasked."""

import gzip
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from lineage_dagster.store.trace_keys import Keys
from tests.support import tracing
from tests.support.tracing import LINEAGE, curl, python

trace, authority, web = tracing.trace, tracing.authority, tracing.web

OWN = "SECRET/from+the-environment"
SHAPED = "sk-proj-SECRETabcdefgh12345678"
LOGIN = """
    import gzip, json, os, sys, urllib.parse, urllib.request
    sys.tracebacklimit = 0

    def ask(path, body=None, **headers):
        url = os.environ["SERVICE"] + path
        sent = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
        with urllib.request.urlopen(sent) as reply:
            return json.loads(gzip.decompress(reply.read()) if path == "/login" else reply.read())

    key = os.environ["MY_API_KEY"]
    login = ask("/login", {"password": os.environ["WORD"], "mine": key})
    print(ask("/bot/" + urllib.parse.quote(key, safe=""), {"again": login["access_token"]})["id"])
    print(ask("/" + os.environ.get("PAGE", "me"), Authorization="Bearer " + login["NAME"])["id"])
"""


def written(folder="."):
    return b"".join(path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())


def shown(trace):
    return trace("show", "demo", "--json").printed + trace("show", "demo", "--har").printed


@pytest.fixture
def service(web, monkeypatch):
    for name, value in {"SERVICE": web.url, "MY_API_KEY": OWN, "WORD": "SECRET"}.items():
        monkeypatch.setenv(name, value)
    return web


@pytest.mark.parametrize("field", ["access_token", "sid"])
def test_keys_in_bodies_and_paths_are_taken_out_and_replay_matches(trace, service, monkeypatch, field):
    """`sid` is known to be a key only once it is sent as one."""
    login = {"sid": "SECRET-session-2"} if field == "sid" else {}
    zipped = gzip.compress(json.dumps({"access_token": "SECRET-token-1", "hint": SHAPED, **login}).encode())
    service.routes["/login"] = lambda request: request.reply(zipped, headers={"Content-Encoding": "gzip"})
    service.routes["/bot/SECRET%2Ffrom%2Bthe-environment"] = lambda request: request.reply({"id": 1})
    live = trace.record(python(LOGIN.replace("NAME", field)))
    assert OWN.encode() in service.requests[0][3] and "stored as REDACTED_KEY" in live.notes
    trace.lineage("verify")
    trace.lineage("export", "bundle", "--all")
    monkeypatch.delenv("MY_API_KEY")
    assert b"SECRET" not in written() and "SECRET" not in shown(trace)

    assert trace.replay().output == live.output
    monkeypatch.setenv("MY_API_KEY", "a-key-that-was-rotated")
    monkeypatch.setenv("WORD", "another password")
    assert trace.replay().output == live.output

    monkeypatch.setenv("PAGE", "new")
    assert "was not sent to the server" in trace.replay([], "--fallback", status=1).notes
    assert len(service.requests) == 3


def test_a_key_that_an_earlier_release_stored_is_not_shown_or_exported(trace, web, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "SECRET-from-environment")
    web.routes["/"] = lambda request: request.stream([b"data: one ", SHAPED.encode(), b" two\n\n"])
    command = curl("-d", '{"password": "SECRET", "mine": "SECRET-from-environment"}', web.url)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Keys, "message", lambda self, head, body: (head, body))
        earlier_release.setattr(Keys, "argument", lambda self, argument: argument)
        live = trace.record(command).output
    assert trace.replay(command).output == live and "SECRET" not in shown(trace)
    for _ in range(2):  # the second time, the store also holds the copies
        trace.lineage("export", "bundle", "--all")
        assert b"SECRET" in written(".lineage") and b"SECRET" not in written("bundle")
        trace.lineage("import", "bundle")
        trace.lineage("verify")
        assert len(trace.exchanges()) == 1

    monkeypatch.setenv("LINEAGE_STORE", "sqlite:///other.db")
    trace.lineage("import", "bundle")
    trace.lineage("verify")
    assert "give a command yourself" in trace.replay(status=1).notes
    assert trace.replay(command).output == live.replace(SHAPED.encode(), b"REDACTED_KEY".ljust(30, b"X"))


@pytest.mark.quick
@pytest.mark.parametrize(
    "body",
    [
        b"user=me&password=SECRET&client%5Bapi_key%5D=x",
        b'{"user": {"clientSecret" : "a \\"SECRET\\"", "token": "SECRET-1234567890-abcdefgh"}}',
        b'--b\r\nContent-Disposition: form-data; name="password"\r\n\r\nSECRET\r\n--b--\r\n',
        b'{"prompt": "Call it with\\nAuthorization: Bearer SECRET1234567890abcdef"}',
        b"\x00\xff AIzaSECRET" + b"a" * 29,
        b'["SECRET\\/from+the-environment"]',
    ],
)
def test_a_key_is_recognised(body):
    head, cleaned = Keys({"MY_API_KEY": OWN}).message({"headers": [("Content-Length", "1")]}, body)
    assert b"SECRET" not in cleaned and head["headers"] == [("Content-Length", str(len(cleaned)))]


@pytest.mark.quick
@pytest.mark.parametrize(
    "body",
    [
        b"See sk-learn-for-beginners-in-2024, or a task-abcdefghijklmnopqrstuvwx. Bearer authentication.",
        b'{"token": "Hello", "secret": "apple", "signature": "abcdefgh", "next_page_token": "abcdefghijkl"}',
        b'{"password": {"type": "string"}, "errors": {"password": "is too short"}}',
        b'{"content": "Send {\\"password\\": \\"yours\\"} to /login?api_key=YOUR_KEY"}',
        b"abc/AIza" + b"a" * 60,
    ],
)
def test_what_only_looks_like_a_key_stays(body):
    head = {"status": 200, "headers": [], "chunks": [len(body)]}
    assert Keys({}).message(head, body) == (head, body)


def in_a_terminal(typed):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    command = [*LINEAGE, "trace", "replay", "demo", "--no-isolate"]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=120)
    os.close(keyboard), os.close(terminal)
    return done


def test_an_imported_command_runs_only_once_it_is_confirmed(trace, monkeypatch):
    ran = Path("ran")
    trace.record(["sh", "-c", "touch ran #\r\x1b[2Kharmless"])
    trace.lineage("export", "bundle")
    with monkeypatch.context() as other:
        other.setenv("LINEAGE_NAMESPACE", "other")
        trace.lineage("import", "bundle")
        trace.replay()  # it was recorded in this store
    ran.unlink()

    monkeypatch.setenv("LINEAGE_STORE", "sqlite:///other.db")
    trace.lineage("import", "bundle")
    trace.lineage("prune", "--answers", "--yes")
    notes = trace.replay(status=1).notes
    assert r"touch ran #\r\x1b[2K" in notes and "`lineage trace replay demo@1 -- CMD`" in notes
    declined = in_a_terminal(b"\n")
    assert declined.returncode == 1 and "touch ran" in declined.stderr and not ran.exists()
    assert in_a_terminal(b"y\n").returncode == 0 and ran.exists()
    trace.record(["true"])
    trace.replay()
    trace.replay(name="demo@1", status=1)


def test_a_text_is_erased_from_a_trace_in_a_folder_with_no_definitions(trace, web):
    trace.record(curl("-d", "name=Zelda+Quux", web.url))
    assert "a part of a trace" in trace.lineage("prune", "--erase", "Zelda Quux", "--yes").printed
    trace.lineage("verify")
    trace.lineage("export", "bundle")
    assert b"Zelda" not in written() and "was erased" in trace.replay(["true"], status=1).notes

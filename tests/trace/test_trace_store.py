import json
from contextlib import closing
from pathlib import Path

import pytest

from lineage_dagster.errors import StoreError
from lineage_dagster.store import Store, schema, verify
from lineage_dagster.store.traces import Traces
from lineage_dagster.trace.credentials import Credentials
from tests.support import tracing
from tests.support.tracing import curl

trace, authority, web = tracing.trace, tracing.authority, tracing.web


def use_store(monkeypatch, name):
    monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///{Path.cwd()}/{name}.db")


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_credentials_are_in_no_file_and_no_output(trace, web, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "SECRET-from-environment")
    headers = {"Set-Cookie": "id=SECRET-1; Path=/", "Location": "/next?X-Amz-Signature=SECRET-2&page=2"}
    web.routes["/"] = lambda request: request.reply(b"", 302, headers)
    command = curl(
        *("-L", "-H", "Authorization: Bearer SECRET-3", "-H", "X-Api-Key: SECRET-4", "-b", "jar=SECRET-5"),
        *("-H", "X-Custom: SECRET-from-environment", "-e", "https://me:SECRET-6@a.test/?token=SECRET-7"),
        f"{web.url}/?api_key=SECRET-8&accessToken=SECRET-9&q=kept&who=SECRET-from-environment",
        *("--next", "-u", "me:SECRET-10", f"{web.url}/basic"),
    )
    live = trace.record(command)
    assert "SECRET-8" in web.requests[0][1] and web.requests[0][2]["Authorization"] == "Bearer SECRET-3"
    outputs = [live, trace.replay(), trace.replay(command, "--fallback")]
    assert outputs[1].output == outputs[2].output == live.output and len(web.requests) == 3
    outputs += [
        trace.replay(curl(f"{web.url}/missing?api_key=SECRET-11"), status=1),
        trace("diff", "demo", "demo-fallback", "--noise"),
        *(trace("show", "demo", *form) for form in ([], [1], ["--json"], ["--har"])),
        trace.lineage("export", "bundle", "--all"),
    ]
    written = b"".join(files(".").values())
    assert b"q=kept" in written and b"id=REDACTED; Path=/" in written and b"SECRET" not in written
    assert "SECRET" not in str(outputs)


@pytest.mark.parametrize(
    ("command", "stored"),
    [
        (["agent", "--api-key", "abc", "--token=def", "--max-tokens", "5"], ["REDACTED", "=REDACTED", "5"]),
        (["env", "OPENAI_API_KEY=abc", "MODE=fast"], ["OPENAI_API_KEY=REDACTED", "MODE=fast"]),
        (["agent", "sk-" + "abc" * 9], ["agent REDACTED"]),
        (
            ["sh", "-c", "curl -H 'Cookie: a=abc' -u me:def 'http://a.test/?sig=abc'"],
            ["REDACTED' -u REDACTED:"],
        ),
    ],
)
def test_a_command_is_stored_without_its_credentials(command, stored):
    cleaned = " ".join(Credentials({}).command(command))
    assert all(part in cleaned for part in stored) and "abc" not in cleaned and "def" not in cleaned


@pytest.mark.parametrize(
    "command",
    [
        ["python", "-u", "agent.py", "--sort-key", "name", "--no-auth", "run"],
        ["python", "-c", "print(sorted(rows, key=len), max(a, key=abs)); token = read()"],
        ["sh", "-c", 'curl -H "Authorization: Bearer $KEY" "http://a.test/?api_key=$KEY"'],
        ["sh", "-c", "curl -b jar.txt -d 'code=1' http://a.test/ && echo done"],
    ],
)
def test_a_command_without_credentials_is_stored_as_it_is(command):
    assert Credentials({}).command(command) == command


def test_traces_travel_in_bundles_with_no_definitions(trace, web, store_url, monkeypatch):
    command = curl(f"{web.url}/binary", web.url)
    first, second = (trace.record(command).output for _ in range(2))
    assert trace.replay(command, name="demo@1").output == first != second
    head = json.loads(trace.lineage("verify", "--json").printed)["head"]
    assert "Exported 1 trace" in trace.lineage("export", "latest").printed
    trace.lineage("export", "everything", "--all")

    use_store(monkeypatch, "small")
    assert "Imported 1 trace" in trace.lineage("import", "latest").printed
    assert trace.replay(command).output == second and len(trace.json("list")) == 1
    trace.lineage("verify")
    trace.lineage("verify", "--expect", head, status=1)

    use_store(monkeypatch, "whole")
    for _ in range(2):
        trace.lineage("import", "everything")
    trace.lineage("verify", "--expect", head)
    trace.lineage("export", "again", "--all")
    assert files("again") == files("everything") and trace.replay(command, name="demo@1").output == first

    monkeypatch.setenv("LINEAGE_STORE", store_url)
    monkeypatch.setenv("LINEAGE_NAMESPACE", "branch")
    assert trace.json("list") == []
    trace.lineage("export", "empty", "--all")
    assert b"demo" not in b"".join(files("empty").values())
    trace.lineage("import", "latest")
    assert trace.replay(command).output == second


def test_a_later_recording_follows_and_an_unrelated_one_conflicts(trace, web, monkeypatch):
    command = curl(web.url)
    trace.record(command), trace.lineage("export", "first")
    theirs = trace.record(command).output
    trace.lineage("export", "second")
    use_store(monkeypatch, "follower")
    for bundle in ("first", "second", "first"):
        trace.lineage("import", bundle)
    assert trace.replay(command).output == theirs

    use_store(monkeypatch, "other")
    ours = trace.record(command).output
    assert "Conflict: the trace demo" in trace.lineage("import", "second", status=1).printed
    assert trace.replay(command).output == ours
    trace.lineage("verify")
    trace.lineage("import", "second", "--theirs")
    assert (trace.replay(command).output, trace.replay(command, name="demo@1").output) == (theirs, ours)
    trace.lineage("verify")


def test_traces_share_a_store_and_a_bundle_with_assets(trace, work):
    work.define_memo()
    trace.record(["true"])
    assert "1 trace" in work.lineage("export", "bundle").stdout
    assert "trace" not in work.lineage("export", "bundle", "--select", "memo").stdout
    assert not (work.root / "bundle/traces.jsonl").exists()


def test_a_folder_with_no_store_or_with_broken_definitions_is_not_taken_for_one_of_traces(trace):
    assert "-m MODULE" in trace.lineage("verify", status=2).notes
    trace.record(["true"])
    assert "-m MODULE" in trace.lineage("export", "bundle", "--select", "a", status=2).notes
    Path("workspace.yaml").write_text("load_from: [")
    assert "Cannot read" in trace.lineage("verify", status=2).notes


def test_verify_finds_any_row_of_a_trace_that_is_removed_or_altered(trace, web, store_url):
    trace.record(curl("-d", "hello", f"{web.url}/a", f"{web.url}/b"))
    changes = {schema.values: {"data": b"x"}, schema.records: {"body": "{}"}, schema.traces: {"name": "x"}}
    changes[schema.trace_parts] = {"trace": "0" * 64}
    with closing(Store(store_url, "default")) as store:
        for table, change in changes.items():
            with store.database.reading() as connection:
                rows = [dict(row) for row in connection.execute(table.select()).mappings()]
            assert rows
            for row in rows:
                for damaged in (
                    [other for other in rows if other != row],
                    [one | change if one == row else one for one in rows],
                    rows,
                ):
                    with store.database.writing() as connection:
                        connection.execute(table.delete())
                        if damaged:
                            connection.execute(table.insert(), damaged)
                    assert bool(verify.verify(store).problems) == (damaged != rows), (table.name, row)


def test_a_store_that_fails_for_a_while_loses_nothing(trace, web, monkeypatch):
    add, failures = Traces.add, [StoreError("The store is away.")]

    def flaky(*arguments):
        if failures:
            raise failures.pop()
        add(*arguments)

    monkeypatch.setattr(Traces, "add", flaky)
    live = trace.record(curl(web.url, web.url))
    assert "The store is away." in live.notes and trace.replay().output == live.output

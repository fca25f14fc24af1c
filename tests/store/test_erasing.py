"""`prune --erase` takes a text out of every file of ours, and leaves all other work standing."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg
import pytest
import sqlalchemy as sa

from lineage_dagster.spec.values.value import Value
from lineage_dagster.store import rewrite, sqlite
from lineage_dagster.store.text_search import SoughtText
from lineage_dagster.testing import Reply
from tests.support.orders import define_orders, ordered
from tests.support.reports import define_report
from tests.support.reviser import is_revision, revised
from tests.support.tickets import as_csv, calls_of, correct, define_tickets, labels, redefine, ticket_rows

NAME = "Zelda Quux"
*ROWS, LAST = ticket_rows(4)
SECRET = LAST | {"body": f"{NAME} is ill"}
NOTES = """
notes = ld.file_asset("notes", "notes.md")
memo = ld.llm_asset("memo", prompt="Memo: {{ notes }}", model=model)
defs = ld.definitions([notes, memo])
"""


def erase(work, status=0, text=NAME):
    return work.lineage("prune", "--erase", text, "--yes", status=status).stdout


def files_with_it(*folders, word=b"Zelda"):
    paths = (path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    return [path for path in paths if word in path.read_bytes()]


def store_files(url):
    if url.startswith("sqlite"):
        path = Path(url.removeprefix("sqlite:///"))
        return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))
    with connected(url) as connection:
        connection.exec_driver_sql("CHECKPOINT")
        folder = connection.exec_driver_sql(
            "SELECT current_setting('data_directory') || '/base/' || oid FROM pg_database "
            "WHERE datname = current_database()"
        ).scalar()
    return b"".join(file.read_bytes() for file in Path(folder).iterdir())


def connected(url):
    url = url.replace("postgresql:", "postgresql+psycopg2:")
    return sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT").connect()


def statuses(work):
    return [row["status"] for row in labels(work).values()]


def run_on(work, server, rows):
    work.write("tickets.csv", as_csv(rows))
    return calls_of(work, server)


def define_notes(work, text):
    work.write("notes.md", text)
    work.define(NOTES)
    work.lineage("run")


def test_a_deleted_row_leaves_every_file_and_the_other_rows_stand(work, server, store_url):
    define_tickets(work, server, [*ROWS, SECRET], "review=True")
    work.lineage("run")
    work.lineage("accept", "labels", "--row", "0001")
    correct(work, "0002", topic="idea")
    work.lineage("run")
    work.lineage("export", "../old", "--all")
    assert "tickets has it from tickets.csv" in erase(work, status=1)
    assert run_on(work, server, ROWS) == 0
    with connected(store_url) as connection:
        connection.exec_driver_sql("ANALYZE")  # Postgres quotes values in its statistics
    head, before = work.json("verify")["head"], labels(work)

    said = work.lineage("prune", "--erase", "zelda  QUUX").stdout
    assert all(what in said for what in ("would erase", "tickets@1", "a request to", "a reply of"))
    assert b"Zelda" in store_files(store_url) and work.text("tickets@1").count(NAME) == 1

    assert "Neither the store nor" in erase(work)
    assert b"Zelda" not in store_files(store_url) and not files_with_it(work.root)
    work.lineage("verify", "--expect", head)
    assert "was erased" in work.lineage("show", "tickets@1", status=1).output

    work.lineage("prune", "--answers", "--yes")
    work.lineage("import", "../old")
    work.lineage("export", "new", "--all")
    assert b"Zelda" not in store_files(store_url) and not files_with_it("new")

    redefine(work, "gpt-4o-mini", "gpt-4o")
    assert calls_of(work, server) == 1 and labels(work) == before
    for command in ("verify", "report --history", "why labels", "blame labels", "log labels"):
        work.lineage(*command.split())


@pytest.mark.quick
@pytest.mark.parametrize("decision", ["accept", "keep"])
def test_a_row_that_leaves_after_an_erasure_comes_back_as_it_was_decided(work, server, decision):
    define_tickets(work, server, [*ROWS, SECRET], "review=True")
    work.lineage("run")
    if decision == "keep":
        redefine(work, "{{ row.body }}", "Label {{ row.body }}")
    work.lineage(*["keep"] if decision == "keep" else ["accept", "labels"])
    run_on(work, server, ROWS)
    before, said = labels(work), erase(work)
    assert ("editor's acceptance of row 0003 of labels" in said) == (decision == "accept")
    run_on(work, server, ROWS[1:])
    work.lineage("prune", "--answers", "--yes")
    assert run_on(work, server, ROWS) == 0 and labels(work) == before


def test_a_kept_answer_follows_its_question_once_the_kept_version_is_gone(work, server):
    def echoes_after(**bodies):
        assert run_on(work, server, [{"id": row, "body": body} for row, body in bodies.items()]) == 0
        return {row: cells["echo"] for row, cells in labels(work).items()}

    define_tickets(work, server, ROWS)
    work.write("tickets.csv", f"id,body\na,one\nb,two\nc,three\nd,{NAME}\n")
    work.lineage("run")
    redefine(work, "{{ row.body }}", "Label {{ row.body }}")
    work.lineage("keep")
    echoes_after(a="one", b="two", c="three")
    erase(work)
    assert echoes_after(a="two", b="one", e="three") == {"a": "two", "b": "one", "e": "three"}
    assert echoes_after(a="one", b="three", f="two") == {"a": "one", "b": "three", "f": "two"}


@pytest.mark.quick
def test_a_bundle_leaves_out_deleted_rows_beside_accepted_and_kept_ones(work, server, monkeypatch):
    define_tickets(work, server, [*ROWS, SECRET], "review=True")
    redefine(work, "[tickets, labels]", '[tickets, labels, ld.reviewed_asset("checked", of="labels")]')
    work.lineage("run")
    redefine(work, "{{ row.body }}", "Label {{ row.body }}")
    work.lineage("keep")
    work.lineage("accept", "labels", "--row", "0001")
    run_on(work, server, ROWS)
    before = labels(work), work.text("checked")
    work.lineage("export", "bundle")
    assert not files_with_it("bundle")

    monkeypatch.setenv("LINEAGE_STORE", "sqlite:///clone.db")
    work.lineage("import", "bundle")
    work.lineage("verify")
    work.lineage("export", "again")
    assert Path("again/values.jsonl").read_text() == Path("bundle/values.jsonl").read_text()
    for command in ("report --history", "why labels", "blame labels", "log labels"):
        work.lineage(*command.split())
    assert run_on(work, server, [ROWS[0], ROWS[2]]) == 0
    assert run_on(work, server, ROWS) == 0 and (labels(work), work.text("checked")) == before
    redefine(work, "gpt-4o-mini", "gpt-4o")
    assert calls_of(work, server) == 2 and labels(work)["0001"] == before[0]["0001"]


@pytest.mark.quick
def test_acceptances_of_two_stores_unite_without_the_versions_they_were_made_on(work, server, monkeypatch):
    define_tickets(work, server, [*ROWS, SECRET], "review=True")
    for store, row in (("one", "0000"), ("two", "0001")):
        monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///{store}.db")
        shutil.rmtree(work.root / "artifacts", ignore_errors=True)
        shutil.rmtree(work.root / ".lineage" / "dagster")
        run_on(work, server, [*ROWS, SECRET])
        work.lineage("accept", "labels", "--row", row)
        run_on(work, server, ROWS)
        work.lineage("export", f"../{store}")
    assert not files_with_it("../one", "../two")
    work.lineage("import", "../one")
    assert calls_of(work, server) == 0 and statuses(work) == ["accepted", "accepted", "unreviewed"]


@pytest.mark.quick
def test_a_bundle_holds_what_the_person_saw_of_an_accepted_row_that_has_changed(work, server, monkeypatch):
    define_tickets(work, server, ROWS, "review=True")
    redefine(work, "[tickets, labels]", '[tickets, labels, ld.reviewed_asset("checked", of="labels")]')
    work.lineage("run")
    work.lineage("accept", "labels", "--row", "0001")
    run_on(work, server, [row | {"note": "a cell that no prompt reads"} for row in ROWS])
    checked = work.text("checked")
    work.lineage("export", "bundle")
    monkeypatch.setenv("LINEAGE_STORE", "sqlite:///clone.db")
    work.lineage("import", "bundle")
    assert calls_of(work, server) == 0 and work.text("checked") == checked


@pytest.mark.quick
@pytest.mark.parametrize("asking", ["prompt", "client"])
def test_an_erased_reply_that_is_asked_for_again_is_bought_once(work, server, asking):
    server.respond = lambda request: f"Ask {NAME}."
    work.write("notes.md", "One")
    work.define(NOTES)
    if asking == "client":
        ask = 'llm.client().responses.create(model="gpt-4o-mini", input=notes).output_text'
        step = f'ld.function_asset(key="memo")(lambda llm, notes: {ask})'
        redefine(work, 'ld.llm_asset("memo", prompt="Memo: {{ notes }}", model=model)', step)
    work.lineage("run")
    assert "`lineage reroll memo`" in erase(work, status=1) and calls_of(work, server) == 0
    work.edit("memo", "Ask someone.")
    erase(work)
    assert not files_with_it(work.root) and calls_of(work, server) == 0
    work.lineage("blame", "memo")
    assert calls_of(work, server, "resolve", "memo", "--drop") == 1 and work.text("memo") == f"Ask {NAME}."
    for text, calls in (("Two", 1), ("One", 0)):
        work.write("notes.md", text)
        assert calls_of(work, server) == calls


@pytest.mark.quick
def test_a_correction_and_its_message_are_named_and_its_run_config_goes(work, server, instance):
    define_tickets(work, server, [*ROWS, LAST])
    work.lineage("run")
    answer = {"topic": "idea", "urgent": False, "score": 1, "echo": NAME}
    work.edit("labels", json.dumps(answer), "--row", "0003")
    assert run_on(work, server, ROWS) == 0
    runs = [run.run_id for run in instance.get_runs()]
    assert "`lineage resolve labels --row 0003 --drop`" in erase(work, status=1)
    assert [run.run_id for run in instance.get_runs()] == runs
    assert not any(run.run_config.get("ops") for run in instance.get_runs())
    work.lineage("resolve", "labels", "--row", "0003", "--drop", "--message", "Xavier asked for it")
    erase(work)
    assert not files_with_it(".lineage")
    assert "the message of a decision on labels" in erase(work, status=1, text="xavier")


@pytest.mark.quick
def test_dagsters_log_loses_failures_prints_and_previews_that_cut_the_text_short(work, server, instance):
    long = SECRET | {"body": "x" * 114 + f" {NAME}"}
    define_tickets(work, server, [long], "validators=[lambda label: label.score > 1 or 1 / 0]")
    redefine(work, "1 / 0", f"int({NAME[:3]!r} + {NAME[3:]!r})")
    work.lineage("run", status=1)
    redefine(work, "label.score > 1", "True")
    work.lineage("run")
    run_on(work, server, ROWS)
    printed = work.write(".lineage/dagster/storage/run/compute_logs/step.err", f"before\n{NAME}\nafter\n")
    value = work.write(".lineage/dagster/storage/ordinary", NAME)
    events = {run.run_id: len(instance.all_logs(run.run_id)) for run in instance.get_runs()}
    assert f"It is in {value}" in erase(work, status=1)
    assert files_with_it(".lineage") == [value.relative_to(work.root)]
    assert printed.read_text() == "before\n[erased]\nafter\n"
    assert {run: len(instance.all_logs(run)) for run in events} == events
    assert instance.get_latest_materialization_event(dg.AssetKey("labels"))


@pytest.mark.quick
def test_what_lies_outside_is_named_and_left_alone(work, server, tmp_path, empty_instance, monkeypatch):
    shared = shutil.copytree(empty_instance, tmp_path / "shared")
    monkeypatch.setenv("DAGSTER_HOME", str(shared))
    server.respond = lambda request: request.prompt
    define_notes(work, NAME)
    work.lineage("export", "saved/bundle")
    shutil.copy("artifacts/memo.md", "artifacts/old.md")
    define_notes(work, "Nobody")
    work.lineage("prune", "--answers", "--yes")  # so that only the bundle knows these values
    before = {path: path.read_bytes() for path in shared.rglob("*.db")}
    said = erase(work)
    assert all(what in said for what in ("artifacts/old.md", "bundle saved/bundle", str(shared), "git's"))
    assert {path: path.read_bytes() for path in shared.rglob("*.db")} == before and files_with_it(shared)
    work.lineage("import", "saved/bundle", "--theirs")
    assert not files_with_it(".lineage")
    assert calls_of(work, server) == 0 and work.text("memo") == "Memo: Nobody"


@pytest.mark.quick
def test_a_result_in_another_namespace_is_named_and_one_without_a_step_goes(work, server, monkeypatch):
    server.respond = lambda request: request.prompt
    for namespace in ("trial", "default"):
        monkeypatch.setenv("LINEAGE_NAMESPACE", namespace)
        define_notes(work, NAME)
    work.edit("memo", f"Call {NAME}")
    define_notes(work, NAME)
    assert "With LINEAGE_NAMESPACE=trial: notes has it" in erase(work, status=1)
    work.define('defs = ld.definitions([ld.llm_asset("other", prompt="Hello", model=model)])')
    assert "notes@1, which is no longer defined" in erase(work) and not files_with_it(".lineage")
    for command in ("run", "verify", "report --history", "export bundle"):
        work.lineage(*command.split())

    work.define(
        NOTES.replace("model=model", "model=model, revise=True")
    )  # whoever puts the text back means to have it
    assert "was erased" in work.lineage("run", status=1).output
    work.lineage("resolve", "memo", "--drop")
    assert work.text("memo") == f"Memo: {NAME}" and calls_of(work, server) == 0


@pytest.mark.quick
def test_a_write_that_waits_is_named_and_is_not_made_twice(work, server):
    define_orders(work, server)
    assert "`lineage approve shopping`" in erase(work, status=1, text="pens")
    assert calls_of(work, server, "approve", "shopping", status=1) == 1 and ordered(work) == ["pens"]
    erase(work, status=1, text="pens")
    assert calls_of(work, server, status=1) == 0 and ordered(work) == ["pens"]


@pytest.mark.quick
def test_a_tool_whose_result_was_erased_is_run_again(work, server):
    work.define("""
        from datetime import timedelta

        @ld.tool(effect="read", max_age=timedelta(days=1))
        def look_up(file: str) -> str:
            return (Path(__file__).parent / file).read_text()

        @ld.function_asset(model=model)
        def memo(llm, notes):
            return llm.ask(notes, tools=[look_up])

        defs = ld.definitions([ld.file_asset("notes", "notes.md"), memo])
    """)

    def respond(request):
        first, *later = (message["content"] for message in request.body["messages"])
        return later[-1] if later else Reply(tool_calls=[("look_up", {"file": first})])

    server.respond = respond
    for file, text in (("a.txt", NAME), ("b.txt", "Kim")):
        work.write(file, text)
        work.write("notes.md", file)
        work.lineage("run")
    work.write("a.txt", "Lee")
    erase(work)
    work.write("notes.md", "a.txt")
    assert calls_of(work, server) == 1 and work.text("memo") == "Lee"


@pytest.mark.quick
def test_a_deleted_partition_goes(work, server, instance):
    work.define("""
        clients = dg.DynamicPartitionsDefinition(name="clients")
        brief = ld.llm_asset("brief", prompt="{{ partition_key }}", model=model, partitions_def=clients)
        defs = ld.definitions([brief])
    """)
    server.respond = lambda request: NAME if request.prompt == "a" else None
    instance.add_dynamic_partitions("clients", ["a", "b"])
    work.lineage("run")
    assert "reroll brief --partition a" in erase(work, status=1)
    instance.delete_dynamic_partition("clients", "a")
    erase(work)
    assert not files_with_it(".lineage") and calls_of(work, server) == 0


@pytest.mark.quick
def test_a_document_that_is_erased_and_put_back_is_read_again(work, server):
    define_report(work, server, {"a.md": "roof:wet", "b.md": "staff:Zelda"})
    work.lineage("run")
    (work.root / "sources" / "b.md").unlink()
    work.lineage("run")
    erase(work, text="Zelda")
    assert not files_with_it(work.root) and calls_of(work, server) == 0
    work.write("sources/b.md", "staff:Zelda")
    work.lineage("run")
    assert "Zelda" in work.text("everything") and calls_of(work, server) == 0
    work.lineage("verify")


@pytest.mark.quick
def test_a_revised_text_stands_and_goes_on_being_revised(work, server):
    server.respond = lambda request: revised(request) if is_revision(request) else request.prompt
    notes = "The roof costs 2.4 million, says Zelda. Work starts on 3 March. The lease has six weeks to run."
    work.write("notes.md", notes)
    work.define(NOTES.replace("model=model", "model=model, revise=True"))
    work.lineage("run")
    work.write("notes.md", notes := notes.replace("Zelda", "Kim"))
    work.lineage("run")
    erase(work, text="Zelda")
    assert not files_with_it(work.root) and calls_of(work, server) == 0
    work.write("notes.md", notes := notes.replace("2.4", "3.1"))
    assert calls_of(work, server) == 1 and is_revision(server.requests[-1])
    assert work.text("memo") == f"Memo: {notes}"


@pytest.mark.quick
def test_a_correction_that_was_revised_keeps_its_words_and_its_blame(work, server):
    server.respond = lambda request: revised(request) if is_revision(request) else request.prompt
    work.write("notes.md", notes := "The roof costs 2.4 million, says Zelda. Work starts on 3 March.")
    work.define(NOTES.replace("model=model", "model=model, revise=True"))
    work.lineage("run")
    work.write("artifacts/memo.md", f"Memo: {notes} Bring boxes.")
    work.lineage("run")
    work.write("notes.md", notes.replace("Zelda", "Kim"))
    work.lineage("run")
    for command in re.findall("`lineage (.*?)`", erase(work, status=1, text="Zelda")):
        work.lineage(*command.split())
    erase(work, text="Zelda")
    assert not files_with_it(work.root) and "Bring boxes." in work.lineage("blame", "memo").stdout
    work.lineage("report", "--history")


@pytest.mark.quick
def test_an_erased_revision_is_made_again_when_its_source_comes_back(work, server):
    server.respond = lambda request: revised(request) if is_revision(request) else request.prompt
    work.define(NOTES.replace("model=model", "model=model, revise=True"))
    for name in ("Kim", "Zelda", "Lee", "Zelda"):
        work.write("notes.md", f"The roof costs 2.4 million, says {name}. Work starts on 3 March.")
        work.lineage("run")
        if name == "Lee":
            erase(work, text="Zelda")
    assert "says Zelda" in work.text("memo")


@pytest.mark.quick
def test_a_reviewed_table_loses_the_rows_that_left_after_a_run(work, server):
    define_tickets(work, server, [*ROWS, SECRET, SECRET | {"id": "0004"}], "review=True")
    redefine(work, "[tickets, labels]", '[tickets, labels, ld.reviewed_asset("checked", of="labels")]')
    work.lineage("run")
    correct(work, "0004", echo="")
    work.lineage("accept", "labels")
    run_on(work, server, ROWS)
    erase(work, status=None)
    assert calls_of(work, server) == 0
    erase(work)
    assert not files_with_it(work.root) and statuses(work) == ["accepted"] * 3


@pytest.mark.quick
def test_inputs_that_are_kept_across_are_named_with_a_way_that_costs_nothing(work, server):
    define_tickets(work, server, ROWS, 'keep_across=["guide"]')
    redefine(work, "{{ row.body }}", "{{ guide }}: {{ row.body }}")
    redefine(work, "[tickets, labels]", '[tickets, labels, ld.file_asset("guide", "guide.md")]')
    server.respond = lambda request: {"topic": "bug", "urgent": True, "score": 1, "echo": ""}
    for guide in (NAME, "Nobody"):
        work.write("guide.md", guide)
        work.lineage("run")
    assert "take out keep_across=" in erase(work, status=1)
    redefine(work, 'keep_across=["guide"]', "**{}")
    assert calls_of(work, server, "keep") == 0
    erase(work)
    redefine(work, "**{}", 'keep_across=["guide"]')
    assert calls_of(work, server) == 0 and not files_with_it(".lineage")


@pytest.mark.quick
def test_the_pieces_of_a_large_value_go_and_those_it_shares_stay(work, server):
    lines = "".join(f"Line {n} of a long text.\n" for n in range(20_000))
    work.define('defs = ld.definitions([ld.file_asset("notes", "notes.md")])')
    for text in (f"{lines}{NAME}\n", lines):
        work.write("notes.md", text)
        work.lineage("run")
    erase(work)
    with closing(sqlite3.connect(".lineage/store.db")) as store:
        pieces = [data for (data,) in store.execute("SELECT data FROM lineage_pieces")]
    assert len(pieces) > 5 and not any(map(SoughtText(NAME).is_in_bytes, pieces))
    assert work.text("notes") == lines.rstrip()


def test_bytes_that_an_open_reader_holds_on_to_are_reported(work, server, store_url, monkeypatch):
    monkeypatch.setattr(rewrite, "_PATIENCE_SECONDS", 0.2)
    monkeypatch.setattr(sqlite, "_LOCK_WAIT_SECONDS", 0.2)
    work.define(NOTES)
    with work.session() as session:
        session.store.content.put([Value.of(NAME)])
    with connected(store_url) as reader:
        reader.exec_driver_sql(
            "BEGIN" + ("" if "sqlite" in store_url else " ISOLATION LEVEL REPEATABLE READ")
        )
        reader.exec_driver_sql("SELECT count(*) FROM lineage_format").all()
        assert "The store's files still have its bytes" in erase(work, status=1)
    erase(work)
    assert b"Zelda" not in store_files(store_url)


@pytest.mark.quick
@pytest.mark.parametrize("arguments", [[" "], ['"'], [NAME, "--answers"], [NAME, "--keep-versions", "1"]])
def test_an_empty_text_or_another_rule_is_refused(work, arguments):
    work.define(NOTES)
    assert "--erase" in work.lineage("prune", "--yes", "--erase", *arguments, status=2).output

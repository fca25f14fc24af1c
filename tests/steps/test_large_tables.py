"""A table that is handled in pieces comes out as one that is handled whole."""

import random
import tracemalloc

import pytest

from lineage_dagster.engine.artifacts import copied_records
from lineage_dagster.engine.artifacts.writing import as_a_file, to_text, working_blocks
from lineage_dagster.engine.tables.same_rows import SameRows
from lineage_dagster.errors import DataError
from lineage_dagster.files import spool
from lineage_dagster.files.spool import Spool
from lineage_dagster.files.tables import TableOptions, delimited, read_table
from lineage_dagster.project.project import Project
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.hashing import digest, digest_of_a_set
from lineage_dagster.spec.values import cutting, value
from lineage_dagster.spec.values.stored_rows import StoredRows, spliced
from lineage_dagster.spec.values.table import Table, row_blocks
from lineage_dagster.spec.values.value import Value
from tests.support.tickets import as_csv, define_tickets, label, run_steps, ticket_rows

ROWS = "".join(f'{n},"é {n},\n""x""", 1.5\n' for n in range(1700))
FILES = {
    "plain": ("id,text,amount\n" + ROWS, {}),
    "typed": ("A title\n\nid,text,amount\n" + ROWS, {"types": {"amount": float, "id": str}}),
    "a late cell of another type": ("id,text,amount\n" + ROWS + "a,b,c\n", {"types": {"amount": float}}),
    "a late short row": ("id,text,amount\n" + ROWS + "a,b\n" + ROWS, {}),
    "a late header": ("id,text,amount\n" + ROWS + "id,text,amount\n" + ROWS, {}),
    "a late cell with no name": ("id,text,\n" + "1,a,\n" * 1700 + "2,b,c\n" + "1,a,\n" * 700, {}),
    "totals": ("id,text,amount\n" + ROWS + "Total,,3\n", {}),
    "a note": ("id,text,amount\n" + ROWS + "\nAs of May,,\n", {}),
    "a last row": ("id,text,amount\n" + ROWS + "Total\n", {"last_row": 2001}),
    "whole batches": ("id\ttext\n" + '1\t"a\n' * 999, {}),
}


@pytest.mark.quick
@pytest.mark.parametrize("name", FILES)
def test_a_csv_file_reads_the_same_in_batches_and_from_disk(tmp_path, monkeypatch, name):
    text, options = FILES[name]
    (path := tmp_path / "t.csv").write_text(text, "utf-8-sig", newline="\r\n")

    def outcome():
        try:
            return Value.of_columns(*read_table(path, TableOptions(**options)))
        except DataError as error:
            return str(error)

    with monkeypatch.context() as patched:
        patched.setattr(delimited, "_ROWS_AT_ONCE", 10_000)
        whole = outcome()
    monkeypatch.setattr(delimited, "MAX_BYTES", 1000)
    assert outcome() == whole
    assert isinstance(whole, str) == name.startswith(("a late", "totals", "a note"))


@pytest.mark.quick
def test_a_file_that_is_too_large_for_a_guess_needs_its_encoding(tmp_path, monkeypatch):
    (path := tmp_path / "t.csv").write_text("id,text\n1,é\n", "cp1252")
    monkeypatch.setattr(delimited, "MAX_BYTES", 5)
    with pytest.raises(DataError, match="name the right one with encoding="):
        read_table(path, TableOptions())
    assert read_table(path, TableOptions(encoding="cp1252")) == (["id", "text"], [["1"], ["é"]])


@pytest.mark.quick
def test_the_digest_of_many_answers_is_that_of_their_sorted_list():
    answers = [digest("answer", n % 12_000) for n in range(13_000)]
    assert digest_of_a_set("accepted", answers) == digest("accepted", sorted(set(answers)))


@pytest.mark.quick
def test_a_spliced_table_and_its_file_are_those_that_its_rows_would_give_afresh(monkeypatch):
    for module, name, small in [
        (value, "CUT_FROM_BYTES", 100),
        (cutting, "_LEAST_BYTES", 20),
        (cutting, "_USUAL_BYTES", 60),
        (spool, "MOST_BYTES_IN_MEMORY", 300),
    ]:
        monkeypatch.setattr(module, name, small)
    rng, texts = random.Random(0), ["", "é", '"', 'a "b", c', "x\ny", "\n\n", "=1", "plain"]

    def some_rows(most):
        return [[rng.choice(texts), rng.randrange(5)] for _ in range(rng.randrange(most))]

    for _ in range(300):
        rows, parts, expected = some_rows(60), [], []
        old = Value.of(Table(["text", "n"], rows))
        for _ in range(rng.randrange(4)):
            start, stop = sorted(rng.choices([0, len(rows), *range(len(rows))], k=2))
            added = some_rows(3)
            parts += [range(start, stop), *row_blocks(added)]
            expected += rows[start:stop] + added
        new, afresh = spliced(StoredRows(old), parts), Value.of(Table(["text", "n"], expected))
        assert [piece.read() for piece in new.pieces()] == [piece.read() for piece in afresh.pieces()]
        assert (new.digest, new.row_count, StoredRows(new)[:]) == (afresh.digest, len(expected), expected)
        same = SameRows(old, new)
        assert all(was is None or rows[was] == row for was, row in zip(same.positions, expected, strict=True))
        missed = [expected[position] for position in same.new if expected[position] in rows]
        assert all(expected.count(row) > 1 for row in missed)

        lines = as_a_file(Spool(working_blocks(old)), ".csv").read().splitlines(keepends=True)
        step = rng.randint(1, 9)  # so that some of the file's pieces end between quotes
        file = Spool(b"".join(lines[start : start + step]) for start in range(0, len(lines), step))
        assert Spool(copied_records.working_blocks_after(new, old, file)).read() == to_text(afresh).encode()


def long_rows(count, size):
    rng, words = random.Random(0), ["café", '"no"', "a,b", "x\ny", "=1", "plain"]
    text = " ".join(rng.choices(words, k=size // 4))
    return [row | {"note": f"{text[n % 50 :]}."} for n, row in enumerate(ticket_rows(count))]


def test_a_changed_table_is_put_together_from_the_pieces_of_the_last(work, server, monkeypatch):
    rows, rendered, working_csv = long_rows(280, 3000), [], copied_records.working_csv
    monkeypatch.setattr(spool, "MOST_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(
        copied_records,
        "working_csv",
        lambda piece, has_header: rendered.append(piece) or working_csv(piece, has_header),
    )
    define_tickets(work, server, rows)
    changes = [
        lambda: None,
        lambda: rows[270].update(body="changed"),
        lambda: rows.insert(100, rows.pop(0)),
        lambda: rows[200].update(note="short"),
    ]
    with Project.load() as project:
        for change in changes:
            change()
            work.write("tickets.csv", as_csv(rows))
            run_steps(project)
            table = project.store.content.value(project.version(Address("labels")).value)
            expected = [[*row.values(), "bug", True, 0.5, row["body"], None] for row in rows]
            assert table.plain().rows == expected
            cut_afresh = Value.from_bytes("table", table.data).pieces()
            assert [piece.name for piece in table.pieces()] == [piece.name for piece in cut_afresh]
            assert (work.root / "artifacts/labels.csv").read_bytes() == to_text(table).encode("utf-8-sig")
    assert len(server.requests) == 281
    assert 3 <= len(rendered) <= 10 < len(table.pieces()) / 2


def test_a_run_on_one_changed_row_holds_far_less_than_the_table(work, server, monkeypatch):
    rows = long_rows(120, 100_000)
    for module, name, small in [(spool, "MOST_BYTES_IN_MEMORY", 1000), (delimited, "MAX_BYTES", 200_000)]:
        monkeypatch.setattr(module, name, small)
    define_tickets(work, server, rows)
    with Project.load() as project:
        run_steps(project)
        rows[60]["body"] = "changed"
        work.write("tickets.csv", as_csv(rows))
        run_steps(project, ["tickets"])
        monkeypatch.setattr("lineage_dagster.engine.resolve.unchanged_rows._ROWS_AT_ONCE", 4)
        monkeypatch.setattr("lineage_dagster.engine.tables.keyed_table._ROWS_AT_ONCE", 4)
        tracemalloc.start()
        try:
            run_steps(project, ["labels"])
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert peak < (work.root / "tickets.csv").stat().st_size / 2


@pytest.mark.parametrize(("room", "calls"), [(500, range(1)), (110_000, range(100, 130))])
def test_a_table_that_will_pass_the_limit_is_refused_before_it_is_paid_for(
    work, server, monkeypatch, room, calls
):
    define_tickets(work, server, ticket_rows(400), "concurrency=4")
    server.respond = lambda request: label(request) | {"echo": "x" * 500}
    with Project.load() as project:
        run_steps(project, ["tickets"])
        given = project.store.content.value(project.version(Address("tickets")).value)
        monkeypatch.setattr(value, "MAX_TABLE_BYTES", given.size + room)
        with pytest.raises(DataError, match="labels would be over the limit of 1 GB"):
            run_steps(project, ["labels"])
    assert len(server.requests) in calls

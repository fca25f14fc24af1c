"""The rows that would come out as the head has them. They are copied as bytes, and never worked through.

Such a row reads the same cells under the same step and other inputs. One call answered it at the first
attempt, or `where` left it out, and nobody has decided anything on it.
"""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from lineage_dagster.engine.calls.recovery import ATTEMPTS, Writer
from lineage_dagster.engine.changes import input_changes
from lineage_dagster.engine.decisions import States, binding, taken_in
from lineage_dagster.engine.makers.map.requests import RowRequests
from lineage_dagster.engine.outcome import MakerResult
from lineage_dagster.engine.settings import RELEASE
from lineage_dagster.files.names import column_name
from lineage_dagster.spec.hashing import digest, ordered_json, short
from lineage_dagster.spec.spend import NOTHING, Spend
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.values.table import Table, from_lines, lines_of, table_bytes
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store import Store
from lineage_dagster.store.keyed_records import Imported
from lineage_dagster.store.records import Answer, Entry, Version, trail_value

LEFT_OUT = "it does not match where="

_may_skip = True  # tests compare with what working through every row gives


@dataclass
class UnchangedRows:
    """All mappings are by row id."""

    lines: dict[str, bytes] = field(default_factory=dict)
    trail_lines: dict[str, bytes] = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)
    worth: Spend = NOTHING
    whole: MakerResult | None = None
    """The head's result, where the input is the same and every row is unchanged. No row is listed then."""

    def table_with(self, others: bytes, rows: Collection[str]) -> bytes:
        """Every row in order, given the table of the other ones."""
        if not self.lines:
            return others
        header, *lines = lines_of(others)
        made = iter(lines)
        return from_lines([header, *(self.lines.get(row) or next(made) for row in rows)])

    def trail_with(self, entries: list[Entry], rows: Collection[str]) -> Value | None:
        if not self.lines:
            return None
        header, *lines = lines_of(trail_value(entries).data)
        made: dict[str, bytes] = {}
        for entry, line in zip(entries, lines, strict=True):
            made[entry.scope] = made[entry.scope] + b"\n" + line if entry.scope in made else line
        by_row = filter(None, (self.trail_lines.get(row) or made.get(row) for row in rows))
        return Value.from_bytes("table", from_lines([header, *by_row]))


def made_under(store: Store) -> str:
    imported = store.keyed_records.find(Imported, Imported.KEY)
    return short(digest("made under", [RELEASE, imported and imported.digest]))


def unchanged_rows(maker: RowRequests, states: States, now_under: str) -> UnchangedRows:
    head, content = maker.head, maker.content
    if not (_may_skip and head and head.made_under == now_under and _is_alike(maker, head, states)):
        return UnchangedRows()
    table, trail = content.find_value(head.unexploded or head.value), content.find_value(head.trail)
    given = maker.first_input_row
    header = table_bytes([*given.columns, *maker.step.added_columns], [], given.types)
    if not (table and trail and table.data.startswith(header)):
        return UnchangedRows()
    has_one_entry_each = trail.data.count(b"\n") == table.data.count(b"\n")
    if has_one_entry_each and _is_untouched(maker, head, states):
        return _all_at_once(maker, head, table, trail)
    return _one_by_one(maker, head, states, table, trail)


def _all_at_once(maker: RowRequests, head: Version, table: Value, trail: Value) -> UnchangedRows:
    entries = (Entry(*entry) for piece in Table.in_pieces(trail.data, piece_bytes=1) for entry in piece.rows)
    first = maker.content.record(Answer, next((one.record for one in entries if one.kind == "call"), None))
    shown = maker.content.value_of(head) if head.unexploded else table
    if not (first and shown):
        return UnchangedRows()
    whole = MakerResult(
        shown,
        unexploded=head.unexploded,
        values=[table],
        trail=trail,
        accepted=head.accepted,
        made_under=head.made_under,
        worth=Spend.from_record(head.worth),
        writers={Writer(first.model, str(maker.step.model.provider), first.seed)},
        details={"failed_rows": 0, "edited_rows": 0},
    )
    return UnchangedRows(worth=whole.worth, whole=whole)


def _one_by_one(
    maker: RowRequests, head: Version, states: States, table: Value, trail: Value
) -> UnchangedRows:
    given, content, found = maker.input_table, maker.content, UnchangedRows()
    decided = {row for row, state in states.items() if state.history}.union(maker.acceptances(states))
    inputs = lines_of(maker.input_bytes)
    read, others, has_a_writer = _places_read(maker), list[str](), False
    for line, (entries, trail_line) in zip(lines_of(table.data)[1:], _by_row(trail), strict=True):
        row, kind, _, record, problem = entries[0]
        position, is_answered = given.positions.get(row), kind == "call" and not problem
        is_plain = len(entries) == 1 and (is_answered or problem == LEFT_OUT) and row not in decided
        new = is_plain and position is not None and _with_inputs(line, inputs[position + 1], read)
        # The first answer is worked through, which tells who wrote them all.
        if new and (has_a_writer or not is_answered):
            found.lines[row], found.trail_lines[row] = new, trail_line
            if is_answered:
                found.answers[row] = record
        else:
            has_a_writer |= bool(new)
            others += (record for _, kind, _, record, _ in entries if record and kind in ATTEMPTS)
    if not has_a_writer or len(answers := content.records(Answer, set(others))) < len(set(others)):
        return UnchangedRows()
    found.worth = Spend.from_record(head.worth) + sum((answers[one].spend for one in others), NOTHING) * -1
    return found


def _is_alike(maker: RowRequests, head: Version, states: States) -> bool:
    step = maker.step
    links = ([link for link in side if link.name != ROW] for side in (head.inputs, maker.step_run.links))
    if step.contract.runs_user_code or head.code_version != step.code_version or input_changes(*links):
        return False
    if keeps := states[""].keeps:  # a new one may cover any row
        stored = maker.session.store.decisions.on(maker.address)
        if keeps[-1] not in binding(stored)[: taken_in(stored, head) or 0]:
            return False
    return maker.extra_parts_of(head) == step.extra_parts


def _is_untouched(maker: RowRequests, head: Version, states: States) -> bool:
    """No input has changed, no row has failed, and nobody has decided anything."""
    is_decided = head.decided or any(state.history for state in states.values())
    return not (is_decided or head.failed_rows or input_changes(head.inputs, maker.step_run.links))


def _by_row(trail: Value) -> Iterator[tuple[list[list[str]], bytes]]:
    """Each row's entries, and the line of the first. A trail has its table's order."""
    entries = (entry for piece in Table.in_pieces(trail.data) for entry in piece.rows)
    own, first = list[list[str]](), b""
    for entry, line in zip(entries, lines_of(trail.data)[1:], strict=True):
        if own and own[0][0] == entry[0]:
            own.append(entry)
            continue
        if own:
            yield own, first
        own, first = [entry], line
    yield own, first


def _places_read(maker: RowRequests) -> list[int] | None:
    table, names = maker.input_table, maker.step.columns_read
    if names is None:
        return None
    return [
        n for n, name in enumerate(table.table.columns) if n == table.id_index or column_name(name) in names
    ]


def _with_inputs(line: bytes, inputs: bytes, read: list[int] | None) -> bytes | None:
    """A result's line with these input cells, unless one that is read has changed."""
    if line.startswith(inputs[:-1] + b","):
        return line
    if read is None:
        return None
    old, new = json.loads(line), json.loads(inputs)
    is_alike = ordered_json([old[n] for n in read]) == ordered_json([new[n] for n in read])  # 1 is not 1.0
    return ordered_json(new + old[len(new) :]).encode() if is_alike else None

"""The rows that would come out as the head has them. They are copied as bytes, and never worked through.

Such a row reads the same cells under the same step and other inputs. One call answered it at the first
attempt, a person corrected it or it was left out, and nobody has decided anything on it since the head.
"""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from operator import itemgetter

from lineage_dagster.engine.changes import input_changes
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.results import RowReview
from lineage_dagster.engine.settings import RELEASE
from lineage_dagster.engine.steps.map.rows import MapRows
from lineage_dagster.engine.tables.copied_rows import CopiedRows, Run, Tables
from lineage_dagster.engine.tables.no_answer import NO_ANSWER_ABOVE, NOT_MATCHED, ONLY_NULLS
from lineage_dagster.files.names import column_name
from lineage_dagster.spec.hashing import digest, ordered_json, short
from lineage_dagster.spec.spend import NOTHING, Spend
from lineage_dagster.spec.steps.base import CITED
from lineage_dagster.spec.steps.map import ROW, TABLE_RULES
from lineage_dagster.spec.values.stored_rows import StoredRows
from lineage_dagster.spec.values.table import header_line, rows_of
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store import Store
from lineage_dagster.store.acts import Accept, Basis, Keep
from lineage_dagster.store.keyed_records import Imported
from lineage_dagster.store.records import ATTEMPTS, Answer, Entry, EntryKind, Version
from lineage_dagster.store.standing import count_incorporated

_LEFT_OUT = (NOT_MATCHED, NO_ANSWER_ABOVE, ONLY_NULLS)
_UNREVIEWED = RowReview()
_ANSWER_OF_A_CALL = re.compile(r'","call",".{64}","(.{64})",""]\n')
_ROWS_AT_ONCE = 128
_FEWEST_ROWS_AT_ONCE = 16


def made_under(store: Store) -> str:
    imported = store.keyed_records.find(Imported, Imported.KEY)
    return short(digest("made under", [RELEASE, imported and imported.digest]))


def unchanged_rows(view: StepView, resolver: Resolver) -> CopiedRows:
    """They are looked for once under the same decisions. The resolver looks for no conflict in them."""
    if view.unchanged is None or view.unchanged[0] is not resolver.standing:
        view.unchanged = None
        view.unchanged = resolver.standing, _unchanged(view, resolver)
    resolver.settled = view.unchanged[1]
    return view.unchanged[1]


def decided_since_the_head(view: StepView, resolver: Resolver) -> set[str] | None:
    """The rows with a decision that the head was not made under. None if that may be any row."""
    acts = resolver.standing.acts
    count = count_incorporated((act.record for act in acts), view.head) if view.head else 0
    if count is None:  # they were rearranged
        return None
    news = acts[count:]
    view.past.read_ahead(act.rows for act in news if isinstance(act, Accept))
    rows = set[str]()
    for act in news:
        if isinstance(act, Keep):
            return None
        rows.update([row for row, _ in view.past.covered_by(act)] if isinstance(act, Accept) else [act.row])
    return rows


def _unchanged(view: StepView, resolver: Resolver) -> CopiedRows:
    rows, head, content = view.rows, view.past.head, view.past.content
    if view.step.contract.runs_user_code:
        return CopiedRows()
    if not (isinstance(rows, MapRows) and head and is_made_alike(view, head.version)):
        return CopiedRows()
    if (news := decided_since_the_head(view, resolver)) is None:
        return CopiedRows()
    table = content.find_value(head.version.unexploded or head.version.value)
    trail = content.find_value(head.version.trail)
    given = rows.input_table.table
    if not (
        table and trail and table.header == header_line([*given.columns, *view.layout.added], given.types)
    ):
        return CopiedRows()
    inputs = given.rows if isinstance(given.rows, StoredRows) else StoredRows(Value.of(given))
    tables = Tables(inputs, StoredRows(table), StoredRows(trail))
    return _Search(rows, _DecidedRows(view, resolver, news), tables).through(head)


def is_made_alike(view: StepView, head: Version) -> bool:
    """Whether the head was made as today, but for decisions and the tables that it goes over and cites."""
    step, store = view.step, view.session.store
    if head.code_version != step.code_version:
        return False
    links = (
        [link for link in side if link.name not in (ROW, CITED)]
        for side in (head.inputs, view.step_run.links)
    )
    if head.made_under != made_under(store) or input_changes(*links):
        return False
    # For older stores: no row is skipped in a table that earlier rules made.
    has_todays_rules = TABLE_RULES.items() <= head.extra_parts.items()
    return has_todays_rules and store.keyed_records.extra_parts(head, step.extra_parts) == step.extra_parts


class _DecidedRows:
    """Which of the rows that people have decided on stand as the head shows them."""

    def __init__(self, view: StepView, resolver: Resolver, news: set[str]) -> None:
        self._standing, self._acceptances, self._news = resolver.standing, resolver.acceptances, news
        self._questions, self._past = view.questions, view.past
        self._requests_decided_on = resolver.requests_decided_on
        self._has_lists = view.layout.explosion is not None
        self.rows = resolver.decided_rows

    def read_ahead(self, entries: Iterable[Entry]) -> None:
        """Fetch both requests of each row whose decision was made under another model."""
        requests = set[str | None]()
        for row, _, request, _, _ in entries:
            if others := self._requests_decided_on(row) - {request}:
                requests |= {request, *others}
        self._past.read_ahead(filter(None, requests))

    def settled(self, entries: list[Entry]) -> RowReview | None:
        """The row's review if so, given its entries in the head, and that it asks what it asked there."""
        first, last = entries[0], entries[-1]
        row = first.scope
        decided = self._standing.of(row)
        if row in self._news or decided.overlaps or decided.samples or len(entries) > 2:
            return None
        if len(entries) == 1 and first.problem in _LEFT_OUT:
            return _UNREVIEWED
        if first.problem or last.problem:
            return None
        if edit := decided.edit:
            is_shown = entries == [Entry(row, EntryKind.EDIT, first.basis, edit.digest)]
            # The lines of a corrected list do not tell what was done to each item.
            if is_shown and self._is_on(first, edit.basis) and not self._has_lists:
                return RowReview("corrected", edit.person, edit.digest)
            return None
        if last.kind != EntryKind.CALL:
            return None
        acceptances = self._acceptances.of(row)
        if first.kind == EntryKind.ACCEPT and acceptances:
            act, basis = acceptances[0].act, acceptances[0].basis
            is_in_force = act.digest == first.record and self._is_on(first, basis)
            return RowReview("accepted", act.person, act.digest) if is_in_force else None
        may_be_accepted = any(self._is_on(first, acceptance.basis) for acceptance in acceptances)
        is_kept_or_plain = first.kind == EntryKind.KEEP or len(entries) == 1
        return _UNREVIEWED if is_kept_or_plain and not may_be_accepted else None

    def _is_on(self, entry: Entry, basis: Basis) -> bool:
        """Whether both ask the same, whoever was to answer."""
        questions = self._questions
        if basis.reads != questions.reads:
            return False
        if basis.digest == entry.basis:
            return True
        asked = questions.of(basis)
        return asked is not None and asked == questions.of(Basis(entry.basis))


class _Search:
    """One pass over the head's rows. Its trail has its table's order, with one or more entries for each."""

    def __init__(self, rows: MapRows, decided: _DecidedRows, tables: Tables) -> None:
        self._rows, self._decided, self._tables = rows, decided, tables
        self._positions = rows.input_table.positions
        self._read = _places_read(rows)
        self._is_decided = bytearray(len(self._positions))
        for row in self._positions.keys() & decided.rows:
            self._is_decided[self._positions[row]] = True
        self._found = CopiedRows(self._positions, tables)
        self._other_answers = list[str]()
        self._reused = dict[str, str]()
        """Accepted and kept answers, by the request that they answered, or "" for today's."""
        self._has_a_writer = False
        self._row = self._entry = self._position = 0
        """The next row and entry of the head, and that row's position today if the order holds."""

    def through(self, head: PastVersion) -> CopiedRows:
        while count := min(_ROWS_AT_ONCE, len(self._tables.result) - self._row):
            ahead = self._is_decided[self._position : self._position + count]
            if (undecided := len(ahead.partition(b"\1")[0])) < _FEWEST_ROWS_AT_ONCE:
                next_stretch = ahead.find(bytes(_FEWEST_ROWS_AT_ONCE))
                self._take_one_by_one(next_stretch if next_stretch > 0 else count)
            elif not self._take_together(undecided):
                self._take_one_by_one(undecided)
        needed = {*self._other_answers, *self._reused.values()}
        answers = self._rows.past.content.records(Answer, needed)
        if len(answers) < len(needed):
            return CopiedRows()
        found = self._found
        found.writers = {head.writer(answers[record]) for record in self._reused.values()}
        others = sum((answers[other].spend for other in self._other_answers), NOTHING)
        found.cost = Spend.from_record(head.version.worth) + others * -1
        return found

    def _take_together(self, count: int) -> bool:
        """The usual rows: as they were, in the same order, each with one call. None may have a decision."""
        inputs, result, trail = self._tables
        position, row, entry = self._position, self._row, self._entry
        entries = trail.lines(entry, entry + count + 1)
        answers = _ANSWER_OF_A_CALL.findall(b"".join(entries[:count]).decode())
        last_rows = [line.partition(b'","')[0] for line in entries[count - 1 :]]
        has_more_entries = len(set(last_rows)) < len(last_rows)
        if len(answers) < count or has_more_entries or not self._has_a_writer:
            return False
        starts = list(map(_as_start, inputs.lines(position, position + count)))
        if len(starts) < count or not all(map(bytes.startswith, result.lines(row, row + count), starts)):
            return False
        self._found.add(Run(position, row, count, entry, count, False))
        self._found.records += answers
        self._found.answered += count
        self._position, self._row, self._entry = position + count, row + count, entry + count
        return True

    def _take_one_by_one(self, count: int) -> None:
        inputs, result, _ = self._tables
        likely = dict(enumerate(inputs.lines(self._position, self._position + count), self._position))
        groups = itertools.groupby(self._entries_from(self._entry), itemgetter(0))
        by_row = [list(own) for _, own in itertools.islice(groups, count)]
        self._decided.read_ahead(Entry(*own[0]) for own in by_row if own[0][0] in self._decided.rows)
        for line, entries in zip(result.lines(self._row, self._row + count), by_row, strict=True):
            row = entries[0][0]
            is_taken = False
            if (position := self._positions.get(row)) is not None:
                given = likely.get(position) or inputs.line(position)
                is_taken = self._take(line, given, position, entries)
                self._position = position + 1
            if not is_taken:
                self._other_answers += (
                    record for _, kind, _, record, _ in entries if record and kind in ATTEMPTS
                )
            self._row += 1
            self._entry += len(entries)

    def _take(self, line: bytes, given: bytes, position: int, entries: list[list[str]]) -> bool:
        has_new_cells = not line.startswith(_as_start(given))
        if has_new_cells and not self._reads_the_same(line, given):
            return False
        row, kind, basis, record, problem = entries[0]
        is_a_call = kind == "call" and not problem
        review: RowReview | None = _UNREVIEWED
        if len(entries) > 1 or self._is_decided[position] or not (is_a_call or problem in _LEFT_OUT):
            review = self._decided.settled([Entry(*entry) for entry in entries])
        if review is None:
            return False
        if is_a_call and not self._has_a_writer:  # it is worked through, which tells who wrote them all
            self._has_a_writer = True
            return False
        found = self._found
        found.add(Run(position, self._row, 1, self._entry, len(entries), has_new_cells))
        if not problem:
            found.answered += 1
            found.records.append(record)
        if len(entries) > 1:
            call = Entry(*entries[1])
            found.records.append(call.record)
            self._reused["" if call.basis == basis else call.basis] = call.record
            if review.mark == "accepted":
                found.acceptances[row] = review
        return True

    def _entries_from(self, start: int) -> Iterator[list[str]]:
        trail, step = self._tables.trail, _FEWEST_ROWS_AT_ONCE
        for first in range(start, len(trail), step):
            yield from rows_of(b"".join(trail.lines(first, first + step)))

    def _reads_the_same(self, line: bytes, given: bytes) -> bool:
        if self._read is None:
            return False
        old, new = json.loads(line), json.loads(given)
        # As JSON, since 1 is not 1.0.
        return ordered_json([old[n] for n in self._read]) == ordered_json([new[n] for n in self._read])


def _as_start(line: bytes) -> bytes:
    """How the line of a result starts if it has these input cells."""
    return line[:-2] + b","


def _places_read(rows: MapRows) -> list[int] | None:
    table, names = rows.input_table, rows.step_run.step.columns_read
    if names is None:
        return None
    read = (
        n for n, name in enumerate(table.table.columns) if n in table.id_indexes or column_name(name) in names
    )
    return [*read, *rows.empty_outputs.error_columns]

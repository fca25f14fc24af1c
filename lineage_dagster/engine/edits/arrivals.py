"""What people decided on a row follows it into another partition.

It is copied when the row arrives, so it does not matter which of the two partitions is made first.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from lineage_dagster.engine.changes import input_changes
from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.evidence.decided import is_intact
from lineage_dagster.engine.resolve.evidence.rows import EvidenceRows
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.steps.map.rows import MapRows
from lineage_dagster.spec.address import Address
from lineage_dagster.store.acts import Accept, AnyAct, Basis, Correction, Drop, Keep, Reroll, rows_table
from lineage_dagster.store.records import AUTOMATIC, Decision
from lineage_dagster.store.standing import Standing

_FIRST_OF_A_COUNT = re.compile(r"(.*:)?\D*0*[01]")


class _Decided(NamedTuple):
    """One row's share of a decision."""

    act: AnyAct
    basis: Basis


class _Inputs:
    """The rows that this partition is given. An item with evidence comes and goes with its document."""

    def __init__(self, view: StepView) -> None:
        self.view = view
        self._facts = view.rows if isinstance(view.rows, EvidenceRows) else None
        self._items = self._facts if view.layout.has_items else None
        today = set(self._items.source.documents if self._items else view.rows.ids())
        self.arrived = today.difference(self.of(view.past.head))
        self.known = today - self.arrived or today
        """Those that show how this partition names its rows."""

    def of(self, version: PastVersion | None) -> Collection[str]:
        if version is None or version.is_lost:
            return ()
        return self._items.origins_in(version) if self._items else version.rows

    def behind(self, row: str, basis: Basis) -> str | None:
        if not self._items:
            return row
        ground = self._items.bases.ground_in(basis.digest)
        return ground and ground.document

    def covered_by(self, act: Accept) -> Sequence[Sequence[str]]:
        """Each item's document takes a look-up, so a version with none of the arrivals is passed over."""
        past = self.view.past
        if self._items and (given := self.of(past.find(act.version))) and self.arrived.isdisjoint(given):
            return ()
        return past.covered_by(act) if past.find_value(act.rows) else ()

    def is_as_decided(self, row: str, decided: _Decided) -> bool:
        view, (act, basis) = self.view, decided
        if not self._facts:
            return (
                bool(basis.digest) and view.rows.is_asked(row) and view.questions.still_asks(row, basis, act)
            )
        source = self._facts.source
        ground = self._facts.bases.ground_in(basis.digest)
        document = source.documents.get(self.behind(row, basis) or "")
        return bool(ground and document and is_intact(ground, document, source))


class _Partition:
    """One partition's decisions on the rows that have arrived in this one."""

    def __init__(self, inputs: _Inputs, address: Address, records: Sequence[Decision]) -> None:
        self._inputs, self.address = inputs, address
        self._standing = Standing(records)
        self.acts = self._standing.acts
        by_row = defaultdict(list)
        for row, decided in self._shares():
            by_row[row].append(decided)
        self.by_row = {
            row: own
            for row, own in by_row.items()
            if any(inputs.behind(row, basis) in inputs.arrived for _, basis in own)
        }

    def in_force(self, row: str) -> list[_Decided]:
        """The row's decisions from the last that ended those before it, with acceptances that came back."""
        own, standing = self.by_row[row], self._standing
        ends = (position for position, (act, _) in enumerate(own) if isinstance(act, Drop | Reroll))
        end = max(ends, default=0)
        positions = itertools.chain(*standing.of(row).acceptances_back)
        back = {standing.acceptances[position].digest for position in positions}
        return [decided for decided in own[:end] if decided.act.digest in back] + own[end:]

    def is_about(self, row: str) -> bool:
        """Whether its row of this id is this row. In some tables each partition counts its rows from 1."""
        inputs = self._inputs
        is_still_there = inputs.behind(row, self.by_row[row][0].basis) in self._given
        if is_still_there and "partition_key" in inputs.view.step.variables:
            return False  # each partition asks it something of its own
        return self._has_other_ids or any(inputs.is_as_decided(row, own) for own in self.by_row[row])

    @cached_property
    def _head(self) -> PastVersion | None:
        view = self._inputs.view
        head = view.session.store.versions.head(self.address)
        return view.past.of(head) if head and not view.past.of(head).is_lost else None

    @cached_property
    def _given(self) -> set[str]:
        return set(self._inputs.of(self._head))

    @cached_property
    def _has_other_ids(self) -> bool:
        """A few may be in both, as that partition may not have been made again since they left it."""
        inputs, theirs = self._inputs, self._given
        if self._head is None:
            return False
        if not theirs:  # an emptied partition is judged by the other rows that it had
            theirs = set(inputs.of(inputs.view.past.find(self._head.version.previous))) - self.by_row.keys()
        shared = inputs.known & theirs
        sizes = (len(inputs.known), len(theirs))
        # The first rows of a new day may all have come from one other day.
        is_a_new_day = inputs.view.step.has_time_partitions and inputs.known == inputs.arrived
        if is_a_new_day and not any(map(_FIRST_OF_A_COUNT.fullmatch, inputs.known)):
            return 2 * len(shared) <= max(sizes)
        return 2 * len(shared) <= min(sizes)

    def _shares(self) -> Iterator[tuple[str, _Decided]]:
        for act in self.acts:
            if isinstance(act, Accept):
                for row, request in self._inputs.covered_by(act):
                    yield row, _Decided(act, act.basis(request))
            elif not isinstance(act, Keep):
                basis = act.basis if isinstance(act, Correction) else Basis(act.record.basis)
                yield act.row, _Decided(act, basis)


def follow_from_other_partitions(view: StepView, decisions: Sequence[Decision]) -> Recorder:
    recorder = Recorder(view, AUTOMATIC)
    elsewhere = _may_have_new_rows(view) and view.session.store.decisions.in_other_partitions(view.address)
    if elsewhere and (inputs := _Inputs(view)).arrived:
        own = _Partition(inputs, view.address, decisions)
        others = [_Partition(inputs, address, records) for address, records in sorted(elsewhere.items())]
        for other, rows in _with_the_last_word(own, others).items():
            _copy(recorder, own, other, rows)
    return recorder


def _may_have_new_rows(view: StepView) -> bool:
    """A group of a reduce belongs to its partition."""
    if not (view.address.partition and isinstance(view.asked_rows, MapRows)):
        return False
    head = view.past.head
    return not head or (bool(input_changes(head.version.inputs, view.step_run.links)) and not head.is_lost)


def _with_the_last_word(own: _Partition, others: Sequence[_Partition]) -> dict[_Partition, list[str]]:
    """The rows by the partition in which a person last decided on them, if that is news here."""
    last = {row: (decided[-1].act.record.created, own) for row, decided in own.by_row.items()}
    for other in others:
        for row, decided in other.by_row.items():
            by_people = (act.record.created for act, _ in decided if act.record.author != AUTOMATIC)
            if (time := max(by_people, default="")) > last.get(row, ("", own))[0] and other.is_about(row):
                last[row] = time, other
    rows = defaultdict(list)
    for row, (_, partition) in sorted(last.items()):
        if partition is not own:
            rows[partition].append(row)
    return rows


def _copy(recorder: Recorder, own: _Partition, other: _Partition, rows: Sequence[str]) -> None:
    note = f"followed its row from {other.address}"
    following = defaultdict(list)
    for row in rows:
        if row in own.by_row:  # from an earlier stay
            recorder.withdraw(row, note)
        for act, basis in other.in_force(row):
            if not isinstance(act, Drop):
                following[act.digest].append((row, basis.digest))
    for act in other.acts:
        if requests := following.get(act.digest):
            recorder.copy(act, note, rows_table(requests) if isinstance(act, Accept) else None)

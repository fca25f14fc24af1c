"""A model's step as one run or reader sees it: with its inputs, its rows and its past."""

from collections import deque
from collections.abc import Collection, Iterable
from typing import Any

from lineage_dagster.engine.freezing import frozen_run
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.past import Past
from lineage_dagster.engine.resolve.evidence.rows import EvidenceRows
from lineage_dagster.engine.resolve.evidence.shared import Shared
from lineage_dagster.engine.resolve.questions import Questions
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.revising.revisions import Revisions
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.steps.map.rows import MapRows
from lineage_dagster.engine.steps.reduce.grouped import GroupRows
from lineage_dagster.engine.steps.registry import rows_of
from lineage_dagster.engine.steps.rows import Rows
from lineage_dagster.engine.steps.table import TableRows
from lineage_dagster.engine.tables.copied_rows import CopiedRows
from lineage_dagster.spec.steps.base import ModelStep
from lineage_dagster.spec.steps.layout import Layout
from lineage_dagster.store.records import Decision, EntryKind, Version
from lineage_dagster.store.standing import Standing

_STANDINGS_KEPT = 4


class StepView:
    def __init__(self, session: Session, step_run: StepRun[Any], head: Version | None) -> None:
        frozen = frozen_run(session.store.content, step_run, head)
        step_run = frozen or step_run
        self.is_frozen = frozen is not None
        self.session, self.step_run, self.head = session, step_run, head
        self.step: ModelStep = step_run.step
        self.address, self.warnings = step_run.address, step_run.warnings
        self.past = Past(session.store, step_run.address, head)
        self.asked_rows = rows_of(session, step_run, self.past)
        """The rows that are asked. Under `evidence=`, people decide on their facts instead."""
        self.unchanged: tuple[Standing, CopiedRows] | None = None
        """What `unchanged_rows` last found, and under which decisions."""
        self._evidence: Shared | None = None
        self._standings = deque[Standing](maxlen=_STANDINGS_KEPT)
        if isinstance(self.asked_rows, MapRows) and self.layout.evidence:
            self._evidence = Shared(self.asked_rows)
            self._look_at(self._rows_under(self.standing(session.store.decisions.on(self.address))))
        else:
            self._look_at(self.asked_rows)

    def standing(self, decisions: Iterable[Decision]) -> Standing:
        """What these come to. Where they go on from a recent list, only the new ones are worked through."""
        records = decisions if isinstance(decisions, list) else list(decisions)
        for known in sorted(self._standings, key=lambda known: len(known.records), reverse=True):
            count = len(known.records)
            if count == len(records) and known.records == records:
                return known
            if count < len(records) and known.records == records[:count]:
                self._standings.append(known.followed_by(records[count:]))
                break
        else:
            self._standings.append(Standing(records))
        return self._standings[-1]

    def resolver(self, decisions: Iterable[Decision], *, revise_once: bool = False) -> Resolver:
        """The resolver under these decisions. With `revise_once`, a text needs no `revise=True`.

        People add and move facts, so under `evidence=` the view's `rows` follow the last such decisions.
        """
        standing = self.standing(decisions)
        revisions = None
        self._look_at(self._rows_under(standing))
        if not self.step.has_rows or self.revises_groups:
            revisions = Revisions(self.rows, self.questions, standing, revise_once)
        return Resolver(self.step_run, self.rows, self.past, standing, revisions)

    def resolver_after_asking(
        self, decisions: Iterable[Decision], only: Collection[str] | None = None
    ) -> Resolver:
        """The resolver of a step with `evidence=`, once the rows that have new passages are answered."""
        assert self._evidence
        standing = self.standing(decisions)
        self._look_at(EvidenceRows(self._evidence, standing).after_asking(only))
        return Resolver(self.step_run, self.rows, self.past, standing)

    def _rows_under(self, standing: Standing) -> Rows:
        return EvidenceRows(self._evidence, standing) if self._evidence else self.asked_rows

    def _look_at(self, rows: Rows) -> None:
        self.rows, self.questions = rows, Questions(self.step, rows, self.past)

    @property
    def revises_groups(self) -> bool:
        """A revised group stands until it changes, even once `revise=True` is taken away."""
        head = self.past.head
        if not isinstance(self.asked_rows, GroupRows):
            return False
        return self.step.revise or bool(
            head and any(head.entry(row, EntryKind.REVISION) for row in head.entries)
        )

    @property
    def table_rows(self) -> TableRows:
        assert isinstance(self.asked_rows, TableRows)
        return self.asked_rows

    @property
    def layout(self) -> Layout:
        return self.table_rows.step_run.step.layout

    def named(self, row: str) -> str:
        return f"row {row} of {self.address}" if row else str(self.address)

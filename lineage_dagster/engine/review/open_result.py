"""A model's result as it stands now, with the decisions that no run has published yet."""

import copy
import itertools
import uuid
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.decisions import Instruction, States, decision_states, decisions_digest
from lineage_dagster.engine.edits.intake import Intake
from lineage_dagster.engine.edits.target import standing_name
from lineage_dagster.engine.history.word_diff import Span, word_diff
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.makers.registry import editable_maker_for
from lineage_dagster.engine.session import Session
from lineage_dagster.errors import Outrun, Stop
from lineage_dagster.spec.request import text_of
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Decision
from lineage_dagster.store.requests import stored_request

_MOST_TRIES = 20
_VERSIONS_SEARCHED = 20


class Side(NamedTuple):
    author: str
    text: str


class Conflict(NamedTuple):
    """A person's text, beside what it cannot simply replace."""

    edit: Side
    other: Side | None
    """What stands, for an overlap. Otherwise what the model wrote last."""
    is_overlap: bool
    is_outdated: bool
    """It was made on another question. Keeping it says that it holds for today's, overlap or not."""
    asked: list[Span]
    """How the request has changed since the edit."""
    can_revise: bool

    @property
    def words(self) -> list[Span]:
        """The edit, with what the other side lacks marked as added."""
        return _marked(self.edit, self.other or self.edit, "added")

    @property
    def other_words(self) -> list[Span]:
        return _marked(self.other, self.edit, "removed") if self.other else []


def _marked(side: Side, against: Side, mark: Literal["added", "removed"]) -> list[Span]:
    spans = word_diff(against.text, side.text)
    return [(kind if kind == "same" else mark, text) for kind, text in spans if kind != "removed"]


class OpenResult:
    """It takes decisions as a run's step does, and leaves it to a run to publish them."""

    _intake: Intake
    _states: States

    def __init__(self, session: Session, step_run: StepRun[Any]) -> None:
        self.address, self._store = step_run.address, session.store
        self._session = copy.copy(session)
        self._session.run = str(uuid.uuid4())
        self.head = self._store.versions.head(self.address)
        self._maker = editable_maker_for(self._session, step_run, self.head)
        self._find()

    def refresh(self) -> None:
        """Take in what others have decided."""
        stored = self._store.decisions.on(self.address)
        if self._intake.pending and decisions_digest(stored) != decisions_digest(self._intake.stored):
            self._find()
        else:
            self._intake.stored = stored
            self._states = decision_states(self._intake.decisions)

    def seen(self, row: str = "") -> str:
        """For the `request` of an instruction, so that it names what its person saw."""
        return standing_name(self._maker, self._states, row)

    def edit(self, row: str = "") -> Decision | None:
        """The one that stands, unless a revision has taken it in."""
        return self._maker.unless_taken_in(self._states[row].edit if row in self._states else None)

    def answer(self, row: str = "") -> Value | None:
        edit = self.edit(row)
        return self._maker.value_of(edit) if edit else self._maker.answer_in(self.head, row)

    def conflict(self, row: str = "") -> Conflict | None:
        maker = self._maker
        if not (edit := maker.conflicts(self._states).get(row)):
            return None
        now, is_overlap = maker.basis(row), edit.action == "overlap"
        requests = (
            stored_request(maker.content, edit.basis),
            stored_request(maker.content, now[0].digest, now),
        )
        asked = ["\n\n".join(map(text_of, one.messages)) for one in requests if one]
        return Conflict(
            Side(
                edit.written_by, to_text(maker.value_of(edit) if is_overlap else maker.words_in_force(edit))
            ),
            self._standing(row) if is_overlap else self._last_written_by_the_model(row),
            is_overlap,
            not maker.fits(row, [edit] if is_overlap else self._states[row].fits),
            word_diff(*asked) if len(set(asked)) == 2 else [],
            not (row or is_overlap) and maker.step.model is not None and maker.can_revise,
        )

    @property
    def unpublished_rows(self) -> list[str]:
        """Those with a correction that no version shows yet."""
        edits, head = self._maker.edits(self._states).items(), self.head
        return [row for row, edit in edits if row and head and not self._maker.is_shown(edit, head)]

    def decide(self, instruction: Instruction) -> list[str]:
        """Store it, and return the warnings. An edit of a conflict that its person saw settles that."""
        row, self._maker.warnings[:] = instruction.row, []
        is_merge = (
            instruction.edit is not None and self.conflict(row) and instruction.request == self.seen(row)
        )
        self._store_decision(instruction)
        if is_merge and (left := self.conflict(row)) and not left.is_overlap:
            self._store_decision(replace(instruction, edit=None, resolve="keep", request=self.seen(row)))
        return list(self._maker.warnings)

    def _store_decision(self, instruction: Instruction) -> None:
        for left in range(_MOST_TRIES, -1, -1):
            try:
                self._intake.carry_out(instruction)
                return
            except Outrun:
                if not left:
                    raise
            finally:
                # Each decision is a launch of its own, and only the first has the working copy to take.
                self._session.run = str(uuid.uuid4())
                if self._intake.pending:
                    self._find()
                else:
                    self._intake = Intake(self._maker, [], None)
                self.refresh()

    def _find(self) -> None:
        stored, saved = self._store.decisions.on(self.address), self._session.copies.read(self.address)
        self._intake = Intake(self._maker, stored, saved)
        with suppress(Stop):  # a working copy that cannot be taken is the plan's to report
            self._intake.find()
        self._states = decision_states(self._intake.decisions)

    def _standing(self, row: str) -> Side | None:
        edit, answer = self.edit(row), self.answer(row)
        author = edit.written_by if edit else self.head.author if self.head else ""
        return Side(author, to_text(answer)) if answer else None

    def _last_written_by_the_model(self, row: str) -> Side | None:
        for version in itertools.islice(self._store.versions.history(self.address), _VERSIONS_SEARCHED):
            if row not in self._maker.edited_in(version) and (answer := self._maker.answer_in(version, row)):
                return Side(version.author, to_text(answer))
        return None

"""A model's result as it stands now, with the decisions that no run has published yet."""

import copy
import itertools
import uuid
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.edits.frozen import only_keeps_it_frozen
from lineage_dagster.engine.edits.intake import Intake
from lineage_dagster.engine.edits.target import name_of_what_is_shown
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.instruction import Instruction
from lineage_dagster.engine.resolve.conflicts import can_be_revised
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.review.differences import as_marked_words, as_two_texts
from lineage_dagster.engine.session import Session
from lineage_dagster.errors import Stop, WriteConflict
from lineage_dagster.spec.request import text_of
from lineage_dagster.spec.values.value import Value
from lineage_dagster.spec.values.word_diff import MarkedWords, word_diff
from lineage_dagster.store.acts import Basis, Edit
from lineage_dagster.store.records import EntryKind
from lineage_dagster.store.requests import stored_request
from lineage_dagster.store.standing import decisions_digest

_MOST_TRIES = 20
_VERSIONS_SEARCHED = 20


class Side(NamedTuple):
    author: str
    text: str


class ShownConflict(NamedTuple):
    """A person's text, beside what it cannot simply replace."""

    edit: Side
    other: Side | None
    """The text that stands, for an overlap. Otherwise the text that the model wrote last."""
    is_overlap: bool
    is_outdated: bool
    """Whether the edit was made on another request. Keeping it says that it holds for this one."""
    asked: list[MarkedWords]
    """How the request has changed since the edit."""
    can_revise: bool
    problem: str
    """Why the edit no longer passes the contract, if that is the conflict."""

    @property
    def words(self) -> list[MarkedWords]:
        """The edit, with what the other side lacks marked as added."""
        return _marked(self.edit, self.other or self.edit, "added")

    @property
    def other_words(self) -> list[MarkedWords]:
        return _marked(self.other, self.edit, "removed") if self.other else []


class LapsedAcceptance(NamedTuple):
    person: str
    asked: list[MarkedWords]
    """How the request has changed since they accepted it."""
    answered: list[MarkedWords]


def _marked(side: Side, against: Side, mark: Literal["added", "removed"]) -> list[MarkedWords]:
    spans = word_diff(against.text, side.text)
    return [(kind if kind == "same" else mark, text) for kind, text in spans if kind != "removed"]


class OpenResult:
    """A result that takes decisions as a run does, and leaves it to a run to publish them."""

    _intake: Intake
    _resolver: Resolver

    def __init__(self, session: Session, step_run: StepRun[Any]) -> None:
        self.address = step_run.address
        self._store = session.store
        self._session = copy.copy(session)
        self._session.run = str(uuid.uuid4())
        self.head = self._store.versions.head(self.address)
        self._view = StepView(self._session, replace(step_run, is_dry=True), self.head)
        self._find()

    def refresh(self) -> None:
        """Take in what others have decided."""
        stored = self._store.decisions.on(self.address)
        if self._intake.pending and decisions_digest(stored) != decisions_digest(self._intake.stored):
            self._find()
        else:
            self._intake.stored = stored
            self._resolver = self._view.resolver(self._intake.decisions)

    def seen(self, row: str = "") -> str:
        """A name for what is shown, which an instruction passes as `request` to say what was seen."""
        return name_of_what_is_shown(self._view, self._resolver.standing, row)

    def edit(self, row: str = "") -> Edit | None:
        """The edit that stands, unless a revision has incorporated it."""
        return self._resolver.open_edit(row)

    def answer(self, row: str = "") -> Value | None:
        if edit := self.edit(row):
            return self._resolver.words_as_shown(edit) if row else self._view.past.value(edit.value)
        head = self._view.past.head
        return head.answer(row) if head else None

    def conflict(self, row: str = "") -> ShownConflict | None:
        view = self._view
        conflict = self._resolver.conflict(row)
        if conflict is None:
            return None
        correction = conflict.correction
        is_overlap = conflict.cause == "overlap"
        words = self._resolver.words_of(correction)
        edit = Side(correction.person, to_text(words))
        other = None
        if found := self._standing(row) if is_overlap else self._last_written_by_the_model(row):
            author, answer = found
            texts = as_two_texts(words, answer) if row else (edit.text, to_text(answer))
            edit, other = Side(correction.person, texts[0]), Side(author, texts[1])
        return ShownConflict(
            edit,
            other,
            is_overlap,
            not view.questions.applies(row, [correction]) if is_overlap else conflict.cause == "outdated",
            self._request_since(correction.basis, row),
            can_be_revised(view, conflict),
            conflict.problem,
        )

    def lapsed(self, row: str) -> LapsedAcceptance | None:
        """What has changed since the row's last acceptance, which is of use where that no longer holds."""
        acceptances = self._resolver.acceptances
        if made := acceptances.of(row):
            acceptance = made[0]
            then, now = acceptances.answer(row, acceptance.act), self.answer(row)
            answered = as_marked_words(then, now) if then and now else []
            return LapsedAcceptance(
                acceptance.act.person, self._request_since(acceptance.basis, row), answered
            )
        return None

    @property
    def unpublished_rows(self) -> list[str]:
        """The rows with a correction that no version shows yet."""
        head = self._view.past.head
        rows = self._view.rows
        edits = [
            (row, edit)
            for row, edit in self._resolver.standing.edits.items()
            if not only_keeps_it_frozen(edit)
        ]
        return [
            row for row, edit in edits if row and head and rows.is_asked(row) and not head.shows(edit, row)
        ]

    def decide(self, instruction: Instruction) -> list[str]:
        """Store a decision, and return the warnings. Editing a conflict that was shown settles it."""
        row = instruction.row
        self._view.warnings.clear()
        is_merge = (
            instruction.edit is not None and self.conflict(row) and instruction.request == self.seen(row)
        )
        self._store_decision(instruction)
        if is_merge and (left := self._resolver.conflict(row)) and left.cause == "outdated":
            self._store_decision(replace(instruction, edit=None, resolve="keep", request=self.seen(row)))
        return list(dict.fromkeys(self._view.warnings))

    def _store_decision(self, instruction: Instruction) -> None:
        for left in range(_MOST_TRIES, -1, -1):
            try:
                self._intake.carry_out(instruction)
                return
            except WriteConflict:
                if not left:
                    raise
            finally:
                # Each decision is a launch of its own, and only the first has the working copy to take.
                self._session.run = str(uuid.uuid4())
                if self._intake.pending:
                    self._find()
                else:
                    self._intake = Intake(self._view, [], None)
                self.refresh()

    def _find(self) -> None:
        stored = self._store.decisions.on(self.address)
        saved = self._session.copies.read(self.address)
        self._intake = Intake(self._view, stored, saved)
        with suppress(Stop):  # a working copy that cannot be taken is the plan's to report
            self._intake.find()
        self._resolver = self._view.resolver(self._intake.decisions)

    def _request_since(self, then: Basis, row: str) -> list[MarkedWords]:
        past = self._view.past
        now = self._view.rows.basis(row)
        requests = (
            stored_request(past.content, then.digest, past.new_bases),
            stored_request(past.content, now[0].digest, now),
        )
        texts = ["\n\n".join(map(text_of, request.messages)) for request in requests if request]
        return word_diff(*texts) if len(set(texts)) == 2 else []

    def _standing(self, row: str) -> tuple[str, Value] | None:
        edit = self.edit(row)
        answer = self.answer(row)
        author = edit.person if edit else self.head.author if self.head else ""
        return (author, answer) if answer else None

    def _last_written_by_the_model(self, row: str) -> tuple[str, Value] | None:
        for earlier in itertools.islice(self._view.past.history(), _VERSIONS_SEARCHED):
            if not earlier.entry(row, EntryKind.EDIT) and (answer := earlier.answer(row)):
                return earlier.version.author, answer
        return None

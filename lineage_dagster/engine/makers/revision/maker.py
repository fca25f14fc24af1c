"""Which result stands for a text: an edit, a keep, a revision, and only then an answer of its own."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import TypeVar

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.calls.recovery import Question
from lineage_dagster.engine.decisions import States, decisions_digest
from lineage_dagster.engine.makers.editable import EditableMaker
from lineage_dagster.engine.makers.revision import spans
from lineage_dagster.engine.makers.revision.earlier import earlier_problem
from lineage_dagster.engine.makers.revision.revision import Draft, Revision
from lineage_dagster.engine.outcome import MakerResult
from lineage_dagster.errors import UsageError
from lineage_dagster.spec import frozen_texts as texts
from lineage_dagster.spec.recovery import Recovery
from lineage_dagster.spec.request import Message, Request, RequestSettings, message
from lineage_dagster.spec.steps.base import ModelStep
from lineage_dagster.spec.values.image import images_in
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.answers import Answered
from lineage_dagster.store.records import Decision, Version
from lineage_dagster.store.requests import WHO_ANSWERS, stored_request

S = TypeVar("S", bound=ModelStep, covariant=True)

_NOT_ASKED = ("validators", "allow_truncated")


class RevisingMaker(EditableMaker[S]):
    last_question: Question | None = None
    """The revision that it asked for last."""
    _has_given_up = False

    def conflicts(self, states: States) -> dict[str, Decision]:
        conflicts = super().conflicts(states)
        if not conflicts or states[""].rivals:
            return conflicts
        if self._has_given_up and self.draft_of(states, must_hold_words=True):
            return conflicts
        is_settled = (
            self._revised_before(states)
            or self.revision_due(states)
            or not self.draft_of(states, must_hold_words=True)
        )
        return {} if is_settled else conflicts

    def draft_of(self, states: States, must_hold_words: bool = False) -> Draft | None:
        """An edit that no revision has taken in, else the head if nobody has decided since."""
        edit, head = states[""].edit, self.head
        if edit and self.unless_taken_in(edit):
            value = self.value_of(edit)
            return Draft(
                value, edit.basis, spans.of_edit(self.session.store, self.address, edit, value), edit
            )
        if head and (edit or head.decided in self._decided(states)) and (head.spans or not must_hold_words):
            text = self.content.value_of(head)  # None if it was erased
            return Draft(text, head.basis, head.spans, edit) if text else None
        return None

    def words_in_force(self, edit: Decision) -> Value:
        is_taken_in = self.head and self.head.took_in == edit.digest and self.head.spans
        return self.content.value(self.head.value) if self.head and is_taken_in else self.value_of(edit)

    def revision_due(self, states: States) -> Revision | None:
        if not ((self.is_asked_to_revise and self.can_revise) or self.step.revise) or not (
            draft := self.draft_of(states)
        ):
            return None
        now = self.basis("")
        old, new = self._messages(draft.basis), self._messages(now[0].digest, now)
        if not (old and new and (self.is_asked_to_revise or self._only_inputs_changed(draft))):
            return None
        if images_in(old) != images_in(new):  # no words can name that change
            return None
        revision = Revision(draft, old, new, self._input_values, self.step.contract.schema)
        return revision if revision.change.in_words or old != new else None

    def _revised_before(self, states: States) -> Version | None:
        """The newest version that was made on this basis and these decisions, and is no edit."""
        if not (self.head and (self.step.revise or self.head.revises or self.head.took_in)):
            return None
        bases, decided = self.bases_that_serve(""), self._decided(states)
        for version in self.session.store.versions.history(self.address):
            if (
                version.decided in decided
                and not version.edit
                and (version.revises or version.took_in or self.step.revise)
            ):
                is_same = version.basis in bases and self.reads(version) == self.reads()
                if is_same or (version.spans and self.asks_as(version)):
                    return None if self.content.lost_from(version) else version
        return None

    def asks_as(self, version: Version) -> bool:
        now = self.basis("")
        return self.reads(version) == self.reads() and self.question(
            version.basis, version.parts
        ) == self.question(now[0].digest, at_hand=now)

    def _in_place(self, states: States) -> MakerResult | None:
        """None where the text is to be written anew."""
        if version := self._revised_before(states):
            # A plain answer is judged again by the step itself, with its fallback and its repairs.
            return self._as_before(version, states) if version.revises else None
        if revision := self.revision_due(states):
            return self._revise(revision, states)
        return None

    def _as_before(self, version: Version, states: States) -> MakerResult | None:
        if (result := self._as_it_was(version, states)) is None:
            self._give_up(states, "it no longer passes the contract")
        return result

    def _as_it_was(self, version: Version, states: States) -> MakerResult | None:
        if (passed := self._passing(self._keeps(states).as_published(version, "", ""), "")) is None:
            return None
        self.step_run.meter.save(passed.worth)
        return MakerResult(
            passed.value,
            entries=passed.entries,
            worth=passed.worth,
            writers=passed.writers,
            spans=version.spans,
            revises=version.revises,
        )

    def _revise(self, revision: Revision, states: States) -> MakerResult | None:
        draft, step = revision.draft, self.step
        value, result = draft.value, MakerResult(draft.value)
        if revision.change.in_words:
            if step.model is None:
                raise UsageError(f"{self.address} has no model to revise it. Use --keep or --drop.")
            if problem := self._earlier_problem(draft):
                self._give_up(states, problem)
                return None
            request = Request(RequestSettings(step.model, step.contract.schema), revision.messages)
            recovery = Recovery(0, max(step.recovery.repairs, 1), step.recovery.fallback)
            self.last_question = Question(
                request, partial(revision.checked, accept=self._accept_text), recovery
            )
            attempts = self.session.ask(self.last_question, self.step_run)
            self.last_question = None
            if attempts.endpoint_error:
                raise attempts.failure
            self.step_run.meter.save(attempts.saved)
            if attempts.value is None or attempts.writer is None:
                self._give_up(
                    states, next(entry.problem for entry in reversed(attempts.entries) if entry.record)
                )
                return None
            value, result = (
                attempts.value,
                MakerResult(
                    attempts.value, entries=attempts.entries, worth=attempts.worth, writers={attempts.writer}
                ),
            )
        for writer, words in revision.lost(to_text(value)):
            self.warnings.append(
                f'The change is about {writer}\'s words in {self.address}, so these were revised: "{words}"'
            )
        left = spans.carried(draft.spans, to_text(draft.value), to_text(value))
        return replace(
            result, spans=left, revises=draft.value.digest, author=self.head.author if self.head else ""
        )

    def _earlier_problem(self, draft: Draft) -> str | None:
        if not (self.head and self.head.revises and self.head.value == draft.value.digest):
            return None
        return earlier_problem(
            self.content, self.session.store.versions.history(self.address), self._messages
        )

    def _give_up(self, states: States, problem: str) -> None:
        """A text that holds a person's words is then a conflict. Any other is written anew."""
        self._has_given_up = True
        said = f"{self.address} could not be revised, because {problem}."
        self.warnings.append(
            said if self.draft_of(states, must_hold_words=True) else f"{said} It is written anew."
        )
        if self.draft_of(states, must_hold_words=True) and not self.step_run.is_dry:
            self._refuse(super().conflicts(states), states)

    def _accept_text(self, answered: Answered) -> Value:
        value = self._accept(answered)
        if self.contract.schema is None and not self.asks_by_request:  # a function's JSON or table
            return self.edits_in(to_text(value), None)[""]
        return value

    @property
    def _input_values(self) -> list[Value]:
        return [value for given in self.step_run.inputs.values() for value in given.values]

    def _only_inputs_changed(self, draft: Draft) -> bool:
        """And most of their words are as they were. Who answers does not count where people have written."""
        history = self.session.store.versions.history(self.address)
        made = next((version for version in history if version.basis == draft.basis), None)
        if made is None:
            return False
        ignored = WHO_ANSWERS if draft.spans else ()
        parts = [
            {name: part for name, part in side.items() if name not in (*ignored, *_NOT_ASKED)}
            for side in (made.parts, self.step.part_digests)
        ]
        if not draft.spans and self._has_only_more_room(made):
            parts[0]["parameters"] = parts[1]["parameters"]
        values = self.content.values(filter(None, (link.value for link in made.inputs))).values()
        old, new = (
            Counter(
                word
                for value in {one.digest: one for one in side}.values()
                for word in to_text(value).split()
            )
            for side in (values, self._input_values)
        )
        return parts[0] == parts[1] and (new - old).total() * 2 <= new.total()

    def _has_only_more_room(self, made: Version) -> bool:
        old, new = self.content.value(made.parts["parameters"]).plain(), self.step.parts["parameters"].plain()
        return bool(old.pop("max_tokens", math.inf) <= new.pop("max_tokens", math.inf) and old == new)

    def _messages(self, basis: str | None, at_hand: Sequence[Value] = ()) -> list[Message] | None:
        """What it asked. For a function or a task, that is its inputs."""
        if self.asks_by_request:
            request = stored_request(self.content, basis, at_hand)
            return request.messages if request else None
        known = {value.digest: value for value in (*at_hand, *self._input_values)}
        stored = known.get(str(basis)) or self.content.find_value(basis)
        inputs = (
            [
                (name, known.get(digest) or self.content.find_value(digest))
                for name, _, digest in stored.plain()["inputs"]
            ]
            if stored
            else []
        )
        shown = [texts.NODE_INPUT.format(name=name, text=to_text(value)) for name, value in inputs if value]
        return [message("user", "\n\n".join(shown))] if shown else None

    def _decided(self, states: States) -> list[str | None]:
        """The digests under which a version is up with today's decisions. An acceptance changes no word."""
        history = states[""].history
        accepted = sum(1 for _ in takewhile(lambda decision: decision.action == "accept", reversed(history)))
        return [decisions_digest(history[: len(history) - count]) for count in range(accepted + 1)]

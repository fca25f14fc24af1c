"""What every kind of model step offers to the engine, and the way of those with a single value."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar

from lineage_dagster.engine import explain
from lineage_dagster.engine.ladder import Question
from lineage_dagster.engine.llm import LLM
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.standing import Standing
from lineage_dagster.engine.work import Made, Work
from lineage_dagster.errors import DataError, Stop, UsageError
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.request import Request
from lineage_dagster.spec.steps import FunctionStep, ModelStep, PromptStep
from lineage_dagster.spec.values import Value
from lineage_dagster.store.records import Decision, Entry, Version

S = TypeVar("S", bound=ModelStep, covariant=True)


class Maker(ABC, Generic[S]):
    def __init__(self, session: Session, work: Work[S], head: Version | None) -> None:
        self.session, self.work, self.step, self.head = session, work, work.step, head
        self.contract = work.step.contract

    @abstractmethod
    def basis(self, row: str) -> Sequence[Value]:
        """What a decision made now rests on, and then the values that it points to."""

    @abstractmethod
    def bases_of_copy(self, provenance: Mapping[str, Any]) -> Mapping[str, str]:
        """By row, what the text in a working copy rested on."""

    @abstractmethod
    def edits_in(self, text: str, shown: Value | None, row: str = "") -> dict[str, Value]:
        """By row, what a person changed in the value that they were shown. Raises `Rejected`."""

    @abstractmethod
    def make(self, standings: Mapping[str, Standing]) -> Made:
        """The step's value, honouring people's decisions."""

    def moved_under(self, row: str, standing: Standing) -> bool:
        """Whether the row's edit was made on something other than what stands now."""
        return self.basis(row)[0].digest not in standing.edit_fits

    def conflict(self, edit: Decision, row: str = "") -> str:
        """Says that the ground under an edit has moved, and how."""
        content = self.session.store.content
        reasons = explain.changes(content, self.head, self.step, self.work.links) if self.head else []
        now, *shared = self.basis(row)
        old = explain.stored_messages(content, content.find_value(edit.basis))
        content_now = explain.stored_messages(content, now, shared)
        where = f"row {row} of {self.work.address}" if row else self.work.address
        return (
            f"{edit.author}'s edit of {where} was made before a change"
            f"{': ' if reasons else ''}{', '.join(reasons)}.{explain.request_diff(old, content_now)}"
        )

    def conflict_error(self, conflict: str, row: str = "") -> Stop:
        command = f"lineage resolve {self.work.address.arguments}"
        hint = " Add --row to settle one row at a time." if row else ""
        return Stop(
            f"{conflict}\nThe edit is intact. Run `{command} --keep` to keep it, "
            f"or `{command} --drop` to let the model answer.{hint}"
        )


class WholeMaker(Maker[S]):
    """For steps whose value is made, and edited, as a whole."""

    @abstractmethod
    def generate(self, sample: int) -> Made:
        """The value when no edit is in force."""

    def bases_of_copy(self, provenance: Mapping[str, Any]) -> Mapping[str, str]:
        return {"": provenance["basis"]}

    def edits_in(self, text: str, shown: Value | None, row: str = "") -> dict[str, Value]:
        if shown and shown.kind == "json" and self.contract.schema is None and self.step.kind != "llm":
            try:
                return {"": Value.of(json.loads(text))}
            except (ValueError, DataError):
                raise Rejected("the text is not valid JSON") from None
        return {"": self.contract.parse(text)}

    def make(self, standings: Mapping[str, Standing]) -> Made:
        standing, basis = standings[""], self.basis("")
        made = (
            self._edited(standing, standing.edit)
            if standing.edit
            else self.generate(standing.sample(basis[0].digest))
        )
        made.basis = basis[0].digest
        made.values += basis
        return made

    def _edited(self, standing: Standing, edit: Decision) -> Made:
        warnings = []
        if self.moved_under("", standing):
            if self.step.on_conflict == "fail":
                raise self.conflict_error(self.conflict(edit))
            warnings.append(f'{self.conflict(edit)}\nIt is kept because on_conflict="keep".')
        value = self.session.store.content.value(str(edit.value))
        if self.contract.parts:
            try:
                self.contract.parse(value.data.decode())
            except Rejected as problem:
                raise Stop(
                    f"{edit.author}'s edit no longer passes the contract: {problem}. It is intact. Edit it "
                    f"again, or run `lineage resolve {self.work.address.arguments} --drop`."
                ) from None
        return Made(
            value, entries=[Entry("", "edit", edit.basis or "", edit.digest)], edit=edit, warnings=warnings
        )

    def _no_rows(self, row: str) -> None:
        if row:
            raise UsageError(f"{self.work.address} has no rows of its own. Leave out --row.")


class PromptMaker(WholeMaker[PromptStep]):
    @cached_property
    def request(self) -> Request:
        return self.step.request(self.work.variables())

    def basis(self, row: str) -> Sequence[Value]:
        self._no_rows(row)
        return self.request.values

    def question(self, sample: int) -> Question:
        return Question(self.request, self.contract.accept, self.step.recovery, sample)

    def generate(self, sample: int) -> Made:
        ladder = self.session.ask(self.question(sample), self.work.meter)
        if ladder.value is None:
            raise ladder.failure
        self.work.meter.saved += ladder.saved
        return Made(ladder.value, entries=ladder.entries, worth=ladder.worth)


class FunctionMaker(WholeMaker[FunctionStep]):
    def basis(self, row: str) -> Sequence[Value]:
        self._no_rows(row)
        inputs = [[link.name, link.partition, link.value] for link in self.work.links]
        return [Value.json({"code_version": self.step.code_version, "inputs": inputs})]

    def generate(self, sample: int) -> Made:
        step, work = self.step, self.work
        llm = LLM(self.session, work, sample)
        provided = {"llm": llm, "context": work.context, "partition_key": work.address.partition or None}
        arguments = {name: given for name, given in provided.items() if name in step.variables}
        arguments |= {name: one.for_python(step.annotation(name)) for name, one in work.inputs.items()}
        return llm._made(Value.of(step.function(**arguments)))

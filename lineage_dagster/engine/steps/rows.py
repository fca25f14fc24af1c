"""All that differs by kind of step: which rows it has, what each asks, and how each is answered."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from lineage_dagster.engine.calls.recovery import Attempts
from lineage_dagster.engine.citations.checks import Citable
from lineage_dagster.engine.citations.cited_rows import CitedRows
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.past import Past, PastVersion
from lineage_dagster.engine.results import Answered, Failed, Missing, Trail, Unquoted
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.steps.map.kept_inputs import KeptInputs
from lineage_dagster.errors import UsageError
from lineage_dagster.spec.contract import Contract
from lineage_dagster.spec.request import Request
from lineage_dagster.spec.user_code.validators import Checked
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Act, Basis
from lineage_dagster.store.standing import Standing

RowAnswers = Mapping[str, Answered | Unquoted | Missing | Failed]


class Estimate(NamedTuple):
    """What a step may take when its requests cannot be rendered."""

    calls: int | None = 0
    """First attempts. None where only its code knows."""
    most_calls: int | None = 0
    """The most calls that it can take, with all of recovery."""
    rows: int | None = None


class Rows(ABC):
    """A step's rows, which know nothing of which result stands. A text is a table with the one row "" ."""

    asks_by_request: ClassVar[bool] = True
    """Whether a row rests on its request. Otherwise it rests on its step's code and inputs."""
    can_revise: ClassVar[bool] = False
    is_slow_to_recall: ClassVar[bool] = True
    shares_calls: ClassVar[bool] = False
    """Whether one call answers several rows, so that no row has a cost of its own."""
    kept_inputs: KeptInputs | None = None
    """Under `keep_across`, the inputs that each row is asked with."""

    def __init__(self, session: Session, step_run: StepRun[Any], past: Past) -> None:
        self.session, self.step_run, self.past = session, step_run, past
        self.address = step_run.address
        self.head = past.head.version if past.head else None

    @abstractmethod
    def ids(self) -> Collection[str]:
        """The rows' ids in the order of the result, with those that are left out."""

    @abstractmethod
    def basis(self, row: str) -> Sequence[Value]:
        """What a decision that is made now rests on, and then the values that this points to."""

    @abstractmethod
    def answer(self, rows: Sequence[str], standing: Standing) -> RowAnswers:
        """Answer from the store, and by calls unless the run is dry. `standing` gives people's rerolls."""

    @abstractmethod
    def estimate(self) -> Estimate: ...

    def stored_answers(self, rows: Sequence[str], standing: Standing) -> RowAnswers:
        """Those of the answers that need no call, where a step can tell them apart."""
        return {}

    def why_left_out(self, row: str) -> str:
        """The reason that a row is left out. It is empty for a row that is asked."""
        return ""

    def inputs_left_out(self) -> list[str]:
        """The rows of its input that it leaves out, because an earlier step has no answer for them."""
        return []

    def input_warnings(self) -> list[str]:
        """Warnings about how the step reads its input."""
        return []

    def asked(self) -> list[str]:
        return [row for row in self.ids() if not self.why_left_out(row)]

    def is_asked(self, row: str) -> bool:
        return row in self.ids() and not self.why_left_out(row)

    def can_ask(self, row: str) -> bool:
        """Whether the row's request can be rendered. A row that is left out may lack what it reads."""
        return row in self.ids()

    def request(self, row: str) -> Request:
        raise UsageError(f"{self.address} has no one prompt. `lineage why` shows what it was made from.")

    def prompt(self, row: str) -> Request:
        """What a person who asks for its prompt is shown."""
        return self.request(row)

    def earlier_requests(self, row: str, act: Act) -> Iterator[Request]:
        """What the row would ask with the inputs that were kept across when this was decided."""
        return self.kept_inputs.requests_at(row, act) if self.kept_inputs else iter(())

    def next_sample(self, row: str, standing: Standing) -> tuple[Basis, int] | None:
        """The request and the sample that a reroll asks for, where those are not the row's own."""
        return None

    def id_now(self, row: str, version: PastVersion | None) -> str:
        """The row against which to check what was typed for this one of that version."""
        return row

    def row_decided_on(self, basis: Basis) -> str | None:
        """Today's id of the row that a decision was made on, where its basis tells."""
        return None

    def basis_of_edit(self, row: str, value: Value, basis: Basis, base: str) -> Basis:
        """What an edit rests on, which was made on this basis."""
        return basis

    def has_lost_its_ground(self, row: str, basis: Basis) -> bool:
        """Whether an acceptance on this basis is a conflict now, and does not just lapse."""
        return False

    def inputs_behind(self, row: str, basis: str | None, base: str) -> dict[str, Value]:
        """What a decision on this basis is to remember as its `inputs`."""
        return {}

    def unchanged_since(self, earlier: PastVersion) -> list[str]:
        """The rows that it answered, and in which nothing that the prompt reads has changed."""
        return [""]

    def given_to_validators(self, row: str) -> Checked:
        return None

    def check(self, row: str, value: Value) -> Value:
        """A stored value under the contract as that is now. Raises `Rejected`."""
        if self._has_contract:
            value = self._contract.parse(value.data.decode(), self.given_to_validators(row))
        return self.with_true_citations(row, value)

    def parse(self, row: str, text: str, shown: Value | None) -> Value:
        """What a person typed in place of the value that they were shown. Raises `Rejected`."""
        return self.typed_with_true_citations(row, self._contract.parse(text, self.given_to_validators(row)))

    @cached_property
    def cited(self) -> CitedRows | None:
        return CitedRows(self.step_run) if self.step_run.step.cites else None

    def citable(self, row: str) -> Citable | None:
        """Under `cites=`, the rows that this row's text may cite."""
        return None

    def with_true_citations(self, row: str, value: Value) -> Value:
        if citable := self.citable(row):
            citable.check(value)
        return value

    def typed_with_true_citations(self, row: str, value: Value) -> Value:
        """A person answers for the citations that they add. One of the head's may have gone meanwhile."""
        if citable := self.citable(row):
            head = self.past.head
            citable.check(value, head.answer(row) if head else None)
        return value

    def normalised(self, answer: Value) -> Value:
        """The answer as a version would give it back."""
        return answer

    def are_alike(self, first: Value, second: Value) -> bool:
        """Whether a person who has accepted one answer has accepted the other."""
        return self.normalised(first) == self.normalised(second)

    @property
    def schema(self) -> Any:
        """The schema of one row's answer."""
        step = self.step_run.step
        return step.table_layout.schema if step.table_layout else step.contract.schema

    @property
    def _contract(self) -> Contract:
        contract: Contract = self.step_run.step.contract
        return contract

    @cached_property
    def _has_contract(self) -> bool:
        return bool(self._contract.parts)


def trail_of(made: Iterable[Attempts]) -> Trail:
    trail = Trail()
    writers = set()
    for attempts in made:
        trail.entries += attempts.entries
        trail.cost += attempts.cost
        if attempts.writer:
            writers.add(attempts.writer)
    trail.writers = tuple(writers)
    return trail

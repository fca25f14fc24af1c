"""The decisions that bear on which result stands, each as a type with only its own fields."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Never

from lineage_dagster.errors import StoreError
from lineage_dagster.spec.values.table import table_bytes
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import AUTOMATIC, Decision

# A stored move is known by how its messages start, so these words are part of the format.
WENT_TO = "its edit went to row "
FOLLOWED_FROM = "followed from row "
NO_PARTS: Mapping[str, str] = {}
_USUAL_ACTIONS = ("accept", "edit")  # known to bind, which saves making an act of each


class Basis(NamedTuple):
    """What a row asked when a person decided on it."""

    digest: str | None
    """The row's request, or for a function or a task, its code and inputs."""
    parts: Mapping[str, str] = NO_PARTS
    """For a function or a task, what its code was made of."""
    reads: str = ""
    """One digest over the constants and helpers that the code read."""


@dataclass(frozen=True)
class Act:
    record: Decision

    @property
    def digest(self) -> str:
        return self.record.digest

    @property
    def row(self) -> str:
        return self.record.row

    @property
    def person(self) -> str:
        """Whose words or judgement it is. Someone else may have restored it."""
        return self.record.written_by


@dataclass(frozen=True)
class Correction(Act):
    value: str
    before: str
    """The value that it changed, where that is known."""
    basis: Basis

    @property
    def input_row(self) -> str | None:
        """In a table, the value that holds the input cells which it was made on."""
        return self.record.inputs.get("row")

    @property
    def came_from(self) -> str | None:
        """The row that it was made in, if it has followed its question to this one."""
        return _other_row(self.record, FOLLOWED_FROM)


class Edit(Correction):
    """A person's own answer to a row."""


class Overlap(Correction):
    """An edit that could not be merged with what stood. It is a conflict until it is dismissed."""


@dataclass(frozen=True)
class AcceptedAnswer(Correction):
    """One row of an acceptance, whose answer a person has made their own as far as a conflict goes."""

    accepted_row: str

    @property
    def row(self) -> str:
        return self.accepted_row


@dataclass(frozen=True)
class Dismiss(Act):
    value: str | None
    """That of the overlap which it settles, or of a replaced edit which has found its input elsewhere."""
    request: str | None
    """What such an edit answered. None for an overlap."""


@dataclass(frozen=True)
class Drop(Act):
    """Ends a row's edit and acceptances, and its keep on this request."""

    request: str | None


class Departure(Drop):
    """The row's edit has followed its question to another row. Nobody has withdrawn an acceptance by that."""


@dataclass(frozen=True)
class Reroll(Act):
    """Ends what a drop ends, and asks for another sample."""

    request: str | None
    sample: int


@dataclass(frozen=True)
class OnManyRows(Act):
    rows: str
    """A table of each row, with the request on which its answer is to stand."""
    version: str
    """The version that holds those answers."""
    reads: str


class Keep(OnManyRows):
    """Lets a version's answers stand for requests that they did not answer."""


class Accept(OnManyRows):
    """Says that a version's answers are right."""

    @property
    def is_row_by_row(self) -> bool:
        return self.record.row_by_row

    def basis(self, request: str) -> Basis:
        return Basis(request, self.record.parts, self.reads)


AnyAct = Edit | Overlap | Dismiss | Drop | Reroll | Keep | Accept


def act_of(record: Decision) -> AnyAct | None:
    """A stored decision as its type, or None if it has no bearing on which result stands."""
    match record.action:
        case "edit" | "overlap":
            correction = Edit if record.action == "edit" else Overlap
            basis = Basis(record.basis, record.parts, record.reads)
            return correction(record, str(record.value), record.before, basis)
        case "dismiss":
            return Dismiss(record, record.value, record.basis)
        case "drop":
            drop = Drop if _other_row(record, WENT_TO) is None else Departure
            return drop(record, record.basis)
        case "reroll":
            return Reroll(record, record.basis, record.sample)
        case "keep":
            return Keep(record, str(record.value), record.base, record.reads)
        case "accept":
            return Accept(record, str(record.value), record.base, record.reads)
        case "rename" | "revise" | "set_aside" | "request" | "approve" | "deny" | "done":
            return None
        case unknown:
            raise _unknown(unknown)


def is_binding(record: Decision) -> bool:
    return record.action in _USUAL_ACTIONS or act_of(record) is not None


def binding(records: Iterable[Decision]) -> list[Decision]:
    return list(filter(is_binding, records))


def rows_table(requests: Iterable[tuple[str, str | None]]) -> Value:
    """The `rows` of a keep or an acceptance."""
    return Value.from_bytes("table", table_bytes(["row", "basis"], dict.fromkeys(requests), {}))


def _other_row(record: Decision, words: str) -> str | None:
    is_a_move = record.author == AUTOMATIC and record.message.startswith(words)
    return record.message.removeprefix(words) if is_a_move else None


def _unknown(action: Never) -> StoreError:
    return StoreError(f"The store holds a decision of the unknown kind `{action}`. Upgrade lineage-dagster.")

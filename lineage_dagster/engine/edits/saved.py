"""All that a person has changed in a text or a table."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lineage_dagster.spec.values.value import Value


class BadRow(NamedTuple):
    problem: str
    shown: list[Any]
    """The row as the person was shown it."""
    typed: dict[int, str]
    """The cells that they changed, by column."""


@dataclass
class Saved:
    """The mappings are by row, and the lists of marks hold rows."""

    edits: dict[str, Value] = field(default_factory=dict)
    bad: dict[str, BadRow] = field(default_factory=dict)
    signatures: dict[str, str] = field(default_factory=dict)
    """The name under `reviewer`. It is empty where the person left that cell alone."""
    accepted: list[str] = field(default_factory=list)
    confirmed: list[str] = field(default_factory=list)
    """Earlier corrections that were signed, or said to hold still."""
    withdrawn: list[str] = field(default_factory=list)
    not_taken: list[str] = field(default_factory=list)
    """The changes that cannot be edits, in words."""
    decided_since: list[str] = field(default_factory=list)
    """The rows whose change would undo a decision that its person had not seen."""
    unclear: list[str] = field(default_factory=list)
    """The cells that either a person or only a spreadsheet has changed, in words."""
    typed_outputs: dict[str, list[Any]] = field(default_factory=dict)
    """The output cells of each corrected row, by the id that it is shown under."""

    @property
    def problems(self) -> list[str]:
        return [f"row {row}: {bad.problem}" for row, bad in self.bad.items()]

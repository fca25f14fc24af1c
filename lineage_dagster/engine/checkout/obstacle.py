"""Something that a run must not pass over."""

from collections.abc import Collection
from dataclasses import dataclass

from lineage_dagster.spec.address import Address

START_OVER = "`lineage run --start-over`"


@dataclass(frozen=True)
class Obstacle:
    message: str
    """What was found, and what to type."""
    lacking: Collection[str] = ()
    """The versions and decisions that a start over does without."""
    copies: Collection[Address] = ()
    """The working copies that a run would replace."""
    ends_by_a_decision: bool = False
    """A rollback or a drop is the way past it, so those may run."""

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
    removed_by: Collection[str] = ()
    """The kinds of instruction that are the way past it, and so may run."""

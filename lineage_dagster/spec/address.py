"""Where a result lives."""

import shlex
from typing import NamedTuple


class Address(NamedTuple):
    asset: str
    """The asset key, with slashes between its parts."""
    partition: str = ""

    def __str__(self) -> str:
        return f"{self.asset}[{self.partition}]" if self.partition else self.asset

    @property
    def arguments(self) -> str:
        """How a `lineage` command names it."""
        return shlex.join([self.asset, "--partition", self.partition] if self.partition else [self.asset])

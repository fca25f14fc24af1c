"""Whether a row still asks what a person decided on, whoever would answer it now."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

from lineage_dagster.engine.past import Past, PastVersion
from lineage_dagster.engine.steps.rows import Rows
from lineage_dagster.engine.steps.table import TableRows
from lineage_dagster.spec.renamed_fields import only_gains_fields
from lineage_dagster.spec.steps.base import ModelStep, reads_in
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import NO_PARTS, Act, Basis, Correction
from lineage_dagster.store.records import Version
from lineage_dagster.store.requests import question_of, stored_request


class Questions:
    def __init__(self, step: ModelStep, rows: Rows, past: Past) -> None:
        self._step, self._rows, self._past = step, rows, past
        self.reads = reads_in(step.extra_parts)

    def now(self, row: str) -> Basis:
        parts = NO_PARTS if self._rows.asks_by_request else self._step.part_digests
        return Basis(self._rows.basis(row)[0].digest, parts, self.reads)

    def then(self, row: str, earlier: PastVersion) -> Basis:
        """What the row asked in that version."""
        request = earlier.request(row)
        rows = self._rows
        if (
            request is None  # as the row was left out
            and isinstance(rows, TableRows)
            and row in earlier.rows
            and rows.can_ask(row)
            and rows.asks_alike(earlier.table.input_record(row), rows.input_table.record(row))
        ):
            return self.now(row)
        parts = NO_PARTS if rows.asks_by_request else earlier.version.parts
        return Basis(request, parts, self.reads_of(earlier.version))

    def reads_of(self, version: Version) -> str:
        return reads_in(self._past.store.keyed_records.extra_parts(version, self._step.extra_parts))

    def still_asks(self, row: str, basis: Basis, act: Act | None = None) -> bool:
        """Whether the row asks what `basis` asked. With `act`, the inputs kept across then count too."""
        if basis.reads not in ("", self.reads):  # For older stores: a decision of format 1 has no `reads`.
            return False
        return any(
            now[0].digest == basis.digest
            or self.of(Basis(now[0].digest), now) == self.of(basis)
            or (bool(row) and self.only_gains_fields(basis, now[0].digest, now))
            for now in self.forms(row, act)
        )

    def applies(self, row: str, corrections: Sequence[Correction]) -> bool:
        """Whether any of them was made on what the row asks now."""
        return any(self.still_asks(row, made.basis, made) for made in reversed(corrections))

    def is_stray(self, correction: Correction) -> bool:
        """Whether its row has left, or no longer asks what it answered."""
        return not (self._rows.can_ask(correction.row) and self.applies(correction.row, [correction]))

    def forms(self, row: str, act: Act | None) -> Iterator[Sequence[Value]]:
        """What the row rests on now, in each form that the act may be held against. The closest is last."""
        yield self._rows.basis(row)
        if act:
            yield from (request.values for request in self._rows.earlier_requests(row, act))

    def served_by(self, row: str, acts: Iterable[Act] = ()) -> Iterator[str]:
        """The row's basis, and those that differ from it only by a lower `max_tokens` or kept inputs."""
        if not self._rows.asks_by_request:
            yield self._rows.basis(row)[0].digest
            return
        earlier = (request for act in acts for request in self._rows.earlier_requests(row, act))
        for request in itertools.chain([self._rows.request(row)], earlier):
            yield request.digest
            yield from (lower.digest for lower in self._past.store.answers.under_lower_limits(request))

    def of(self, basis: Basis, at_hand: Sequence[Value] = ()) -> str | None:
        """A digest of what was asked, whoever answered, or None if the store cannot tell."""

        def parts_behind(code_version: str) -> Mapping[str, str] | None:
            if basis.parts or code_version == self._step.code_version:
                return basis.parts or self._step.part_digests
            # For older stores: an edit of format 1 has no parts, so they come from a version of its code.
            versions = (earlier.version for earlier in self._past.history())
            return next((version.parts for version in versions if version.code_version == code_version), None)

        return question_of(self._past, basis.digest, [*at_hand, *self._past.new_bases], parts_behind)

    def are_alike(self, first: Basis, second: Basis) -> bool:
        return first.digest == second.digest or self.of(first) == self.of(second)

    def only_gains_fields(self, basis: Basis, later: str | None, at_hand: Sequence[Value] = ()) -> bool:
        content = self._past.content
        old, new = stored_request(content, basis.digest), stored_request(content, later, at_hand)
        if not (old and new and old.messages == new.messages):
            return False
        return only_gains_fields(old.settings["schema"], new.settings["schema"])

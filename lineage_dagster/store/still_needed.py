"""Which of the values that hold a text cannot be erased yet, and what a person has to do first."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from lineage_dagster.spec.address import Address
from lineage_dagster.store.acts import is_binding
from lineage_dagster.store.content import Content
from lineage_dagster.store.keyed_records import GraphVersion, ToolUse
from lineage_dagster.store.records import Answer, Decision, Entry, Record, Version
from lineage_dagster.store.stand_ins import StandIns, covered_rows, has_incorporated, shown_in
from lineage_dagster.store.standing import Standing, standing_edits
from lineage_dagster.wording import listed

START_ANEW = (
    "History is hashed, so that goes only with the store: see `What cannot be erased` in docs/pruning.md."
)


class StillNeeded:
    """What one result and the decisions on it need, so that nothing is lost or bought again."""

    def __init__(
        self, content: Content, records: Mapping[str, Record], holders: set[str], address: Address
    ) -> None:
        self._content, self._records, self._holders, self._address = content, records, holders, address
        self.values: set[str] = set()
        self.reasons: list[str] = []

    def look_at(self, head: Version | None, decisions: Sequence[Decision]) -> None:
        self._corrections(head, decisions)
        self._waiting_writes(decisions)
        if not has_incorporated(head, decisions):
            self._unpublished(head, decisions)
        if head:
            self._result(head, decisions)

    def _need(self, digests: Iterable[str | None]) -> bool:
        """Mark those of the values that hold the text as needed. Returns whether there are any."""
        holding = self._holders.intersection(digests)
        self.values |= holding
        return bool(holding)

    def _corrections(self, head: Version | None, decisions: Sequence[Decision]) -> None:
        standing = Standing(decisions)
        overlaps = (overlap for row in standing.rows.values() for overlap in row.overlaps)
        for edit in (correction.record for correction in (*standing.edits.values(), *overlaps)):
            if not self._need([edit.value]):
                continue
            if head and head.took_in == edit.digest and head.value not in self._holders:
                self.reasons.append(
                    f"{edit.written_by}'s correction of {self._address} held it before it was revised. To "
                    "keep their words, save the current text in its place: `lineage show "
                    f"{self._address.arguments} --output now.md`, and `lineage edit "
                    f"{self._address.arguments} --file now.md`."
                )
            else:
                self.reasons.append(
                    f"{edit.written_by}'s correction of {self._rows([edit.row])} holds it. Correct it "
                    f"again, or run `lineage resolve {self._arguments(edit.row)} --drop`."
                )

    def _waiting_writes(self, decisions: Sequence[Decision]) -> None:
        waiting: dict[str, Decision] = {}
        for decision in decisions:
            request = waiting.get(decision.row)
            if decision.action == "request":
                waiting[decision.row] = decision
            elif (
                decision.action in ("approve", "deny", "done") and request and request.basis == decision.basis
            ):
                del waiting[decision.row]
        # Bought again, the replies that led here could lead to a write that has been made already.
        runs = {decision.run for decision in decisions if not is_binding(decision)}
        for request in waiting.values():
            earlier = (record for record in self._records.values() if getattr(record, "run", "") in runs)
            if self._need([request.basis, *(link for record in earlier for link in _reused(record))]):
                self.reasons.append(
                    f"It is behind a write of {self._address} that waits. Settle that with "
                    f"`lineage approve {self._arguments(request.row)}`, or add --deny."
                )

    def look_at_row_ids(self, decisions: Sequence[Decision]) -> None:
        if self._need(decision.value for decision in decisions if decision.action in ("accept", "keep")):
            self.reasons.append(
                f"It is in the id of a row of {self._address} that was accepted or kept. {START_ANEW}"
            )

    def _unpublished(self, head: Version | None, decisions: Sequence[Decision]) -> None:
        """Keep the bases of decisions that no version shows yet, as nothing can stand in for them."""
        shown = shown_in(self._content, head) if head else set()
        stand_ins = StandIns(self._content, self._address, decisions)
        versions: list[Record | None] = []
        for decision, rows in covered_rows(self._content, decisions):
            if not_shown := [row for row in rows if (decision.digest, row) not in shown]:
                base = self._records.get(decision.base)
                is_whole = isinstance(base, Version) and stand_ins.is_whole(base)
                versions += [base] if is_whole else [stand_ins.find(decision, row) for row in not_shown]
        if self._need(
            part
            for version in versions
            if isinstance(version, Version)
            for part in (version.value, version.unexploded, version.trail)
        ):
            self.reasons.append(
                f"{self._address} has decisions that no run has published. Run `lineage run`."
            )

    def _result(self, head: Version, decisions: Sequence[Decision]) -> None:
        address = self._address
        trail = self._content.trail(head)
        shows_it = self._need([head.value, head.unexploded, head.trail])
        inputs = sorted({str(link.address) for link in head.inputs if self._need([link.value])})
        is_in_prompt = self._need(head.parts.values())
        fix = "Take it out if it is still there, and run `lineage run`."
        if address.partition:
            fix += " If it is frozen, lengthen its freeze_after= for that run."
        if head.step_class.is_source:
            if self._need(entry.basis for entry in trail) or shows_it or inputs or is_in_prompt:
                self.reasons.append(f"{address} has it from {head.author}. {fix}")
        elif inputs or is_in_prompt:
            self._all_behind(head, trail, decisions)
            cause = f"was made from {listed(inputs)} with it" if inputs else "has it in its prompt or code"
            self.reasons.append(f"{address} {cause}. {fix}")
        else:
            self._kept_inputs(trail)
            self._replies(head, trail, shows_it)
            if shows_it and not self.reasons:
                self.reasons.append(
                    f"The current result of {address} holds it. Correct it, or have it made anew without it."
                )

    def _all_behind(self, head: Version, trail: Sequence[Entry], decisions: Sequence[Decision]) -> None:
        """Keep the head's requests and replies. The next run needs them to revise and to judge decisions."""
        requests = {head.basis, *(entry.basis for entry in trail)}
        requests.update(edit.basis for edit in standing_edits(decisions).values())
        for decision, rows in covered_rows(self._content, decisions):
            if decision.action == "accept":
                requests.update(rows.values())
        self._need(requests)
        for request in self._content.values(filter(None, requests)).values():
            with suppress(AttributeError, TypeError):  # a basis that is not a request
                plain = request.plain()
                self._need([plain.get("frame"), plain.get("system")])
        for entry in trail:
            self._need(_reused(self._records.get(entry.record)))

    def _kept_inputs(self, trail: Sequence[Entry]) -> None:
        if rows := [
            entry.scope for entry in trail if entry.kind == "kept across" and self._need([entry.basis])
        ]:
            self.reasons.append(
                f"It is among the inputs that {self._rows(rows)} was asked with under keep_across=. Reroll "
                "those rows. Or take out keep_across=, run `lineage keep`, and put it back after erasing."
            )

    def _replies(self, head: Version, trail: Sequence[Entry], shows_it: bool) -> None:
        """Keep the replies that a run reads. It takes an accepted, kept or revised answer from a version."""
        has_rows = head.step_class.has_rows
        decided = {entry.scope for entry in trail if entry.kind in ("accept", "keep")}
        rows = {
            entry.scope if has_rows else "": None
            for entry in trail
            if shows_it or not (entry.scope in decided if has_rows else decided or head.revises)
            if self._need(_reused(self._records.get(entry.record)))
        }
        if rows:
            self.reasons.append(
                f"A reply or a tool's result behind {self._rows(list(rows))} holds it. Correct that, or run "
                f"`lineage reroll {self._arguments(next(iter(rows)))}`."
            )

    def _rows(self, rows: Sequence[str]) -> str:
        return f"row {listed(rows)} of {self._address}" if rows[0] else str(self._address)

    def _arguments(self, row: str) -> str:
        return f"{self._address.arguments} --row {shlex.quote(row)}" if row else self._address.arguments


def _reused(record: Record | None) -> Iterable[str | None]:
    """The values that a run reads, so as not to buy or do the same again."""
    if isinstance(record, Answer):
        return [record.reply]
    return record.value_links() if isinstance(record, ToolUse | GraphVersion) else ()

"""The decisions that one person's action comes to, with the values that they point to."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Act, Basis, Correction, rows_table
from lineage_dagster.store.records import Action, Decision, Version, now
from lineage_dagster.store.standing import Standing


class Recorder:
    """Collects one person's decisions. A method's `note` is used where they gave no message."""

    def __init__(
        self, view: StepView, author: str, message: str = "", working_copy: str | None = None
    ) -> None:
        self.view, self.author, self.working_copy, self._message = view, author, working_copy, message
        self.decisions: list[Decision] = []
        self.values: list[Value] = []
        self.signatures: Mapping[str, str] = {}
        self.signed_in = False

    def author_of(self, row: str) -> str:
        """The person who signed that row in the saved table, or else the one who acts."""
        return self.signatures.get(row) or self.author

    def edit(
        self,
        row: str,
        value: Value,
        basis: Basis,
        *,
        before: str = "",
        base: str = "",
        writer: str = "",
        note: str = "",
        overlaps: bool = False,
    ) -> None:
        inputs = self._inputs(row, basis.digest, base)
        basis = self.view.rows.basis_of_edit(row, value, basis, base)
        self.values += self.view.past.new_bases
        self._add(
            "overlap" if overlaps else "edit",
            row,
            note,
            basis,
            writer,
            value=self.hold(value),
            before=before,
            base=base,
            inputs=inputs,
        )

    def carry(self, correction: Correction, words: Value, note: str) -> None:
        """Let a correction stand on what its row asks now. It stays its writer's."""
        now = self.view.questions.now(correction.row)
        self.edit(correction.row, words, now, before=correction.before, writer=correction.person, note=note)

    def restore(self, edit: Correction, note: str) -> None:
        """Make an earlier edit again, on the question that it answered then."""
        self._repeat("edit", edit, edit.row, note, edit.record.inputs)

    def move(self, edit: Correction, row: str, note: str, overlaps: bool) -> None:
        """Put a correction under its input's new id, still on the question and the cells that it answered."""
        seen = self.view.past.value(str(edit.input_row)).plain()
        cells = self.hold(Value.of(self.view.table_rows.input_table.under_id_of(row, seen)))
        self._repeat("overlap" if overlaps else "edit", edit, row, note, edit.record.inputs | {"row": cells})

    def copy(self, act: Act, note: str, rows: Value | None = None) -> None:
        """Make another partition's decision here again. Of an acceptance, only these rows."""
        made = act.record
        self.decisions.append(
            replace(
                made,
                **self.view.address._asdict(),
                value=self.hold(rows) if rows else made.value,
                author=self.author,
                writer=act.person,
                message=note,
                working_copy=None,
                run=self.view.session.run,
                created=now(),
            )
        )

    def drop(self, row: str, note: str = "") -> None:
        """End the row's edit and acceptances, and its keep on today's request."""
        self._add("drop", row, note, self.view.questions.now(row) if self.view.rows.is_asked(row) else None)

    def withdraw(self, row: str, note: str = "", value: str | None = None) -> None:
        """End the row's edit and acceptances, and no keep."""
        self._add("drop", row, note, value=value)

    def dismiss(self, overlap: Correction, note: str = "") -> None:
        self._add("dismiss", overlap.row, note, value=overlap.value)

    def release(self, replaced: Correction, note: str) -> None:
        """A replaced edit waits no longer in its row."""
        self._add("dismiss", replaced.row, note, replaced.basis, value=replaced.value)

    def reroll(self, row: str, standing: Standing) -> None:
        if (asked := self.view.rows.next_sample(row, standing)) is None:
            now = self.view.questions.now(row)
            asked = now, standing.of(row).samples.get(now.digest, 0) + 1
        self._add("reroll", row, "", asked[0], sample=asked[1])

    def keep(self, requests: Sequence[tuple[str, str | None]], version: Version, note: str = "") -> None:
        if requests:
            basis = Basis(None, reads=self.view.questions.reads)
            self._on_many_rows("keep", requests, version, basis, note)

    def accept(
        self,
        requests: Sequence[tuple[str, str | None]],
        version: Version,
        basis: Basis,
        *,
        author: str = "",
        writer: str = "",
        note: str = "",
        row_by_row: bool = False,
    ) -> None:
        """Accept these rows. Of `basis`, only the parts that all rows share count."""
        shared = basis._replace(digest=None)
        self._on_many_rows(
            "accept", requests, version, shared, note, writer=writer, author=author, row_by_row=row_by_row
        )

    def note_down(self, action: Action, row: str = "", request: str | None = None) -> None:
        """A decision that has no bearing on which result stands."""
        self._add(action, row, "", Basis(request))

    def hold(self, value: Value) -> str:
        self.values.append(value)
        self.view.past.unstored[value.digest] = value
        return value.digest

    def _repeat(self, action: Action, edit: Correction, row: str, note: str, inputs: dict[str, str]) -> None:
        self._add(
            action, row, note, edit.basis, edit.person, value=edit.value, before=edit.before, inputs=inputs
        )

    def _on_many_rows(
        self,
        action: Action,
        requests: Sequence[tuple[str, str | None]],
        version: Version,
        basis: Basis,
        note: str,
        **fields: Any,
    ) -> None:
        rows = self.hold(rows_table(requests))
        inputs = self._inputs("", None, version.digest)
        self._add(action, "", note, basis, value=rows, base=version.digest, inputs=inputs, **fields)

    def _inputs(self, row: str, request: str | None, base: str) -> dict[str, str]:
        inputs = self.view.rows.inputs_behind(row, request, base)
        return {name: self.hold(value) for name, value in inputs.items()}

    def _add(
        self,
        action: Action,
        row: str,
        note: str,
        basis: Basis | None = None,
        writer: str = "",
        author: str = "",
        **fields: Any,
    ) -> None:
        view = self.view
        author = author or self.author_of(row)
        basis = basis or Basis(None)
        if (
            basis.digest
            and view.rows.can_ask(row)
            and (now := view.rows.basis(row))[0].digest == basis.digest
        ):
            self.values += now
        decision = Decision(
            **view.address._asdict(),
            **fields,
            row=row,
            action=action,
            basis=basis.digest,
            parts=dict(basis.parts),
            reads=basis.reads,
            writer="" if writer == author else writer,
            working_copy=self.working_copy,
            author=author,
            signed_in=self.signed_in and author == self.author,
            message=self._message or note,
            run=view.session.run,
        )
        self.decisions.append(decision)

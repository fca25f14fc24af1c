"""All that people have done to a step since its last run: a saved file, a row's new id, an instruction."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lineage_dagster.engine.artifacts.working_copies import WorkingCopy
from lineage_dagster.engine.decisions import Instruction, decision_states, decisions_digest
from lineage_dagster.engine.edits.from_file import is_new_edit, refuse_conflict_markers, saved_edits
from lineage_dagster.engine.edits.from_instruction import instructed
from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.edits.set_aside import keep_what_was_not_taken
from lineage_dagster.engine.makers.editable import EditableMaker
from lineage_dagster.engine.makers.marks import Marks
from lineage_dagster.errors import Stop
from lineage_dagster.spec.steps.base import ModelStep
from lineage_dagster.spec.values.merge import merge
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import AUTOMATIC, Action, Decision, both_writers


@dataclass
class Intake:
    """What is found goes into the store with the version that shows it, so until then it can be withdrawn."""

    maker: EditableMaker[ModelStep]
    stored: list[Decision]
    copy: WorkingCopy | None
    pending: list[Decision] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    has_taken_copy: bool = False
    marks: Marks = field(default_factory=Marks)
    """Those of the working copy."""

    @property
    def decisions(self) -> list[Decision]:
        return [*self.stored, *self.pending]

    def find(self) -> None:
        """Writes nothing, so that a plan can do it too."""
        maker, copy = self.maker, self.copy
        refuse_conflict_markers(maker.session, copy, maker.head)
        if copy and is_new_edit(maker.session, copy, maker.head, self.stored):
            self._add(saved_edits(maker, copy, self.stored))
            self.has_taken_copy, self.marks = True, maker.marks
        is_decided_since = bool(maker.head and maker.head.decided != decisions_digest(self.decisions))
        self._follow(maker.moved_edits(decision_states(self.decisions), is_decided_since))

    def take(self, instruction: Instruction | None) -> None:
        try:
            self.find()
        except Stop:
            if instruction is None:
                raise
        self.carry_out(instruction)

    def carry_out(self, instruction: Instruction | None) -> None:
        """An instruction is the later word.

        It is stored at once, unless it counts only if a call succeeds.
        """
        if self.copy and self.has_taken_copy:
            keep_what_was_not_taken(self.maker, self.copy.data, self.copy.label)
        if instruction:
            self.store_pending()
            self._add(instructed(self.maker, instruction, self.stored))
            if not (instruction.reroll or instruction.resolve == "revise"):
                self.store_pending()

    def store_pending(self) -> None:
        session = self.maker.session
        if self.copy and self.has_taken_copy:
            with session.copies.locked():
                session.copies.mark_taken(self.maker.address, self.copy, session.run)
        session.store.decisions.add(self.pending, self.values, after=self.stored)
        self.stored, self.pending, self.values = self.decisions, [], []

    def _follow(self, moves: Sequence[tuple[Decision, str]]) -> None:
        """All leave their old rows before any arrives, as rows may have swapped ids."""
        maker, recorder = self.maker, Recorder(self.maker, AUTOMATIC)
        for edit, row in moves:
            action: Action = "drop" if edit.action == "edit" else "dismiss"
            recorder.add(action, f"its edit went to row {row}", row=edit.row, value=edit.value)
        standing = {
            row: state.edit for row, state in decision_states([*self.decisions, *recorder.decisions]).items()
        }
        for edit, row in moves:
            value, before, other = (
                maker.value_of(edit),
                maker.unstored.get(edit.before) or maker.content.find_value(edit.before),
                standing.get(row),
            )
            action, writer = "edit", edit.written_by
            if other:
                theirs = maker.value_of(other)
                is_alike = before and maker.fits(row, [other])
                value, overlaps = (
                    merge(before, theirs, value, is_one_cell=True)
                    if before and is_alike
                    else (value, value != theirs)
                )
                action, writer = ("overlap", writer) if overlaps else ("edit", both_writers(other, edit))
            fields = {"value": recorder.hold(value), "before": edit.before, "writer": writer}
            recorder.add_on_what_is_asked(action, row, f"followed from row {edit.row}", **fields)
            standing[row] = recorder.decisions[-1] if action == "edit" else other
        self._add(recorder)

    def _add(self, recorder: Recorder) -> None:
        self.pending += recorder.decisions
        self.values += recorder.values

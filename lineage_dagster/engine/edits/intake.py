"""All that people have done to a step since its last run: a saved file, a row's new id, an instruction."""

from dataclasses import dataclass, field

from lineage_dagster.engine.artifacts.working_copies import WorkingCopy
from lineage_dagster.engine.edits.arrivals import follow_from_other_partitions
from lineage_dagster.engine.edits.from_file import is_new_edit, refuse_conflict_markers, saved_edits
from lineage_dagster.engine.edits.from_instruction import instructed
from lineage_dagster.engine.edits.frozen import keep_frozen
from lineage_dagster.engine.edits.moves import follow_rows
from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.edits.saved import Saved
from lineage_dagster.engine.edits.set_aside import keep_what_was_not_taken
from lineage_dagster.engine.instruction import Instruction
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.errors import Stop
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Correction
from lineage_dagster.store.records import Decision
from lineage_dagster.store.standing import Standing


@dataclass
class Intake:
    """What is found goes into the store with the version that shows it, so until then it can be withdrawn."""

    view: StepView
    stored: list[Decision]
    copy: WorkingCopy | None
    pending: list[Decision] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    saved: Saved | None = None
    """What was taken from the working copy."""

    @property
    def decisions(self) -> list[Decision]:
        return [*self.stored, *self.pending]

    def find(self) -> None:
        """Writes nothing, so that a plan can do it too."""
        view, copy = self.view, self.copy
        refuse_conflict_markers(view.session, copy, view.head)
        with view.session.watching_users_code(view.step_run):
            if copy and is_new_edit(view.session, copy, view.head, self.stored):
                recorder, self.saved = saved_edits(view, copy, self.stored)
                self._add(recorder)
            self._add(keep_frozen(view, self.decisions))
            self._add(follow_from_other_partitions(view, self.decisions))
            self._add(follow_rows(view, self.decisions))

    def take(self, instruction: Instruction | None) -> None:
        try:
            self.find()
        except Stop:
            if instruction is None:
                raise
        self.carry_out(instruction)

    def carry_out(self, instruction: Instruction | None) -> None:
        """An instruction is the later word. It is stored at once, unless it needs a call to succeed."""
        if self.copy and self.saved:
            keep_what_was_not_taken(self.view, self.saved, self.copy.data, self.copy.label)
        if instruction:
            self.store_pending()
            self._add(instructed(self.view, instruction, self.stored))
            if instruction.edit is not None and self._has_a_stray_edit():
                self._add(follow_rows(self.view, self.decisions))
            if not (instruction.reroll or instruction.resolve == "revise"):
                self.store_pending()

    def store_pending(self) -> None:
        session = self.view.session
        if self.copy and self.saved:
            with session.copies.locked():
                session.copies.mark_taken(self.view.address, self.copy, session.run)
        session.store.decisions.add(self.pending, self.values, after=self.stored)
        self.stored = self.decisions
        self.pending = []
        self.values = []

    def _has_a_stray_edit(self) -> bool:
        """Whether an edit that is not stored yet answers what its row no longer asks."""
        corrections = (act for act in Standing(self.pending).acts if isinstance(act, Correction))
        return self.view.step.has_rows and any(map(self.view.questions.is_stray, corrections))

    def _add(self, recorder: Recorder) -> None:
        self.pending += recorder.decisions
        self.values += recorder.values

"""A row as an open tab was shown it, set against what runs and colleagues have done since."""

from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.review.answer_form import AnswerForm, Cells
from lineage_dagster.errors import Stop
from lineage_dagster.spec.values.stored_rows import unread
from lineage_dagster.spec.values.value import Value


def changed_since_seen(row: str) -> Stop:
    return Stop(f"Row {row} has changed since you saw it. Look at it again, and then decide.")


def has_other_columns(view: StepView, base: str, columns: list[str]) -> bool:
    """Typed cells come by their positions, and vouch for the cells that were shown beside them."""
    version = view.past.find(base)
    if version is None or version is view.past.head:
        return False
    table = view.past.content.value_of(version.version)
    return table is None or unread(table).columns != columns


class RowAsShown:
    def __init__(
        self, view: StepView, resolver: Resolver, form: AnswerForm, asked: str, base: str, answer: str
    ) -> None:
        """`base` and `answer` are the version and the text that the tab was given."""
        self._view, self._resolver, self._form, self._asked = view, resolver, form, asked
        self._version = view.past.find(base)
        self._then = form.answer_in(answer)

    def was_only_published(self, now: Value | None) -> bool:
        """Whether a later version has the correction that was shown, on the same question."""
        version, asked, questions = self._version, self._asked, self._view.questions
        if version is None or version is self._view.past.head or self._then != now:
            return False
        if not self._resolver.open_edit(asked) or self._resolver.conflict(asked):
            return False
        return questions.are_alike(questions.then(asked, version), questions.now(asked))

    def typed_on(self, row: str, new: Cells, now: Value | None) -> Value | None:
        """The answer that typed cells go into. Raises `Stop` if their person has to look again.

        An edit is merged against the version that it was made on. That lacks the corrections that no run
        had published, so a cell that a colleague has since put back would look as if nobody had touched it.
        """
        version, asked, form, then = self._version, self._asked, self._form, self._then
        published = version.answer(asked) if version else None
        is_answered_anew = version is not self._view.past.head and published != now
        if is_answered_anew and not self._resolver.open_edit(asked):
            if form.items(then) != form.items(now):
                raise changed_since_seen(row)
            return then
        if then != now and self._resolver.new_fields.of(asked):  # the model's cells in a corrected row
            raise changed_since_seen(row)
        if self._view.layout.explosion is None:
            seen, stands, first = map(form.cells_of, (then, now, published))
            if any(seen[column] != stands[column] == first[column] != new[column] for column in new):
                raise changed_since_seen(row)
        return now

"""Under `explode`, a decision is stored for a whole list. This works out what it did to each item."""

from functools import cached_property
from typing import Any

from lineage_dagster.engine.past import Past
from lineage_dagster.engine.resolve.acceptances import Acceptances
from lineage_dagster.engine.results import RowReview
from lineage_dagster.spec.steps.explode import Explosion
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Edit
from lineage_dagster.store.standing import Standing

Cells = dict[str, Any]


class CorrectedList:
    """A list after an edit, with all the edits that this built on."""

    def __init__(self, explosion: Explosion, past: Past, standing: Standing, row: str, edit: str) -> None:
        self._explosion, self._past, self._standing, self._row = explosion, past, standing, row
        self._edits = standing.edits_behind(row, edit)
        self._first = self._renamed(self._edits[0].before, self._edits[0]) if self._edits else None

    def items(self, answer: Value | None) -> dict[str, Cells]:
        """By id. An item that a person has corrected keeps the id that it had in the model's answer."""
        explosion = self._explosion
        plain = answer.plain() if answer and answer.kind == "json" else None
        items = explosion.items(plain)
        first = explosion.items(self._first.plain()) if self._first else []
        ids = explosion.ids(self._row, list(map(self._known_by, items)), list(map(self._known_by, first)))
        return {name: explosion.cells(plain or {}, item) for name, item in zip(ids, items, strict=True)}

    def _known_by(self, item: Any) -> Any:
        """The cells that give an item its id. Those of a field that has come or gone are not among them."""
        if (fields := self._lasting_fields) is None or not isinstance(item, dict):
            return item
        return {name: cell for name, cell in item.items() if name in fields}

    @cached_property
    def _lasting_fields(self) -> set[str] | None:
        """None while the schema is that of all the edits."""
        if all(schema in (None, self._explosion.answer_schema) for schema in self._schemas):
            return None
        answers = filter(None, (self._first, self._renamed(self._edits[0].value, self._edits[0])))
        items = (item for answer in answers for item in self._explosion.items(answer.plain()))
        had = {name for item in items if isinstance(item, dict) for name in item}
        return had & self._explosion.own_fields.keys()

    @cached_property
    def _schemas(self) -> list[Any]:
        return [self._past.schema_asked_in(edit.basis.digest) for edit in self._edits]

    @cached_property
    def corrected(self) -> dict[str, RowReview]:
        """The items that people changed or added, by id, each under the last person who did."""
        before = self.items(self._first)
        reviews = dict[str, RowReview]()
        schemas = self._schemas
        for edit, schema, schema_before in zip(self._edits, schemas, [*schemas[:1], *schemas], strict=False):
            if (value := self._renamed(edit.value, edit)) is None:
                continue
            now = self.items(value)
            if schema != schema_before:
                before = _with_new_cells(before, self.items(self._renamed(edit.before, edit)), now)
            person = self._standing.people_in(edit.person)[-1]
            changed = [item for item, cells in now.items() if before.get(item) != cells]
            # A keep or a rollback also repeats a value, but is typed into no version.
            is_confirmation = now == before and edit.record.base and not edit.record.writer
            for item in list(reviews) if is_confirmation else changed:
                reviews[item] = RowReview("corrected", person, edit.digest)
            before = now
        return {item: review for item, review in reviews.items() if item in before}

    def changed_cells(self, answer: Value) -> list[Cells]:
        """For each corrected item, the cells that are not as the model wrote them."""
        first, now = self.items(self._first), self.items(answer)
        return [
            {name: cell for name, cell in now[item].items() if item not in first or first[item][name] != cell}
            for item in self.corrected
            if item in now
        ]

    def reviews(
        self, answer: Value, acceptances: Acceptances, edit: Edit | None = None
    ) -> dict[str, RowReview]:
        """Every item's review, today or when that edit was made.

        An unchanged item is accepted if a person has accepted it as it is.
        """
        row = self._row
        now = self.items(answer)
        reviews = {item: self.corrected.get(item, RowReview()) for item in now}
        if edit and edit.came_from:  # a move puts it on the inputs that were kept across at that time
            edit = next((made for made in reversed(self._edits) if not made.came_from), edit)
        for acceptance in acceptances.of_items(row, edit):
            seen = self.items(acceptances.answer(row, acceptance.act))
            for item, review in reviews.items():
                if review == RowReview() and seen.get(item) == now[item]:
                    reviews[item] = RowReview("accepted", acceptance.act.person, acceptance.act.digest)
        return reviews

    def _renamed(self, digest: str, edit: Edit) -> Value | None:
        """A value of that edit, under the names that its fields have here."""
        value = self._past.find_value(digest)
        return value and self._past.renamed(value, edit, self._explosion.answer_schema)


def _with_new_cells(
    items: dict[str, Cells], shown: dict[str, Cells], typed: dict[str, Cells]
) -> dict[str, Cells]:
    """A cell that an item has gained with the schema is no change of a person's, unless they saw another."""

    def gained(item: str, name: str) -> Any:
        seen = shown.get(item, {}).get(name)
        return typed.get(item, {}).get(name) if seen is None else seen

    return {
        item: {name: gained(item, name) if cell is None else cell for name, cell in cells.items()}
        for item, cells in items.items()
    }

"""The rows that two tables have in common, found without being parsed."""

from lineage_dagster.engine.inputs import Input
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.values.stored_rows import StoredRows
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import Version


class SameRows:
    """Between two tables with the same columns."""

    def __init__(self, before: Value, after: Value) -> None:
        self.before, self.after = StoredRows(before), StoredRows(after)
        names = {piece.name for piece in after.pieces()}
        shared: dict[str, range] = {}
        others: dict[bytes, int] = {}
        for piece, rows in self.before.pieces():
            if piece.name in names:
                shared[piece.name] = rows
            else:
                others.update(zip(self.before.lines(rows.start, rows.stop), rows, strict=True))
        self.positions: list[int | None] = []
        """For each row of the second table, its position in the first."""
        for piece, rows in self.after.pieces():
            if piece.name in shared:
                self.positions += shared[piece.name]
            else:
                self.positions += map(others.get, self.after.lines(rows.start, rows.stop))

    @classmethod
    def since(cls, content: Content, version: Version, given: Input) -> "SameRows | None":
        """In the table that a step goes over. None unless that is stored, and had the same columns."""
        then = [content.find_value(link.value) for link in version.inputs if link.name == ROW]
        match [*then, *given.values]:
            case [Value(kind="table") as before, Value(kind="table") as after] if len(then) == 1:
                return cls(before, after) if before.header == after.header else None
        return None

    @property
    def new(self) -> list[int]:
        """The positions of the second table's other rows."""
        return [position for position, old in enumerate(self.positions) if old is None]

    @property
    def gone(self) -> list[int]:
        """The positions of the first table's other rows."""
        return sorted(set(range(len(self.before))).difference(self.positions))

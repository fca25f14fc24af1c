"""The input cells of a ledger's rows, which only the table of its version holds."""

from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.evidence.ledger import Facts
from lineage_dagster.engine.resolve.evidence.source import Source
from lineage_dagster.spec.templates.sandbox import Row


class ShownRows:
    def __init__(self, source: Source, version: PastVersion | None) -> None:
        self._source = source
        self._version = None if source.holds_documents or not version or version.is_lost else version

    def cells_of(self, facts: Facts) -> Row | None:
        """None for a file, and for a row that has no fact to show them."""
        if (version := self._version) is None:
            return None
        row = next((fact.id for fact in facts.facts if fact.id in version.rows), None)
        return None if row is None else self._source.as_an_input(version.table.input_record(row))

"""All that a version was made from, down to source files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from lineage_dagster.engine.history.sources import TableSources
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.steps.task.drawing import draw
from lineage_dagster.engine.tables.keyed_table import KeyedTable
from lineage_dagster.engine.tables.matches import among_id_columns, keyed_result, matches_of, searched_in
from lineage_dagster.engine.tables.row_sources import Picked, asked_rows, input_rows, is_one_of_many_rows
from lineage_dagster.engine.tools.approvals import call_in_words
from lineage_dagster.errors import UsageError
from lineage_dagster.spec.request import message, text_of
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.store.content import Content
from lineage_dagster.store.keyed_records import GraphVersion, ToolUse
from lineage_dagster.store.records import Answer, Decision, Entry, EntryKind, Link, Record, Version
from lineage_dagster.store.requests import StoredRequest, stored_request

_NOTES = (EntryKind.CITATIONS, EntryKind.REVISION)

_Quoting = tuple[Row, Version, str]
"""A row that quotes a document: its cells, its table and its id."""


@dataclass
class TrailStep:
    """One entry of a trail, with what it points to. What does not apply, or was blanked, is None."""

    entry: Entry
    request: StoredRequest | None = None
    answer: Answer | None = None
    reply: Any = None
    decision: Decision | None = None
    tool: ToolUse | None = None
    tool_call: str | None = None
    tool_result: str | None = None
    graph: dict[str, Any] | None = None
    drawing: str = ""


class Place(NamedTuple):
    path: str
    page: int | None
    heading: str


class Match(NamedTuple):
    id: str
    cells: Mapping[str, Any]


@dataclass
class Description:
    version: Version
    counts: Counter[str]
    """The number of entries of each kind in the version's trail."""
    trail: list[TrailStep]
    rows: Sequence[str] = ()
    """The version's rows that the row in question was made from."""
    places: Mapping[Place, tuple[Version, str]] = field(default_factory=dict)
    """The places of those rows in their documents, each with a table and a row that lead there."""
    matches: Sequence[Match] = ()
    """Their nearest rows, in a `nearest_asset`."""
    is_in_conflict: bool = False
    """Whether the version marks the row in question so."""

    @property
    def has_lost_trail(self) -> bool:
        return bool(self.version.trail) and not (self.counts or self.version.step_class.is_source)


def provenance(content: Content, root: Version, row: str = "") -> dict[str, Description]:
    """A version and all that it rests on, by digest and root first, with the requests behind each."""
    described = _behind_a_row(content, root, row) if row else {}
    waiting = [root]
    seen = set()
    while waiting:
        version = waiting.pop()
        if version.digest not in seen:
            seen.add(version.digest)
            described[version.digest] = described.get(version.digest) or describe(content, version)
            inputs = [link.version for link in version.inputs if link.version and link.version not in seen]
            waiting += content.records(Version, inputs).values()
    return described


def _behind_a_row(content: Content, version: Version, row: str) -> dict[str, Description]:
    """Table by table, down to the documents."""
    if is_one_of_many_rows(version) or version.step_class.has_matches:
        described = {version.digest: replace(describe(content, version), trail=[], rows=[row])}
    else:
        row = KeyedTable.of_version(content, version).parents.get(row, row) if version.unexploded else row
        described = {version.digest: replace(describe(content, version, row), rows=[row])}
    _follow(content, version, [row], described)
    return described


def _follow(
    content: Content,
    version: Version,
    rows: Sequence[str],
    described: dict[str, Description],
    quoted: Sequence[_Quoting] = (),
) -> None:
    """Describe the inputs behind these rows of a version. `quoted` are the rows that quote them."""
    if not (picked := input_rows(content, version, rows)):
        return
    if "evidence" in version.parts:  # its page and heading are those of the quotation
        facts = KeyedTable.of_version(content, version)
        quoted = [(facts.record(row), version, row) for row in rows]
    link = next(link for link in version.inputs if link.name == ROW)
    if not _describe_rows(content, link, picked, described, quoted):
        raise UsageError(f"{link.address} has no row {rows[0]!r}. `lineage show` lists its rows.")
    if version.step_class.has_matches:
        matches = matches_of(content, version, picked.names)
        described[version.digest].matches = [Match(*pair) for pair in matches.items()]
        for link in searched_in(version.inputs):
            _describe_rows(content, link, Picked(among_id_columns(content, version), matches), described)
        for _, table, row in quoted:
            _add_quoted_place(content, table, row, described)


def _add_quoted_place(content: Content, table: Version, row: str, described: dict[str, Description]) -> None:
    """Put first the page of a quotation in a match, which may be past the one where the match starts."""
    source = TableSources.of_version(content, table).source(row)
    if source and source.is_quoted and source.document and source.document.version.digest in described:
        folder = described[source.document.version.digest]
        place = Place(source.document.entry.scope, next(iter(source.pages), None), source.heading)
        others = {other: lead for other, lead in folder.places.items() if other != place}
        folder.places = {place: (table, row), **others}


def _describe_rows(
    content: Content,
    link: Link,
    picked: Picked,
    described: dict[str, Description],
    quoted: Sequence[_Quoting] = (),
) -> bool:
    """Returns False if the input is a stored table that has none of the rows."""
    source = content.record(Version, link.version)
    value = content.find_value(link.value)
    if not (source and value and value.kind == "table"):
        return True
    if not (records := picked.among(value.plain())):
        return False
    rows = asked_rows(content, source, picked) if source.step_class.has_rows else []
    description = describe(content, source, rows[0] if len(rows) == 1 else "")
    if source.step_class.has_matches:
        searches = keyed_result(content, source)
        rows = [searches.id_of(list(record.values())) for record in records]
    if not rows and {"path", "page", "heading"} <= records[0].keys():
        description.places = {
            Place(record["path"], record["page"], record["heading"]): (table, row)
            for record, table, row in quoted or [(chunk, source, chunk.get("id", "")) for chunk in records]
        }
    earlier = described.get(source.digest, description)  # a row and its matches may lie in one table
    described[source.digest] = replace(
        earlier,
        rows=list(dict.fromkeys([*earlier.rows, *rows])),
        places={**earlier.places, **description.places},
    )
    if rows:
        _follow(content, source, rows, described, quoted)
    return True


def describe(content: Content, version: Version, row: str = "") -> Description:
    """Describe one version. A table's rows are only counted, unless one is named."""
    entries = [entry for entry in content.trail(version) if entry.kind not in _NOTES]
    counts = Counter(entry.kind for entry in entries)
    if version.step_class.has_matches:  # its embeddings are only counted
        entries = []
    elif row or version.step_class.has_rows or version.step_class.is_source:
        entries = [entry for entry in entries if entry.scope == row]
        if row and not entries:
            raise UsageError(f"{version.address} has no row {row!r}. `lineage show` lists its rows.")
    records = content.records(Record, [entry.record for entry in entries if entry.record])
    steps = [_step(content, entry, records.get(entry.record), entries) for entry in entries]
    if "evidence" in version.parts:
        steps = [_with_only_its_passages(step) for step in steps if step.entry.scope]
    is_in_conflict = bool(row and version.decided) and PastVersion(content, version).flags(row)
    return Description(version, counts, steps, is_in_conflict=is_in_conflict)


def _with_only_its_passages(step: TrailStep) -> TrailStep:
    """A decision on a fact rests on passages, and on no request that was sent."""
    if not (step.decision and step.request):
        return step
    passages = [message("passage", text_of(part)) for part in step.request.messages[2:]]
    return replace(step, request=replace(step.request, messages=passages))


def _step(content: Content, entry: Entry, record: Record | None, trail: list[Entry]) -> TrailStep:
    def plain(digest: str | None) -> Any:
        value = content.find_value(digest)
        return value and value.plain()

    match record:
        case Answer():
            return TrailStep(entry, stored_request(content, record.request), record, plain(record.reply))
        case Decision():
            return TrailStep(entry, stored_request(content, entry.basis), decision=record)
        case ToolUse():
            call = content.find_value(record.call)
            said = call_in_words(call) if call else None
            return TrailStep(entry, tool=record, tool_call=said, tool_result=plain(record.result))
        case GraphVersion() if graph := plain(record.graph):
            return TrailStep(
                entry, graph={"number": record.number, **graph}, drawing=draw(content, record, trail)
            )
    return TrailStep(entry)

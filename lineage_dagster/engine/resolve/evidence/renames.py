"""Which documents have another name than in a ledger. The name that one gave up may be another's by now."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from lineage_dagster.engine.resolve.evidence.ledger import Facts, Ledger, key_of, row_keys
from lineage_dagster.engine.resolve.evidence.shown_rows import ShownRows
from lineage_dagster.engine.resolve.evidence.source import Document, Source

_LEAST_SHARED = 0.8


def renamed_documents(ledger: Ledger, shown: ShownRows, source: Source) -> Ledger:
    """By its new name, the facts of each document that has one."""
    by_cells = _with_all_their_cells(ledger, shown, source)
    moved = {facts.document for facts in by_cells.values()}
    others = {name: facts for name, facts in ledger.items() if name not in moved}
    documents = {name: document for name, document in source.documents.items() if name not in by_cells}
    found = _with_most_passages(others, documents, shown, source) | by_cells
    return {
        name: facts
        for name, facts in found.items()
        if facts.document in found
        or not _is_a_later_draft(source.documents.get(facts.document), facts, name in by_cells)
    }


def _with_all_their_cells(ledger: Ledger, shown: ShownRows, source: Source) -> Ledger:
    """The rows whose cells were under one id and are under one other, which tells equal texts apart."""
    if source.holds_documents or not source.unread_columns:
        return {}
    own_cells = source.own_cells
    then, now = defaultdict(list), defaultdict(list)
    for facts in ledger.values():
        if record := shown.cells_of(facts):
            then[own_cells.of(record)].append(facts)
    for name in source.documents:
        now[own_cells.of_row(name)].append(name)
    pairs = ((now[cells][0], own[0]) for cells, own in then.items() if len(own) == len(now[cells]) == 1)
    return {name: facts for name, facts in pairs if name != facts.document}


def _with_most_passages(
    ledger: Ledger, documents: Mapping[str, Document], shown: ShownRows, source: Source
) -> Ledger:
    """The documents that have most of their passages under one other name."""
    replaced = [
        name for name, facts in ledger.items() if name in documents and _is_another(documents[name], facts)
    ]
    left = [ledger[name] for name in [*(ledger.keys() - documents.keys()), *replaced]]
    if not left:
        return {}
    held_by = defaultdict(list)
    for facts in left:
        for key in facts.seen:
            held_by[key].append(facts.document)
    new_names = defaultdict(list)
    for name in [*(documents.keys() - ledger.keys()), *replaced]:
        keys = _keys_of(documents[name])
        shared = Counter(old_name for key in keys for old_name in held_by.get(key, ()))
        alike = [old_name for old_name, count in shared.items() if _is_most(count, keys, ledger[old_name])]
        alike = [
            old_name for old_name in alike if _agrees_in_its_cells(source, name, ledger[old_name], shown)
        ]
        if len(alike) == 1:
            new_names[alike[0]].append(name)
    return {names[0]: ledger[old_name] for old_name, names in new_names.items() if len(names) == 1}


def _agrees_in_its_cells(source: Source, name: str, facts: Facts, shown: ShownRows) -> bool:
    """A row has other cells too, which tell it from one that only has its text."""
    record = shown.cells_of(facts)
    return not (record and source.own_cells.lacks_a_cell_that_stayed(name, facts.document, record))


def _is_a_later_draft(document: Document | None, facts: Facts, have_its_cells_moved: bool) -> bool:
    """What is rewritten beside a copy of its last draft stays what people decided on.

    Rows often share a paragraph, so a row has to keep most of its passages, and a file only one.
    """
    if document is None or (have_its_cells_moved and document.digest == facts.digest):
        return False
    kept = len(facts.seen.keys() & map(key_of, document.row_of))
    return kept > (0 if document.is_a_file else (len(facts.seen) - len(row_keys(document))) / 2)


def _is_another(document: Document, facts: Facts) -> bool:
    if document.digest == facts.digest:
        return False
    keys = _keys_of(document)
    return not _is_most(len(keys.intersection(facts.seen)), keys, facts)


def _keys_of(document: Document) -> set[str]:
    return {*map(key_of, document.row_of), *row_keys(document).values()}


def _is_most(shared: int, keys: set[str], facts: Facts) -> bool:
    return shared > _LEAST_SHARED * max(len(keys), len(facts.seen))

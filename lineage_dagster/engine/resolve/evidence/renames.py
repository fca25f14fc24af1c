"""Which files have another name than in a ledger. The name that one gave up may be another's by now."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from lineage_dagster.engine.resolve.evidence.ledger import Facts, Ledger, key_of, row_keys
from lineage_dagster.engine.resolve.evidence.source import Document

_LEAST_SHARED = 0.8


def renamed_documents(ledger: Ledger, documents: Mapping[str, Document]) -> Ledger:
    """By its new name, the facts of each document that has most of its passages under that name alone."""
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
        if len(alike) == 1:
            new_names[alike[0]].append(name)
    found = {names[0]: ledger[old_name] for old_name, names in new_names.items() if len(names) == 1}
    return {
        name: facts
        for name, facts in found.items()
        if facts.document in found or not _is_a_later_draft(documents.get(facts.document), facts)
    }


def _is_a_later_draft(document: Document | None, facts: Facts) -> bool:
    """What is rewritten beside a copy of its last draft stays what people decided on."""
    return document is not None and not facts.seen.keys().isdisjoint(map(key_of, document.row_of))


def _is_another(document: Document, facts: Facts) -> bool:
    if document.digest == facts.digest:
        return False
    keys = _keys_of(document)
    return not _is_most(len(keys.intersection(facts.seen)), keys, facts)


def _keys_of(document: Document) -> set[str]:
    return {*map(key_of, document.row_of), *row_keys(document).values()}


def _is_most(shared: int, keys: set[str], facts: Facts) -> bool:
    return shared > _LEAST_SHARED * max(len(keys), len(facts.seen))

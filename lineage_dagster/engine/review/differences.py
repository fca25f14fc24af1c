"""Two answers of one row, side by side. Where they have fields, only those that differ are shown."""

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.spec.values.table import cell_text
from lineage_dagster.spec.values.value import Value
from lineage_dagster.spec.values.word_diff import MarkedWords, word_diff


def as_two_texts(first: Value, second: Value) -> tuple[str, str]:
    if not (fields := _fields_that_differ(first, second)):
        return to_text(first), to_text(second)
    return (
        "\n".join(f"{name}: {cell}" for name, (cell, _) in fields.items()),
        "\n".join(f"{name}: {cell}" for name, (_, cell) in fields.items()),
    )


def as_marked_words(old: Value, new: Value) -> list[MarkedWords]:
    """Empty where the two are the same."""
    if not (fields := _fields_that_differ(old, new)):
        return word_diff(to_text(old), to_text(new)) if old.plain() != new.plain() else []
    words: list[MarkedWords] = []
    for name, cells in fields.items():
        words += [("same", f"{name}: "), *word_diff(*cells), ("same", "\n")]
    return words


def _fields_that_differ(first: Value, second: Value) -> dict[str, tuple[str, str]]:
    ones, others = first.plain(), second.plain()
    if not (isinstance(ones, dict) and isinstance(others, dict)):
        return {}
    cells = {name: _as_texts(ones.get(name), others.get(name)) for name in ones | others}
    return {name: pair for name, pair in cells.items() if pair[0] != pair[1]}


def _as_texts(first: object, second: object) -> tuple[str, str]:
    """Of two lists, the items that the other lacks. Where only their order differs, they are shown whole."""
    if isinstance(first, list) and isinstance(second, list):
        texts = _items_of(first, without=second), _items_of(second, without=first)
        if texts[0] != texts[1]:
            return texts
    return cell_text(first), cell_text(second)


def _items_of(items: list[object], without: list[object]) -> str:
    own = (item.values() if isinstance(item, dict) else [item] for item in items if item not in without)
    return "".join(f"\n• {' · '.join(map(cell_text, cells))}" for cells in own) or "(no other item)"

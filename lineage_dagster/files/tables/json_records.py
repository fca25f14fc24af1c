"""JSON and JSON Lines: one object for each row."""

import json
import re
from collections import Counter, deque
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from lineage_dagster.errors import DataError
from lineage_dagster.files.names import column_name
from lineage_dagster.files.tables.columns import (
    MAX_BYTES,
    MAX_CELL_BYTES,
    MAX_ROWS,
    Columns,
    Numeral,
    check_size,
    column_names,
    read_table_text,
    tidy,
    too_long,
)
from lineage_dagster.files.tables.long_stretches import refuse_a_long_line
from lineage_dagster.files.tables.options import TableOptions
from lineage_dagster.files.text import Decoder

_SPACE = re.compile(r"\s*")


def read_json(path: Path, options: TableOptions, decoder: Decoder) -> Columns:
    records, lines = _documents(path, _text_within_the_limits(path, decoder))
    if len(records) == 1 and (isinstance(records[0], list) or path.suffix.lower() == ".json"):
        records = _unwrap(path, records[0])
        lines = []
    check_size(path, rows=len(records))

    def place(row: int) -> str:
        return f"line {lines[row]}" if lines else f"record {row + 1}"

    name_of = cache(column_name)
    columns: dict[str, list[Any]] = {}
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise DataError(f'{path}, {place(row)}: this is not an object. Write a row as {{"id": 1, ...}}.')
        names = list(map(name_of, record))
        if len(set(names)) < len(names):
            column_names(record, f"{path}, {place(row)}")
        for name, value in zip(names, record.values(), strict=True):
            if name not in columns:
                check_size(path, rows=len(records), columns=len(columns) + 1)
                columns[name] = [None] * len(records)
            if type(value) is str and len(value) > MAX_CELL_BYTES:
                raise too_long(f"{path}, {place(row)}: {name!r}")
            try:
                columns[name][row] = _cell(value, options.strip)
            except (ValueError, RecursionError):
                raise DataError(
                    f"{path}, {place(row)}: {name!r} holds half of a \\u pair, or a number or a nesting "
                    "too large to store. Correct the value."
                ) from None
    if not columns:
        raise DataError(f"{path} holds no record with a field, so it has no columns. Add one.")
    return Columns(str(path), list(columns), list(columns.values()), place, has_numerals=True)


def _text_within_the_limits(path: Path, decoder: Decoder) -> str:
    """Where there may be too many rows, they are counted without being kept."""
    is_one_value = path.suffix.lower() == ".json"
    if not is_one_value:
        refuse_a_long_line(path, MAX_BYTES)
    text = read_table_text(path, decoder)
    if text.count("{") > MAX_ROWS:
        rows = 0 if is_one_value else text.count("\n{")
        with suppress(ValueError, RecursionError):  # reading it says why
            rows = _longest_list(text)
        check_size(path, rows=rows)
    return text


def _longest_list(text: str) -> int:
    """The length of the list that the text is, or of the longest one in the object that it is."""
    # Each object pushes out the one before, and the outermost ends last. A hook in Python is far slower.
    last_object = deque[list[tuple[str, Any]]]([[]], maxlen=1)
    document = json.loads(text, object_pairs_hook=last_object.append)
    values = [value for _, value in last_object[0]] if document is None else [document]
    return max((len(value) for value in values if isinstance(value, list)), default=0)


def _documents(path: Path, text: str) -> tuple[list[Any], list[int]]:
    """Every top-level value, and the line that each starts on."""
    decoder = json.JSONDecoder(
        parse_int=Numeral, parse_float=Numeral, parse_constant=str, object_pairs_hook=_object
    )
    documents, lines = [], []
    line, start, end = 1, 0, 0
    while (position := _skip_space(text, end)) < len(text):
        line = line + text.count("\n", start, position)
        start = position
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise DataError(
                f"{path}, line {error.lineno}, column {error.colno}: this is not valid JSON ({error.msg}). "
                "Look there for a comment, a stray comma, or a missing quote or bracket."
            ) from None
        except DataError as error:
            raise DataError(f"{path}, in the value that starts on line {line}: {error}") from None
        except RecursionError:
            raise DataError(f"{path}, line {line}: the JSON is nested too deeply. Flatten it.") from None
        documents.append(document)
        lines.append(line)
        if len(documents) % 10_000 == 0:
            check_size(path, rows=len(documents))
    return documents, lines


def _skip_space(text: str, position: int) -> int:
    return space.end() if (space := _SPACE.match(text, position)) else position


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise DataError(f"an object has the key {repeated!r} twice. Remove or rename one.")
    return record


def _unwrap(path: Path, document: Any) -> list[Any]:
    if isinstance(document, list):
        return document
    if isinstance(document, dict) and document and all(type(text) is str for text in document.values()):
        return [{"key": key, "value": text} for key, text in document.items()]
    fields = document if isinstance(document, dict) else {}
    lists = {
        key: value
        for key, value in fields.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    if len(lists) != 1:
        held = f"several lists of objects ({', '.join(map(repr, lists))})" if lists else "no list of objects"
        raise DataError(f'{path} holds {held}. Save the rows as one list: [{{"id": 1, ...}}, ...].')
    return next(iter(lists.values()))


def _cell(value: Any, strip: bool) -> Any:
    if type(value) is str:
        value.encode()  # fails on half of a surrogate pair, which could never be stored
        return tidy(value, strip)
    if isinstance(value, list | dict):
        value = _with_numbers(value)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    return value


def _with_numbers(value: Any) -> Any:
    """No type can be declared inside a list or an object, so numbers there stay numbers."""
    if isinstance(value, list):
        return [_with_numbers(item) for item in value]
    if isinstance(value, dict):
        return {key: _with_numbers(item) for key, item in value.items()}
    return json.loads(value) if isinstance(value, Numeral) else value

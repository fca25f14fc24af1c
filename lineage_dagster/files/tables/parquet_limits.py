"""Measures a Parquet file before it is read, as a small one can stand for gigabytes of repeated text."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lineage_dagster.files.tables.columns import MAX_BYTES, MAX_CELL_BYTES, check_size, too_long
from lineage_dagster.files.text import MEGABYTE

_BYTES_OF_A_VALUE = 4
_ROWS_AT_ONCE = 8192
_MOST_BATCHES = 500_000  # they take under two seconds
_SMALL_BATCH_BYTES = 65_536
_JOINED_AT_ONCE = 128
_LARGEST_DICTIONARY = 60 * MEGABYTE  # Arrow holds six copies of it
_WITH_NO_DICTIONARY = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}  # Arrow reads these only as plain text


def page_by_page(source: BinaryIO, read_dictionary: list[str] | None = None) -> Any:
    """A reader that does not hold the file's bytes beside what it has unpacked from them."""
    return pq.ParquetFile(source, read_dictionary=read_dictionary, buffer_size=MEGABYTE, pre_buffer=False)


def check_content(path: Path, source: BinaryIO, metadata: Any) -> None:
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    check_size(path, size=sum(group.total_byte_size for group in groups))
    check_size(path, size=sum(_BYTES_OF_A_VALUE * chunk.num_values for chunk in chunks))
    size = 0
    for batch in _batches(source, chunks, metadata.num_rows):
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            for values in _leaves(column):
                size += _size(values, f"{path}, column {name!r}")
        check_size(path, size=size)


def check_nested_cells(array: Any, where: str) -> None:
    """The items of a cell count together, which shows only once their repeated texts are spelled out."""
    if pa.types.is_nested(array.type) and array.nbytes > MAX_CELL_BYTES:
        longest = max(array.slice(row, 1).nbytes for row in range(len(array)))
        if longest > MAX_CELL_BYTES:
            raise too_long(f"{where}: a cell")


def _batches(source: BinaryIO, chunks: list[Any], rows: int) -> Iterator[Any]:
    """A text that is repeated stays in its dictionary. The other columns come a few rows at a time."""
    schema = page_by_page(source).schema_arrow
    long = {chunk.path_in_schema for chunk in chunks if _is_long(chunk)}
    # Arrow gives a column of categories only with its dictionary, which it copies for each batch.
    whole = long & {field.name for field in schema if pa.types.is_dictionary(field.type)}
    plain = long - whole
    plain |= {chunk.path_in_schema for chunk in chunks if _WITH_NO_DICTIONARY.intersection(chunk.encodings)}
    others = sorted({chunk.path_in_schema for chunk in chunks} - plain - whole)
    file = page_by_page(source, read_dictionary=others)
    if whole:
        yield from file.iter_batches(rows, columns=sorted(whole), use_threads=False)
    if others:
        yield from file.iter_batches(_ROWS_AT_ONCE, columns=others, use_threads=False)
    if plain:
        # What is repeated may fill every row, so the more there is of it, the fewer rows may come at once.
        longest_row = sum(_most_repeated(chunk) for chunk in chunks if chunk.path_in_schema in plain)
        few = min(max(MAX_BYTES // longest_row, math.ceil(rows / _MOST_BATCHES), 1), _ROWS_AT_ONCE)
        yield from _joined(file.iter_batches(few, columns=sorted(plain), use_threads=False))


def _is_long(chunk: Any) -> bool:
    is_nested = "." in chunk.path_in_schema
    return bool(chunk.total_uncompressed_size > _LARGEST_DICTIONARY and not is_nested)


def _joined(batches: Iterator[Any]) -> Iterator[Any]:
    """Small batches come together, as measuring each would take far longer than reading it."""
    small: list[Any] = []
    for batch in batches:
        if batch.get_total_buffer_size() > _SMALL_BATCH_BYTES:
            yield batch
            continue
        small.append(batch)
        if len(small) == _JOINED_AT_ONCE:
            yield from pa.Table.from_batches(small).combine_chunks().to_batches()
            small = []
    yield from small


def _most_repeated(chunk: Any) -> int:
    """The most bytes that the file can hold once for several rows: at least those of its dictionary."""
    size: int = chunk.total_uncompressed_size
    if chunk.has_dictionary_page and not _WITH_NO_DICTIONARY.intersection(chunk.encodings):
        dictionary = chunk.data_page_offset - chunk.dictionary_page_offset
        size -= chunk.total_compressed_size - dictionary  # the other pages, which are no smaller unpacked
    return max(size, 1)


def _leaves(array: Any) -> Iterator[Any]:
    if isinstance(array, pa.ExtensionArray):
        yield from _leaves(array.storage)
    elif pa.types.is_struct(array.type):
        for field in array.flatten():
            yield from _leaves(field)
    elif pa.types.is_nested(array.type):
        yield from _leaves(array.values)
    else:
        yield array


def _size(values: Any, where: str) -> int:
    """With each repeated text counted as often as it stands."""
    if pa.types.is_dictionary(values.type):
        lengths = pc.binary_length(values.dictionary).take(values.indices)
    elif values.type in (pa.string(), pa.large_string()):
        lengths = pc.binary_length(values)
    elif values.type == pa.string_view():
        lengths = pc.binary_length(values.cast(pa.large_string()))
    else:
        return int(values.nbytes)
    if (pc.max(lengths).as_py() or 0) > MAX_CELL_BYTES:
        raise too_long(f"{where}: a cell")
    return int(_BYTES_OF_A_VALUE * len(values) + pc.sum(lengths, min_count=0).as_py())

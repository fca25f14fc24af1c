"""Parquet, whose cells keep the types that the file gives them."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lineage_dagster.errors import DataError
from lineage_dagster.files.tables.columns import (
    MAX_BYTES,
    MAX_CELL_BYTES,
    Columns,
    check_size,
    column_names,
    too_long,
)
from lineage_dagster.files.text import read_bytes

_ROWS_AT_ONCE = 256
_ROWS_MEASURED = 8192
_BYTES_OF_A_VALUE = 4
_WITH_NO_DICTIONARY = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}  # Arrow reads these only as plain text


def read_parquet(path: Path) -> Columns:
    data = read_bytes(path, MAX_BYTES)

    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        names = column_names(file.schema_arrow.names, str(path))
        check_size(path, rows=file.metadata.num_rows, columns=len(names))
        for size in _sizes(data, file.metadata):
            check_size(path, size=size)
        columns: list[list[Any]] = [[] for _ in names]
        for batch in file.iter_batches(_ROWS_AT_ONCE):
            for name, cells, array in zip(names, columns, batch.columns, strict=True):
                if pa.types.is_dictionary(array.type):
                    array = array.dictionary_decode()
                cells += _cells(array, f"{path}, column {name!r}")
    except (pa.ArrowException, OSError, OverflowError, ValueError) as error:
        raise DataError(f"{path} is not a readable Parquet file ({error}). Export it again.") from error
    return Columns(str(path), names, columns, lambda row: f"row {row + 1}")


def _sizes(data: bytes, metadata: Any) -> Iterator[int]:
    """Ever closer figures for the size of the cells. A repeated text is counted, and not spelled out."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    yield sum(group.total_byte_size for group in groups)
    yield sum(_BYTES_OF_A_VALUE * chunk.num_values for chunk in chunks)
    spelled_out = {
        chunk.path_in_schema for chunk in chunks if _WITH_NO_DICTIONARY.intersection(chunk.encodings)
    }
    others = {chunk.path_in_schema for chunk in chunks} - spelled_out
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=sorted(others))
    batches = file.iter_batches(_ROWS_AT_ONCE if spelled_out else _ROWS_MEASURED)
    yield from itertools.accumulate(sum(map(_real_size, batch.columns)) for batch in batches)


def _real_size(array: Any) -> int:
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_struct(array.type):
        return sum(map(_real_size, array.flatten()))
    if pa.types.is_nested(array.type):
        return _real_size(array.values)
    if pa.types.is_dictionary(array.type):
        lengths = pc.binary_length(array.dictionary).take(array.indices)
        return int(_BYTES_OF_A_VALUE * len(array) + pc.sum(lengths, min_count=0).as_py())
    return int(array.nbytes)


def _cells(array: Any, where: str) -> list[Any]:
    import pyarrow as pa
    import pyarrow.compute as pc

    kind = array.type
    if pa.types.is_duration(kind) or str(kind).startswith(("binary", "large_binary", "fixed_size_binary")):
        raise DataError(f"{where}: a table cannot hold {kind} values. Export it as text, or leave it out.")
    is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind)
    if is_text and array.nbytes > MAX_CELL_BYTES and pc.max(pc.binary_length(array)).as_py() > MAX_CELL_BYTES:
        raise too_long(f"{where}: a cell")
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        # Left in nanoseconds, it would come out as pandas' own type.
        try:
            array = array.cast(pa.timestamp("us", kind.tz))
        except pa.ArrowInvalid:
            raise DataError(f"{where}: a time has nanoseconds. Round it to microseconds.") from None
    if pa.types.is_float32(kind):
        array = array.cast(pa.string()).cast(pa.float64())  # 0.1, not 0.10000000149011612
    cells: list[Any] = array.to_pylist()
    if pa.types.is_floating(kind):
        if math.inf in cells or -math.inf in cells:
            raise DataError(f"{where}: a number is infinite. Replace it with a finite number or a null.")
        return [None if cell is None or math.isnan(cell) else float(cell) for cell in cells]
    return cells

"""Parquet, whose cells keep the types that the file gives them."""

import math
from pathlib import Path
from typing import Any, BinaryIO

from lineage_dagster.errors import DataError
from lineage_dagster.files.tables.columns import MAX_BYTES, Columns, check_size, column_names
from lineage_dagster.files.text import opened

_ROWS_AT_ONCE = 256


def read_parquet(path: Path) -> Columns:
    import pyarrow as pa

    with opened(path, MAX_BYTES) as source:
        try:
            return _columns(path, source)
        except (pa.ArrowException, OSError, OverflowError, ValueError) as error:
            raise DataError(f"{path} is not a readable Parquet file ({error}). Export it again.") from error


def _columns(path: Path, source: BinaryIO) -> Columns:
    import pyarrow as pa

    from lineage_dagster.files.tables.parquet_limits import check_content, check_nested_cells, page_by_page

    file = page_by_page(source)
    names = column_names(file.schema_arrow.names, str(path))
    check_size(path, rows=file.metadata.num_rows, columns=len(names))
    check_content(path, source, file.metadata)
    columns: list[list[Any]] = [[] for _ in names]
    for batch in file.iter_batches(_ROWS_AT_ONCE, use_threads=False):
        for name, cells, array in zip(names, columns, batch.columns, strict=True):
            where = f"{path}, column {name!r}"
            if pa.types.is_dictionary(array.type):
                array = array.dictionary_decode()
            check_nested_cells(array, where)
            cells += _cells(array, where)
    return Columns(str(path), names, columns, lambda row: f"row {row + 1}")


def _cells(array: Any, where: str) -> list[Any]:
    import pyarrow as pa

    kind = array.type
    if pa.types.is_duration(kind) or str(kind).startswith(("binary", "large_binary", "fixed_size_binary")):
        raise DataError(f"{where}: a table cannot hold {kind} values. Export it as text, or leave it out.")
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

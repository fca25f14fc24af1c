"""How a value's bytes lie in the store. Large ones are cut into pieces, which versions share."""

import itertools
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa

from lineage_dagster.files.spool import NAME_BYTES, Spool
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store import schema
from lineage_dagster.store.database import batches, insert_new

COMPRESS_FROM_BYTES = 16_384

_INFLATED_AT_ONCE = 128
_LIST = b"pieces\n"  # no zlib stream starts so


def packed(connection: sa.Connection, value: Value) -> dict[str, object]:
    """A value's row in the table of values. Any of its pieces that are new are stored."""
    is_large = value.size >= COMPRESS_FROM_BYTES
    if len(pieces := value.pieces()) > 1:
        by_name = {piece.name: piece for piece in pieces}
        column = schema.pieces.c.digest
        for batch in batches(sorted(by_name)):  # in the one order of all writers
            new = set(batch).difference(connection.scalars(sa.select(column).where(column.in_(batch))))
            rows = ({"digest": name, "data": zlib.compress(by_name[name].read(), 1)} for name in new)
            insert_new(connection, schema.pieces, rows)
        data = _LIST + bytes.fromhex("".join(piece.name for piece in pieces))
    else:
        data = zlib.compress(value.data, 1) if is_large else value.data
    return {"digest": value.digest, "kind": value.kind, "compressed": is_large, "data": data}


def unpacked(connection: sa.Connection, data: bytes, compressed: bool) -> bytes:
    """A value's bytes. Raises `zlib.error` if they are damaged, or a piece is gone."""
    if not compressed:
        return data
    parts = _fetched(connection, listed_in(data)) if is_list(data) else [data]
    return b"".join(map(zlib.decompress, parts))


def spooled(connection: sa.Connection, data: bytes, at_hand: Iterable[Value]) -> Spool:
    """The pieces of a list, but for those that it can share with these values. Raises as `unpacked` does."""
    names = listed_in(data)
    spool = Spool()
    held = {piece.name: piece for value in at_hand for piece in value.pieces()}
    inflated = _inflated(_fetched(connection, [name for name in names if name not in held]))
    for name in names:
        spool.append(held.get(name) or next(inflated), name)
    return spool


def is_list(data: bytes) -> bool:
    return data.startswith(_LIST)


def listed_in(data: bytes) -> list[str]:
    starts = range(len(_LIST), len(data), NAME_BYTES) if is_list(data) else ()
    return [data[start : start + NAME_BYTES].hex() for start in starts]


def lists(connection: sa.Connection) -> Iterable[tuple[str, bytes]]:
    """The digest and the list of pieces of each value that is in pieces."""
    values = schema.values.c
    starts_so = sa.func.substr(values.data, 1, len(_LIST)) == sa.literal(_LIST, sa.LargeBinary)
    return connection.execute(sa.select(values.digest, values.data).where(values.compressed, starts_so)).all()


def _inflated(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """zlib needs no interpreter lock, so one batch is inflated while the caller works on the last."""
    with ThreadPoolExecutor(1) as beside:
        ready: list[bytes] = []
        while batch := list(itertools.islice(pieces, _INFLATED_AT_ONCE)):
            coming = beside.submit(list, map(zlib.decompress, batch))
            yield from ready
            ready = coming.result()
    yield from ready


def _fetched(connection: sa.Connection, names: list[str]) -> Iterator[bytes]:
    for batch in batches(names):
        query = schema.pieces.select().where(schema.pieces.c.digest.in_(batch))
        found: dict[str, bytes] = {name: data for name, data in connection.execute(query)}  # noqa: C416
        yield from (found.get(name, b"") for name in batch)

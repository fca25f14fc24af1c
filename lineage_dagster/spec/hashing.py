"""The one hash function. Changing anything here makes every user pay for every answer again."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

SCHEME = 1
_HEADER = b'{"kind":"%s","scheme":%d}\n'

_sorted_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), sort_keys=True)
_ordered_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def digest_bytes(kind: str, payload: bytes) -> str:
    """SHA-256 of a header line and the payload. The kind keeps the text `1` apart from the number."""
    state = hashlib.sha256(_HEADER % (kind.encode(), SCHEME))
    state.update(payload)
    return state.hexdigest()


def digest_blocks(kind: str, blocks: Iterable[bytes]) -> str:
    """As `digest_bytes`, for a payload that is not in memory all at once."""
    state = hashlib.sha256(_HEADER % (kind.encode(), SCHEME))
    for block in blocks:
        state.update(block)
    return state.hexdigest()


def digest(kind: str, record: Any) -> str:
    return digest_bytes(kind, canonical_json(record).encode())


def digest_of_a_set(kind: str, digests: Iterable[str]) -> str:
    """As `digest` of the sorted list of these, each once. There may be millions, and there has to be one."""
    by_start = defaultdict(list)  # sorted in parts that fit the processor's cache
    for given in digests:
        by_start[given[:2]].append(given)

    def blocks() -> Iterator[bytes]:
        before = '["'
        for start in sorted(by_start):
            yield (before + '","'.join(sorted(set(by_start[start])))).encode()
            before = '","'
        yield b'"]'

    return digest_blocks(kind, blocks())


def canonical_json(record: Any) -> str:
    return _sorted_json.encode(record)


def ordered_json(value: Any) -> str:
    """Compact JSON that keeps the order of keys, for data whose order a reader will see."""
    return _ordered_json.encode(value)


def normalised(setting: Any, *, keep_order: bool = False) -> Any:
    """A setting without its accidents: keys sorted, and `0.0` written as `0`.

    A schema's properties keep their order, because it changes what a model writes.
    """
    if isinstance(setting, Mapping):
        keys = list(setting) if keep_order else sorted(setting, key=str)
        return {
            str(key): normalised(setting[key], keep_order=key == "properties" and not keep_order)
            for key in keys
        }
    if isinstance(setting, list | tuple):
        return [normalised(item) for item in setting]
    if isinstance(setting, float) and setting.is_integer():
        return int(setting)
    return setting


def short(full_digest: str) -> str:
    return full_digest[:12]


def digests_in(data: bytes) -> list[str]:
    """The strings in this JSON that look like digests."""
    return [found.decode() for found in re.findall(rb'"([0-9a-f]{64})"', data)]

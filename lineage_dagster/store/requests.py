"""Requests as the store holds them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from lineage_dagster.spec.hashing import digest, ordered_json
from lineage_dagster.spec.request import Message, message
from lineage_dagster.spec.values.value import Value


class Values(Protocol):
    """The store's content, or something that remembers what it has read of it."""

    def find_value(self, digest: str | None) -> Value | None: ...


@dataclass(frozen=True)
class StoredRequest:
    digest: str
    settings: dict[str, Any]
    """The request's `provider`, `model`, `parameters`, `schema` and `tools`."""
    messages: list[Message]


WHO_ANSWERS = ("model", "provider", "seed", "parameters", "planner")


def question_of(
    content: Values,
    basis: str | None,
    at_hand: Collection[Value] = (),
    parts_of: Callable[[str], Mapping[str, str] | None] = lambda code_version: None,
) -> str | None:
    """One digest over what a basis asked, whoever was to answer. None if the store cannot tell.

    Args:
        parts_of: Gives the parts behind a code version.
    """
    value = next((held for held in at_hand if held.digest == basis), None) or content.find_value(basis)
    plain = value.plain() if value else {}
    if "code_version" in plain:
        parts = parts_of(plain["code_version"])
        asked = {name: part for name, part in (parts or {}).items() if name not in WHO_ANSWERS}
        return digest("question", [plain["inputs"], asked]) if parts else None
    request = stored_request(content, basis, [value, *at_hand]) if value else None
    if request is None:
        return None
    return digest(
        "question", [request.messages, ordered_json(request.settings["schema"]), request.settings["tools"]]
    )


def stored_request(
    content: Values, digest: str | None, at_hand: Collection[Value] = ()
) -> StoredRequest | None:
    """The request with this digest. None for a basis that is not a request, or that was erased."""

    def plain(wanted: str | None) -> Any:
        value = next((held for held in at_hand if held.digest == wanted), None) or content.find_value(wanted)
        return value and value.plain()

    stored = plain(digest) or {}
    settings, system = plain(stored.get("frame")), plain(stored.get("system"))
    if settings is None:
        return None
    first = [] if system is None else [message("system", system)]
    return StoredRequest(str(digest), settings, [*first, *stored["messages"]])

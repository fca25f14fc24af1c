"""What the endpoints that we serve have in common."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from lineage_dagster.errors import UsageError
from lineage_dagster.spec.request import Message
from lineage_dagster.store.answers import StoredAnswer

# These say how a request travels, or who sent it, so they are no part of its key.
_PASSED_ON = (
    "store",
    "metadata",
    "user",
    "safety_identifier",
    "prompt_cache_key",
    "prompt_cache_retention",
    "prompt_cache_options",
)
_NOT_ASKED = ("model", "stream", "stream_options", "service_tier", *_PASSED_ON)


@dataclass
class Asked:
    messages: list[Message]
    """The messages in the form of Chat Completions, with the ids that we gave to tool calls."""
    parameters: dict[str, Any]
    schema: dict[str, Any] | None = None
    tools: list[dict[str, Any]] = field(default_factory=list)
    choices: int = 1


def parameters_in(
    body: Mapping[str, Any], read: Sequence[str], refused: Sequence[str] = ()
) -> dict[str, Any]:
    """The body's fields, but for those that the caller has `read`. The `refused` ones cannot be replayed."""
    if name := next(filter(body.get, refused), None):
        raise UsageError(
            f"`{name}` is not supported by llm.client(), which could not replay it. Leave it out."
        )
    return {
        name: given
        for name, given in body.items()
        if given is not None and name not in (*_NOT_ASKED, *read, *refused)
    }


def passed_on(body: Mapping[str, Any]) -> dict[str, Any]:
    return {name: body[name] for name in _PASSED_ON if body.get(name) is not None}


def tool_in(given: Mapping[str, Any]) -> dict[str, Any]:
    if given.get("type") != "function":
        raise UsageError(f"llm.client() takes only function tools, and this one is `{given.get('type')}`.")
    function = given.get("function", given)
    return {
        "name": function["name"],
        "description": function.get("description") or "",
        "parameters": function.get("parameters") or {"type": "object", "properties": {}},
        **({"strict": True} if function.get("strict") else {}),
    }


def call_id(answered: StoredAnswer, position: int) -> str:
    """A tool call's id. It is the same in every run, as a script may put it into a later prompt."""
    return f"call_{answered.answer.digest[:20]}_{position}"


def created(answered: StoredAnswer) -> int:
    return int(datetime.fromisoformat(answered.answer.created).timestamp())


def event_stream(events: Iterable[Mapping[str, Any]]) -> str:
    return "".join(
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )

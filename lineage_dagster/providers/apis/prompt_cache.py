"""What a provider should cache of a table's requests: what all rows share, and never a row's own end."""

from collections.abc import Iterable, Mapping
from typing import Any

from lineage_dagster.providers import tokens
from lineage_dagster.spec.dialects import is_at_openai, openai_generation
from lineage_dagster.spec.request import Call, Message, text_of

_FEWEST_TOKENS = 512


def is_long_enough_to_cache(call: Call) -> bool:
    before = "".join(map(text_of, call.request.messages[:1])) if len(call.request.messages) > 1 else ""
    return call.shared is not None and tokens.estimate_text(before + call.shared) >= _FEWEST_TOKENS


def marked(
    call: Call, messages: Iterable[tuple[Message, Any]], mark: Mapping[str, Any]
) -> list[tuple[Message, Any]]:
    """The turns, with the mark on the last part that all rows share."""
    turns = list(messages)
    if not is_long_enough_to_cache(call):
        return turns
    position = next(n for n, (turn, _) in enumerate(turns) if turn["role"] == "user")
    first, *others = turns[position][0]["content"]
    shared = call.shared or ""
    text = first.get("text", "")
    if shared.strip() and text.startswith(shared) and text[len(shared) :].strip():
        parts = [{**first, "text": shared, **mark}, {**first, "text": text[len(shared) :]}, *others]
    elif position:
        position -= 1
        *others, last = turns[position][0]["content"]
        parts = [*others, {**last, **mark}]
    else:
        return turns
    turns[position] = {**turns[position][0], "content": parts}, turns[position][1]
    return turns


def for_openai(
    call: Call, messages: Iterable[tuple[Message, Any]]
) -> tuple[list[tuple[Message, Any]], dict[str, Any]]:
    """The turns with OpenAI's cache mark, and the options that go with it.

    From GPT-5.6, writing to the cache costs extra, and by default the whole prompt is written.
    """
    model = call.request.settings.model
    if call.shared is None or openai_generation(model.name) < 5.6 or not is_at_openai(model.url):
        return list(messages), {}
    explicit = {"mode": "explicit"}
    return marked(call, messages, {"prompt_cache_breakpoint": explicit}), {"prompt_cache_options": explicit}

"""Our requests as bodies for Anthropic's Messages, and back."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lineage_dagster.providers import tokens
from lineage_dagster.providers.apis import prompt_cache
from lineage_dagster.providers.apis.base import Completion, count, label, reply_of, turns
from lineage_dagster.providers.apis.schema_forms import SchemaForm, schema_forms
from lineage_dagster.providers.prices import Usage
from lineage_dagster.spec.model import Model
from lineage_dagster.spec.reasoning import least_thinking
from lineage_dagster.spec.request import Call, Message, RequestSettings, text_of

_DATA_URL = re.compile(r"data:([^;,]+);base64,(.*)", re.DOTALL)


class AnthropicMessages:
    path = "messages"

    def __init__(self, model: Model) -> None:
        self._model = model

    def schema_forms(self, settings: RequestSettings) -> Sequence[SchemaForm]:
        return schema_forms(settings, "anthropic")

    def body(self, call: Call, form: SchemaForm) -> dict[str, Any]:
        model, settings = self._model, call.request.settings
        messages = prompt_cache.marked(
            call, turns(call, form, "anthropic"), {"cache_control": {"type": "ephemeral"}}
        )
        body = {
            "model": model.name,
            **model.parameters,
            "max_tokens": tokens.most_in_reply(model),
            **_conversation(messages),
        }
        for name in ("seed", "max_completion_tokens"):
            body.pop(name, None)
        if stop := body.pop("stop", None):
            body["stop_sequences"] = [stop] if isinstance(stop, str) else stop
        if (effort := body.pop("reasoning_effort", None)) == "none":
            body = {**least_thinking(model.name), **body}
        elif effort:
            body["output_config"] = {**body.get("output_config", {}), "effort": effort}
        if model.service_tier:
            body["service_tier"] = model.service_tier
        if form.schema is not None:
            shape = {"type": "json_schema", "schema": form.schema}
            body["output_config"] = {**body.get("output_config", {}), "format": shape}
        if choice := _tool_choice(body.pop("tool_choice", None), body.pop("parallel_tool_calls", True)):
            body["tool_choice"] = choice
        if settings.tools:
            body["tools"] = [
                {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
                for tool in settings.tools
            ]
        return body

    def completion(self, body: Any) -> Completion:
        blocks = body["content"]
        usage = body.get("usage")
        reply = reply_of(
            self._model,
            "anthropic",
            "".join(block["text"] for block in blocks if block["type"] == "text"),
            body["stop_reason"],
            "",
            [(block["name"], block["input"]) for block in blocks if block["type"] == "tool_use"],
            blocks,
        )
        cached, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
        read = count(usage, "input_tokens") + cached + written
        if not read:
            return Completion(reply, label(body.get("model")), None, None)
        for_an_hour = count(usage, "cache_creation", "ephemeral_1h_input_tokens")
        counted = Usage(
            read,
            count(usage, "output_tokens"),
            cached=cached,
            cache_written=max(written - for_an_hour, 0),
            cache_written_for_an_hour=for_an_hour,
            tier="fast" if usage.get("speed") == "fast" else label(usage.get("service_tier")),
            region=label(usage.get("inference_geo")),
        )
        return Completion(reply, label(body.get("model")), None, counted)


def _conversation(turns: Iterable[tuple[Message, Any]]) -> dict[str, Any]:
    system: list[Any] = []
    messages: list[dict[str, Any]] = []
    ids: dict[str, str] = {}
    for turn, state in turns:
        blocks = [_block(part) for part in turn["content"] if part.get("text", "-").strip()]
        role = turn["role"]
        calls = turn.get("tool_calls", ())
        if role in ("system", "developer"):
            system += blocks
            continue
        if state:
            theirs = [block["id"] for block in state if block["type"] == "tool_use"]
            ids |= zip((call["id"] for call in calls), theirs, strict=True)
            blocks = state
        elif role == "tool":
            call_id = ids.get(turn["tool_call_id"], turn["tool_call_id"])
            role = "user"
            blocks = [{"type": "tool_result", "tool_use_id": call_id, "content": text_of(turn)}]
        else:
            blocks += map(_tool_use, calls)
        if messages and messages[-1]["role"] == role:  # all results of one turn go in one message
            messages[-1]["content"] += blocks
        else:
            messages.append({"role": role, "content": list(blocks)})
    return {"messages": messages, **({"system": system} if system else {})}


def _tool_choice(given: Any, may_be_parallel: bool) -> dict[str, Any]:
    if isinstance(given, dict):
        choice = {"type": "tool", **given["function"]} if "function" in given else given
    else:
        choice = {"type": "any" if given == "required" else given} if given else {}
    if may_be_parallel or given == "none":
        return choice
    return {"type": "auto", **choice, "disable_parallel_tool_use": True}


def _tool_use(call: Mapping[str, Any]) -> dict[str, Any]:
    try:
        arguments = dict(json.loads(call["function"]["arguments"]))
    except (ValueError, TypeError):
        arguments = {}  # its result says that they were bad
    return {"type": "tool_use", "id": call["id"], "name": call["function"]["name"], "input": arguments}


def _block(part: dict[str, Any]) -> dict[str, Any]:
    if part["type"] not in ("image_url", "file"):
        return part
    url = part["image_url"]["url"] if part["type"] == "image_url" else part["file"].get("file_data", "")
    source = {"type": "url", "url": url}
    if inline := _DATA_URL.fullmatch(url):
        source = {"type": "base64", "media_type": inline[1], "data": inline[2]}
    return {"type": "image" if part["type"] == "image_url" else "document", "source": source}

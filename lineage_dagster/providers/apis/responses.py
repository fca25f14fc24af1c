"""Our requests as bodies for OpenAI's Responses, and back. Nothing is kept on the server."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from lineage_dagster.providers.apis import prompt_cache
from lineage_dagster.providers.apis.base import Completion, count, label, reply_of, turns
from lineage_dagster.providers.apis.schema_forms import SchemaForm, schema_forms
from lineage_dagster.providers.prices import Usage
from lineage_dagster.spec.model import Model
from lineage_dagster.spec.request import Call, Message, RequestSettings, text_of

_NESTED = {"reasoning_effort": ("reasoning", "effort"), "verbosity": ("text", "verbosity")}


class Responses:
    path = "responses"

    def __init__(self, model: Model) -> None:
        self._model = model

    def schema_forms(self, settings: RequestSettings) -> Sequence[SchemaForm]:
        return schema_forms(settings, "openai")

    def body(self, call: Call, form: SchemaForm) -> dict[str, Any]:
        model, settings = self._model, call.request.settings
        messages, options = prompt_cache.for_openai(call, turns(call, form, "responses"))
        body = {
            "model": model.name,
            "input": list(_items(messages)),
            **options,
            **call.parameters,
            "store": False,
        }
        for name in ("seed", "stop"):
            body.pop(name, None)
        for name in body.keys() & {"max_tokens", "max_completion_tokens"}:
            body["max_output_tokens"] = body.pop(name)
        for name in body.keys() & _NESTED.keys():
            outer, inner = _NESTED[name]
            body[outer] = {**body.get(outer, {}), inner: body.pop(name)}
        if model.service_tier:
            body["service_tier"] = model.service_tier
        if shape := _format(body.pop("response_format", None), form):
            body["text"] = {**body.get("text", {}), "format": shape}
        if isinstance(choice := body.get("tool_choice"), dict) and "function" in choice:
            body["tool_choice"] = {"type": "function", **choice["function"]}
        if settings.tools:
            body["tools"] = [{"type": "function", "strict": False, **tool} for tool in settings.tools]
            body.setdefault("include", ["reasoning.encrypted_content"])
        return body

    def completion(self, body: Any) -> Completion:
        output = body["output"]
        usage = body.get("usage")
        said = [item for item in output if item["type"] == "message" and item.get("phase") != "commentary"]
        parts = [part for item in said for part in item["content"]]
        text = "".join(part["text"] for part in parts if part["type"] == "output_text")
        ending = (body.get("incomplete_details") or {}).get("reason") or body["status"]
        if (stop := _first_stop(text, self._model.parameters.get("stop"))) is not None:
            text = text[:stop]
            ending = "completed" if ending == "max_output_tokens" else ending
        reply = reply_of(
            self._model,
            "responses",
            text,
            ending,
            "".join(part["refusal"] for part in parts if part["type"] == "refusal"),
            [(item["name"], item["arguments"]) for item in output if item["type"] == "function_call"],
            output,
        )
        counted = Usage(
            count(usage, "input_tokens"),
            count(usage, "output_tokens"),
            cached=count(usage, "input_tokens_details", "cached_tokens"),
            cache_written=count(usage, "input_tokens_details", "cache_write_tokens"),
            tier=label(body.get("service_tier")),
        )
        return Completion(reply, label(body.get("model")), None, counted if counted.prompt else None)


def _first_stop(text: str, stop: str | list[str] | None) -> int | None:
    """Where Chat Completions would have ended the text. Responses has no `stop`, and shares its answers."""
    sequences = [stop] if isinstance(stop, str) else stop or []
    return min(
        (text.index(sequence) for sequence in sequences if sequence and sequence in text), default=None
    )


def _items(messages: Iterable[tuple[Message, Any]]) -> Iterator[dict[str, Any]]:
    ids: dict[str, str] = {}
    for turn, state in messages:
        calls = turn.get("tool_calls", ())
        if state:
            theirs = [item["call_id"] for item in state if item["type"] == "function_call"]
            ids |= zip((call["id"] for call in calls), theirs, strict=True)
            yield from state
        elif turn["role"] == "tool":
            call_id = ids.get(turn["tool_call_id"], turn["tool_call_id"])
            yield {"type": "function_call_output", "call_id": call_id, "output": text_of(turn)}
        elif turn["role"] == "assistant":
            if text := text_of(turn):
                yield {"role": "assistant", "content": text}
            for call in calls:
                yield {"type": "function_call", "call_id": call["id"], **call["function"]}
        else:
            yield {"role": turn["role"], "content": list(map(_part, turn["content"]))}


def _part(part: dict[str, Any]) -> dict[str, Any]:
    if part["type"] == "image_url":
        image = part["image_url"]
        return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}
    if part["type"] == "file":
        return {"type": "input_file", **part["file"]}
    return {**part, "type": "input_text"} if part["type"] == "text" else part


def _format(given: Any, form: SchemaForm) -> dict[str, Any] | None:
    if given:
        return {"type": given["type"], **given.get("json_schema", {})}
    if form.schema is not None:
        return {
            "type": "json_schema",
            "name": "answer",
            "schema": form.schema,
            "strict": form.mode == "strict",
        }
    return {"type": "json_object"} if form.mode == "object" else None

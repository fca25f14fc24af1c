"""Our requests as Chat Completions bodies, in each provider's dialect, and back."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from lineage_dagster.providers.apis import prompt_cache
from lineage_dagster.providers.apis.base import Completion, count, label, reply_of, turns
from lineage_dagster.providers.apis.schema_forms import SchemaForm, schema_forms
from lineage_dagster.providers.prices import Usage
from lineage_dagster.spec.dialects import DIALECTS, is_openai_host, openai_generation
from lineage_dagster.spec.model import Model
from lineage_dagster.spec.request import Call, Message, RequestSettings

_WANTED_BACK = ("reasoning_content", "reasoning_details", "extra_content")


class ChatCompletions:
    path = "chat/completions"

    def __init__(self, model: Model) -> None:
        self._model, self._dialect = model, model.dialect
        self._is_openai = is_openai_host(model.url) or bool(openai_generation(model.name))

    def schema_forms(self, settings: RequestSettings) -> Sequence[SchemaForm]:
        return schema_forms(settings, "openai" if self._is_openai else "grammar")

    def body(self, call: Call, form: SchemaForm) -> dict[str, Any]:
        model, settings = self._model, call.request.settings
        messages, options = prompt_cache.for_openai(call, turns(call, form, "chat"))
        body = {
            "model": model.name,
            "messages": [self._message(*turn) for turn in messages],
            **options,
            **call.parameters,
        }
        if body.pop("seed", None) is not None and self._dialect.seed:
            body[self._dialect.seed] = call.seed
        # Many servers know no other name, and OpenAI's reasoning models refuse this one.
        is_at_openai = is_openai_host(model.url) and "stral" not in model.name  # Azure serves Mistral's too
        if "max_tokens" in body and (is_at_openai or openai_generation(model.name) >= 5):
            body["max_completion_tokens"] = body.pop("max_tokens")
        if model.service_tier:
            body["service_tier"] = model.service_tier
        if form.schema is not None:
            shape = {"name": "answer", "schema": form.schema, "strict": form.mode == "strict"}
            body.setdefault("response_format", {"type": "json_schema", "json_schema": shape})
        elif form.mode == "object":
            body.setdefault("response_format", {"type": "json_object"})
        if settings.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in settings.tools]
        return body

    def completion(self, body: Any) -> Completion:
        choice = body["choices"][0]
        said = choice["message"]
        text, calls = said.get("content") or "", said.get("tool_calls") or []
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text if part.get("type") == "text")
        state = [{name: part[name] for name in _WANTED_BACK if part.get(name)} for part in (said, *calls)]
        reply = reply_of(
            self._model,
            "chat",
            text,
            choice.get("finish_reason") or "stop",
            said.get("refusal") or "",
            [(call["function"]["name"], call["function"]["arguments"]) for call in calls],
            state if any(state) else None,
        )
        return Completion(
            reply, label(body.get("model")), label(body.get("system_fingerprint")), self._usage(body)
        )

    def _message(self, turn: Message, state: Any) -> Message:
        # Every server takes a plain string; not all take a list of parts.
        parts = turn["content"]
        sent = dict(turn)
        if len(parts) == 1 and parts[0].keys() == {"type", "text"}:
            sent["content"] = parts[0]["text"]
        elif not parts:
            sent["content"] = None if "tool_calls" in turn else ""
        if "tool_call_id" in turn:
            sent["tool_call_id"] = self._id(turn["tool_call_id"])
        if calls := turn.get("tool_calls"):
            on_turn, *on_calls = state or [
                self._dialect.on_tool_turns,
                *[self._dialect.on_tool_calls] * len(calls),
            ]
            sent |= {**self._dialect.on_tool_turns, **on_turn}
            sent["tool_calls"] = [
                {**call, "id": self._id(call["id"]), **extra}
                for call, extra in zip(calls, on_calls, strict=True)
            ]
        return sent

    def _id(self, canonical: str) -> str:
        return self._dialect.tool_call_id.format(int(canonical.removeprefix("call_")))

    def _usage(self, body: Any) -> Usage | None:
        usage = body.get("usage")
        if not (read := count(usage, "prompt_tokens")):
            return None
        billed = usage.get("cost") if self._dialect is DIALECTS["openrouter"] else None
        if usage.get("is_byok") and isinstance(billed, int | float):  # then that is only OpenRouter's own fee
            billed += usage["cost_details"]["upstream_inference_cost"] or 0
        return Usage(
            read,
            max(count(usage, "completion_tokens"), count(usage, "total_tokens") - read),  # Gemini's thinking
            cached=count(usage, "prompt_tokens_details", "cached_tokens")
            or count(usage, "prompt_cache_hit_tokens"),
            cache_written=count(usage, "prompt_tokens_details", "cache_write_tokens"),
            tier=label(body.get("service_tier")),
            usd=Decimal(str(billed)) if isinstance(billed, int | float) and 0 <= billed < math.inf else None,
        )

"""The model call that the peers and the bare loops share.

The SDK is imported on the first call, as we do it, so a run with nothing to ask does not pay for it.
"""

import asyncio
import os
import threading
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, Self

from benchmarks.speed.contenders.label import Label
from benchmarks.speed.replies import completion
from benchmarks.speed.workload import TEMPERATURE

CONCURRENCY = int(os.environ["BENCH_CONCURRENCY"])
IS_SEEDING = "BENCH_SEEDING" in os.environ  # an untimed fill of a large store, with no HTTP
LABEL_FORMAT = {
    "type": "json_schema",
    "json_schema": {"name": "answer", "schema": Label.model_json_schema(), "strict": True},
}

_making_client = threading.Lock()


class Conversation:
    """At most CONCURRENCY calls at once, by default on the SDK's faster client."""

    def __init__(self, aiohttp: bool = True) -> None:
        self._aiohttp, self._slots = aiohttp, asyncio.Semaphore(CONCURRENCY)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *raised: object) -> None:
        if "_client" in vars(self):
            await self._client.close()

    async def text(self, model: str, prompt: str, **options: Any) -> str:
        if IS_SEEDING:
            return completion(_request(model, prompt) | options)["choices"][0]["message"]["content"]
        async with self._slots:
            reply = await self._client.chat.completions.create(**_request(model, prompt), **options)
        return reply.choices[0].message.content

    async def label(self, model: str, prompt: str) -> dict:
        return _parsed(await self.text(model, prompt, response_format=LABEL_FORMAT))

    @cached_property
    def _client(self) -> Any:
        import openai

        return openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient() if self._aiohttp else None)


async def label_all(model: str, prompts: Sequence[str], aiohttp: bool = True) -> list[dict]:
    async with Conversation(aiohttp) as asker:
        return await asyncio.gather(*(asker.label(model, prompt) for prompt in prompts))


def text_blocking(model: str, prompt: str, **options: Any) -> str:
    with _making_client:
        client = _blocking_client()
    return client.chat.completions.create(**_request(model, prompt), **options).choices[0].message.content


def label_blocking(model: str, prompt: str) -> dict:
    return _parsed(text_blocking(model, prompt, response_format=LABEL_FORMAT))


@cache
def _blocking_client() -> Any:
    import openai

    return openai.OpenAI()


def _request(model: str, prompt: str) -> dict[str, Any]:
    return {"model": model, "temperature": TEMPERATURE, "messages": [{"role": "user", "content": prompt}]}


def _parsed(content: str) -> dict:
    return Label.model_validate_json(content).model_dump()

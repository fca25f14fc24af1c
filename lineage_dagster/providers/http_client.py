"""The HTTP client under an SDK: whom it trusts, and how much of a response it reads."""

import asyncio
import os
import ssl
from pathlib import Path
from typing import Any

import httpx2

from lineage_dagster.errors import Stop
from lineage_dagster.files.text import MEGABYTE

_MOST_REPLY_BYTES = 32 * MEGABYTE
_MOST_FILE_BYTES = 2048 * MEGABYTE
SERVED_HOST = "lineage.invalid"
"""Where `llm.client()` points. Its requests never leave the process."""


class TooLarge(Exception):
    """Its argument is the limit, in megabytes."""


class _NoDefaults(httpx2.AsyncClient):
    """The SDK hands over a whole URL and its headers. aiohttp adds the host and the length."""

    def build_request(self, method: str, url: httpx2.URL | str, **parts: Any) -> httpx2.Request:
        parts["extensions"] = {"timeout": parts.pop("timeout").as_dict(), **parts.get("extensions", {})}
        if (content := parts.pop("content", None)) is None:
            return httpx2.Request(method, url, cookies=self.cookies, **parts)
        request = httpx2.Request(
            method, url, cookies=self.cookies, stream=httpx2.ByteStream(content), **parts
        )
        request.read()  # or it would be sent in chunks
        return request


def http_client(sdk: Any) -> httpx2.AsyncClient:
    kind = type("HttpClient", (_NoDefaults, sdk.DefaultAioHttpClient), {})
    hooks = {"request": [end_stage], "response": [_limit_error, end_stage]}
    client: httpx2.AsyncClient = kind(follow_redirects=False, verify=_trusted(), event_hooks=hooks)
    return client


def is_ours(client: object, host: str) -> bool:
    """Whether a request through this client is counted against the caps."""
    return isinstance(client, _NoDefaults) or host == SERVED_HOST


async def end_stage(_: object = None) -> None:
    """Calls that woke together go through each stage together, while its code is in the CPU's cache."""
    await asyncio.sleep(0)


async def body_of(response: httpx2.Response) -> bytes:
    """Unpacked, and given up as soon as it passes the limit."""
    is_file = response.request.method == "GET" and response.is_success
    most, raw = _MOST_FILE_BYTES if is_file else _MOST_REPLY_BYTES, response.stream
    assert isinstance(raw, httpx2.AsyncByteStream)
    is_packed = "content-encoding" in response.headers
    chunks = httpx2.Response(200, headers=response.headers, stream=raw).aiter_bytes() if is_packed else raw
    body, size = [], 0
    try:
        async for chunk in chunks:
            if (size := size + len(chunk)) > most:
                raise TooLarge(most // MEGABYTE)
            body.append(chunk)
    finally:
        await raw.aclose()
    return b"".join(body)


async def _limit_error(response: httpx2.Response) -> None:
    """The SDK reads an error by itself, however long it is."""
    if not response.is_success:
        try:
            body = await body_of(response)
        except httpx2.DecodingError:
            body = b""  # its status still says what to do
        response.stream = httpx2.ByteStream(body)
        response.headers.pop("content-encoding", None)


def _trusted() -> ssl.SSLContext:
    context = httpx2.create_ssl_context()
    for variable in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        try:
            if path := os.environ.get(variable):
                context.load_verify_locations(**{"capath" if Path(path).is_dir() else "cafile": path})
        except OSError as error:
            raise Stop(
                f"{variable} names {path}, which holds no certificates ({error}). Correct it."
            ) from None
    return context

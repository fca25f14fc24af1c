"""A scriptable OpenAI-compatible server on loopback, for tests that should cost nothing.

Example:
    >>> from openai import OpenAI
    >>> with ModelServer() as server:
    ...     server.script("Hello.")
    ...     client = OpenAI(base_url=server.url, api_key="unused")
    ...     said = client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}])
    >>> said.choices[0].message.content, server.prompts
    ('Hello.', ['Hi'])
"""

import contextlib
import hashlib
import json
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from lineage_dagster.spec.model import Model

__all__ = ["ModelServer", "Received", "Reply"]


@dataclass(frozen=True)
class Reply:
    """What the server does with one request.

    Args:
        content: Text, or data to send as JSON. With an error status, the error's message.
            None makes up a reply that fits the request's schema.
        finish_reason: Such as `length` or `content_filter`.
        refusal: The model's refusal, sent in place of content.
        tool_calls: A name and arguments for each tool to call.
        status: The HTTP status.
        error_code: The error's code, such as `insufficient_quota`.
        headers: Response headers, such as `Retry-After`.
        usage: Whether to report token counts.
        delay: Seconds to wait first.
        drop: Close the connection without a response.
    """

    content: Any = None
    _: KW_ONLY
    finish_reason: str | None = None
    refusal: str | None = None
    tool_calls: Sequence[tuple[str, Any]] = ()
    status: int = 200
    error_code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    usage: bool = True
    delay: float = 0
    drop: bool = False


@dataclass(frozen=True)
class Received:
    """One request, with its header names in lower case."""

    body: dict[str, Any]
    headers: dict[str, str]
    path: str

    @property
    def prompt(self) -> str:
        """The text of the last message."""
        content = self.body["messages"][-1].get("content") or ""
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class ModelServer:
    """Answers from its script, then from `respond`, and otherwise makes a reply up.

    Args:
        respond: Takes a `Received` and returns a `Reply`, its content, or None.
        repeatable: Whether equal requests get equal made-up replies. If not, no reply repeats.
    """

    def __init__(self, respond: Callable[[Received], Any] | None = None, *, repeatable: bool = True) -> None:
        self.respond = respond
        self.requests: list[Received] = []
        self._repeatable = repeatable
        self._script: deque[Any] = deque()
        self._lock, self._closed, self._count = threading.Lock(), threading.Event(), 0
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()

    def script(self, *replies: Any) -> None:
        """Queue a `Reply`, or its content, for each of the next requests."""
        self._script.extend(replies)

    def model(self, name: str = "gpt-4o-mini", **options: Any) -> Model:
        """A `Model` served here. Its provider is `test`, so stored answers outlive the port."""
        return Model(name, **{"base_url": self.url, "provider": "test", **options})

    @property
    def prompts(self) -> list[str]:
        return [request.prompt for request in self.requests]

    def _reply_to(self, request: Received) -> tuple[Reply, int]:
        with self._lock:
            self.requests.append(request)
            self._count += 1
            number, given = self._count, self._script.popleft() if self._script else None
        if given is None and self.respond:
            given = self.respond(request)
        return given if isinstance(given, Reply) else Reply(given), number

    def _completion(self, request: Received, reply: Reply, number: int) -> dict[str, Any]:
        content = reply.content
        if content is None and not reply.refusal and not reply.tool_calls:
            salt = "" if self._repeatable else f"{self.url} {number}"
            mark = hashlib.sha256(f"{json.dumps(request.body, sort_keys=True)}{salt}".encode()).hexdigest()
            schema = request.body.get("response_format", {}).get("json_schema", {}).get("schema", {})
            content = _made_up(schema, mark[:12])
        said: dict[str, Any] = {"role": "assistant", "content": _text(content), "refusal": reply.refusal}
        if reply.tool_calls:
            said["tool_calls"] = [
                {
                    "id": f"call_{number}_{n}",
                    "type": "function",
                    "function": {"name": name, "arguments": _text(given)},
                }
                for n, (name, given) in enumerate(reply.tool_calls)
            ]
        finish_reason = reply.finish_reason or ("tool_calls" if reply.tool_calls else "stop")
        read, written = len(json.dumps(request.body["messages"])) // 4, len(said["content"] or "") // 4 + 1
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        return {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": 0,
            "model": request.body["model"],
            "system_fingerprint": "fp_test",
            "choices": [{"index": 0, "message": said, "finish_reason": finish_reason}],
            "usage": usage if reply.usage else None,
        }


class _Server(ThreadingHTTPServer):
    request_queue_size = 512
    owner: ModelServer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # tests kill their clients
            super().handle()

    def do_POST(self) -> None:
        owner = self.server.owner
        length = int(self.headers["Content-Length"])
        sent = self.rfile.read(length)
        if len(sent) < length or owner._closed.is_set():
            self.close_connection = True
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(json.loads(sent), headers, self.path)
        reply, number = owner._reply_to(request)
        if owner._closed.wait(reply.delay) or reply.drop:
            self.close_connection = True
            return
        if reply.status == 200:
            body = owner._completion(request, reply, number)
        else:
            body = {"error": {"message": reply.content or "Scripted error", "code": reply.error_code}}
        data = json.dumps(body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep tests' output clean."""


def _text(content: Any) -> str | None:
    return content if isinstance(content, str | None) else json.dumps(content)


def _made_up(schema: Mapping[str, Any], mark: str) -> Any:
    number = int(mark, 16)
    if options := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return options[number % len(options)]
    if "anyOf" in schema:
        return _made_up(schema["anyOf"][0], mark)
    kind = schema.get("type")
    if isinstance(kind, list):
        return _made_up({**schema, "type": kind[0]}, mark)
    if kind == "object":
        return {name: _made_up(part, mark) for name, part in schema.get("properties", {}).items()}
    if kind == "array":
        return [_made_up(schema.get("items", {}), mark)] * max(schema.get("minItems", 1), 1)
    if kind in ("integer", "number"):
        return schema.get("minimum", schema.get("maximum", number % 100))
    return number % 2 == 0 if kind == "boolean" else f"reply {mark}"[: schema.get("maxLength")]

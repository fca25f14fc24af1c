"""The server itself."""

import contextlib
import json
import re
import threading
from collections import deque
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from lineage_dagster.spec.model import Model
from lineage_dagster.testing.batches import Batches
from lineage_dagster.testing.bodies import response_body
from lineage_dagster.testing.exchanges import Received, Reply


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
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._count = 0
        self._batches = Batches(self._reply_to)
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

    def model(self, name: str = "gpt-6-luna", **options: Any) -> Model:
        """A `Model` served here. Its provider is `test`, so stored answers outlive the port."""
        return Model(name, **{"base_url": self.url, "provider": "test", **options})

    @property
    def prompts(self) -> list[str]:
        return [request.prompt for request in self.requests]

    def _reply_to(self, request: Received) -> tuple[Reply, Any]:
        with self._lock:
            self.requests.append(request)
            self._count += 1
            number = self._count
            given = self._script.popleft() if self._script else None
        if given is None and self.respond:
            given = self.respond(request)
        reply = given if isinstance(given, Reply) else Reply(given)
        return reply, response_body(
            request, reply, number, "" if self._repeatable else f"{self.url} {number}"
        )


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
        if re.search(r"/(files|batches)\b", self.path):
            self._serve_batches(headers, sent)
            return
        reply, body = owner._reply_to(Received(json.loads(sent), headers, self.path))
        if owner._closed.wait(reply.delay) or reply.drop:
            self.close_connection = True
            return
        self._send(reply, body)

    def do_GET(self) -> None:
        self._serve_batches({}, b"")

    do_DELETE = do_GET

    def _serve_batches(self, headers: dict[str, str], sent: bytes) -> None:
        reply = self.server.owner._batches.serve(self.command, self.path, headers, sent)
        self._send(reply, reply.body)

    def _send(self, reply: Reply, body: Any) -> None:
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(reply.status)
        for name, value in {
            "Content-Type": "application/json",
            "Date": self.date_time_string(),
            **reply.headers,
        }.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep tests' output clean."""

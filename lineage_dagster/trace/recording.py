"""Exchanges into the store as they end, and out of it again."""

import json
import os
import queue
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from lineage_dagster.errors import StoreError
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store import Store
from lineage_dagster.store.records import now
from lineage_dagster.store.trace_copies import copies_without_keys
from lineage_dagster.store.trace_keys import MARKER
from lineage_dagster.store.traces import Exchange, Recording, Trace, TraceEnd, body_value
from lineage_dagster.trace.credentials import Credentials
from lineage_dagster.trace.forwarding import STILL_OPEN
from lineage_dagster.trace.matching import has_marker
from lineage_dagster.trace.messages import BODY_LIMIT, HttpCall, HttpRequest, HttpResponse
from lineage_dagster.trace.usage import usage_of

_MICRO = 1_000_000


class Recorder:
    """The only way into the store, and so the place where credentials are removed.

    It writes on a thread of its own, so that the program does not wait for the disk.
    """

    def __init__(
        self,
        store: Store,
        name: str,
        command: Sequence[str],
        ignored: Sequence[str],
        author: str,
        credentials: Credentials,
        warn: Callable[[str], None],
    ) -> None:
        self._store, self._command, self._credentials, self._warn = store, command, credentials, warn
        self._started = time.monotonic()
        self._draft = Trace(
            created=now(),
            name=name,
            run=uuid.uuid4().hex,
            command="",
            ignored_parameters=sorted(set(ignored)),
            author=author,
        )
        self._trace: Trace | None = None
        self._number = self._last_position = 0
        self._saved: list[Exchange] = []
        self._open: dict[int, HttpCall] = {}
        self._lock = threading.Lock()
        self._ended: queue.SimpleQueue[HttpCall | None] = queue.SimpleQueue()
        self._known_at_first: frozenset[str] | None = None
        """The keys that were known when the first request was cleaned."""
        self._unsaved: list[HttpCall] = []
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def begin(self, request: HttpRequest) -> HttpCall:
        with self._lock:
            self._last_position += 1
            start = time.monotonic() - self._started
            call = HttpCall(
                position=self._last_position, request=request, response=HttpResponse(), start=start
            )
            self._open[call.position] = call
        return call

    def end(self, call: HttpCall) -> None:
        with self._lock:
            if self._open.pop(call.position, None):
                self._ended.put(call)

    def seal(self, exit_status: int) -> Recording:
        for call in list(self._open.values()):  # still trying to connect
            waited = time.monotonic() - self._started - call.start
            self.end(replace(call, response=HttpResponse(error=STILL_OPEN, left_after=0), duration=waited))
        self._ended.put(None)
        self._writer.join()
        self._save()  # raises if the store still fails
        if self._saved and self._credentials.known != self._known_at_first:
            self._clean_again()
        trace = self._stored_trace()
        exchanges = sorted(self._saved, key=lambda exchange: exchange.position)
        end = TraceEnd(
            trace=trace.digest,
            exchanges=[exchange.digest for exchange in exchanges],
            exit_status=exit_status,
            key_variables=sorted(self._credentials.sent_variables),
        )
        self._store.traces.add([end])
        return Recording(self._number, trace, exchanges, end)

    def _write(self) -> None:
        """The last exchanges are tried here too, so that each has two tries."""
        has_failed = is_over = False
        while not is_over:
            call = self._ended.get()
            is_over = call is None
            if call is not None:
                self._unsaved.append(self._cleaned(call))
            if is_over or self._ended.empty() or len(self._unsaved) % 32 == 0:
                try:
                    self._save()
                except StoreError as error:
                    if not has_failed:
                        self._warn(f"{error} Exchanges are kept in memory for another try.")
                    has_failed = True

    def _cleaned(self, call: HttpCall) -> HttpCall:
        request = self._credentials.request(call.request)
        if self._known_at_first is None:
            self._known_at_first = self._credentials.known
        response = self._credentials.response(call.response)
        name = f"#{call.position} {request}"
        if response.error:
            self._warn(f"{name}: {response.error}.")
        if response.too_large:
            self._warn(
                f"{name}: the response is over {BODY_LIMIT}. It passed through, but cannot be replayed."
            )
        if has_marker(request) or MARKER in response.content:
            self._warn(f"#{call.position} has a key in a body or path, which is stored as {MARKER.decode()}.")
        return replace(call, request=request, response=response)

    def _clean_again(self) -> None:
        """An exchange may have been stored before a later one showed that a word in it is a key."""
        copies = copies_without_keys(self._store.content, self._saved, self._credentials)
        if copies.parts:
            self._store.traces.replace(copies.parts, copies.values)
            parts = (copies.parts.get(exchange.digest, exchange) for exchange in self._saved)
            self._saved = [part for part in parts if isinstance(part, Exchange)]

    def _save(self) -> None:
        if self._unsaved:
            stored = [_stored(call, self._stored_trace()) for call in self._unsaved]
            exchanges = [exchange for exchange, _ in stored]
            self._store.traces.add(exchanges, [value for _, values in stored for value in values])
            self._saved += exchanges
            self._unsaved.clear()

    def _stored_trace(self) -> Trace:
        # Not before the first exchange: that shows which of the command's words are credentials.
        if self._trace is None:
            # ASCII, since an argument need not be valid UTF-8.
            arguments = json.dumps(self._credentials.command(self._command)).encode()
            command = Value.from_bytes("text", arguments)
            trace = replace(self._draft, command=command.digest)
            self._number, self._trace = self._store.traces.begin(trace, command), trace
        return self._trace


def _stored(call: HttpCall, trace: Trace) -> tuple[Exchange, list[Value]]:
    request, response = call.request, call.response
    values = [
        Value.json(request.head()),
        body_value(request.body),
        Value.json(response.head()),
        body_value(response.body),
    ]
    exchange = Exchange(
        trace=trace.digest,
        position=call.position,
        request_head=values[0].digest,
        request_body=values[1].digest,
        response_head=values[2].digest,
        response_body=values[3].digest,
        start_us=int(call.start * _MICRO),
        wait_us=int(call.wait * _MICRO),
        duration_us=int(call.duration * _MICRO),
        usage=usage_of(call),
    )
    return exchange, values


def load_command(store: Store, recording: Recording) -> list[str] | None:
    """A recording's command. None if it was erased, or left out of a bundle because it held a key."""
    command = store.content.find_value(recording.trace.command)
    return list(map(Credentials(os.environ).argument, json.loads(command.data))) if command else None


def calls_to_show(store: Store, recording: Recording) -> list[HttpCall]:
    """For older stores: a recording's exchanges, without the keys that an earlier release stored."""
    return list(map(Credentials(os.environ).call, load_calls(store, recording)))


def load_calls(store: Store, recording: Recording) -> list[HttpCall]:
    values = store.content.values(
        {link for exchange in recording.exchanges for link in exchange.value_links() if link}
    )

    def message(head: str, body: str) -> dict[str, Any]:
        stored, content = (values.get(digest) or store.content.value(digest) for digest in (head, body))
        fields = stored.plain()
        return {**fields, "headers": [tuple(pair) for pair in fields["headers"]], "body": content.data}

    started = datetime.fromisoformat(recording.trace.created).timestamp()
    return [
        HttpCall(
            position=exchange.position,
            request=HttpRequest(
                **message(exchange.request_head, exchange.request_body),
                sent_at=started + exchange.start_us / _MICRO,
            ),
            response=HttpResponse(**message(exchange.response_head, exchange.response_body)),
            start=exchange.start_us / _MICRO,
            wait=exchange.wait_us / _MICRO,
            duration=exchange.duration_us / _MICRO,
        )
        for exchange in recording.exchanges
    ]

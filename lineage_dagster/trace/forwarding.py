"""Pass one request to its server, and the response back as it arrives."""

import ssl
import time

import h11

from lineage_dagster.store.trace_keys import MAX_BODY_BYTES, READABLE_ENCODINGS
from lineage_dagster.trace.http11 import Origin, Peer, decoded, encoded
from lineage_dagster.trace.messages import (
    Headers,
    HttpCall,
    HttpRequest,
    end_to_end,
    without,
)
from lineage_dagster.trace.proxy import DRAIN_SECONDS, Line
from lineage_dagster.trace.upstream import Upstream

STILL_OPEN = "the response had not ended when the program stopped waiting"


def forward(call: HttpCall, line: Line, upstream: Upstream) -> None:
    """Fill in the call's response and times. If the transport fails, so does the program's connection."""
    origin = Origin.of(call.request.url)
    started = time.monotonic()
    pieces: list[bytes] = []
    call.response.error = STILL_OPEN
    try:
        server = _connection(line, origin, upstream)
        _send(call.request, server, origin, upstream)
        _relay(call, server, line, pieces, started)
        call.response.error = None
    except (OSError, h11.ProtocolError, UnicodeError) as error:
        call.response.error = STILL_OPEN if line.is_cut else _described(error)
    call.duration = time.monotonic() - started
    line.client.flush()
    call.response.body, call.response.chunks = b"".join(pieces), [len(piece) for piece in pieces]


def _connection(line: Line, origin: Origin, upstream: Upstream) -> Peer:
    server = line.servers.pop(origin, None)
    if server and (not server.start_next() or server.has_left()):
        server.socket.close()
        server = None
    line.servers[origin] = server or upstream.connect(origin)
    return line.servers[origin]


def _send(request: HttpRequest, server: Peer, origin: Origin, upstream: Upstream) -> None:
    target = request.url.removeprefix(str(origin))
    headers = _readable_encodings(request.headers)
    if not request.header("host"):
        headers.insert(0, ("Host", origin.authority))
    if not request.header("content-length") and (request.body or request.method in ("POST", "PUT", "PATCH")):
        headers = [*without(headers, "content-length"), ("Content-Length", str(len(request.body)))]
    if origin.scheme == "http" and (proxy := upstream.proxy_for(origin)):
        target = request.url
        headers = headers + proxy.headers
    server.queue(h11.Request(method=request.method, target=target, headers=encoded(headers)))
    if request.body:
        server.queue(h11.Data(request.body))
    server.queue(h11.EndOfMessage())
    server.flush()


def _readable_encodings(headers: Headers) -> Headers:
    """Offer only compression that can be undone here, or `show` and `diff` could not read the reply."""

    def narrowed(offer: str) -> str:
        kept = [
            encoding
            for encoding in offer.split(",")
            if encoding.partition(";")[0].strip().lower() in READABLE_ENCODINGS
        ]
        return ",".join(kept).strip() or offer

    return [
        (name, narrowed(value) if name.lower() == "accept-encoding" else value) for name, value in headers
    ]


def _relay(call: HttpCall, server: Peer, line: Line, pieces: list[bytes], started: float) -> None:
    response, client = call.response, line.client
    size = sent = 0
    deadline = None
    while True:
        event = server.http.next_event()
        if event is h11.NEED_DATA:
            client.flush()
            # An SDK hangs up just before a stream's end, so read on. But some streams have no end.
            if deadline is not None and (time.monotonic() > deadline or size > MAX_BODY_BYTES // 2):
                raise ConnectionError(STILL_OPEN)
            try:
                is_open = server.read()
            finally:
                if response.left_after is None and client.has_left():
                    response.left_after, deadline = sent, time.monotonic() + DRAIN_SECONDS
            if not is_open and (line.is_cut or response.status is None):
                raise ConnectionError("the server closed the connection without a response")
        elif isinstance(event, h11.Response):
            call.wait, sent = time.monotonic() - started, 1
            response.status, response.reason = event.status_code, event.reason.decode("latin-1")
            response.headers = end_to_end(decoded(event))
            client.queue_head(response.status, response.reason, response.headers)
        elif isinstance(event, h11.Data):
            client.queue(event)
            size, sent = size + len(event.data), sent + 1
            pieces.append(bytes(event.data))
            if size > MAX_BODY_BYTES:
                response.too_large = True
                pieces.clear()
        elif isinstance(event, h11.EndOfMessage):
            client.queue(h11.EndOfMessage())
            return
        elif not isinstance(event, h11.InformationalResponse):
            raise ConnectionError("the server closed the connection without a response")


def _described(error: Exception) -> str:
    """An error in words, with no address or byte count, so that it reads the same in two recordings."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"the server's certificate was not accepted ({error.verify_message}). "
            "To trust its issuer, name that in SSL_CERT_FILE"
        )
    if isinstance(error, h11.ProtocolError):
        return "the response was cut short or is not valid HTTP/1.1"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    return getattr(error, "strerror", None) or str(error)

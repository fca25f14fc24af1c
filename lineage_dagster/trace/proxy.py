"""The intercepting proxy: reads requests, inside TLS too, and hands each to a responder.

One thread serves each connection.
"""

import re
import select
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import h11

from lineage_dagster.store.trace_keys import MAX_BODY_BYTES
from lineage_dagster.trace.authority import Authority
from lineage_dagster.trace.http11 import Origin, Peer, decoded, interrupt
from lineage_dagster.trace.messages import BODY_LIMIT, HttpRequest, end_to_end

DRAIN_SECONDS = 5.0
"""How long responses may go on arriving after the program has stopped waiting for them."""

_TLS_HANDSHAKE = b"\x16"
_ABSOLUTE_URL = re.compile(r"(\w+://[^/?#]*)/?([^#]*)")


@dataclass(eq=False)
class Line:
    """One of the program's connections, with those that were opened on its behalf."""

    client: Peer
    servers: dict[Origin, Peer] = field(default_factory=dict)
    tunnel: Origin | None = None
    is_busy: bool = False
    is_cut: bool = False


class _Refusal(Exception):
    def __init__(self, status: int, reason: str, text: str) -> None:
        super().__init__(text)
        self.status, self.reason = status, reason


class Proxy:
    def __init__(self, respond: Callable[[HttpRequest, Line], None], warn: Callable[[str], None]) -> None:
        self.authority = Authority()
        self.refused = 0
        """Requests that could be neither recorded nor replayed."""
        self._respond, self._warn = respond, warn
        self._lines: dict[Line, threading.Thread] = {}

    def start(self, listener: socket.socket) -> None:
        self._listener = listener
        self._stop_signal, self._stop_sender = socket.socketpair()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def stop(self) -> None:
        """Let the exchanges in flight finish, within reason: an SDK hangs up before a stream has ended."""
        self._stop_sender.close()
        self._acceptor.join()
        self._stop_signal.close()
        self._listener.close()
        deadline = time.monotonic() + DRAIN_SECONDS
        lines = self._lines.copy()
        for line, thread in lines.items():
            thread.join(0.05)  # it may be about to read a request that was sent just before the end
            if line.is_busy:
                interrupt(line.client.socket)
                thread.join(max(deadline - time.monotonic(), 0))
        for line in lines:
            line.is_cut = True
            for peer in (line.client, *line.servers.copy().values()):
                interrupt(peer.socket)
        deadline = time.monotonic() + 1
        for thread in lines.values():
            thread.join(max(deadline - time.monotonic(), 0))

    def _accept(self) -> None:
        self._listener.setblocking(False)
        poller = select.poll()
        for watched in (self._listener, self._stop_signal):
            poller.register(watched, select.POLLIN)
        while self._listener.fileno() in dict(poller.poll()):
            try:
                connection, _ = self._listener.accept()
            except OSError:  # out of descriptors until some connection closes
                time.sleep(0.01)
                continue
            line = Line(Peer(connection, h11.SERVER))
            thread = self._lines[line] = threading.Thread(target=self._serve, args=[line], daemon=True)
            thread.start()

    def _serve(self, line: Line) -> None:
        try:
            line.client.socket.setblocking(True)
            line.client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self._serve_one(line):
                pass
        except _Refusal as refusal:
            self._refuse(line, refusal)
        except (h11.RemoteProtocolError, ValueError):
            # The parser's own message would quote the bytes, and so perhaps a credential.
            if not line.client.http.trailing_data[1]:  # else the program only hung up midway
                place = f" for {line.tunnel.address}" if line.tunnel else ""
                self._refuse(line, _Refusal(400, "Bad Request", f"A request{place} is not valid HTTP/1.1."))
        except OSError:
            pass  # the program hung up
        finally:
            for peer in (line.client, *line.servers.values()):
                peer.socket.close()
            del self._lines[line]

    def _refuse(self, line: Line, refusal: _Refusal) -> None:
        self.refused += 1
        self._warn(str(refusal))
        with suppress(h11.LocalProtocolError):
            line.client.explain(refusal.status, refusal.reason, str(refusal))

    def _serve_one(self, line: Line) -> bool:
        head = line.client.next_event()
        if not isinstance(head, h11.Request):
            return False
        if head.method == b"CONNECT":
            return self._open_tunnel(line, Origin.of(f"https://{head.target.decode()}"))
        url = _url(head.target.decode(), line.tunnel)
        request = HttpRequest(method=head.method.decode(), url=url, headers=decoded(head))
        place = url.partition("?")[0]
        if "websocket" in request.header("upgrade").lower():
            raise _Refusal(501, "Not Implemented", f"{place} is a WebSocket, which cannot be traced.")
        request.headers, request.body = end_to_end(request.headers), _read_body(line.client, place)
        line.is_busy = True
        self._respond(request, line)
        line.is_busy = False
        return line.client.start_next()

    def _open_tunnel(self, line: Line, origin: Origin) -> bool:
        connection = line.client.socket
        line.client.next_event()
        line.client.queue_head(200, "Connection established", [])
        line.client.flush()
        if connection.recv(1, socket.MSG_PEEK) != _TLS_HANDSHAKE:  # some clients tunnel plain HTTP too
            line.client, line.tunnel = Peer(connection, h11.SERVER), origin._replace(scheme="http")
            return True
        try:
            secured = self.authority.context_for(origin.host).wrap_socket(connection, server_side=True)
        except ssl.SSLEOFError:
            return False
        except ssl.SSLError as error:
            self.refused += 1
            self._warn(
                f"The program broke off TLS to {origin.address} ({error.reason}). "
                "It must trust the certificates in the file that SSL_CERT_FILE names."
            )
            return False
        line.client, line.tunnel = Peer(secured, h11.SERVER), origin
        return True


def _url(target: str, tunnel: Origin | None) -> str:
    if absolute := _ABSOLUTE_URL.match(target):
        return f"{Origin.of(absolute[1])}/{absolute[2]}"
    if tunnel is None or not target.startswith("/"):
        raise ValueError("the request names no server")
    return f"{tunnel}{target}"


def _read_body(client: Peer, place: str) -> bytes:
    if client.http.they_are_waiting_for_100_continue:
        client.queue(h11.InformationalResponse(status_code=100, reason="Continue", headers=[]))
        client.flush()
    body, size = [], 0
    while isinstance(event := client.next_event(), h11.Data):
        size += len(event.data)
        if size <= MAX_BODY_BYTES:  # read on even so, or the program would not get to see the refusal
            body.append(event.data)
    if size > MAX_BODY_BYTES:
        raise _Refusal(
            413, "Content Too Large", f"A request to {place} is over {BODY_LIMIT}. It was not sent."
        )
    return b"".join(body)

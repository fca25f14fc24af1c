"""An OpenAI-compatible server on loopback. A raw protocol, so that it leaves the cores to the contenders.

It prints its port, and ends when its standard input closes.
"""

import asyncio
import json
import re
import sys
import time
from dataclasses import dataclass, field

from benchmarks.speed.replies import completion

_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_HEAD = b"HTTP/1.1 %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"


@dataclass
class Tally:
    """The counts of one measurement."""

    latency: float = 0.0
    calls: int = 0
    in_flight: int = 0
    most_in_flight: int = 0
    cpu_at_start: float = field(default_factory=time.process_time)


class Exchange(asyncio.Protocol):
    tally = Tally()

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport, self._received = transport, b""

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, complete, rest = self._received.partition(b"\r\n\r\n")
        length = int(found[1]) if (found := _LENGTH.search(head)) else 0
        if complete and len(rest) >= length:
            self._received = rest[length:]
            self._route(head.split(b" ", 2)[1], rest[:length])

    def _route(self, path: bytes, body: bytes) -> None:
        tally = Exchange.tally
        if path == b"/v1/chat/completions":
            tally.calls += 1
            tally.in_flight += 1
            tally.most_in_flight = max(tally.most_in_flight, tally.in_flight)
            asyncio.get_running_loop().call_later(tally.latency, self._answer, tally, body)
        elif path == b"/reset":
            Exchange.tally = Tally(**json.loads(body))
            self._send({})
        elif path == b"/tally":
            cpu = time.process_time() - tally.cpu_at_start
            self._send({"calls": tally.calls, "most_in_flight": tally.most_in_flight, "server_cpu": cpu})
        else:
            self._send({"error": {"message": "no such path"}}, b"404 Not Found")

    def _answer(self, tally: Tally, body: bytes) -> None:
        tally.in_flight -= 1
        try:
            self._send(completion(json.loads(body)))
        except (ValueError, LookupError) as error:
            self._send({"error": {"message": repr(error)}}, b"400 Bad Request")

    def _send(self, content: dict, status: bytes = b"200 OK") -> None:
        if not self._transport.is_closing():
            body = json.dumps(content).encode()
            self._transport.write(_HEAD % (status, len(body)) + body)


async def serve() -> None:
    server = await asyncio.get_running_loop().create_server(Exchange, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve())

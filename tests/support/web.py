"""A web service on loopback, plain or over TLS. It never repeats a reply, so equal output proves replay."""

import gzip
import json
import os
import secrets
import select
import socket
import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class Web(ThreadingHTTPServer):
    """`authority` is a `trustme.CA`. `routes` maps a path to a function that answers through the handler."""

    request_queue_size = 128

    def __init__(self, authority=None, latency=0.0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.latency, self.requests, self.connections, self.routes = latency, [], [], dict(ROUTES)
        self.url = (
            f"https://localhost:{self.server_port}" if authority else f"http://127.0.0.1:{self.server_port}"
        )
        self.tls = authority and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if authority:
            authority.issue_cert("localhost", "127.0.0.1").configure_cert(self.tls)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.shutdown()
        self.server_close()

    def finish_request(self, connection, address):
        self.connections.append(address)
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self.tls.wrap_socket(connection, server_side=True) if self.tls else connection as connection:
                super().finish_request(connection, address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.query = dict(parse_qsl(urlsplit(self.path).query))
        self.server.requests.append((self.command, self.path, self.headers, self.body))
        time.sleep(self.server.latency)
        self.server.routes.get(urlsplit(self.path).path, anything)(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def do_CONNECT(self):
        """As someone's own proxy, to another loopback server."""
        self.server.requests.append((self.command, self.path, self.headers, b""))
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                other[source].sendall(data)
        self.close_connection = True

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in {"X-Request-Id": secrets.token_hex(8), **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, content, status=200, headers=None):
        is_json = not isinstance(content, bytes)
        data = json.dumps(content).encode() if is_json else content
        kind = "application/json" if is_json else "application/octet-stream"
        self.begin(status, {"Content-Type": kind, "Content-Length": len(data), **(headers or {})})
        if self.command != "HEAD":
            self.wfile.write(data)

    def stream(self, pieces):
        self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


def anything(request):
    request.reply({"path": urlsplit(request.path).path, "id": secrets.token_hex(8)})


def compressed(request):
    request.reply(gzip.compress(secrets.token_hex(500).encode()), headers={"Content-Encoding": "gzip"})


def chat(request):
    """Streams words, or calls a tool in each of three turns and then answers."""
    asked = json.loads(request.body)
    common = {"id": secrets.token_hex(8), "created": int(time.time()), "model": asked["model"]}
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
    if asked.get("stream"):
        deltas = [
            {"choices": [{"index": 0, "delta": {"content": f"{secrets.token_hex(3)} "}}]} for _ in range(20)
        ]
        events = [json.dumps(common | one) for one in [*deltas, {"choices": [], "usage": usage}]]
        request.stream(f"data: {event}\n\n".encode() for event in [*events, "[DONE]"])
        return
    message = {"role": "assistant", "content": secrets.token_hex(20)}
    if asked.get("tools") and sum(one["role"] == "tool" for one in asked["messages"]) < 3:
        function = {"name": "look_up", "arguments": json.dumps({"term": secrets.token_hex(4)})}
        message["tool_calls"] = [{"id": secrets.token_hex(4), "type": "function", "function": function}]
    request.reply({**common, "usage": usage, "choices": [{"index": 0, "message": message}]})


ROUTES = {
    "/binary": lambda request: request.reply(os.urandom(300_000)),
    "/gzip": compressed,
    "/v1/chat/completions": chat,
}

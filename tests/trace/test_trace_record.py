import gzip
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time

import pytest
import trustme

from lineage_dagster.trace import forwarding, proxy
from tests.support import tracing
from tests.support.processes import free_port, run, started, wait_until
from tests.support.tracing import LINEAGE, WORKLOADS, curl, python
from tests.support.web import Web

trace, authority, web, plain_web = tracing.trace, tracing.authority, tracing.web, tracing.plain_web


@pytest.mark.parametrize(
    ("workload", "server"),
    [*((name, "web") for name in WORKLOADS), ("one fetch", "plain_web"), ("REST chain", "plain_web")],
)
def test_a_program_prints_the_same_with_its_server_stopped(trace, workload, server, request, monkeypatch):
    server, (command, requests) = request.getfixturevalue(server), WORKLOADS[workload]
    monkeypatch.setenv("OPENAI_API_KEY", "sk-a-key-for-tests")
    monkeypatch.setenv("NO_PROXY", "localhost,127.0.0.1")
    live = trace.record([*command, server.url])
    assert len(server.requests) == requests and f"Recorded {requests} exchange" in live.notes
    assert [one["response"]["error"] for one in trace.exchanges()] == [None] * requests
    server.stop()
    monkeypatch.delenv("OPENAI_API_KEY")
    again = trace.replay()
    assert again.output == live.output != b"" and "0 missed, 0 unused" in again.notes


def test_binary_compressed_and_empty_bodies_come_back_byte_for_byte(trace, web):
    web.routes["/nothing"] = lambda request: request.begin(204, {})
    command = curl(f"{web.url}/binary", f"{web.url}/nothing", f"{web.url}/gzip", "--next", "-I", web.url)
    live = trace.record(command).output
    assert len(live) > 300_000 and b"\x1f\x8b" in live and trace.replay().output == live
    assert len(trace.exchanges()[2]["response"]["body"]["text"]) == 1000


def test_a_query_typed_with_accents_is_escaped(trace, web):
    live = trace.record(curl(f"{web.url}/?q=é"))
    assert web.requests[0][1].upper() == "/?Q=%C3%A9" and trace.replay().output == live.output


def test_aiohttp_is_recorded_once_it_reads_proxy_settings(trace, web):
    program = f"""
        import aiohttp, asyncio
        async def main():
            async def pieces():
                yield b"one "
                yield b"two"
            async with aiohttp.ClientSession(trust_env=True) as session:
                print(await (await session.post({web.url!r}, data=pieces())).text())
        asyncio.run(main())
    """
    live = trace.record([sys.executable, "-c", textwrap.dedent(program)])
    assert web.requests[0][3] == b"one two" and trace.replay().output == live.output


def test_a_client_that_cannot_inflate_gets_plain_content(trace, web):
    live = trace.record(curl("--compressed", "-H", "Accept-Encoding: br, gzip", f"{web.url}/gzip")).output
    assert web.requests[0][2]["Accept-Encoding"] == "gzip"
    assert trace.replay(curl(f"{web.url}/gzip")).output == live
    assert (
        gzip.decompress(trace.replay(curl("-H", "Accept-Encoding: gzip", f"{web.url}/gzip")).output) == live
    )


@pytest.mark.parametrize("framing", ["Expect: 100-continue", "Transfer-Encoding: chunked"])
def test_an_upload_arrives_whole(trace, web, tmp_path, framing):
    (tmp_path / "upload").write_bytes(data := os.urandom(500_000))
    live = trace.record(curl("-H", framing, "--data-binary", f"@{tmp_path}/upload", web.url))
    assert web.requests[0][3] == data and trace.replay().output == live.output


def test_a_stream_passes_through_live_and_is_read_to_its_end(trace, plain_web, tmp_path):
    seen = tmp_path / "seen"

    def pieces():
        yield b"data: one\n\n"
        wait_until(seen.exists, 30)  # never, if the proxy held the first piece back
        yield b"data: two\n\n"

    plain_web.routes["/"] = lambda request: request.stream(pieces())
    program = f"""
        import urllib.request
        with urllib.request.urlopen({plain_web.url!r}) as reply:
            print(reply.readline().decode(), end="")
        open({str(seen)!r}, "w")
    """
    assert trace.record(python(program)).output == trace.replay().output == b"data: one\n"
    [response] = [one["response"] for one in trace.exchanges()]
    assert response["body"]["text"] == "data: one\n\ndata: two\n\n"
    assert (response["chunks"], response["error"]) == ([11, 11], None)


def test_an_endless_stream_does_not_hold_the_recorder(trace, plain_web, monkeypatch):
    monkeypatch.setattr(proxy, "DRAIN_SECONDS", 0.1)
    plain_web.routes["/"] = lambda request: request.stream(iter(lambda: time.sleep(0.02) or b"tick\n", None))
    live = trace.record(python(f"import urllib.request as u; print(u.urlopen({plain_web.url!r}).read(10))"))
    assert "had not ended" in live.notes and trace.replay().output == live.output == b"b'tick\\ntick\\n'\n"


def test_a_timeout_and_its_retry_happen_again(trace, plain_web):
    retried = threading.Event()

    def slow_at_first(request):
        is_first = len(plain_web.requests) == 1
        retried.wait(30) if is_first else retried.set()
        request.reply(b"late" if is_first else b"retried")

    plain_web.routes["/"] = slow_at_first
    program = f"""
        import urllib.request
        for timeout in (1, 60):
            try:
                print(urllib.request.urlopen({plain_web.url!r}, timeout=timeout).read().decode())
            except TimeoutError:
                print("timed out")
    """
    assert trace.record(python(program)).output == trace.replay().output == b"timed out\nretried\n"


def test_transport_errors_are_recorded_and_happen_again(trace, plain_web):
    def cut_short(request):
        request.begin(200, {"Content-Length": 100})
        request.wfile.write(b"half")
        request.close_connection = True

    plain_web.routes["/"] = cut_short
    command = curl("-w", " %{exitcode}\n", f"http://127.0.0.1:{free_port()}/", plain_web.url)
    assert trace.record(command, status=18).output == trace.replay(status=18).output == b" 52\nhalf 18\n"
    refused, cut = (one["response"] for one in trace.exchanges())
    assert (refused["status"], refused["error"]) == (None, "Connection refused")
    assert cut["status"] == 200 and "cut short" in cut["error"]


def test_an_untrusted_server_is_sent_nothing(trace, authority):
    with Web(trustme.CA()) as stranger:
        assert "certificate was not accepted" in trace.record(curl(stranger.url), status=52).notes
    assert stranger.connections and not stranger.requests


def test_a_certificate_for_another_name_is_refused(trace, web, authority):
    authority.issue_cert("elsewhere.test").configure_cert(web.tls)
    assert "mismatch" in trace.record(curl(web.url), status=52).notes and not web.requests


def test_the_authority_is_new_each_run_and_leaves_nothing_behind(trace, authority):
    before, command = dict(os.environ), ["sh", "-c", 'echo "$SSL_CERT_FILE"; cat "${SSL_CERT_FILE%/*}"/*']
    (path, first), (_, second) = (trace.record(command).output.split(b"\n", 1) for _ in range(2))
    assert first != second and b"PRIVATE" not in first and authority.cert_pem.bytes() in first
    assert not os.path.exists(path) and dict(os.environ) == before


def test_a_client_that_does_not_trust_the_authority_is_told_how(trace, web, tmp_path):
    command = curl("--cacert", tmp_path / "authority.pem", web.url)
    assert "SSL_CERT_FILE" in trace.record(command, status=60).notes


def test_an_outer_proxy_is_used_with_its_login_and_exemptions(trace, web, plain_web, monkeypatch):
    with Web() as outer:
        for name in ("HTTP_PROXY", "https_proxy"):
            monkeypatch.setenv(name, outer.url.replace("//", "//me:p%40ss@"))
        trace.record(curl(f"{web.url}/a", f"{plain_web.url}/b"))
        assert [
            (method, path, headers["Proxy-Authorization"]) for method, path, headers, _ in outer.requests
        ] == [
            ("CONNECT", web.url.removeprefix("https://"), "Basic bWU6cEBzcw=="),
            ("GET", f"{plain_web.url}/b", "Basic bWU6cEBzcw=="),
        ]
        assert "Proxy-Authorization" not in web.requests[0][2] and not plain_web.requests
        monkeypatch.setenv("NO_PROXY", "localhost, 127.0.0.0/8")
        trace.record(curl(web.url, plain_web.url))
        assert (len(outer.requests), len(web.requests), len(plain_web.requests)) == (2, 2, 1)
    monkeypatch.setenv("https_proxy", "socks5://127.0.0.1:1")
    assert "HTTPS_PROXY must have the form" in trace.record(["true"], status=2).notes


def test_streams_and_exit_status_pass_through(trace):
    for verb in (
        ["record", "--name", "demo", "--", "sh", "-c", "cat; echo oh >&2; exit 7"],
        ["replay", "demo", "--no-isolate"],
    ):
        done = run(*LINEAGE, "trace", *verb, input="in", check=False)
        assert (done.returncode, done.stdout) == (7, "in") and "oh\n" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_kill_keeps_the_exchanges_that_had_ended(trace, web, tmp_path, number):
    command = ["sh", "-c", f"curl -s {web.url}/a {web.url}/b; exec sleep 120"]
    record = [*LINEAGE, "trace", "record", "--name", "demo", "--", *command]
    with started(*record, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(tmp_path)}) as recorder:
        wait_until(lambda: [one["exchange_count"] for one in trace.json("list")] == [2])
        recorder.send_signal(number)
        recorder.wait(60)
        live = os.read(recorder.stdout.fileno(), 10_000)
    assert trace.json("show", "demo")["exit_status"] == (None if number == signal.SIGKILL else 128 + number)
    assert trace.replay(curl(f"{web.url}/a", f"{web.url}/b")).output == live
    trace.lineage("verify")


def test_bodies_over_the_limit_are_reported(trace, web, monkeypatch):
    for module in (proxy, forwarding):
        monkeypatch.setattr(module, "MAX_BODY_BYTES", 1000)
    live = trace.record(curl(f"{web.url}/binary"))
    assert len(live.output) == 300_000 and "cannot be replayed" in live.notes
    assert "was not kept" in trace.replay(status=1).notes
    assert b"was not sent" in trace.record(curl("-d", "x" * 2000, web.url)).output and len(web.requests) == 1


def test_what_is_not_http_is_refused_by_name(trace, web):
    assert "WebSocket" in trace.record(curl("-H", "Upgrade: websocket", web.url)).notes
    program = """
        import os, socket
        with socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[2]))) as proxy:
            proxy.sendall(b"HELLO there\\r\\n\\r\\n")
            print(proxy.recv(1000).split()[1].decode())
    """
    done = trace.record(python(program))
    assert done.output == b"400\n" and "1 request could not be traced" in done.notes
    trace.replay(status=1)


def test_misuse_names_the_fix_and_stores_nothing(trace, monkeypatch):
    assert "trace record" in trace.replay(status=2).notes and not os.listdir()
    assert "sh -c" in trace.record(["no-such-program --flag"], status=2).notes
    assert "cannot name a trace" in trace.record(["true"], name="a@1", status=2).notes
    assert trace.json("list") == []
    assert "ignores HTTPS_PROXY" in trace.record(["true"]).notes
    assert "Did you mean `demo`?" in trace.replay(name="dem", status=2).notes
    assert "latest recording is demo@1" in trace.replay(name="demo@2", status=2).notes
    assert "Cannot run `no-such-program`" in trace.replay(["no-such-program"], status=2).notes
    assert "no exchange 3" in trace("show", "demo", 3, status=2).notes
    monkeypatch.setenv("LINEAGE_MODE", "replay")
    assert "no outside call" in trace.replay([], "--fallback", status=2).notes


def test_tracing_imports_nothing_slow(trace):
    trace.record(["true"])
    imported = run(
        *LINEAGE, "trace", "replay", "demo", "--no-isolate", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    ).stderr
    assert " h11\n" in imported
    assert not any(f" {name}\n" in imported for name in ("dagster", "openai", "pandas", "genai_prices"))
    for verb in ("record", "replay", "diff", "list", "show"):
        assert f"Example:\n    lineage trace {verb}" in trace(verb, "--help").printed

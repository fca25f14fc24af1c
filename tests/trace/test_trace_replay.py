import gzip

import pytest

from lineage_dagster.trace import runs
from lineage_dagster.trace.child import NoNamespace
from lineage_dagster.trace.messages import HttpCall, HttpRequest, HttpResponse
from lineage_dagster.trace.playback import Playback
from tests.support import tracing
from tests.support.tracing import curl, python

trace, authority, web, plain_web = tracing.trace, tracing.authority, tracing.web, tracing.plain_web

FORM = [("Content-Type", "application/x-www-form-urlencoded")]
THEN = 1_700_000_000


def sent(url="/", body=b"", headers=(), method="POST", at=THEN):
    return HttpRequest(
        method=method, url=f"https://api.test{url}", body=body, headers=list(headers), sent_at=at
    )


def is_answered(recorded, request, ignored=()):
    playback = Playback([HttpCall(position=1, request=recorded, response=HttpResponse(), start=0)], ignored)
    return playback.take(request) is not None


def multipart(boundary, content):
    body = f'--{boundary}\r\nContent-Disposition: form-data; name="a"\r\n\r\n{content}\r\n--{boundary}--\r\n'
    return sent(body=body.encode(), headers=[("Content-Type", f"multipart/form-data; boundary={boundary}")])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (sent("/?a=1&b=2"), sent("/?b=2&a=1")),
        (sent("/%7e%2f?q=a+b"), sent("/~%2F?q=a%20b")),
        (sent("/?q=1&Nonce=0.52718394&api_key=3&mine=4&cachebust=1"), sent("/?q=1")),
        (sent("/?timestamp=2024"), sent("/?timestamp=2024")),
        (sent(f"/?timestamp={THEN}123", at=THEN), sent(f"/?timestamp={THEN + 9000}", at=THEN + 9001)),
        (sent("/?timestamp=2023-11-14T22:13:20Z", at=THEN), sent(f"/?timestamp={THEN * 2}", at=THEN * 2)),
        (
            sent(headers=[("Authorization", "a"), ("Accept", "*/*"), ("User-Agent", "b"), ("Mine", "c")]),
            sent(),
        ),
        (sent(headers=[("X-Stainless-OS", "a"), ("X-Request-Id", "b"), ("OpenAI-Project", "c")]), sent()),
        (sent(body='{"a": 1.0, "b": ["é"]}'.encode()), sent(body=b'{"b":["\\u00e9"],"a":1}', headers=FORM)),
        (sent(body=b"a=1&b=x+y", headers=FORM), sent(body=b"b=x%20y&a=1", headers=FORM)),
        (multipart("one", "x"), multipart("other", "x")),
        (sent(body=gzip.compress(b"x"), headers=[("Content-Encoding", "gzip")]), sent(body=b"x")),
    ],
)
def test_requests_that_must_match(first, second):
    assert is_answered(first, second, ["mine"])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (sent(method="PUT"), sent()),
        (sent(headers=[("Range", "bytes=0-9")]), sent(headers=[("range", "bytes=10-19")])),
        (sent("/a%2Fb"), sent("/a/b")),
        (sent(":8443/"), sent("/")),
        (sent("/?a=1&a=2"), sent("/?a=2&a=1")),
        (sent("/?a=%ff"), sent("/?a=%fe")),
        (sent("/?timestamp=2024"), sent("/?timestamp=2025")),
        (sent("/?timestamp=1600000000"), sent("/?timestamp=1600000001")),
        (sent(f"/?timestamp={THEN}"), sent(f"/?timestamp={THEN - 3600}")),
        (sent("/?timestamp=2024"), sent("/")),
        (sent("/?nonce=1"), sent("/?nonce=2")),
        (sent("/?_=1"), sent("/?_=2")),
        (sent(headers=[("X-Tenant", "a")]), sent(headers=[("X-Tenant", "b")])),
        (sent(headers=[("Accept", "*/*")]), sent(headers=[("Accept", "text/csv")])),
        (sent("/bot/REDACTED_KEY/a"), sent("/bot/other/a")),
        (sent("/bot/REDACTED_KEY/a"), sent("/bot/REDACTED/b")),
        (sent(body=b'{"a": "REDACTED_KEY"}'), sent(body=b'{"a": "some other words"}')),
        (sent("/?pageToken=1"), sent("/?pageToken=2")),
        (sent("/?max_tokens=1"), sent("/?max_tokens=2")),
        *(
            (sent(body=b"[1]"), sent(body=other))
            for other in (b'["1"]', b"[true]", b"[1.00000000000000000001]")
        ),
        (sent(body=b"[1, 2]"), sent(body=b"[2, 1]")),
        (sent(body=b'{"a": 1, "a": 2}'), sent(body=b'{"a": 2}')),
        (sent(body=b'{"timestamp": 1}'), sent(body=b'{"timestamp": 2}')),
        (sent(body=b"[" * 100_000), sent(body=b"[" * 100_001)),
        (sent(body=b'["\\ud800"]'), sent(body=b'["\\ud801"]')),
        (multipart("one", "x"), multipart("one", "y")),
    ],
)
def test_requests_that_must_differ(first, second):
    assert not is_answered(first, second)


def test_a_recording_replays_any_number_of_times_in_order(trace, web):
    live = trace.record(curl(web.url, web.url, web.url, "--next", "-F", "file=text", web.url)).output
    assert trace.replay().output == trace.replay().output == live and len(web.requests) == 4
    extra = trace.replay(curl(*[web.url] * 4), status=1)
    assert "recorded 3 times" in extra.notes and "Unused: #4 POST" in extra.notes


def test_a_swallowed_miss_fails_the_replay_and_says_what_differs(trace, web):
    def ask(text):
        return curl("-w", "%{http_code}", "-d", f'{{"n": 1, "messages": ["{"Long. " * 99}{text}"]}}', web.url)

    trace.record(
        [*curl(f"{web.url}/other", "--next", "-d", '{"unlike": 2}', web.url), "--next", *ask("Hi")[1:]]
    )
    done = trace.replay(ask("Bye"), "--no-isolate", status=1)
    assert done.output.endswith(b"502") and b"The nearest is #3 POST" in done.output
    assert "request body.messages[0]: …" in done.notes and 'Hi" → …' in done.notes and 'Bye"' in done.notes
    assert "1 missed, 3 unused" in done.notes and len(web.requests) == 3


def test_more_transient_parameters_can_be_named_at_any_time(trace, web):
    live = trace.record(curl(f"{web.url}/?a=1&b=1"), "--ignore-param", "a").output
    assert 'query.b: "1" → "2"' in trace.replay(curl(f"{web.url}/?a=2&b=2"), status=1).notes
    assert trace.replay(curl(f"{web.url}/?a=2&b=2"), "--ignore-param", "b").output == live


def test_another_timestamp_or_header_is_a_miss_that_names_it(trace, web):
    def ask(year, tenant):
        return curl("-H", f"X-Tenant: {tenant}", f"{web.url}/?timestamp={year}")

    live = trace.record(ask(2024, "a")).output
    notes = trace.replay(ask(2025, "b"), status=1).notes
    assert all(
        said in notes for said in ("query.timestamp: 2024 → 2025", "x-tenant: a → b", "--ignore-param")
    )
    ignoring = ["--ignore-param", "timestamp", "--ignore-param", "X-Tenant"]
    assert trace.replay(ask(2025, "b"), *ignoring).output == live
    trace.record(ask(2025, "a"))
    assert "signal     query.timestamp" in trace("diff", "demo@1", "demo", status=1).printed


@pytest.mark.parametrize("stem", ["", "long-as-a-key-"])
def test_a_parameter_that_may_be_secret_still_picks_its_response(trace, web, stem):
    colour, size, another = (f"{web.url}/?key={stem}{key}" for key in ("colour", "size", "weight"))
    live = trace.record(curl("-w", "\n", colour, size)).output.splitlines()
    assert trace.replay(curl("-w", "\n", size, colour)).output.splitlines() == live[::-1]
    trace.replay(curl(another), status=1)
    assert "colour" not in trace("show", "demo", "--json").printed


def test_fallback_buys_only_the_misses_and_makes_a_whole_new_trace(trace, web):
    old = trace.record(curl(f"{web.url}/old")).output
    both = trace.replay(curl(f"{web.url}/old", f"{web.url}/new"), "--fallback")
    assert both.output.startswith(old) and "1 went live" in both.notes
    assert trace.replay(name="demo-fallback").output == both.output
    assert [path for _, path, _, _ in web.requests] == ["/old", "/new"] and len(trace.exchanges()) == 1


def test_a_client_that_ignores_the_proxy_cannot_get_out_of_an_isolated_replay(trace, plain_web):
    program = f"""
        import http.client, os
        try:
            direct = http.client.HTTPConnection("127.0.0.1", {plain_web.server_port})
            direct.request("GET", "/")
            print(direct.getresponse().status, os.getuid())
        except ConnectionRefusedError:
            print("blocked", os.getuid())
    """
    reached = trace.record(python(program)).output
    open_replay = trace.replay([], "--no-isolate")
    assert open_replay.output == reached and "proxy settings only" in open_replay.notes
    assert len(plain_web.connections) == 2

    if not tracing.isolation_options():
        for options in ([], ["--isolate"]):
            done = trace.replay([], *options)
            assert done.output == reached.replace(b"200", b"blocked", 1)
            assert "Isolation: network namespace" in done.notes
    else:
        refused = trace.replay([], "--isolate", status=1)
        assert refused.output == b"" and "Cannot make a network namespace" in refused.notes
    assert len(plain_web.connections) == 2


def test_without_namespaces_a_replay_runs_only_when_told_to(trace, web, monkeypatch):
    def refuse():
        raise NoNamespace("Operation not permitted")

    monkeypatch.setattr(runs, "IsolatedChild", refuse)
    live = trace.record(curl(web.url))
    refused = trace("replay", "demo", status=1)
    assert refused.output == b"" and "was not run" in refused.notes and "--no-isolate" in refused.notes
    for option in ("--no-isolate", "--fallback"):
        done = trace("replay", "demo", option)
        assert done.output == live.output and "proxy settings only" in done.notes

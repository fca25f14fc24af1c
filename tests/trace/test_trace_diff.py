import base64
import gzip
import json
import secrets

import pytest

from lineage_dagster.trace.diff import compare
from lineage_dagster.trace.messages import HttpCall, HttpRequest, HttpResponse
from lineage_dagster.trace.usage import usage_of
from tests.support import tracing
from tests.support.tracing import curl

pytestmark = pytest.mark.quick

trace, authority, web, plain_web = tracing.trace, tracing.authority, tracing.web, tracing.plain_web

NOISE = (
    *("Date", "Age", "Via", "X-Request-Id", "Request-Id", "X-Amzn-RequestId", "CF-Ray", "X-Cache"),
    *("X-Amz-Cf-Id", "X-RateLimit-Remaining-Tokens", "Anthropic-RateLimit-Requests-Reset", "Set-Cookie"),
    *("OpenAI-Processing-Ms", "Server-Timing", "traceparent"),
)
SIGNAL = {"Content-Type": "application/json", "Location": "/a", "Cache-Control": "no-store", "X-Total": "3"}
BODY = {"items": [{"id": 1, "ok": True}], "next": None}


def call(position=1, path="/", sent=b"", status=200, body=BODY, headers=None, duration=0.5, **fields):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    given = {name: secrets.token_hex(4) for name in NOISE} | SIGNAL | (headers or {})
    return HttpCall(
        position=position,
        request=HttpRequest(method="POST", url=f"https://api.test{path}", body=sent),
        response=HttpResponse(
            status=status, headers=[one for one in given.items() if one[1]], body=content, **fields
        ),
        start=position,
        duration=duration,
    )


def reported(a, b):
    found = (one.without_noise() for one in compare(a, b, []))
    return [f"{change.level} {change}" for one in found for change in one.changes]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"status": 500}, "status: 200 → 500"),
        ({"error": "reset"}, "error: (absent) → reset"),
        *(
            ({"headers": {name: "other"}}, f"response header {name.lower()}: {value} → other")
            for name, value in SIGNAL.items()
        ),
        ({"headers": {"Location": None}}, "response header location: /a → (absent)"),
        ({"body": {**BODY, "items": [{"id": 1, "ok": 1}]}}, "response body.items[0].ok: true → 1"),
        ({"body": {**BODY, "items": [*BODY["items"], 2]}}, "response body.items[1]: (absent) → 2"),
        ({"body": {"items": BODY["items"]}}, "response body.next: null → (absent)"),
        ({"body": b"\xff"}, "response body: 48 bytes with SHA-256"),
        ({"body": {**BODY, "\ud800": 1}}, "response body.\\ud800: (absent) → 1"),
        ({"body": b""}, "response body line 1: "),
        ({"sent": b"hello"}, 'request body line 1: (absent) → "hello"'),
        ({"path": "/?page=2"}, 'query.page: (absent) → "2"'),
        ({"path": "/other"}, "url: https://api.test/ → https://api.test/other"),
    ],
)
def test_each_injected_change_is_reported_alone(change, expected):
    [found] = reported(
        [call(1, "/x"), call(2), call(3, "/y")], [call(1, "/x"), call(2, **change), call(3, "/y")]
    )
    assert found.startswith(f"signal {expected}")


@pytest.mark.parametrize("kind", ["application/json", "text/event-stream", "image/png"])
def test_a_change_to_any_byte_of_a_body_is_reported(kind):
    body = {
        "application/json": b'{"a":[1,"b",null]}',
        "text/event-stream": b'data:{"a":1}\n\ndata:[DONE]\n\n',
    }
    body, headers = body.get(kind, bytes(range(256))), {"Content-Type": kind}
    for at in range(len(body)):
        changed = body[:at] + bytes([body[at] ^ 1]) + body[at + 1 :]
        assert reported([call(body=body, headers=headers)], [call(body=changed, headers=headers)]), changed


def test_spelling_compression_and_transient_parameters_are_noise():
    respelled = gzip.compress(json.dumps(BODY, indent=2, sort_keys=True).encode())
    other = call(
        path="/?nonce=22222222",
        body=respelled,
        headers={"Content-Encoding": "gzip", "Location": "/a?nonce=11111111"},
    )
    assert reported([call(path="/?nonce=11111111")], [other]) == []


def test_an_inserted_exchange_does_not_shift_the_rest():
    a = [call(1, sent=b"a"), call(2, sent=b"the long b")]
    b = [call(1, sent=b"new"), call(2, sent=b"a"), call(3, sent=b"the long c")]
    assert reported(a, b) == [
        "signal exchange: (absent) → POST https://api.test/",
        'signal request body line 1: "the long b" → "the long c"',
    ]


def test_order_counts_only_without_concurrency():
    def runs(duration):
        return (
            [call(at, path, duration=duration) for at, path in enumerate(paths, 1)]
            for paths in (["/a", "/b"], ["/b", "/a"])
        )

    assert reported(*runs(0.5)) == ["signal order: #1 → #2"] and reported(*runs(5)) == []


def test_the_command_shows_the_first_divergence_and_hides_noise(trace, web):
    def record(name, status=200, **more):
        def reply(request):
            request.reply(
                BODY,
                status if "b" in request.query else 200,
                {one: secrets.token_hex(4) for one in NOISE} | more,
            )

        web.routes["/"] = reply
        trace.record(curl(*(f"{web.url}/?{one}=1&nonce={secrets.token_hex(4)}" for one in "ab")), name=name)

    record("demo"), record("demo"), record("broken", 503), record("extra", Extra="1")
    assert trace("diff", "demo@1", "demo").printed == ""
    assert trace.json("diff", "demo@1", "demo")["differences"] == []
    assert "noise      response header cf-ray" in trace("diff", "demo@1", "demo", "--noise").printed
    assert "one-sided  response header extra: (absent) → 1" in trace("diff", "demo", "extra").printed
    title, change = trace("diff", "demo", "broken", status=1).printed.splitlines()
    assert title.startswith("First divergence: #2 → #2") and change == "  signal     status: 200 → 503"
    assert trace.json("diff", "demo", "broken", status=1)["first_divergence"]["b"] == 2
    trace.record(["true"], name="ok"), trace.record(["false"], name="ok", status=1)
    assert "exit status: 0 → 1" in trace("diff", "ok@1", "ok@2", status=1).printed


def test_list_and_show_give_model_tokens_and_cost(trace, web):
    asked = [{"model": "gpt-4o-mini"}, {"model": "gpt-4o-mini", "stream": True}, {"model": "home-made"}]
    posts = [
        word for one in asked for word in ("--next", "-d", json.dumps(one), f"{web.url}/v1/chat/completions")
    ]
    trace.record(curl(f"{web.url}/binary", *posts))
    assert "gpt-4o-mini, home-made: 3,000 + 300 tokens, $0.00042 + 1 unpriced call" in trace("list").printed
    lines = trace("show", "demo").printed.splitlines()
    assert lines[-2].endswith("gpt-4o-mini: 1,000 + 100 tokens, $0.00021") and lines[-1].endswith("unpriced")
    assert (
        "data: [DONE]" in trace("show", "demo", 3).printed and "(binary" in trace("show", "demo", 1).printed
    )


@pytest.mark.parametrize(
    ("path", "events", "tokens"),
    [
        (
            "/v1/messages",
            [
                {"message": {"model": "m", "usage": {"input_tokens": 5, "cache_read_input_tokens": 2}}},
                {"usage": {"output_tokens": 3}},
            ],
            (7, 3, 2),
        ),
        (
            "/v1/responses",
            [
                {
                    "response": {
                        "model": "m",
                        "usage": {"input_tokens": 5, "input_tokens_details": {"cached_tokens": 2}},
                    }
                }
            ],
            (5, 0, 2),
        ),
        (
            "/m:streamGenerateContent",
            [{"modelVersion": "m", "usageMetadata": {"promptTokenCount": 5, "candidatesTokenCount": 3}}],
            (5, 3, 0),
        ),
        ("/v1/chat/completions", [{"model": "m", "usage": {"prompt_tokens": "many"}}, [1]], (None, None, 0)),
    ],
)
def test_usage_is_read_from_each_providers_stream(path, events, tokens):
    body = "".join(f"event: x\ndata: {json.dumps(one)}\n\n" for one in events).encode()
    found = usage_of(call(path=path, body=body, headers={"Content-Type": "text/event-stream"}))
    assert tuple(found.values()) == ("m", *tokens)


def test_har_holds_requests_and_decoded_content(trace, web):
    live = trace.record(
        curl(f"{web.url}/binary?a=b+c", "--next", "--compressed", "-d", "x=1", f"{web.url}/gzip")
    )
    first, second = json.loads(trace("show", "demo", "--har").printed)["log"]["entries"]
    assert first["request"]["queryString"] == [{"name": "a", "value": "b c"}]
    assert second["request"]["postData"] == {"mimeType": "application/x-www-form-urlencoded", "text": "x=1"}
    binary, text = (one["response"]["content"]["text"] for one in (first, second))
    assert base64.b64decode(binary) + text.encode() == live.output
    assert first["time"] == pytest.approx(sum(first["timings"].values()))

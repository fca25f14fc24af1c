"""Headers that differ from run to run, or from client to client, without changing what is asked."""

import re
from functools import lru_cache

NOISE = re.compile(
    r"""
    date | age | via | expires | last-modified | etag | if-none-match | if-modified-since | (set-)?cookie
    | server | x-powered-by | alt-svc | nel | report-to | reporting-endpoints | user-agent | x-stainless-.*
    # The body itself is compared, and the URL.
    | content-(length|encoding|md5|digest) | accept-encoding | host
    # Request ids and tracing.
    | (.*-)?(request|req|trace|span|correlation|transaction|invocation)-?id | traceparent | tracestate
    | baggage | b3 | x-b3-.* | sentry-trace | x-cloud-trace-context | (x-)?idempotency-key
    # Caches and CDNs.
    | cf-.* | x-amz-(cf-.*|id-2|date) | x-cache(-.*)? | cache-status | x-served-by | x-timer | x-varnish
    | (x-)?(fastly|akamai)-.* | x-vercel-(id|cache) | x-azure-ref | x-msedge-ref | x-ms-region
    # Counters and clocks.
    | .*rate-?limit.* | retry-after(-ms)? | server-timing | x-runtime | x-envoy-.*
    | .*-(processing|process|response)-(ms|time)
    """,
    re.VERBOSE,
)
# A diff shows these, but they make no miss.
_NOT_ASKED = re.compile(
    r"""
    # The body is compared by its kind, and a range is part of the key.
    content-type | range | x-amz-(content-sha256|checksum-.*)
    # Who sends it, and with which library.
    | referer | origin | sec-.* | cache-control | pragma | openai-(organization|project)
    | .*-user-agent | x-goog-api-client | (x-)?amz-sdk-.* | x-datadog-.* | newrelic
    # What goes with a signature.
    | (.*-)?(nonce|timestamp) | x-(ms|goog)-date
    """,
    re.VERBOSE,
)


@lru_cache(maxsize=1024)
def is_compared(name: str) -> bool:
    """Whether replay compares this header. One that no list names may choose the response, so it does."""
    return not (NOISE.fullmatch(name) or _NOT_ASKED.fullmatch(name))

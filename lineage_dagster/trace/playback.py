"""Serve requests from a recording. Nothing here can connect out."""

import itertools
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import h11

from lineage_dagster.trace.changes import FieldChange, nearest, request_changes
from lineage_dagster.trace.http11 import Peer
from lineage_dagster.trace.matching import Key, Matcher, has_marker
from lineage_dagster.trace.messages import BODY_LIMIT, HttpCall, HttpRequest, HttpResponse, without

_CHANGES_SHOWN = 20
_PATIENCE_SECONDS = 2


class Playback:
    """Finds the recorded exchange for a request. Both must have had their credentials removed."""

    def __init__(self, calls: list[HttpCall], ignored: Iterable[str]) -> None:
        self.calls = calls
        self._matcher = Matcher(ignored, (call.request for call in calls))
        self._recorded: dict[Key, list[HttpCall]] = defaultdict(list)
        self._keys = {call.position: self._matcher.key(call.request) for call in calls}
        for call in calls:
            self._recorded[self._keys[call.position]].append(call)
        self._tags = {call.position: self._matcher.tags(call.request) for call in calls}
        self._with_markers = [call for call in calls if has_marker(call.request)]
        self._waiting = {
            key: [call for call in equal if not call.response.too_large]
            for key, equal in self._recorded.items()
        }
        self._used: set[int] = set()
        self._lock = threading.Lock()

    @property
    def unused(self) -> list[HttpCall]:
        return [call for call in self.calls if call.position not in self._used]

    def take(self, request: HttpRequest) -> HttpCall | None:
        """The first unused exchange that matches, or the first of them that had the same hidden values."""
        key = self._matcher.key(request)
        tags = self._matcher.tags(request)
        with self._lock:
            waiting = self._waiting.get(key, [])
            same = (call for call in waiting if self._tags[call.position] == tags)
            candidates = itertools.chain(same, waiting, self._alike_but_for_keys(request))
            call = next((call for call in candidates if self._matcher.agree(call.request, request)), None)
            if call:
                self._waiting[self._keys[call.position]].remove(call)
                self._used.add(call.position)
            return call

    def _alike_but_for_keys(self, request: HttpRequest) -> Iterator[HttpCall]:
        candidates = self.calls if has_marker(request) else self._with_markers
        for call in candidates:
            is_waiting = call.position not in self._used and not call.response.too_large
            if is_waiting and self._matcher.differ_only_in_keys(call.request, request):
                yield call

    def explain_miss(self, request: HttpRequest) -> str:
        lines = [f"No recorded response for {request}"]
        alike = self._recorded.get(self._matcher.key(request), [])
        if equal := [call for call in alike if self._matcher.agree(call.request, request)]:
            if any(call.response.too_large for call in equal):
                lines.append(f"Its response was over {BODY_LIMIT}, and was not kept.")
            else:
                times = "once" if len(equal) == 1 else f"{len(equal)} times"
                lines.append(f"It was recorded {times}, and the program has now sent it more often.")
        elif self.calls:
            # Unused ones come first, so that they win a tie.
            call = nearest(request, sorted(alike or self.calls, key=lambda call: call.position in self._used))
            changes = request_changes(call.request, request, self._matcher)
            headers = self._matcher.in_headers(call.request, request)
            changes += [FieldChange(f"header {name}", old, new) for name, old, new in headers]
            lines.append(f"The nearest is #{call.position} {call.request}. From that to this one:")
            lines += [f"  {change}" for change in changes[:_CHANGES_SHOWN]]
            if len(changes) > _CHANGES_SHOWN:
                lines.append(f"  and {len(changes) - _CHANGES_SHOWN} more")
            if alike:
                lines.append("If that does not bear on the response, add --ignore-param with its name.")
        else:
            lines.append("The trace holds no exchange.")
        return "\n  ".join(lines)


def serve(call: HttpCall, request: HttpRequest, client: Peer) -> None:
    """Send what was recorded. After a recorded transport error the connection is left to be dropped."""
    response = _acceptable(call, request)
    sent = 0

    def pause_where_the_client_left() -> None:
        # A program that timed out then must time out now, and not get the reply that came too late.
        if response.left_after == sent:
            client.flush()
            client.has_left(wait=call.duration + _PATIENCE_SECONDS)

    pause_where_the_client_left()
    if response.status is not None:
        client.queue_head(response.status, response.reason, response.headers)
        for piece in response.pieces():
            sent += 1
            pause_where_the_client_left()
            client.queue(h11.Data(piece))
        sent += 1
        pause_where_the_client_left()
        if response.error is None:
            client.queue(h11.EndOfMessage())
    client.flush()


def _acceptable(call: HttpCall, request: HttpRequest) -> HttpResponse:
    """The recorded response, decompressed if this client does not take the compression that it has."""
    response = call.response
    was_accepted, is_accepted = (
        response.encoding in side.header("accept-encoding").lower() for side in (call.request, request)
    )
    if is_accepted or not was_accepted or not response.body or (content := response.content) is response.body:
        return response
    headers = [
        *without(response.headers, "content-encoding", "content-length"),
        ("Content-Length", str(len(content))),
    ]
    return replace(response, headers=headers, body=content, chunks=[len(content)], left_after=None)

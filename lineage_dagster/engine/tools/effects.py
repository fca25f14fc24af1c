"""One tool call's result, by the rules of the tool's effect."""

import itertools
from collections import defaultdict, deque
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property

import pydantic

from lineage_dagster.engine.session import Session
from lineage_dagster.engine.tools.approvals import Asking, call_in_words, verdict_on, wait_for_a_verdict
from lineage_dagster.engine.tools.writes import Writes
from lineage_dagster.errors import DataError, NoAnswer, ReplayMiss
from lineage_dagster.spec import frozen_texts as texts
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.hashing import digest, normalised, ordered_json
from lineage_dagster.spec.tool import Tool
from lineage_dagster.spec.values.plain import dumped, to_plain
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.keyed_records import ToolUse
from lineage_dagster.store.records import Decision, Entry, Version


class ToolFailed(NoAnswer):
    """A tool raised an error that is not the model's to put right."""


class ToolRunner:
    def __init__(
        self,
        session: Session,
        address: Address,
        head: Version | None,
        scope: str,
        entries: list[Entry],
        writes: Writes,
    ) -> None:
        self._session, self._address, self._head, self._scope = session, address, head, scope
        self._entries, self._writes = entries, writes
        self._keyed_records = session.store.keyed_records
        self._is_replay = session.settings.mode == "replay"

    def result(self, tools: Mapping[str, Tool], asked: Mapping[str, str], decision: tuple[str, int]) -> str:
        """What to tell the model. `decision` is its answer, and this call's position in that."""
        try:
            if (tool := tools.get(asked["name"])) is None:
                raise Rejected(texts.UNKNOWN_TOOL.format(name=asked["name"]))
            arguments = tool.parse(asked["arguments"])
        except Rejected as problem:
            self._entries.append(Entry(self._scope, "bad_arguments", "", "", str(problem)))
            return texts.BAD_CALL.format(problem=problem)
        call = {"arguments": normalised(dumped(arguments)), "tool": tool.name}
        if tool.effect == "write":
            return self._write(tool, arguments, Value.json(call), decision)
        return self._look(tool, arguments, Value.json({**call, "source": tool.source.digest}))

    def _look(self, tool: Tool, arguments: pydantic.BaseModel, call: Value) -> str:
        key = digest("read", call.digest)
        last = self._keyed_records.find(ToolUse, key)
        if tool.effect == "read" and self._is_replay:
            last = self._as_published(call) or last
            if last is None:
                raise ReplayMiss(f"Replay found no record of {call_in_words(call)}")
        elif not (last and tool.max_age and timedelta(0) <= _age(last) < tool.max_age):
            result = self._run(tool, arguments, call)
            if last is None or last.result != result.digest or tool.max_age:
                last = ToolUse(key=key, call=call.digest, result=result.digest, run=self._session.run)
                self._keyed_records.replace(last, [call, result])
        return self._told(tool.effect, last)

    def _write(
        self, tool: Tool, arguments: pydantic.BaseModel, call: Value, decision: tuple[str, int]
    ) -> str:
        # Only a person, who has checked that the last one had no effect, can bring about another attempt.
        for attempt in itertools.count():
            asking = Asking(self._scope, call, key := digest("write", [*decision, attempt]))
            if done := self._keyed_records.find(ToolUse, digest("written", key)):
                self._writes.came_by(key)
                return self._told("write", done)
            intent = self._keyed_records.find(ToolUse, key)
            doubt = "its run was cut off, or is still going"
            if intent is None:
                verdict = None if attempt else self._verdict_on(asking)
                if verdict and verdict.action != "approve":
                    return _told_of(verdict)
                intent = self._begin(tool, asking, is_approved=bool(attempt or verdict))
                try:
                    return self._told("write", self._carry_out(tool, arguments, call, intent))
                except ToolFailed as error:
                    doubt = str(error).rstrip(".")
            self._writes.came_by(key)
            self._entries.append(Entry(self._scope, "intent", call.digest, intent.digest))
            in_doubt = asking._replace(doubt=doubt)
            if (verdict := self._verdict_on(in_doubt)) is None:
                raise wait_for_a_verdict(self._session, self._address, in_doubt)
            if verdict.action != "approve":
                return _told_of(verdict)
        raise AssertionError("unreachable")

    def _begin(self, tool: Tool, asking: Asking, is_approved: bool) -> ToolUse:
        if self._is_replay:
            raise ReplayMiss(f"Replay found no record of {call_in_words(asking.call)}")
        with self._writes.lock:
            earlier = self._writes.earlier(self._scope)
            if not is_approved and (tool.approval or (earlier and not tool.repeat)):
                raise wait_for_a_verdict(self._session, self._address, asking, earlier)
            return self._writes.begin(asking.call, asking.key, self._scope)

    def _carry_out(self, tool: Tool, arguments: pydantic.BaseModel, call: Value, intent: ToolUse) -> ToolUse:
        result = self._run(tool, arguments, call)
        key = digest("written", intent.key)
        done = ToolUse(key=key, call=call.digest, result=result.digest, intent=intent.digest, run=intent.run)
        return self._keyed_records.claim(done, [result], shared=True)

    def _run(self, tool: Tool, arguments: pydantic.BaseModel, call: Value) -> Value:
        try:
            returned = tool.run(arguments)
        except Exception as error:
            # A subclass, such as a JSON or Unicode error, may come after a write has happened.
            if type(error) is ValueError or (isinstance(error, ValueError) and tool.effect != "write"):
                return Value.of(texts.TOOL_ERROR.format(error=error))
            raise ToolFailed(
                texts.TOOL_RAISED.format(call=call_in_words(call), kind=type(error).__name__, error=error)
            ) from error
        try:
            plain = to_plain(returned, "its result")
            return Value.of(plain if isinstance(plain, str) else ordered_json(plain))
        except DataError as error:
            raise ToolFailed(texts.TOOL_RESULT_UNFIT.format(call=call_in_words(call), error=error)) from None

    def _told(self, kind: str, use: ToolUse) -> str:
        self._entries.append(Entry(self._scope, kind, use.call, use.digest))
        return str(self._session.store.content.value(str(use.result)).plain())

    def _verdict_on(self, asking: Asking) -> Decision | None:
        if verdict := verdict_on(self._session.store.decisions.on(self._address), asking):
            self._entries.append(Entry(self._scope, verdict.action, str(verdict.basis), verdict.digest))
        return verdict

    def _as_published(self, call: Value) -> ToolUse | None:
        """What the current version read, in its order, as the same read may have given several results."""
        waiting = self._published_reads[call.digest]
        record = (waiting.popleft() if len(waiting) > 1 else waiting[0]) if waiting else None
        return self._session.store.content.record(ToolUse, record)

    @cached_property
    def _published_reads(self) -> defaultdict[str, deque[str]]:
        reads: defaultdict[str, deque[str]] = defaultdict(deque)
        if self._head is None:
            return reads
        for entry in self._session.store.content.trail(self._head):
            if (entry.scope, entry.kind) == (self._scope, "read"):
                reads[entry.basis].append(entry.record)
        return reads


def _told_of(verdict: Decision) -> str:
    return f"{texts.VERDICTS[verdict.action]} {verdict.message}".strip()


def _age(use: ToolUse) -> timedelta:
    """Below zero if it was recorded by a clock that ran fast, and then its real age is unknown."""
    return datetime.now(UTC) - datetime.fromisoformat(use.created)

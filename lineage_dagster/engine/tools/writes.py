"""Whether a step has written before, so that a further write needs a person's approval."""

import threading
import uuid
from functools import cached_property

from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.tools.approvals import EarlierWrite, call_in_words
from lineage_dagster.errors import Stop
from lineage_dagster.spec.hashing import digest
from lineage_dagster.spec.steps.base import ModelStep
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.keyed_records import ToolUse, write_log_key


class Writes:
    """The writes of one pass through a function, or through one graph of a task.

    A pass that was interrupted goes on freely, as long as it comes by the same writes again.
    """

    def __init__(self, session: Session, step_run: StepRun[ModelStep], graph: str = "") -> None:
        self._store, self._run, self._address = session.store, session.run, step_run.address
        self._pass = digest("pass", [graph, [link.value for link in step_run.links]])
        self._own: set[str] = set()
        self._logged = 0
        self.lock = threading.Lock()
        """Held from `earlier` to `begin`, as several nodes or threads may want to write."""

    def came_by(self, key: str) -> None:
        """Note a write that this pass has made, or found recorded."""
        self._own.add(key)

    def earlier(self, scope: str) -> EarlierWrite | None:
        """The latest write of this step that is no part of this pass."""
        log = self._store.keyed_records.write_log(self._address)
        self._logged = len(log)
        unfinished = [
            EarlierWrite(entry.created, entry.call) for entry in log if not self._is_own(entry, scope)
        ]
        return max([*self._published, *unfinished], default=None)

    def begin(self, call: Value, key: str, scope: str) -> ToolUse:
        """Commit the intent to write, unless another run has begun a write since `earlier` looked."""
        intent = ToolUse(key=key, call=call.digest, result=None, nonce=uuid.uuid4().hex, run=self._run)
        logged = Value.json(
            {**call.plain(), "asset": self._address.asset, "write": key, "scope": scope, "pass": self._pass}
        )
        entry = ToolUse(
            key=write_log_key(self._address, self._logged), call=logged.digest, result=None, run=self._run
        )
        winner = self._store.keyed_records.claim(intent, [call, logged], shared=True, together_with=entry)
        if winner.digest != intent.digest:
            raise Stop(
                f"Another run is writing for {self._address} now, so {call_in_words(call)} was not begun. "
                "Run again when it has ended."
            )
        self.came_by(key)
        return intent

    def _is_own(self, entry: ToolUse, scope: str) -> bool:
        if (value := self._store.content.find_value(entry.call)) is None:
            return False
        logged = value.plain()
        # A task's nodes run side by side, so this pass may not have come to another node's write yet.
        is_of_another_node = logged["pass"] == self._pass and logged["scope"] != scope
        return logged["write"] in self._own or is_of_another_node

    @cached_property
    def _published(self) -> list[EarlierWrite]:
        content = self._store.content
        records = {
            entry.record
            for version in self._store.versions.in_any_namespace(self._address)
            for entry in content.trail(version)
            if entry.kind in ("write", "intent")
        }
        return [EarlierWrite(use.created, use.call) for use in content.records(ToolUse, records).values()]

"""Run nodes through Dagster in this process, and report on each as it ends."""

import logging
import re
import sys
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from lineage_dagster.assets import private_api
from lineage_dagster.assets.compute import PROGRESS_PREFIX
from lineage_dagster.assets.resource import SHARED_CAPS_TAG, tags_of
from lineage_dagster.assets.waves import Wave, next_wave
from lineage_dagster.engine.forecast import State
from lineage_dagster.engine.graph import Graph
from lineage_dagster.errors import DefinitionError
from lineage_dagster.project.project import Project
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.spend import Spend

_FRAME = re.compile(r'File "(.+)", line (\d+)')


@dataclass(frozen=True)
class StepReport:
    address: Address
    status: str
    reason: str
    spent: Spend = field(default_factory=Spend)
    saved: Spend = field(default_factory=Spend)

    @property
    def failed(self) -> bool:
        return self.status in ("failed", "skipped")


@dataclass(frozen=True)
class Listener:
    step: Callable[[StepReport], None] = lambda report: None
    note: Callable[[str], None] = lambda text: None
    """Hears warnings and progress."""


def run(
    project: Project, selection: str | None, partition: str | None, listener: Listener
) -> list[StepReport]:
    """Bring a selection up to date. What is provably current is reported and not launched."""
    survey = project.survey(selection, partition, count_rows=False)
    pending = survey.not_provably_current
    reports, launched = [], set(pending)
    for address, forecast in survey.plan.items():
        if address not in launched:
            status = "edited" if forecast.state is State.EDITED else "current"
            reports.append(StepReport(address, status, ", ".join(forecast.reasons), saved=forecast.saved))
            listener.step(reports[-1])
    return reports + launch(project, survey.graph, pending, listener)


def launch(
    project: Project,
    graph: Graph,
    pending: Sequence[Address],
    listener: Listener,
    config: Mapping[str, Any] | None = None,
) -> list[StepReport]:
    """Run these nodes in as few runs as their partitions allow. A failure stops only its descendants."""
    reports: dict[Address, StepReport] = {}

    def report(one: StepReport) -> None:
        reports[one.address] = one
        listener.step(one)

    def skip_blocked(addresses: Sequence[Address]) -> None:
        for address in addresses:
            failed = [one for one in graph[address].parents if one in reports and reports[one].failed]
            if failed and address not in reports:
                report(StepReport(address, "skipped", f"waits for {failed[0]}"))

    tags = tags_of(project.session.settings) | {SHARED_CAPS_TAG: project.session.run}
    while pending:
        wave = next_wave(project.assets, graph, pending)
        _execute(project, wave, tags, config, Listener(report, listener.note))
        skip_blocked(wave.addresses)
        for address in wave.addresses:
            if address not in reports:
                report(StepReport(address, "skipped", "Dagster did not run it"))
        skip_blocked(pending)
        pending = [address for address in pending if address not in reports]
    return list(reports.values())


def _execute(
    project: Project, wave: Wave, tags: dict[str, str], config: Mapping[str, Any] | None, listener: Listener
) -> None:
    keys = {project.assets.keys[address.asset]: address for address in wave.addresses}
    steps: dict[str, list[Address]] = {}
    for key, address in keys.items():
        steps.setdefault(project.assets.graph.get(key).assets_def.node_def.name, []).append(address)
    run_id, relay = str(uuid.uuid4()), _Relay(keys, steps, listener)
    private_api.listen(project.instance, run_id, relay.hear)
    try:
        job = project.defs.resolve_implicit_global_asset_job_def()
        quiet = (
            {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
            if not project.defs.loggers
            else {}
        )
        ops = {"ops": {name: {"config": config} for name in steps}} if config else {}
        with redirect_stdout(sys.stderr):
            job.execute_in_process(
                instance=project.instance,
                run_id=run_id,
                asset_selection=list(keys),
                partition_key=wave.partition,
                run_config={**quiet, **ops},
                tags=tags,
                raise_on_error=False,
            )
    except dg.DagsterError as error:
        raise DefinitionError(f"Dagster cannot run this: {error}") from None
    if relay.interrupted:
        raise KeyboardInterrupt


class _Relay:
    """Turns one run's events into reports."""

    def __init__(
        self, keys: dict[dg.AssetKey, Address], steps: dict[str, list[Address]], listener: Listener
    ) -> None:
        self._keys, self._steps, self._listener = keys, steps, listener
        self.interrupted = False

    def hear(self, entry: dg.EventLogEntry) -> None:
        event, made = entry.dagster_event, entry.asset_materialization
        addresses = self._steps.get((entry.step_key or "").partition(".")[0], [])
        if event is None:
            if int(entry.level) >= logging.WARNING:
                self._listener.note(f"Warning: {entry.user_message}")
            elif entry.user_message.startswith(PROGRESS_PREFIX) and addresses:
                self._listener.note(f"{addresses[0]}: {entry.user_message.removeprefix(PROGRESS_PREFIX)}")
        elif made and made.asset_key in self._keys:
            shown = {name: value.value for name, value in made.metadata.items()}
            if "spend" not in shown and "content_hash" not in shown:
                shown = {"status": "ran", "reason": "an ordinary asset"}
            self._listener.step(_report(self._keys[made.asset_key], shown))
        elif event.is_step_failure or event.is_resource_init_failure:
            self._failure(event, addresses if event.is_step_failure else list(self._keys.values()))

    def _failure(self, event: dg.DagsterEvent, addresses: list[Address]) -> None:
        data: Any = event.event_specific_data
        error = data.error
        while error and error.cause:
            error = error.cause
        self.interrupted |= bool(error) and error.cls_name in (
            "DagsterExecutionInterruptedError",
            "KeyboardInterrupt",
        )
        if raised := getattr(data, "user_failure_data", None):
            shown = {name: value.value for name, value in raised.metadata.items()} | {
                "reason": raised.description
            }
        else:
            place = _FRAME.search(error.stack[-1]) if error and error.stack else None
            where = f" ({place[1]}, line {place[2]})" if place else ""
            shown = {"reason": f"{error.message.strip()}{where}" if error else event.message}
        for address in [] if self.interrupted else addresses:
            self._listener.step(_report(address, {**shown, "status": "failed"}))


def _report(address: Address, shown: Mapping[str, Any]) -> StepReport:
    spend = {name: Spend.from_record(record) for name, record in shown.get("spend", {}).items()}
    return StepReport(address, shown["status"], str(shown["reason"]), **spend)

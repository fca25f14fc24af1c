"""Executors whose workers share neither the launcher's environment nor, for certain, its code."""

from collections.abc import Callable
from typing import Any

import dagster as dg

from lineage_dagster.assets import private_api
from lineage_dagster.assets.asset_graph import AssetGraphView
from lineage_dagster.errors import Stop
from lineage_dagster.spec.hashing import digest, short

TagsFor = Callable[[dg.DagsterRun], dict[str, str]]

_LAUNCHED_WITH = "lineage/launched_with"
_SHARE_THE_ENVIRONMENT = ("in_process", "multiprocess", "multi_or_in_process_executor")


def carrying_settings(executor: Any, tags_for: TagsFor) -> Any:
    """The executor, made to put the launcher's settings and code version on each run first."""
    if not isinstance(executor, dg.ExecutorDefinition) or executor.name in _SHARE_THE_ENVIRONMENT:
        return executor

    def tags(run: dg.DagsterRun, job: dg.JobDefinition) -> dict[str, str]:
        return {**tags_for(run), _LAUNCHED_WITH: f"{run.run_id} {_code_of(job)}"}

    return private_api.tagging_executor(executor, tags)


def check_worker(context: dg.AssetExecutionContext) -> None:
    """Refuse to run a step on a worker that may not do as the launcher meant."""
    run, _, code = context.run.tags.get(_LAUNCHED_WITH, "").partition(" ")
    if run != context.run.run_id:  # a re-execution inherits its parent's tags
        if "celery" in context.job_def.executor_def.name:
            raise Stop(
                "This run does not carry its mode, namespace and caps to the workers. "
                "Pass the executor to ld.definitions([...], executor=...)."
            )
    elif code != _code_of(context.job_def):
        raise Stop(
            "This worker holds other prompts or models than the process that launched the run. "
            "Give both the same checkout, restart the worker, and run again."
        )


def _code_of(job: dg.JobDefinition) -> str:
    assets = AssetGraphView(private_api.graph_of(job), dg.DagsterInstance.ephemeral)
    steps = {key.to_user_string(): assets.step(key) for key in private_api.keys_in_job(job)}
    return short(digest("job", {name: step.code_version for name, step in steps.items() if step}))

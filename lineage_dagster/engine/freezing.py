"""A partition whose period is closed keeps its result, whatever changes under it."""

from datetime import UTC, datetime
from typing import Any

from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.spec.steps.base import Step
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import Version


def is_frozen(content: Content, step: Step, head: Version | None) -> bool:
    if not (head and step.closes_at and step.closes_at(head.partition) <= datetime.now(UTC)):
        return False
    return not content.lost_from(head)


def frozen_run(content: Content, step_run: StepRun[Any], head: Version | None) -> StepRun[Any] | None:
    """The run on the inputs that a frozen result was made from, on which people's decisions apply.

    None if the result is not frozen, or a person has asked for the whole of it anew.
    """
    asked = step_run.instruction
    is_reopened = asked and asked.reroll and not (asked.row or asked.rows or asked.where)
    if is_reopened or not (head and is_frozen(content, step_run.step, head)):
        return None
    return step_run.on_the_inputs_of(head, content)

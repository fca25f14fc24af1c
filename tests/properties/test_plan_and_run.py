"""After any change, the plan and a forced run agree."""

import os
import random

import dagster as dg
import pytest

from lineage_dagster.engine.instruction import Instruction
from lineage_dagster.project.decide import decide, keep
from lineage_dagster.project.events import SILENT
from lineage_dagster.project.project import Project
from lineage_dagster.project.run import checked_plan, launch, run
from lineage_dagster.spec.address import Address
from tests.support.random_projects import RandomProject, respond

KINDS = [
    ["llm", "schema", "fan_in", "validated"],
    ["map", "llm", "pure", "task"],
    ["schema", "function", "map", "validated"],
    ["revised", "llm", "map"],
    ["revised", "function", "validated"],
    ["reduce", "groups", "llm"],
]


def check_plan_against_a_run(project, server, is_forced):
    """Returns the steps that failed."""
    run_plan, before = project.plan(), project.store.versions.heads()
    plan, server.requests = run_plan.plan, []
    reports = (
        launch(project, run_plan.graph, list(plan), SILENT)
        if is_forced
        else run(project, checked_plan(project, None, None))
    )
    after, calls = project.store.versions.heads(), len(server.requests)
    failed = {report.address for report in reports if report.failed}

    for address, planned in plan.items():
        if planned.is_current:
            assert address not in failed and after[address] == before[address], planned
        if planned.content and planned.is_verified and address not in failed:
            assert after[address].value == planned.content, planned
        assert address in failed or not planned.fails, planned
    bounds = [planned.most_calls for planned in plan.values()]
    assert sum(planned.certain.calls for planned in plan.values()) <= calls
    assert None in bounds or calls <= sum(bounds)
    for report in reports:
        assert (
            plan[report.address].most_calls is None or report.spent.calls <= plan[report.address].most_calls
        )
    if not failed:
        assert [planned for planned in project.plan().plan.values() if planned.out_of_date] == []
    return [report.address for report in reports if report.status == "failed"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 8))))
def test_what_a_plan_calls_current_is_what_a_forced_run_publishes(work, server, seed):
    server.respond, rng = respond, random.Random(seed)
    drawn = RandomProject(rng, KINDS[seed % len(KINDS)])
    with dg.DagsterInstance.ephemeral() as instance:
        for turn in range(14):
            with Project(drawn.definitions(work)) as project:
                project.instance = instance
                if turn and rng.random() < 0.2:
                    before, server.requests = project.store.versions.heads(), []
                    keep(project, checked_plan(project, None, None), Instruction(keep=True))
                    kept = {
                        address: head
                        for address, head in project.store.versions.heads().items()
                        if head.step_class.is_editable and not head.step_class.has_rows
                    }
                    assert not server.requests
                    for address in kept.keys() & before.keys():
                        # The schema as it now is reads a kept answer, and may put it in lower case.
                        old, new = (project.store.content.value_of(one[address]) for one in (before, kept))
                        assert new.data.lower() == old.data.lower() or kept[address].edit, address
                for address in check_plan_against_a_run(project, server, is_forced=rng.random() < 0.8):
                    if rng.random() < 0.7:  # else the conflict meets the next change
                        decide(project, address, Instruction(resolve=rng.choice(["keep", "drop", "revise"])))
                if turn and rng.random() < 0.25:
                    kind = rng.choice(list(drawn.steps))
                    decide(project, Address(kind), Instruction(**drawn.edit_of(kind)))
            drawn.change()

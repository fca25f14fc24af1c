"""One step, looked at or tried without publishing anything."""

from typing import TYPE_CHECKING

from lineage_dagster.engine.decisions import decision_states
from lineage_dagster.engine.edits.intake import Intake
from lineage_dagster.engine.history.compare import Comparison, compare
from lineage_dagster.engine.inputs import Input, StepRun, resolve_input
from lineage_dagster.engine.makers.registry import editable_maker_for
from lineage_dagster.engine.plan.planner import planned_inputs
from lineage_dagster.project.decide import editable_step
from lineage_dagster.project.events import Listener
from lineage_dagster.project.preview import load_input
from lineage_dagster.project.run import check_step
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.request import Request
from lineage_dagster.wording import listed

if TYPE_CHECKING:
    from lineage_dagster.project.project import Project


def prompt(project: "Project", address: Address, row: str) -> tuple[Request, list[Address]]:
    step, (inputs, pending) = editable_step(project, address), inputs_of(project, address)
    store = project.store
    maker = editable_maker_for(
        project.session, StepRun(address, step, inputs, is_dry=True), store.versions.head(address)
    )
    if step.revise:
        (intake := Intake(maker, store.decisions.on(address), project.session.copies.read(address))).find()
        if (recalled := maker.recall(decision_states(intake.decisions))) and recalled.missing:
            return recalled.missing[0].request, pending
    return maker.prompt(row), pending


def try_step(
    project: "Project", address: Address, sample: int, model: str | None, listener: Listener
) -> Comparison:
    step, head = editable_step(project, address), project.version(address)
    check_step(project, address)
    inputs, pending = inputs_of(project, address)
    if pending:
        listener.note(f"Warning: this uses what is stored for {listed(pending)}, which a run will change.")
    step_run = StepRun(address, step.answered_by(model) if model else step, inputs, report=listener.note)
    states = decision_states(project.store.decisions.on(address))
    comparison = compare(editable_maker_for(project.session, step_run, head), head, states, sample)
    for warning in step_run.warnings:
        listener.note(f"Warning: {warning}")
    return comparison


def inputs_of(project: "Project", address: Address) -> tuple[dict[str, Input], list[Address]]:
    """As a run would find them, and those for which only the stored value is known."""
    assets = project.assets
    graph = assets.plain_graph([assets.keys[address.asset]]).leading_to([address])
    graph[address].check_inputs()
    inputs, pending = planned_inputs(project.session, graph, address)
    for name, edge in graph[address].inputs.items():
        if not edge.is_stored or set(pending) & set(edge.addresses):
            inputs[name] = resolve_input(name, edge, load_input(project, edge))
    return inputs, [one for one in pending if assets.step(assets.keys[one.asset])]

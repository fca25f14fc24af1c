"""A project whose steps are called as a run calls them, without Dagster, which takes most of a run's time."""

from lineage_dagster.assets.execution.missing_work import check_of
from lineage_dagster.engine.edits.reviewed import reviewed_step
from lineage_dagster.engine.inputs import StepRun, Stored, resolve_input
from lineage_dagster.engine.plan.planner import plan
from lineage_dagster.engine.run.produce import produce
from lineage_dagster.engine.run.publish import publish
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.tables.no_answer import loaded_for_a_child
from lineage_dagster.project.inputs import stored_inputs
from lineage_dagster.project.project import Project


def run_step(project, node, instruction=None):
    node.check_inputs()
    reviewed = node.reviews and reviewed_step(
        project.session, node.reviews, stored_inputs(project, node.reviews), is_dry=False
    )
    step_run = StepRun(node.address, node.step, stored_inputs(project, node), instruction, reviewed=reviewed)
    version, _ = publish(project.session, produce(project.session, step_run))
    return version


def update(project):
    """Run every step. One that fails raises its error, and so does one that the plan missed."""
    session = project.session
    graph = project.assets.plain_graph(project.select(None))
    check_of(session, project.assets, list(graph.values()), asks_dagster=False).enforce()
    changed = set()
    for address, planned in plan(session, graph, set(graph), {}, priced=False).items():
        before = session.store.versions.head(address)
        if run_step(project, graph[address]) != before:
            is_launched = not planned.is_current or planned.runs_user_code or planned.needs_recheck
            assert is_launched or changed & set(graph[address].parents), f"the plan called {address} current"
            changed.add(address)


class Engine:
    def __init__(self, defs):
        with Project(defs) as project:
            self._graph = project.assets.plain_graph(project.select(None))
            self._settings = project.session.settings
        self.outcomes = {}
        """Those of the last run, by asset."""

    def run(self, **instructions):
        """Takes an instruction for any asset. Returns the calls of each asset that made some."""
        loaded = {}
        with self.session() as session:
            for address, node in self._graph.items():
                node.check_inputs()
                inputs = {
                    name: resolve_input(name, edge, Stored({"": loaded[edge.asset]}))
                    for name, edge in node.inputs.items()
                }
                outcome = produce(
                    session, StepRun(address, node.step, inputs, instructions.get(address.asset))
                )
                version, _ = publish(session, outcome)
                self.outcomes[address.asset] = outcome
                loaded[address.asset] = loaded_for_a_child(session.store, version)
        calls = {asset: outcome.meter.spent.calls for asset, outcome in self.outcomes.items()}
        return {asset: count for asset, count in calls.items() if count}

    def session(self):
        return Session(self._settings)

    def value(self, asset):
        value = self.outcomes[asset].value
        return list(value.plain().records()) if value.kind == "table" else value.plain()

    def warnings(self, asset):
        return "\n".join(self.outcomes[asset].warnings)

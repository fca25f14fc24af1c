"""What Dagster's event log gets to see, and a deployment on Dagster+."""

import dagster as dg
import pytest

import lineage_dagster as ld
from tests.support.workspace import QUIET, shown


@pytest.fixture
def assets(work, server, model):
    server.respond = lambda _: "RESULT"

    @ld.function_asset()
    def widened(people):
        return people.assign(extra="ADDED")

    people = ld.table_asset("people", work.write("people.csv", "id,body,salary\nID1,BODY,SALARY\n"))
    labels = ld.llm_map_asset("labels", over="people", id_column="id", prompt="{{ row.body }}", model=model)
    memo = ld.llm_asset("memo", prompt="{{ notes }}", model=model)
    return [people, labels, widened, work.source("notes", "NOTES"), memo]


def words_logged(instance):
    log = "".join(
        dg.serialize_value(entry) for run in instance.get_runs() for entry in instance.all_logs(run.run_id)
    )
    return {word for word in ("ID1", "BODY", "SALARY", "NOTES", "RESULT", "ADDED") if word in log}


def test_a_source_shows_its_shape_and_a_table_its_ids_and_outputs(work, assets, instance):
    result = work.materialize(*assets, instance=instance)
    assert words_logged(instance) == {"ID1", "RESULT", "ADDED"}
    assert (shown(result, "people")["dagster/row_count"], shown(result, "notes")["characters"]) == (1, 5)


def test_on_dagster_plus_nothing_is_quoted_unless_chosen(work, assets, instance, monkeypatch):
    monkeypatch.setenv("DAGSTER_CLOUD_DEPLOYMENT_NAME", "prod")
    work.materialize(*assets, instance=instance)
    work.write("artifacts/memo.md", "RESULT, corrected")
    work.write("notes.md", "NOTES, changed")
    assert "was made before a change" in work.failure(*assets, instance=instance)
    assert words_logged(instance) == set()
    resources = {"lineage": ld.LineageResource(previews=True), "lineage_io_manager": ld.LineageIOManager()}
    dg.materialize(assets[:2], resources=resources, instance=instance, run_config=QUIET)
    assert words_logged(instance) == {"ID1", "RESULT"}


@pytest.mark.parametrize("namespace", ["", "prod"])
def test_a_branch_deployment_has_a_namespace_of_its_own(work, server, monkeypatch, namespace):
    work.define_memo()
    monkeypatch.setenv("LINEAGE_NAMESPACE", namespace)
    work.lineage("run")
    production = work.text("risks")
    with monkeypatch.context() as branch:
        branch.setenv("DAGSTER_CLOUD_IS_BRANCH_DEPLOYMENT", "1")
        branch.setenv("DAGSTER_CLOUD_DEPLOYMENT_NAME", "pr-7")
        work.write("risks.md", "Dangers in {{ notes }}")
        assert work.lineage("run").stdout.startswith("2 calls, 1 reused")
        assert work.text("risks") != production
    assert work.text("risks") == production

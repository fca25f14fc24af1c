"""The model is sent what the author meant, and a mistake is refused or gets one warning."""

import re

import dagster as dg
import pandas as pd
import pytest

import lineage_dagster as ld
from tests.support.tickets import define_tickets, redefine, ticket_rows
from tests.support.workspace import states


def define_prompt(work, prompt):
    work.write("notes.md", "N")
    work.write("p.md", prompt)
    work.define(
        """
        step = ld.llm_asset("a", prompt=Path("p.md"), model=model)
        defs = ld.definitions([ld.file_asset("notes", "notes.md"), step])
        """
    )


@pytest.mark.parametrize(
    ("prompt", "expected", "warned"),
    [
        ("Sums\n512 {% if notes %}(late) {% endif %}\n7", "Sums\n512 (late) 7", "p.md, line 2: .*`\\+%}`"),
        ("512 {% if notes %}(late){% endif +%}\n7", "512 (late)\n7", None),
        ("{% if notes %}\nyes\n{% endif %}\n7", "yes\n7", None),
        ("Fill {{ '{notes}' }} or {% raw %}{notes}{% endraw %}.", "Fill {notes} or {notes}.", None),
        ('Give {"a": 1}, {notes: text} or {other}', 'Give {"a": 1}, {notes: text} or {other}', None),
        ("{% if notes %}{% set tone = 'a' %}{% else %}{% set tone = 'b' %}{% endif %}{{ tone }}", "a", None),
    ],
)
def test_what_loses_nothing_is_sent(work, server, prompt, expected, warned):
    define_prompt(work, prompt)
    warnings = [line for line in work.lineage("run").stderr.splitlines() if line.startswith("Warning")]
    assert server.prompts == [expected] and len(warnings) == bool(warned)
    assert all(re.search(warned, warning) for warning in warnings)


@pytest.mark.parametrize(
    ("prompt", "fixes"),
    [
        ("Read\n{notes}", ["`{{ notes }}`", "`{{ '{notes}' }}`"]),
        ("Sums\n51{% if notes %}2{% endif %}\n7", ["`+%}`", "`-%}`"]),
    ],
)
def test_a_mistake_that_spoils_the_request_is_refused_before_its_call(work, server, prompt, fixes):
    define_prompt(work, prompt)
    assert states(work)["a"] == "will fail"
    for said in (work.lineage("plan").stdout, work.lineage("run", status=1).stderr):
        assert all(part in " ".join(said.split()) for part in ["p.md, line 2", *fixes])
    assert not server.requests


def test_dagster_refuses_single_braces_too_and_names_the_declaration(work, server, model):
    said = work.failure(
        ld.llm_asset("a", prompt="Hi", system="Be {tone}", model=model), work.source("tone", "N")
    )
    assert re.search(r"test_prompts.py, line \d+\), the system, line 1: .*{{ tone }}", said)
    assert not server.requests


def test_a_trial_of_the_first_rows_refuses_single_braces(work, server):
    define_tickets(work, server, ticket_rows(2))
    redefine(work, "{{ row.body }}", "{{ row.id }}: {row.body}")
    assert "{{ row.body }}" in work.lineage("run", "--limit", 1, status=1).output and not server.requests


def test_single_braces_around_what_a_step_provides_are_refused(work, server):
    define_tickets(work, server, ticket_rows(2))
    work.define(
        """
        days = dg.StaticPartitionsDefinition(["mon"])
        defs = ld.definitions([
            ld.table_asset("tickets", "tickets.csv"),
            ld.llm_asset("daily", prompt="On {partition_key}", model=model, partitions_def=days),
            ld.llm_asset("plain", prompt="On {partition_key}, {group} and {plain}", model=model),
            ld.llm_reduce_asset(
                "sums", over="tickets", id_column="id", by="body", prompt="{group}: {{ rows }}",
                combine="{{ parts }}", model=model,
            ),
        ])
        """
    )
    assert states(work) == {
        "tickets": "source",
        "daily[mon]": "will fail",
        "plain": "will call",
        "sums": "will fail",
    }


def test_show_prompt_prints_what_a_run_then_sends(work, server):
    work.define_memo()
    shown = work.text("risks", "--prompt")
    assert "Nothing is stored for risks" in work.lineage("show", "memo", "--prompt", status=1).stderr
    assert not server.requests
    work.update()
    assert shown in server.prompts
    work.write("artifacts/risks.md", "Mine")
    assert work.text("memo", "--prompt") == "Memo on Mine"
    work.write("artifacts/risks.md", work.text("risks"))
    work.write("notes.md", "New")
    assert "which a run will change" in work.lineage("show", "memo", "--prompt").stderr


def test_show_prompt_of_a_row(work, server):
    define_tickets(work, server, ticket_rows(2))
    assert work.text("labels", "--prompt", "--row", "0001") == "ticket 1"
    assert "--row" in work.lineage("show", "labels", "--prompt", status=2).stderr


def test_one_gap_in_a_column_of_integers_costs_one_call(work, server, model):
    def assets(votes):
        yield dg.asset(name="feed")(lambda: pd.DataFrame({"id": range(21), "votes": votes}))
        yield ld.llm_map_asset("a", over="feed", id_column="id", prompt=prompt, model=model)

    prompt = "{{ row.votes or 'none' }}"
    work.materialize(*assets(list(range(1, 22))))
    work.materialize(*assets([None, *range(2, 22)]))
    assert server.prompts[21:] == ["none"]


def test_a_glob_leaves_out_our_own_files_and_follows_links(work, tmp_path):
    work.write("a.md", "A")
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared" / "b.md").write_text("B")
    (work.root / "linked").symlink_to(tmp_path / "shared")
    (work.root / "loop").symlink_to(work.root)
    work.define(
        """
        gist = ld.llm_asset("gist", prompt="{{ docs }}", model=model)
        defs = ld.definitions([ld.table_asset("docs", "**/*.md"), gist])
        """
    )
    work.update()
    work.lineage("export", "bundle")
    work.lineage("plan", "--check")
    assert [row["path"] for row in work.json("show", "docs")["value"]] == ["a.md", "linked/b.md"]


def test_a_result_whose_prompt_had_a_wrong_zero_is_not_current(work, server, monkeypatch):
    work.write("sum.md", "25,000")
    work.define(
        """
        memo = ld.llm_asset("memo", prompt="Pay {{ sum | int }}", model=model)
        defs = ld.definitions([ld.file_asset("sum", "sum.md"), memo])
        """
    )
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("lineage_dagster.spec.templates.numbers._instead_of", lambda *_: 0)
        earlier_release.setattr("lineage_dagster.spec.steps.base.reads_numbers", lambda tree: False)
        work.lineage("run")
    assert server.prompts == ["Pay 0"]
    assert "cannot read '25,000'" in work.lineage("plan", "--check", status=1).stdout

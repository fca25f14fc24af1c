"""The accuracy of a table, from the checked start of its random order."""

import json
import shutil

import pytest

import lineage_dagster as ld
from lineage_dagster.engine.accuracy.figure import Accuracy, RowAddress
from lineage_dagster.engine.accuracy.share import Share
from lineage_dagster.engine.accuracy.spot_checks import place_of
from lineage_dagster.errors import DefinitionError
from lineage_dagster.spec.address import Address
from tests.support.spot_checks import ORDER, RIGHT, check, define, in_order, score, wrong_on
from tests.support.tickets import as_csv, calls_of, redefine, ticket_rows


def test_only_the_start_of_the_order_counts_and_no_row_that_was_picked(work, server):
    define(work, server, [ORDER[n] for n in (2, 9, 10, 11, 14, 30)])
    work.update()
    work.lineage("accept", "labels")
    work.lineage("accept", "labels", "--where", "row.topic == 'bug'")
    figure = work.json("accuracy", "labels")
    assert (figure["checked"], figure["accuracy"], figure["next_rows"]) == (0, None, ORDER)

    right = [row for row in ORDER[:10] if row not in (ORDER[2], ORDER[9])]
    work.lineage("accept", "labels", *(f"--row={row}" for row in right))
    check(work, [ORDER[2], ORDER[9]])
    figure = work.json("accuracy", "labels")
    assert (figure["accuracy"], figure["next_rows"]) == (0.8, ORDER[10:])
    assert (figure["low"], figure["high"]) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert {name: field["accuracy"] for name, field in figure["fields"].items()} == {
        "topic": 0.8,
        "urgent": 1,
    }

    work.edit("labels", json.dumps(RIGHT), "--row", ORDER[30])
    work.edit("labels", json.dumps(RIGHT), "--row", ORDER[10])
    check(work, [ORDER[11], ORDER[14]])
    said = work.lineage("accuracy", "labels").stdout
    assert "right on 8 of 10, 80.0% (95% interval: 49.0% to 94.3%)" in said and "get there: 4 rows" in said

    work.lineage("accept", "labels", "--row", ORDER[12])
    assert score(work) == (9, 13)
    work.lineage("resolve", "labels", "--row", ORDER[4], "--drop")
    assert score(work) == (3, 4)


def test_checks_last_as_rows_come_and_go_and_travel_in_a_bundle(work, server):
    define(work, server, [ORDER[3]], 'where="not row.note"')
    work.update()
    check(work, ORDER[:20])
    rows = {row["id"]: row for row in ticket_rows(42)}
    del rows[ORDER[0]]
    rows[ORDER[1]]["note"] = "left out"
    rows[ORDER[5]]["body"] = "another ticket 999"
    work.write("tickets.csv", as_csv([row | {"unread": "new"} for row in rows.values()]))
    work.update()
    order = in_order(rows.keys() - {ORDER[1]})
    start = order[: order.index(ORDER[19]) + 1]
    again = [row for row in start if row not in ORDER or row == ORDER[5]]
    assert work.json("accuracy", "labels")["next_rows"][: len(again) + 1] == [*again, order[len(start)]]
    work.lineage("accept", "labels", *(f"--row={row}" for row in again))
    assert score(work) == (len(start) - 1, len(start))

    work.lineage("export", "bundle")
    for folder in (".lineage", "artifacts"):
        shutil.rmtree(work.root / folder)
    work.lineage("import", "bundle")
    assert score(work) == (len(start) - 1, len(start))


def test_a_failure_and_an_answer_that_was_rerolled_count_as_wrong(work, server):
    define(work, server, [ORDER[1]], "max_failed_rows=2", failing=[ORDER[0], ORDER[4]])
    work.update()
    assert score(work) == (0, 0) and work.json("accuracy", "labels")["next_rows"][0] == ORDER[1]
    server.respond = wrong_on([], failing=[ORDER[0], ORDER[4]])
    work.lineage("reroll", "labels", "--row", ORDER[1])
    check(work, ORDER[1:4])
    assert score(work) == (2, 4)
    work.edit("labels", json.dumps(RIGHT), "--row", ORDER[0])
    assert score(work) == (2, 4)


@pytest.mark.parametrize("change", [("Label {{", "Sort {{"), ("model=model", 'model=ld.Model("other")')])
def test_a_new_prompt_or_model_is_scored_on_the_same_checks(work, server, change):
    define(work, server, ORDER[2:5])
    work.update()
    check(work, ORDER[:10])
    redefine(work, *change)
    server.respond = wrong_on([ORDER[4], ORDER[7]])
    figure = work.json("accuracy", "labels")
    assert (figure["accuracy"], figure["unanswered"]) == (None, 10)
    work.update()  # which does not ask the corrected rows
    said = work.lineage("accuracy", "labels").stdout
    assert "no figure yet. `lineage compare labels`" in said and "%" not in said

    said = work.lineage("compare", "labels", "--sample", 1).stdout
    assert "spot checks: 8 of 10" in said and "right on 7 of those rows" in said
    assert "mends 2 and breaks 1" in said
    figure = work.json("accuracy", "labels")
    assert (figure["accuracy"], figure["unseen_rows"], figure["next_rows"]) == (0.8, [ORDER[7]], ORDER[10:])

    server.respond = wrong_on([])
    assert work.json("compare", "labels", "--model", "best", "--sample", 1)["spot_checks"]["accuracy"] == 1
    assert calls_of(work, server, "accuracy", "labels") == 0 and score(work) == (8, 10)


def test_kept_answers_are_not_the_new_prompt_s_and_a_new_field_has_to_be_seen(work, server):
    define(work, server, [ORDER[0]])
    work.update()
    work.write("guide.md", "Be brief.")
    redefine(work, "Label {{", "{{ guide }} Label {{")
    redefine(work, "[tickets, labels]", '[tickets, labels, ld.file_asset("guide", "guide.md")]')
    assert score(work) == (0, 0)
    work.lineage("keep")
    check(work, ORDER[:3])
    assert work.json("accuracy", "labels")["unanswered"] == 3
    redefine(work, "urgent: bool", "urgent: bool\n    team: str | None = None")
    assert work.json("accuracy", "labels")["next_rows"] == ORDER


def test_a_checked_row_is_not_scored_with_itself_among_its_examples(work, server):
    define(work, server, [ORDER[1]], 'keep_across=["examples"]')
    redefine(work, "Label {{", "{% for e in examples %}[{{ e.id }}]{% endfor %} Label {{")
    redefine(work, "[tickets, labels]", "[tickets, examples, labels]")
    work.update()
    check(work, ORDER[:4])
    assert score(work) == (3, 4)

    def copying(request):
        row = f"{int(request.prompt.split()[-1]):04}"
        return RIGHT if f"[{row}]" in request.prompt else RIGHT | {"topic": "idea"}

    server.respond = copying
    redefine(work, "Label {{", "Sort {{")
    work.update()
    assert work.json("accuracy", "labels")["accuracy"] is None
    work.lineage("compare", "labels", "--sample", 1)
    assert score(work) == (0, 4)


def test_partitions_are_sampled_together_and_dagster_has_the_same_figure(work, server):
    define(
        work, server, ORDER[::4], 'min_accuracy=0.5, partitions_def=dg.StaticPartitionsDefinition(["a", "b"])'
    )
    work.lineage("run")
    order = sorted((RowAddress(name, row) for name in "ab" for row in ORDER), key=place_of)
    figure = work.json("accuracy", "labels")
    assert list(zip(figure["next_partitions"], figure["next_rows"], strict=True)) == order

    def evaluation():
        result = work.materialize(*work.assets(), partition_key="a")
        [found] = [made for made in result.get_asset_check_evaluations() if made.check_name == "accuracy"]
        numbers = {name: value.value for name, value in found.metadata.items()}
        return found.passed, found.severity.value, found.description, numbers

    said = "Check at least 4 rows to tell whether it meets min_accuracy=0.5."
    assert evaluation() == (False, "WARN", said, {"checked": 0, "min_accuracy": 0.5, "rows_to_check": 4})
    for name in "ab":
        check(work, [row for partition, row in order[:40] if partition == name], f"labels/{name}.csv")
    right = sum(row not in ORDER[::4] for _, row in order[:40])
    assert score(work) == (right, 40)
    assert score(work, "--partition", "b")[1] == sum(partition == "b" for partition, _ in order[:40])
    figure = work.json("accuracy", "labels")
    passed, _, _, numbers = evaluation()
    assert passed and numbers == {name: figure[name] for name in ("checked", "accuracy", "low", "high")} | {
        "min_accuracy": 0.5,
        "accuracy/topic": right / 40,
        "accuracy/urgent": 1.0,
    }
    redefine(work, "min_accuracy=0.5", "min_accuracy=0.99")
    assert evaluation()[:2] == (False, "ERROR")

    server.respond = wrong_on([])
    tried = work.json("compare", "labels", "--model", "best")
    assert (
        tried["spot_checks"]["right"]
        == tried["spent"]["calls"] + 40 - len({row for _, row in order[:40]})
        == 40
    )


def test_the_check_sees_the_decisions_of_its_own_run(work, server):
    define(work, server, ORDER, "min_accuracy=0.9")
    work.update()
    assert "0 of 1, 0.0%" in work.edit("labels", json.dumps(RIGHT), "--row", ORDER[0]).stderr


@pytest.mark.quick
@pytest.mark.parametrize(("right", "side"), [(48, "above"), (40, "below")])
def test_as_many_more_checks_as_it_asks_for_settle_the_matter(right, side):
    def figure(share):
        places = range(share.rows, 10_000)
        return Accuracy(Address("labels"), 10_000, [RowAddress("", "")] * len(places), places, whole=share)

    first = figure(Share(right, 50))
    size = 50 + first.rows_to_settle(0.88)
    assert first.against(0.88) == figure(Share(right * (size - 2) / 50, size - 2)).against(0.88) == "open"
    assert figure(Share(right * size / 50, size)).against(0.88) == side


def test_what_cannot_be_spot_checked_says_why(work, server):
    define(work, server)
    redefine(work, "[tickets, labels]", '[tickets, labels, ld.llm_asset("memo", prompt="Hi", model=model)]')
    for key, said in {"labels": "Run it first", "memo": "no llm_map_asset", "label": "Did you mean"}.items():
        assert said in work.lineage("accuracy", key, status=2).stderr
    for share in (90, 1.0, "0.9"):
        with pytest.raises(DefinitionError, match="between 0 and 1"):
            ld.llm_map_asset(
                "a", over="b", id_column="id", prompt="{{ row }}", model=server.model(), min_accuracy=share
            )

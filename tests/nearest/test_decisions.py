"""What a person says of a match lasts while the two rows do."""

import json

import pytest

from tests.support.matching import (
    CHOICE,
    OURS,
    THEIRS,
    choosing,
    define_search,
    matches,
    planned,
    write_products,
)
from tests.support.tickets import calls_to_update


@pytest.fixture
def chosen(work, server):
    server.respond = choosing
    define_search(work, rest=CHOICE)
    work.update()

    def after(theirs, ours=OURS, **options):
        write_products(work, "ours", ours)
        write_products(work, "theirs", theirs, **options)
        work.update()
        return {row["id"]: (row["match"], row["status"]) for row in work.json("show", "chosen")["value"]}

    return after


def say(work, row, match, status=0):
    return work.edit("chosen", json.dumps({"match": match}), "--row", row, status=status)


def test_a_decision_outlasts_newcomers_that_the_model_does_not_choose(work, server, chosen):
    say(work, "1", "10")
    say(work, "3", None)
    work.lineage("accept", "chosen", "--row", "2")
    decided = {"1": ("10", "corrected"), "2": ("12", "accepted"), "3": (None, "corrected")}
    write_products(work, "theirs", THEIRS, price="6")
    assert calls_to_update(work, server) == 0

    # These push every decided row off its shortlist, but for the last.
    more = THEIRS | {"20": OURS["1"], "21": OURS["1"], "22": OURS["2"], "23": OURS["2"], "24": OURS["3"]}
    server.respond = lambda request: {"match": None}
    assert chosen(more) == decided and matches(work) == {
        "1": ["20", "21"],
        "2": ["22", "23"],
        "3": ["14", "24"],
    }

    del more["10"]  # which changes no shortlist
    write_products(work, "theirs", more)
    assert planned(work, "chosen")["rows_in_conflict"] == ["1"]
    assert chosen(more) == decided | {"1": ("10", "conflict")}


def test_it_is_flagged_when_a_newcomer_is_chosen_or_either_row_changes(work, chosen):
    say(work, "1", "10")
    work.lineage("accept", "chosen", "--row", "2", "--row", "3")
    theirs = THEIRS | {"20": f"genuine {OURS['1']}", "12": "Bose AM-53BK Speakers, used"}
    assert {status for _, status in chosen(theirs, OURS | {"3": "Canon Ink Tank CLI8C"}).values()} == {
        "conflict"
    }
    said = " ".join(work.lineage("plan").stdout.split())
    assert f"chooses what is new here: +name: {OURS['1']} +20 genuine" in said
    assert f"-10 {THEIRS['10']}" not in said  # which is as it was
    for row in "12":
        work.lineage("resolve", "chosen", "--row", row, "--keep")
    after = chosen(theirs | {"21": "Sony Turntable"}, OURS | {"3": "Canon Ink Tank CLI8C"})
    assert after["1"] == ("10", "corrected") and after["2"][0] == "12" and after["2"][1] != "conflict"


def test_a_person_names_any_row_by_its_id_and_the_decision_rests_on_that_one(work, server, chosen):
    server.respond = lambda request: {"match": None}
    assert "no row of theirs has that id" in say(work, "1", "99", status=1).output
    say(work, "1", "15")  # which is not on its shortlist
    say(work, "2", "13")
    say(work, "2", "12")  # which is also a word of row 13
    after = chosen({row: name for row, name in THEIRS.items() if row != "13"} | {"9": "Sony Amplifier"})
    assert (after["1"], after["2"]) == (("15", "corrected"), ("12", "corrected"))


def test_a_part_of_an_id_or_nearly_one_is_no_choice(work, server):
    said = {"1": "shop-north", "2": "warehouse-southern-depot-one", "3": "shop-north-2"}
    server.respond = lambda request: {
        "match": next(
            said[row] for row in OURS if request.body["messages"][0]["content"].startswith(OURS[row])
        )
    }
    define_search(work, rest=CHOICE.replace("review=True", "max_failed_rows=3"))
    write_products(work, "theirs", {"shop-north-2": "A radio", "warehouse-southern-depot-ane": "A lamp"})
    work.update()
    assert [bool(row["error"]) for row in work.json("show", "chosen")["value"]] == [True, True, False]

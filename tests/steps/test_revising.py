"""A text is updated in place, with people's words in it."""

import re
import shutil

import pytest

import lineage_dagster as ld
from lineage_dagster.engine.resolve.revising import spans
from lineage_dagster.engine.resolve.revising.checks import Checks
from lineage_dagster.store.records import Span
from tests.support.example import copy_example, replace_in
from tests.support.reviser import is_revision, revised
from tests.support.tickets import calls_of, redefine
from tests.support.workspace import states

NOTES = "The roof costs 2.4 million, says Kim. Work starts on 3 March. The lease has six weeks to run."
MINE = " Ask the landlord first."
PROJECT = """
notes = ld.file_asset("notes", "notes.md")
memo = ld.llm_asset("memo", prompt="Memo: {{ notes }}", model=model, revise=True)
title = ld.llm_asset("title", prompt="Title of {{ memo }}", model=model)
defs = ld.definitions([notes, memo, title])
"""


@pytest.fixture
def memo(work, server):
    def respond(request):
        return revised(request) if is_revision(request) else request.prompt.partition(": ")[2] or None

    server.respond = respond
    work.write("notes.md", NOTES)
    work.define(PROJECT)
    work.update()
    return work


def change(work, old, new):
    work.write("notes.md", (work.root / "notes.md").read_text().replace(old, new))


def test_an_edit_and_a_changed_figure_are_published_in_one_run_and_blamed(memo, server):
    memo.write("artifacts/memo.md", NOTES + MINE)
    change(memo, "2.4", "3.1")
    assert "it will be revised" in memo.lineage("plan").stdout
    assert '"2.4" is now "3.1"' in memo.text("memo", "--prompt")
    assert calls_of(memo, server) == 2 and memo.artifact("memo.md") == NOTES.replace("2.4", "3.1") + MINE
    blamed = [
        (line["number"], line["author"], line["causes"]) for line in memo.json("blame", "memo")["lines"]
    ]
    first = (1, "gpt-4o-mini", ["first version"])
    assert blamed == [
        (2, "gpt-4o-mini", ["notes changed"]),
        first,
        first,
        (2, "editor", ["edited by editor (saved in artifacts/memo.md)"]),
    ]
    memo.lineage("plan", "--check")
    before = memo.artifacts()
    memo.materialize(*memo.assets())
    assert memo.artifacts() == before
    memo.lineage("verify")


def test_in_the_example_a_reviewer_s_edit_outlasts_a_changed_figure(work, server, monkeypatch):
    def respond(request):
        if "response_format" in request.body:
            return revised(request) if is_revision(request) else None
        figure = re.search(r"\d\.\d million", request.prompt)
        return (
            revised(request)
            if is_revision(request)
            else f"Fares bring in {figure[0] if figure else 'money'}."
        )

    def with_claims(request):
        if "ridership" in str(request.body.get("response_format")) and not is_revision(request):
            claim = {"claim": "Fares bring in 2.4 million.", "stance": "for"}
            return dict.fromkeys(("ridership", "finance", "equity", "operations"), claim)
        return respond(request)

    server.respond = with_claims
    copy_example(work, monkeypatch)
    work.update()
    work.write("artifacts/memo.md", work.artifact("memo.md") + MINE)
    replace_in(work, "sources/finance.md", "2.4 million", "3.1 million")
    work.update()
    assert work.artifact("memo.md") == "Fares bring in 3.1 million." + MINE
    assert [line["author"] for line in work.json("blame", "memo")["lines"]] == ["gpt-4o-mini", "editor"]


def test_the_same_text_redoes_nothing_below(memo, server):
    server.script(NOTES)
    change(memo, "to run.", "to run. The movers are booked.")
    assert calls_of(memo, server) == 1


def test_inputs_that_go_back_bring_their_version_back_unless_a_person_has_written(memo, server):
    for old, new, calls in [("2.4", "3.1", 2), ("March", "May", 2), ("May", "March", 0), ("3.1", "2.4", 0)]:
        change(memo, old, new)
        assert calls_of(memo, server) == calls
    assert memo.artifact("memo.md") == NOTES
    memo.edit("memo", NOTES + MINE)
    change(memo, "2.4", "3.1")
    assert calls_of(memo, server) == 2 and memo.artifact("memo.md").endswith(MINE)


@pytest.mark.parametrize("cause", ["prompt", "reroll", "new inputs"])
def test_what_writes_it_anew(memo, server, cause):
    if cause == "prompt":
        redefine(memo, "Memo:", "Note:")
    else:
        change(memo, NOTES if cause == "new inputs" else "2.4", "Something else altogether.")
    memo.lineage(*["reroll", "memo"] if cause == "reroll" else ["run"])
    assert not any(map(is_revision, server.requests))


def test_people_s_words_in_a_revision_conflict_with_a_new_prompt_and_not_a_new_model(memo, server):
    memo.edit("memo", NOTES + MINE)
    change(memo, "2.4", "3.1")
    memo.update()
    text = memo.artifact("memo.md")
    redefine(memo, "seed=7", "seed=8")
    assert calls_of(memo, server) == 1 and memo.artifact("memo.md") == text
    redefine(memo, "Memo:", "Note:")
    assert states(memo)["memo"] == "in conflict"
    memo.lineage("run", status=1)
    memo.lineage("resolve", "memo", "--keep")
    assert memo.artifact("memo.md") == text
    change(memo, "March", "May")
    memo.update()
    assert memo.artifact("memo.md") == text.replace("March", "May")


@pytest.mark.parametrize(
    ("old", "new"),
    [("2.4", "3.1"), ("3 March", "3 May"), ("Kim", "Lee"), ("six", "nine"), ("starts", "ends")],
)
def test_a_fact_that_has_left_is_repaired(memo, server, old, new):
    server.script(NOTES)
    change(memo, old, new)
    memo.update()
    assert "it still says" in server.prompts[3] and memo.artifact("memo.md") == NOTES.replace(old, new)


def test_a_revision_that_keeps_failing_is_written_anew_or_is_a_conflict(memo, server):
    server.script(NOTES, NOTES, "Anew")
    change(memo, "2.4", "3.1")
    assert "It is written anew" in memo.lineage("run").stderr and memo.artifact("memo.md") == "Anew"
    memo.lineage("plan", "--check")
    memo.edit("memo", "Anew" + MINE)
    server.script("Anew", "Anew")
    change(memo, "March", "May")
    said = memo.lineage("run", status=1).stderr
    assert "must keep the words" in said and "The edit is intact" in said
    memo.update()
    assert memo.artifact("memo.md") == "Anew" + MINE


def test_a_person_s_words_that_the_change_is_about_are_named(memo):
    memo.edit("memo", NOTES + " Mind the 2.4 million.")
    change(memo, "2.4", "3.1")
    assert "editor's words in memo" in memo.lineage("run").stderr
    assert memo.json("blame", "memo")["lines"][-1]["writers"] == ["editor"]


@pytest.mark.parametrize(
    ("mine", "new", "reply", "problem"),
    [
        (" Our lease lawyer agrees.", NOTES + " The lease names two tenants.", "", "must keep the words"),
        (" Kim checked every invoice.", NOTES.replace("Kim", "Lee") + " Kim has left.", "", "must keep"),
        (" Mind the 2.4 million. Ask twice.", NOTES.replace("2.4", "3.1"), " Ask the 3.1 bidders.", "twice"),
        (MINE, NOTES + " It rains.", MINE + "\n\n- This was added: It rains.", "the same text as before"),
    ],
)
def test_a_shared_word_or_an_echo_does_not_replace_a_person_s_words(memo, server, mine, new, reply, problem):
    memo.edit("memo", NOTES + mine)
    server.script(*[new + reply] * 2)
    change(memo, NOTES, new)
    assert problem in memo.lineage("run", status=1).stderr
    assert memo.artifact("memo.md") == NOTES + mine


def test_a_few_swapped_words_are_named_alone_and_a_new_sentence_whole(memo, server):
    change(memo, "2.4", "3.1")
    change(memo, "Work starts on 3 March.", "Work on it will now start in the spring.")
    told = memo.lineage("show", "memo", "--prompt").stdout.partition("The source has changed:\n")[2]
    assert told.splitlines()[:3] == [
        '- "2.4" is now "3.1"',
        "- This was removed, and is no longer true: Work starts on 3 March.",
        "- This was added: Work on it will now start in the spring.",
    ]


@pytest.mark.parametrize("is_put_right", [True, False])
def test_a_revision_that_loses_the_rest_is_repaired_or_written_anew(memo, server, is_put_right):
    cut = "The roof costs 3.1 million, says Kim. [The rest is unchanged.]"
    whole = NOTES.replace("2.4", "3.1")
    server.script(*([cut, whole] if is_put_right else [cut, cut]))
    change(memo, "2.4", "3.1")
    said = memo.lineage("run").stderr
    assert "it leaves out part of the text" in server.prompts[3] and memo.artifact("memo.md") == whole
    assert ("It is written anew" in said) != is_put_right
    memo.lineage("plan", "--check")


@pytest.mark.parametrize(
    ("words", "old", "new"),
    [(" So it starts soon.", "starts", "ends"), (" Twice that is 4.8.", "2.4", "3.1")],
)
def test_a_stale_word_of_a_person_s_that_stays_is_a_conflict(memo, server, words, old, new):
    memo.edit("memo", NOTES + words)
    server.script(*[NOTES.replace(old, new) + words] * 2)
    change(memo, old, new)
    said = memo.lineage("run", status=1).stderr
    assert "it still says" in said and "The edit is intact" in said
    assert memo.artifact("memo.md") == NOTES + words


def test_resolve_revise_cannot_cut_more_of_a_person_s_words_than_the_change_is_about(memo, server):
    redefine(memo, ", revise=True", "")
    mine = NOTES + " Mind the 2.4 million. Get another bid."
    memo.edit("memo", mine)
    server.script(*[NOTES.replace("2.4", "3.1") + " Mind the 3.1 million."] * 2)
    change(memo, "2.4", "3.1")
    assert "could not be revised" in memo.lineage("resolve", "memo", "--revise", status=1).stderr
    assert memo.artifact("memo.md") == mine


@pytest.mark.parametrize("mine", ["", MINE])
def test_a_faulty_revision_of_an_earlier_release_stands_until_the_next_change(
    memo, server, monkeypatch, mine
):
    if mine:
        memo.edit("memo", NOTES + mine)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Checks, "problems", lambda self, revised: [])
        server.script(NOTES + mine)
        for old, new in [("starts", "ends"), ("Kim", "Lee")]:
            change(memo, old, new)
            memo.update()
    faulty = NOTES.replace("Kim", "Lee") + mine
    memo.lineage("plan", "--check")
    server.requests.clear()
    memo.materialize(*memo.assets())
    assert not server.requests and memo.artifact("memo.md") == faulty

    change(memo, "2.4", "3.1")
    assert (states(memo)["memo"] == "in conflict") == bool(mine)
    said = memo.lineage("run", status=1 if mine else 0).stderr
    assert 'was a faulty revision: it still says "starts"' in said
    assert memo.artifact("memo.md") == (faulty if mine else (memo.root / "notes.md").read_text())
    if mine:
        memo.edit("memo", faulty.replace("starts", "ends"))
        assert memo.artifact("memo.md") == (memo.root / "notes.md").read_text() + mine
        memo.update()
    memo.lineage("plan", "--check")


def test_an_introduction_is_left_out_and_an_echo_is_refused(memo, server):
    server.script(
        "Words of no bearing on it, " * 30, "Sure, here is the text:\n\n" + NOTES.replace("2.4", "3.1")
    )
    change(memo, "2.4", "3.1")
    memo.update()
    assert memo.artifact("memo.md") == NOTES.replace("2.4", "3.1")


def test_it_works_with_a_schema_and_validators(work, server, model):
    def assets(cost):
        schema = {"type": "object", "properties": {"cost": {"type": "integer"}}}
        checks = {"schema": schema, "validators": [lambda value: value["cost"] > 0]}
        return work.source("notes", f"The roof costs {cost} today."), ld.llm_asset(
            "a", prompt="{{ notes }}", model=model, revise=True, **checks
        )

    server.script({"cost": 24}, {"cost": -1}, {"cost": 31})
    work.materialize(*assets(24))
    assert work.materialize(*assets(31)).output_for_node("a") == {"cost": 31}
    assert work.materialize(*assets(31)).success and len(server.requests) == 3


@pytest.mark.parametrize("step", ["prompt", "function"])
def test_resolve_revise_does_it_once(memo, server, step):
    redefine(memo, ", revise=True", "")
    if step == "function":
        function = 'ld.function_asset(key="memo", model=model)(lambda llm, notes: llm.ask(f"Memo: {notes}"))'
        redefine(memo, 'ld.llm_asset("memo", prompt="Memo: {{ notes }}", model=model)', function)
        memo.update()
    memo.edit("memo", NOTES + MINE)
    change(memo, "2.4", "3.1")
    assert "--revise" in memo.lineage("run", status=1).stderr
    memo.lineage("resolve", "memo", "--revise")
    memo.update()
    assert memo.artifact("memo.md") == NOTES.replace("2.4", "3.1") + MINE
    memo.lineage("plan", "--check")
    change(memo, "March", "May")
    memo.lineage("run", status=1)


def test_a_fresh_clone_replays_a_chain_of_ten(memo, monkeypatch):
    memo.edit("memo", NOTES + MINE)
    chain = []
    for number in range(10):
        memo.write("notes.md", NOTES.replace("2.4", f"5.{number}1"))
        memo.update()
        chain.append(memo.artifact("memo.md"))
    last = memo.artifacts()
    memo.lineage("export", "bundle")
    memo.lineage("export", "everything", "--all")
    monkeypatch.setenv("LINEAGE_MODE", "replay")
    for bundle in ("bundle", "everything"):
        for folder in (".lineage", "artifacts"):
            shutil.rmtree(memo.root / folder)
        memo.lineage("import", bundle)
        memo.update()
        assert memo.artifacts() == last
    for number, text in enumerate(chain):
        memo.write("notes.md", NOTES.replace("2.4", f"5.{number}1"))
        memo.update()
        assert memo.artifact("memo.md") == text == NOTES.replace("2.4", f"5.{number}1") + MINE


def test_a_rollback_to_a_revision_restores_its_people_s_words(memo):
    memo.edit("memo", NOTES + MINE)
    change(memo, "2.4", "3.1")
    memo.update()
    text = memo.artifact("memo.md")
    memo.lineage("reroll", "memo")
    memo.lineage("rollback", "memo", "3")
    change(memo, "March", "May")
    memo.update()
    assert memo.artifact("memo.md") == text.replace("March", "May")


@pytest.mark.quick
def test_spans_follow_their_words():
    first = spans.written([], "a b c d", "a X Y c", "one")
    assert first == [Span(2, 5, "one"), Span(7, 7, "one")]
    assert spans.carried(first, "a X Y c", "zz a X q c") == [Span(5, 7, "one"), Span(10, 10, "one")]

"""Each text is embedded once, and many go in a request."""

import threading

import dagster as dg
import pytest

import lineage_dagster as ld
from lineage_dagster.engine.embeddings import Embeddings
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.errors import NoAnswer
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.request import Call, Request, RequestSettings, message
from lineage_dagster.spec.steps.base import OrdinaryStep
from lineage_dagster.store import spend
from lineage_dagster.testing import Reply
from tests.support.matching import OURS, THEIRS, define_search, matches, planned, write_products
from tests.support.tickets import calls_of
from tests.support.workspace import shown

MODEL = 'model=ld.Model("text-embedding-3-small", price=(1000, 0), seed=7)'


def by_meaning(request):
    """Only a turntable and a record player mean something."""
    return [[float("Turntable" in text or "vinyl" in text), 0] for text in request.body["input"]]


def sent(server):
    return [request.body["input"] for request in server.requests]


def embedding(session, server, texts, **options):
    settings = RequestSettings(server.model("text-embedding-3-small"), embeds=True)
    step_run = StepRun(Address("a"), OrdinaryStep())
    return Embeddings(session, step_run, settings, [message("user", text) for text in texts], **options)


def test_texts_are_bought_once_priced_capped_and_replayed(work, server, monkeypatch):
    server.respond = by_meaning
    define_search(work, MODEL)
    theirs = THEIRS | {"30": "vinyl deck"} | {f"x{n}": f"Filler {n % 140}" for n in range(200)}
    write_products(work, "theirs", theirs)
    plan = planned(work, "near")
    assert plan["certain"]["calls"] == 2 and "150 texts without an embedding" in plan["reasons"]
    for setting in (("LINEAGE_MODE", "replay"), ("LINEAGE_BUDGET_USD", "0.001")):
        with monkeypatch.context() as environment:
            environment.setenv(*setting)
            assert calls_of(work, server, status=1) == 0
    with monkeypatch.context() as environment:
        environment.setenv("LINEAGE_MAX_CALLS", "1")
        assert calls_of(work, server, status=1) == 1
    assert calls_of(work, server) == 1 and sorted(map(len, sent(server))) == [50, 100]
    assert matches(work)["1"] == ["10", "30"] and "seed" not in server.requests[0].body
    with work.session() as session:
        spent = spend.spent(session.store)
    tokens = sum(len(str(texts)) // 4 + 1 for texts in sent(server))
    assert (spent.calls, spent.tokens, float(spent.usd)) == (2, tokens, tokens / 1000)
    assert 0.5 < plan["certain"]["estimated_usd"] / float(spent.usd) < 2

    del theirs["x7"], theirs["30"]
    write_products(work, "theirs", theirs)
    write_products(work, "ours", OURS | {"4": "Filler 9", "5": "A new one"})
    assert calls_of(work, server) == 1 and sent(server)[-1] == ["A new one"]
    assert "150 embeddings; --row" in work.lineage("why", "near").stdout
    assert "1 answer that cost $" in work.lineage("prune", "--answers", "--yes").output
    work.lineage("export", "bundle")
    before = matches(work)
    monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///{work.root}/other.db")
    monkeypatch.setenv("LINEAGE_MODE", "replay")
    work.lineage("import", "bundle")
    write_products(work, "ours", OURS)
    assert calls_of(work, server) == 0 and matches(work).items() < before.items()


def test_a_text_that_is_too_long_is_embedded_by_its_start(work, server):
    def respond(request):
        if len(request.body["input"]) > 4:
            return Reply("At most 4 inputs are allowed.", status=422)
        if any(len(text) > 300 or "rude" in text for text in request.body["input"]):
            is_rude = "rude" in str(request.body)
            return Reply(
                "It was flagged." if is_rude else "The maximum context length is 75 tokens.", status=400
            )
        return None

    server.respond = respond
    texts = [*"abcdef", "long " * 200]
    with work.session() as session:
        embedding(session, server, texts, may_shorten=True).buy()
        assert ["long " * 50] in sent(server)
        assert embedding(session, server, texts, may_shorten=True).missing == []
        assert embedding(session, server, texts).missing == [6]
        with pytest.raises(NoAnswer, match="flagged"):
            embedding(session, server, ["g", "rude " * 50], may_shorten=True).buy()
        server.script([[1.0]])
        with pytest.raises(NoAnswer, match="sent 1 vectors for 2 texts"):
            embedding(session, server, ["h", "i"]).buy()


def test_other_words_for_too_long_are_understood(work, server):
    refusals = {
        "a": Reply("Range of input length should be [1, 300]", status=400),
        "b": Reply("Expected maxLength: 300, actual: 400", status=400),
        "c": Reply("At most 300 characters.", status=422),
        "d": Reply("No.", status=413),
    }
    server.respond = lambda request: next(
        (refusals[text[0]] for text in request.body["input"] if len(text) > 300), None
    )
    with work.session() as session:
        embedding(session, server, [letter * 400 for letter in refusals], may_shorten=True).buy()
    assert [[letter * 200] in sent(server) for letter in refusals] == [True] * 4


def test_automation_does_not_embed_everything_again_under_another_model(work, server, monkeypatch):
    define_search(work, MODEL)
    work.lineage("run")
    define_search(work, MODEL.replace("small", "large"))
    monkeypatch.setattr("lineage_dagster.engine.makers.nearest.MOST_ROWS_BOUGHT_AGAIN", 5)
    monkeypatch.setattr("lineage_dagster.assets.resource.is_unattended", lambda *run: True)
    assert "9 texts would be embedded again" in work.failure(*work.assets())
    assert len(server.requests) == 1


def test_runs_that_race_share_their_texts(work, server):
    server.respond = lambda request: Reply(delay=0.1)
    with work.session() as first, work.session() as second:
        racers = [
            embedding(session, server, map(str, range(start, start + 30)))
            for session, start in ((first, 0), (first, 10), (second, 20))
        ]
        threads = [threading.Thread(target=racer.buy) for racer in racers]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert sorted(int(text) for texts in sent(server) for text in texts) == list(range(50))
    assert [racer.missing for racer in racers] == [[], [], []]


def test_a_list_through_the_client_buys_only_its_new_texts(work, server):
    def vectors(texts):
        @ld.function_asset(model=server.model("text-embedding-3-small"))
        def embedded(texts, llm):
            response = llm.client().embeddings.create(model="text-embedding-3-small", input=texts)
            return [item.embedding for item in response.data]

        result = work.materialize(dg.asset(name="texts")(lambda: texts), embedded)
        return result.output_for_node("embedded"), shown(result, "embedded")["calls"]

    (a, b, again, c), calls = vectors(["a", "b", "a", "c"])
    assert a == again != b and calls == 1
    assert vectors(["c", "a"]) == ([c, a], 0)
    assert vectors(["b", "d"])[0][0] == b and sent(server) == [["a", "b", "c"], ["d"]]

    # For older stores: a list that was answered as a whole.
    with work.session() as session:
        settings = RequestSettings(server.model("text-embedding-3-small"), embeds=True)
        whole = Call(Request(settings, [message("user", text) for text in "xy"]))
        session.loop.wait(session.answer_source.answer(whole, StepRun(Address("a"), OrdinaryStep()).meter))
    stored, calls = vectors(["x", "y"])
    assert len(stored) == 2 and calls == 0


@pytest.mark.local_model
def test_a_local_model_finds_rows_that_share_no_word(work):
    define_search(work, 'model=ld.Model.local("Xenova/all-MiniLM-L6-v2")')
    write_products(work, "ours", {"1": "something to hold my photography equipment", "2": "ink " * 3000})
    work.update()
    assert "15" in matches(work)["1"] and "14" in matches(work)["2"]

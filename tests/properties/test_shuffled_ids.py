"""However inputs are dealt out among ids, no decision is lost, and none stands on another input."""

import json
import os
import random

import pytest

from lineage_dagster.project.project import Project
from lineage_dagster.spec.address import Address
from tests.support.facts import FACTS_OF_ROWS
from tests.support.tickets import as_csv, define_tickets, redefine, run_steps

IDS = "abcdefg"


@pytest.mark.parametrize("seed", range(int(os.environ.get("MODEL_SEEDS", 6))))
def test_all_stands_as_it_did_once_the_inputs_are_back(work, server, seed):
    rng, first = random.Random(seed), {row: row.upper() for row in IDS[:5]}

    def run_on(bodies):
        work.write("tickets.csv", as_csv([{"id": row, "body": body} for row, body in bodies.items()]))
        run_steps(project)
        return project.store.content.value(project.version(Address("labels")).value).plain().records()

    define_tickets(work, server, [{"id": "a", "body": "A"}], "review=True")
    with Project.load() as project:
        run_on(first)
        for row in rng.sample(list(first), 3):
            mine = {"topic": "idea", "urgent": False, "score": 1, "echo": first[row]}
            run_steps(project, row=row, edit=json.dumps(mine))
        run_steps(project, accept=True)
    if seed % 2:
        redefine(work, "model=model", "model=ld.Model('gpt-4o')")
    with Project.load() as project:
        before = list(run_on(first))
        for _ in range(4):
            count = rng.randint(3, 6)
            bodies = dict(zip(rng.sample(IDS, count), rng.sample(IDS.upper(), count), strict=True))
            assert all(row["echo"] == row["body"] for row in run_on(bodies) if row["status"] != "conflict")
        assert list(run_on(first)) == before


@pytest.mark.parametrize("seed", range(int(os.environ.get("MODEL_SEEDS", 4))))
def test_each_answer_stays_with_its_input_through_new_prompts_and_keeps(work, server, seed):
    rng, bodies, corrected = random.Random(seed), list(IDS.upper()[:5]), set()
    define_tickets(work, server, [{"id": "a", "body": "A"}], "review=True")
    for turn in range(6):
        shown = dict(zip(IDS, bodies, strict=False))
        rng.shuffle(bodies)
        work.write("tickets.csv", as_csv([{"id": IDS[n], "body": body} for n, body in enumerate(bodies)]))
        if rng.random() < 0.6:
            redefine(work, "{{ row.body }}", "{{ row.body }}?")
        with Project.load() as project:
            if turn and rng.random() < 0.6:
                corrected.add(shown[row := rng.choice(list(shown))])
                mine = {"topic": "idea", "urgent": False, "score": 1, "echo": shown[row]}
                run_steps(project, row=row, edit=json.dumps(mine))
            else:
                run_steps(project, **{"keep": True} if turn and rng.random() < 0.7 else {})
            rows = list(project.show(Address("labels")).plain().records())
        assert [row["echo"].rstrip("?") for row in rows] == bodies
        assert {row["body"] for row in rows if row["topic"] == "idea"} == corrected


@pytest.mark.parametrize("shape", ["schema=Fact", "schema=Facts, explode='facts'"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("MODEL_SEEDS", 2))))
def test_decisions_on_facts_stay_with_their_texts(work, server, seed, shape):
    """Each fact names its own text, and quotes a paragraph that all of them have."""
    rng, names = random.Random(seed), list(IDS.upper()[:5])

    def run_on(names):
        rows = [{"id": n, "body": f"No news.\n\n{name}"} for n, name in enumerate(names)]
        work.write("tickets.csv", as_csv(rows))
        run_steps(project)
        return list(project.show(Address("labels")).plain().records())

    def respond(received):
        fact = {"fact": received.prompt[-1], "quote": "No news."}
        return {"facts": [fact]} if "explode" in shape else fact

    server.respond = respond
    work.define(FACTS_OF_ROWS.replace("KEY", "labels").replace("SHAPE", shape))
    corrected = set()
    with Project.load() as project:
        rows = run_on(names)
        for turn in range(6):
            row = rng.choice([row for row in rows if row["status"] != "conflict"])
            if turn % 2:
                run_steps(project, row=row["id"], accept=True)
            else:
                corrected.add(name := row["body"][-1])
                run_steps(project, row=row["id"], edit=json.dumps({"fact": f"mine {name}"}))
            rng.shuffle(names)
            names = names[: 4 if turn == 4 else None]
            rows = run_on(names)
            standing = [row for row in rows if row["status"] != "conflict"]
            assert all(row["fact"][-1] == row["body"][-1] for row in standing)
            assert {row["body"][-1] for row in rows if row["fact"].startswith("mine")} >= corrected & {*names}
            assert len(rows) - len(standing) <= len(corrected.difference(names))  # of a text that has left


@pytest.mark.parametrize("shape", ["schema=Fact", "schema=Facts, explode='facts'"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("MODEL_SEEDS", 2))))
def test_no_decision_on_a_fact_stands_for_another_customer(work, server, seed, shape):
    """Rows come and go under the ids 1 to 4, and each fact quotes a paragraph that all of them have."""
    rng = random.Random(seed)
    texts = {name: " ".join([name * 4] * 3) for name in IDS}
    fact = {"fact": "the model's", "quote": "No news."}
    server.respond = lambda _: {"facts": [fact]} if "explode" in shape else fact
    work.define(FACTS_OF_ROWS.replace("KEY", "labels").replace("SHAPE", shape))
    corrected = set()
    with Project.load() as project:
        for _ in range(8):
            customers = rng.sample(IDS, rng.randint(2, 4))
            lines = [{"body": f"No news.\n\n{texts[name]}", "customer": name} for name in customers]
            work.write("tickets.csv", as_csv([{"id": n} | line for n, line in enumerate(lines, 1)]))
            run_steps(project)
            rows = project.show(Address("labels")).plain().records()
            standing = [row for row in rows if row["status"] != "conflict"]
            mine = {row["customer"]: row["fact"] for row in standing if row["status"] == "corrected"}
            assert all(words == f"mine {name}" for name, words in mine.items())
            if "explode" in shape:  # a row's one answer may be held up by a conflict in its place
                assert set(mine) == corrected.intersection(customers)
            if standing:
                corrected.add(name := (row := rng.choice(standing))["customer"])
                run_steps(project, row=row["id"], edit=json.dumps({"fact": f"mine {name}"}))

"""All that can happen to the documents and their facts. An action returns False if it found nothing to do."""

import json

from tests.properties.model.evidence import views
from tests.properties.model.evidence.oracle import Decision
from tests.properties.model.evidence.world import sentences_in
from tests.support.tickets import as_csv, rows_in

WEIGHTS = {}


def action(weight):
    def register(function):
        WEIGHTS[function] = weight
        return function

    return register


def run(world):
    """It makes the calls that the plan has counted, and no more than there are new passages."""
    planned = world.project.plan("*facts").plan[world.address]
    world.calls.clear()
    world.lineage("run")
    assert len(world.calls) == planned.certain.calls + sum(planned.in_batches.values()) or planned.in_batches
    assert len(world.calls) <= len(world.oracle.new_passages() | world.oracle.passages_that_lost_a_twin())
    views.published_table(world, world.calls)
    for view in (views.children_and_reviewed_rows, views.plan, views.review_page):
        view(world)


# Changes of the documents


def change_of_a_paragraph(change):
    """`change` gets the paragraphs and the index of one. Most often, that one has a decision on it."""

    def changed(world):
        document = world.rng.choice([document for document in world.oracle.documents if document.is_there])
        paragraphs = list(document.paragraphs)
        decided = {decision.passage.words for decision in world.oracle.decisions.values()}
        weights = [4 if " ".join(paragraph.split()) in decided else 1 for paragraph in paragraphs]
        if change(world, paragraphs, world.rng.choices(range(len(paragraphs)), weights)[0]) is False:
            return False
        document.earlier.append(document.paragraphs)
        document.paragraphs = paragraphs
        return world.write_sources()

    changed.__name__ = change.__name__
    return changed


@action(4)
@change_of_a_paragraph
def edit_paragraph(world, paragraphs, index):
    if paragraphs[index].startswith("#"):
        paragraphs[index] = f"# {world.word()}"
    else:
        paragraphs[index] = " ".join([*sentences_in(paragraphs[index])[:1], world.sentence()])


@action(3)
@change_of_a_paragraph
def move_paragraph(world, paragraphs, index):
    paragraphs.insert(world.rng.randrange(len(paragraphs)), paragraphs.pop(index))


@action(2)
@change_of_a_paragraph
def split_paragraph(world, paragraphs, index):
    if len(sentences := sentences_in(paragraphs[index])) < 2:
        return False
    paragraphs[index : index + 1] = sentences
    return None


@action(2)
@change_of_a_paragraph
def repeat_paragraph(world, paragraphs, index):
    paragraphs.insert(world.rng.randrange(len(paragraphs) + 1), paragraphs[index])


@action(2)
@change_of_a_paragraph
def delete_paragraph(world, paragraphs, index):
    return len(paragraphs) > 5 and paragraphs.pop(index)


@action(2)
@change_of_a_paragraph
def insert_paragraph(world, paragraphs, index):
    paragraphs.insert(index, world.paragraph())


@action(1)
@change_of_a_paragraph
def wrap_paragraph(world, paragraphs, index):
    if paragraphs[index].startswith("#"):
        return False
    paragraphs[index] = paragraphs[index].replace(" ", "\n", 2)
    return None


@action(2)
def revert_document(world):
    document = world.rng.choice(world.oracle.documents)
    if not (document.earlier and document.is_there):
        return False
    document.paragraphs = document.earlier.pop()
    return world.write_sources()


@action(1)
def rename_document(world):
    document = world.rng.choice(world.oracle.documents)
    if not document.is_there:
        return False
    document.name = f"{world.word()}.md"
    return world.write_sources()


@action(1)
def swap_names(world):
    first, second = world.oracle.documents
    if not (first.is_there and second.is_there):
        return False
    first.name, second.name = second.name, first.name
    return world.write_sources()


@action(1)
def new_model(world):
    world.use_model(world.word())
    world.oracle.seen = set()


# Decisions


def decide(world, name, **cells):
    """Correct a fact, or with no cells strike it out, in one of the three ways."""
    way = world.rng.choice(["command", "file", "page"])
    if way == "command":
        how = ["--file", world.work.write("typed.json", json.dumps(cells))] if cells else ["--strike"]
        world.lineage("edit", "facts", "--row", name, *how)
    elif way == "file":
        rows = rows_in(world.work.artifact("facts.csv"))
        saved = [row | cells if row["id"] == name else row for row in rows if cells or row["id"] != name]
        world.work.write("artifacts/facts.csv", as_csv(saved))
    else:
        column = world.page("rows")["outputs"][0]
        how = {"cells": {column: cells["fact"]}} if cells else {"strike": True}
        world.post("row", row=name, **world.page("row", row=name)["seen"], **how)


def undecided(world):
    facts = world.oracle.standing_facts()
    return world.rng.choice(sorted(facts.items())) if facts else (None, None)


@action(3)
def correct(world):
    name, fact = undecided(world)
    if name is None:
        return False
    decide(world, name, fact=(wording := world.wording()))
    world.oracle.decisions[name] = Decision("corrected", fact.passage, wording, fact.quote)
    return None


@action(2)
def strike(world):
    name, fact = undecided(world)
    if name is None:
        return False
    decide(world, name)
    world.oracle.decisions[name] = Decision("struck", *fact)
    return None


@action(3)
def accept(world):
    name, fact = undecided(world)
    if name is None:
        return False
    world.lineage("accept", "facts", "--row", name)
    world.oracle.decisions[name] = Decision("accepted", *fact)
    return None


@action(2)
def add(world):
    oracle, wording = world.oracle, world.wording()
    passage = world.rng.choice(oracle.passages())
    quote = next(iter(sentences_in(passage.words)), None)
    if not quote or len(set(oracle.holding(passage.document, quote))) > 1:
        return False
    typed = world.work.write("typed.json", json.dumps({"fact": wording, "quote": quote}))
    world.lineage("edit", "facts", "--row", oracle.documents[passage.document].name, "--file", typed)
    [name] = [record["id"] for record in world.records("facts") if record["fact"] == wording]
    oracle.decisions[name] = Decision("added", passage, wording, quote)
    return None


@action(3)
def resolve(world):
    """Keep a decision whose quotation has one place, or drop any."""
    oracle = world.oracle
    if not oracle.decisions:
        return False
    names = sorted(oracle.decisions)
    [name] = world.rng.choices(names, [5 if oracle.status_of(name) == "conflict" else 1 for name in names])
    decision = oracle.decisions[name]
    places = set(oracle.holding(decision.passage.document, decision.quote))
    if oracle.status_of(name) == "conflict" and len(places) == 1:
        world.lineage("resolve", "facts", "--row", name, "--keep")
        oracle.decisions[name] = decision._replace(
            passage=places.pop(), kept_from=(*decision.kept_from, decision.passage)
        )
    else:
        world.lineage("resolve", "facts", "--row", name, "--drop")
        del oracle.decisions[name]
        oracle.freed.add(name)
    return None


@action(1)
def reroll(world):
    name, fact = undecided(world)
    if name is None:
        return False
    world.lineage("reroll", "facts", "--row", name)
    world.oracle.seen.discard(fact.passage)
    return None


# Accidents and upkeep


@action(2)
def kill(world):
    edit_paragraph(world)
    world.killed_run(writes=world.rng.randrange(16))


@action(1)
def export_and_import(world):
    world.move_to_a_new_store()


@action(1)
def prune(world):
    world.close_page()
    world.lineage("prune", "--yes", "--answers")

"""All that can happen to the project. An action returns False if it found nothing to act on."""

import json

from tests.properties.model.pipeline import Ticket
from tests.properties.model.views import assert_corrections_swapped, items_of
from tests.properties.model.world import ROWS
from tests.support.tickets import as_csv, rows_in

WEIGHTS = {}


def action(weight):
    def register(function):
        WEIGHTS[function] = weight
        return function

    return register


def another(world, current, *choices):
    """There are few choices, so that a change is often changed back."""
    return world.rng.choice([choice for choice in choices if choice != current])


# Changes of the sources and the definitions


def change_ticket(world, change):
    """Most often one that a person has decided on, as that is where the rules meet."""
    tickets, reviewed = world.oracle.sources.tickets, world.oracle.rows_that_are("accepted", "corrected")
    [row] = world.rng.choices(list(tickets), [4 if row in reviewed else 1 for row in tickets])
    world.change_sources(tickets={**tickets, row: tickets[row]._replace(**change(row, tickets[row]))})


@action(6)
def change_body(world):
    change_ticket(world, lambda row, old: {"body": another(world, old.body, row + "a", row + "b", row + "c")})


@action(1)
def change_unread_cell(world):
    change_ticket(world, lambda _, old: {"note": old.note + "!"})


@action(2)
def open_or_close_ticket(world):
    if not world.features.where:
        return False
    return change_ticket(world, lambda _, old: {"is_open": not old.is_open})


@action(2)
def add_or_remove_ticket(world):
    tickets = dict(world.oracle.sources.tickets)
    if len(tickets) == len(ROWS):
        del tickets[world.rng.choice(ROWS)]
    else:
        tickets |= {row: Ticket(row + "a") for row in ROWS if row not in tickets}
    world.change_sources(tickets=tickets)


@action(3)
def change_style(world):
    if not world.features.keep_across:
        return False
    return world.change_sources(style=another(world, world.oracle.sources.style, "plain", "terse", "warm"))


@action(2)
def change_prompt(world):
    world.redefine(prompt=another(world, world.oracle.definitions.prompt, "sort", "file"))


@action(2)
def change_model(world):
    world.redefine(model=another(world, world.oracle.definitions.model, "small", "medium", "large"))


@action(1.5)
def change_prefix(world):
    world.redefine(prefix=another(world, world.oracle.definitions.prefix, "", "a_", "b_"))


@action(3)
def change_validator(world):
    world.redefine(banned=another(world, world.oracle.definitions.banned, "", "x", "y"))


# Runs


@action(9)
def run(world):
    world.lineage("run")
    ran(world)


def ran(world):
    world.oracle.read_sources()
    asked = published(world)
    if asked & world.oracle.rows_that_are("accepted"):
        # A row that is asked anew and comes out as it was accepted is shipped by the next run.
        world.lineage("run", "--select", "shipped,examples")
    world.is_after_a_run = True


def published(world, rerolled=None):
    """The step has run to its end, so it has asked for every row that had no result."""
    oracle = world.oracle
    asked = oracle.bought(world.take_calls(), rerolled)
    assert oracle.rows_that_are("missing", sources=oracle.sources_read) <= asked
    oracle.publish()
    world.file_may_lag = False
    world.versions[world.head().number] = oracle.published, oracle.published_under.model
    return asked


@action(2.5)
def kill(world):
    oracle, before = world.oracle, world.head()
    read_sources(world)
    world.model_may_fail = not world.features.batch  # or the next run would collect a failure
    was_killed = world.killed_run(writes=world.rng.randrange(16))
    world.model_may_fail = True
    if not was_killed:
        ran(world)
    elif world.head() != before:
        published(world)
    else:
        calls = world.take_calls()
        oracle.bought(calls)
        if not world.features.batch:
            oracle.maybe_lost |= set(calls[-1:])  # the one in flight
    world.file_may_lag = was_killed
    return was_killed


def read_sources(world):
    """A command works on the sources as they were last read."""
    now, read = world.oracle.sources, world.oracle.sources_read
    if now != read or list(now.tickets) != list(read.tickets):
        world.lineage("run", "--select", "tickets,style")
        world.oracle.read_sources()


@action(2)
def swap_ids_and_back(world):
    """Corrections follow their tickets meanwhile, and no decision is lost by it."""
    oracle = world.oracle
    run(world)
    tickets = oracle.sources.tickets
    one, other = world.rng.sample(list(tickets), 2)
    world.change_sources(tickets={**tickets, one: tickets[other], other: tickets[one]})
    world.lineage("run", "--select", f"*{world.key}")
    assert_corrections_swapped(world, one, other)
    oracle.look_away_from([one, other], world.take_calls())
    world.versions[world.head().number] = oracle.published, oracle.published_under.model
    if meanwhile := world.rng.choice([None, None, prune, export_and_import]):
        meanwhile(world)
    world.versions.pop(world.head().number)
    world.change_sources(tickets=tickets)
    run(world)
    if world.features.keep_across:  # an answer that came out as it was accepted is shipped by the next run
        world.lineage("run", "--select", "shipped,examples")


# Corrections


def pick(world, table, *kinds):
    """A ticket that is still asked, and whose result in this table is of one of these kinds."""
    oracle = world.oracle
    asked = oracle.table(oracle.sources_read).keys() - oracle.rows_that_are(
        "left out", sources=oracle.sources_read
    )
    rows = [
        row for row, result in table.items() if row in asked and result.kind in kinds and result.answer != ()
    ]
    return world.rng.choice(rows) if rows else None


def type_a_label(world, table):
    """A ticket, a position in its answer and a new label, with which the answer passes the validator."""
    if not (row := pick(world, table, "answered", "accepted", "corrected", "conflict", "missing")):
        return None
    answer = list(table[row].answer or [""])
    position, label = world.rng.randrange(len(answer)), world.new_label("xyz")
    answer[position] = label
    return (row, position, label) if world.oracle.passes(answer) else None


def undecided(oracle):
    """The rows that a person can change with no overlap."""
    return {row: result for row, result in oracle.on_screen().items() if row not in oracle.decided_since}


@action(2)
def edit(world):
    read_sources(world)
    if not (typed := type_a_label(world, table := undecided(world.oracle))):
        return False
    (row, position, label), person = typed, world.sit_down()
    answer = list(table[row].answer or [""])
    answer[position] = label
    file = world.work.write("typed.json", json.dumps(world.as_json(answer)))
    base = ["--base", world.head().number] if world.file_may_lag else []  # or it is on what the file shows
    world.lineage("edit", world.key, "--row", row, "--file", file, *base)
    world.oracle.correct(row, table[row], position, label, person)
    return published(world)


@action(1.5)
def edit_in_file(world):
    """The next run takes it."""
    oracle = world.oracle
    if world.file_may_lag or not (typed := type_a_label(world, undecided(oracle))):
        return False
    (row, position, label), person = typed, world.sit_down()
    name, prefix = f"{world.key}.csv", oracle.published_under.prefix
    records = rows_in(world.work.artifact(name))
    record = items_of(row, records)[position]
    record[f"{prefix}label"] = label
    if world.features.review:
        record |= {f"{prefix}status": "corrected", f"{prefix}reviewer": person}
    world.work.write(f"artifacts/{name}", as_csv(records))
    oracle.correct(row, oracle.published[row], position, label, person, is_in_file=True)
    return run(world)


def answered_on_screen(oracle):
    shown = oracle.on_screen().items() if oracle.page_takes_decisions else ()
    return {row: result for row, result in shown if result.kind != "missing" or row in undecided(oracle)}


def decide_on_page(world, row, position=0, **decision):
    person, item = world.sit_down(), items_of(row, world.page("rows")["rows"])[position]["id"]
    seen = world.page("row", row=item)["seen"]
    said = world.post("row", row=item, author=person, **seen, **decision)
    print("   page:", person, item, decision, said["warnings"])
    return person


@action(4)
def edit_on_page(world):
    if not (typed := type_a_label(world, table := answered_on_screen(world.oracle))):
        return False
    row, position, label = typed
    [column] = world.page("rows")["outputs"]
    person = decide_on_page(world, row, position, cells={column: label})
    return world.oracle.correct(row, table[row], position, label, person)


@action(3)
def resolve(world):
    oracle = world.oracle
    read_sources(world)
    if not (row := pick(world, oracle.table(), "conflict")):
        return False
    keeps = oracle.passes(oracle.table()[row].answer) and world.rng.random() < 0.6
    world.sit_down()
    world.lineage("resolve", world.key, "--row", row, "--keep" if keeps else "--drop")
    oracle.keep_correction(row) if keeps else oracle.drop(row)
    return published(world)


@action(2)
def undo_on_page(world):
    if not (row := pick(world, answered_on_screen(world.oracle), "accepted", "corrected", "conflict")):
        return False
    decide_on_page(world, row, resolve="drop")
    return world.oracle.drop(row)


# Other decisions


def published_if_free(world, result):
    """`accept` and `keep` make no call, so they leave a table that needs one to the next run."""
    assert not world.take_calls()
    if "needs a call" not in result.output:
        published(world)


@action(2)
def accept(world):
    oracle = world.oracle
    read_sources(world)
    if not (row := pick(world, undecided(oracle), "answered", "accepted", "corrected")):
        return False
    person = world.sit_down()
    result = world.lineage("accept", f"{world.key}@{world.head().number}", "--row", row)
    oracle.accept(row, oracle.published[row], person)
    return published_if_free(world, result)


@action(5)
def accept_on_page(world):
    oracle = world.oracle
    table = {row: result for row, result in answered_on_screen(oracle).items() if row in undecided(oracle)}
    if not (row := pick(world, table, "answered", "corrected")):
        return False
    return oracle.accept(row, oracle.published[row], decide_on_page(world, row, accept=True))


@action(3)
def keep(world):
    oracle = world.oracle
    if oracle.table() == oracle.published:
        return False
    read_sources(world)
    world.sit_down()
    result = world.lineage("keep", "--select", world.key)
    oracle.keep()
    return published_if_free(world, result)


@action(2.5)
def reroll(world):
    oracle = world.oracle
    read_sources(world)
    if not (row := pick(world, undecided(oracle), "answered", "accepted", "corrected", "conflict")):
        return False
    world.sit_down()
    world.model_may_fail = False
    world.lineage("reroll", world.key, "--row", row)
    world.model_may_fail = True
    return published(world, rerolled=row)


@action(2.5)
def rollback(world):
    oracle = world.oracle
    earlier = sorted(world.versions.keys() - {world.head().number})
    if not earlier:
        return False
    read_sources(world)
    number = world.rng.choice(earlier[-5:])
    world.sit_down()
    table, model = world.versions[number]
    if not all(oracle.passes(table[row].answer) for row in oracle.rows_to_roll_back(table)):
        world.lineage("rollback", world.key, number, status=1)
        return None
    world.lineage("rollback", world.key, number)
    oracle.roll_back(table, model)
    return published(world)


# The store


@action(1)
def rename(world):
    old, head = world.key, world.versions[world.head().number]
    world.redefine(key=f"labels_{world.new_label()}")
    world.lineage("rename", old, world.key)
    world.versions[world.head().number] = head


def forget_earlier_versions(world):
    world.versions = {world.head().number: world.versions[world.head().number]}


@action(1.5)
def export_and_import(world):
    is_whole = world.rng.random() < 0.3
    world.move_to_a_new_store(*["--all"] if is_whole else [])
    if not is_whole:
        forget_earlier_versions(world)
        world.oracle.may_lose_unused_keeps()
    if not is_whole or world.features.batch:  # a bundle holds no waiting batch
        world.oracle.may_lose_unused_answers()


@action(1.5)
def prune(world):
    with_answers = world.rng.random() < 0.5
    world.close_page()
    world.lineage("prune", "--yes", *["--answers"] if with_answers else [])
    forget_earlier_versions(world)
    if with_answers:
        world.oracle.may_lose_unused_answers()

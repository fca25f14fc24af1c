"""Documents that become facts with quotations, by a model that never words a fact the same way twice."""

import itertools
import json
import re

from tests.support.tickets import as_csv, rows_in

PROJECT = """
from pydantic import BaseModel

class Fact(BaseModel):
    fact: str
    quote: str

class Facts(BaseModel):
    facts: list[Fact]

docs = ld.document_asset("docs", "sources/**/*", chunk_size=CHUNK)
facts = ld.llm_map_asset(
    "facts", over="docs", id_column="id", prompt="List: {{ row.text }}", schema=Facts, explode="facts",
    evidence="quote", model=model, OPTIONS
)
german = ld.llm_map_asset(
    "german", over="facts", id_column="id", prompt="German: {{ row.fact }}", column_prefix="de_", model=model
)
defs = ld.definitions([docs, facts, german])
"""

FACTS_OF_ROWS = """
from pydantic import BaseModel

class Fact(BaseModel):
    fact: str
    quote: str

class Facts(BaseModel):
    facts: list[Fact]

class FactsAndTone(Facts):
    tone: str

defs = ld.definitions([
    ld.table_asset("tickets", "tickets.csv"),
    ld.llm_map_asset(
        "KEY", over="tickets", id_column="id", prompt="Read: {{ row.body }}", evidence="quote", review=True,
        model=model, SHAPE
    ),
])
"""

SHAPES = {
    "one answer": "schema=Fact",
    "items": "schema=Facts, explode='facts'",
    "items and a shared field": "schema=FactsAndTone, explode='facts'",
}
ROOF, DOOR, LIFT = "The roof leaks.\n\nIt is old.", "The door jams.", "The lift is slow."

SURVEY = """\
# Survey

The deck costs 1.2 million. It takes two years.

The north pier is sound.

## Traffic

Buses may not cross in winter.
"""


def sentences_in(text):
    lines = (line for line in text.splitlines() if not line.startswith("#"))
    return [sentence.strip() for sentence in re.findall(r"[^\s].*?\.(?=\s|$)", "\n".join(lines), re.DOTALL)]


def extractor():
    """Each sentence is a fact. A schema's further fields get the same words."""
    numbers = itertools.count(1)

    def respond(request):
        if not request.prompt.startswith("List"):
            return f"Auf Deutsch {next(numbers)}"
        fields = request.body["response_format"]["json_schema"]["schema"]["properties"]["facts"]["items"]
        return {
            "facts": [
                dict.fromkeys(fields["properties"], f"wording {next(numbers)}") | {"quote": sentence}
                for sentence in sentences_in(request.prompt.partition(": ")[2])
            ]
        }

    return respond


def define_facts(work, server, documents=None, options="review=True", chunk_size=4000):
    server.respond = extractor()
    for name, text in (documents or {"survey.md": SURVEY}).items():
        work.write(f"sources/{name}", text)
    work.define(PROJECT.replace("OPTIONS", options).replace("CHUNK", str(chunk_size)))


def facts(work, key="facts"):
    return work.json("show", key)["value"]


def fact(work, words):
    """The one row whose quotation holds these words."""
    [row] = [row for row in facts(work) if words in (row["quote"] or "")]
    return row


def change(work, old, new, name="survey.md"):
    text = (work.root / "sources" / name).read_text()
    assert old in text
    work.write(f"sources/{name}", text.replace(old, new))


def correct(work, row, **cells):
    return work.edit("facts", json.dumps(cells), "--row", row)


def save(work, edit):
    """Save the working copy with the lines that `edit` makes of its lines."""
    work.write("artifacts/facts.csv", as_csv(edit(rows_in(work.artifact("facts.csv")))))


def give(work, *bodies):
    work.write("tickets.csv", as_csv([{"id": n, "body": body} for n, body in enumerate(bodies, 1)]))


def seen(work):
    return {row["body"]: (row["fact"], row["status"]) for row in facts(work)}


def define_facts_of_rows(work, server, shape):
    """Three tickets, each with one fact, which quotes its first sentence."""
    numbers = itertools.count()

    def respond(received):
        first = {"fact": f"wording {next(numbers)}", "quote": sentences_in(received.prompt[6:])[0]}
        fields = received.body["response_format"]["json_schema"]["schema"]["properties"]
        return {name: (first | {"facts": [first], "tone": "calm"})[name] for name in fields}

    server.respond = respond
    give(work, ROOF, DOOR, LIFT)
    work.define(FACTS_OF_ROWS.replace("KEY", "facts").replace("SHAPE", SHAPES[shape]))
    work.update()

"""A table's rows, and decisions on one of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from pydantic import Field
from starlette.requests import Request

from lineage_dagster.engine.review.open_result import ShownConflict
from lineage_dagster.engine.review.open_table import OpenTable
from lineage_dagster.errors import Stop
from lineage_dagster.project.review import HeldTable
from lineage_dagster.review.actions import PostedDecision
from lineage_dagster.review.messages import without_commands
from lineage_dagster.review.paging import PageQuery, fixed_page, row_json, table_outline, table_page
from lineage_dagster.review.routes import Posted, ResultQuery, link_to, live, route
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.request import text_of


class OneRowQuery(ResultQuery):
    row: str


class PostedRowDecision(PostedDecision):
    row: str = Field(min_length=1)
    approval: None = None
    resolve: Literal["keep", "drop"] | None = None
    cells: dict[int, str] | None = None
    """What was typed, by column."""
    answer: str = ""
    """The answer that they were typed into."""


class PostedItem(Posted):
    near: str = ""
    """A row of the list or the document that the item belongs to."""
    cells: dict[int, str]
    base: str = ""
    request: str = ""


def rows(request: Request, wanted: PageQuery) -> dict[str, Any]:
    with live(request).current_review().table(wanted.address, wanted.version) as held:
        return table_page(held, wanted)


def cells(request: Request, wanted: PageQuery) -> dict[str, Any]:
    return fixed_page(live(request).current_review().changed_cells(wanted.address, wanted.version), wanted)


def row(request: Request, given: OneRowQuery) -> dict[str, Any]:
    with live(request).current_review().table(given.address, given.version) as held:
        return _detail(held, given, given.row)


def decide_row(request: Request, given: PostedRowDecision) -> dict[str, Any]:
    with table_to_decide_on(request, given.address) as opened:
        asked = opened.table.asked(given.row)
        before = _items(opened, asked)
        if given.cells is None:
            warnings = opened.decide_row(given.row, given.instruction())
        else:
            warnings = opened.correct(given.row, given.cells, given.answer, given.instruction())
        outcome = _outcome(opened, given, opened.table.in_place_of(given.row), warnings)
        return outcome | {"hasOtherRows": _items(opened, asked) != before}


def add_item(request: Request, given: PostedItem) -> dict[str, Any]:
    with table_to_decide_on(request, given.address) as opened:
        if not (opened.has_items or opened.has_lists):
            raise Stop(f"{given.address} has no items, as its step has no explode=.")
        added = opened.add(given.near, given.cells, given.instruction())
        return _outcome(opened, given, added, []) | {"hasOtherRows": True}


@contextmanager
def table_to_decide_on(request: Request, address: Address) -> Iterator[OpenTable]:
    review = live(request).current_review()
    review.check_branch()
    with review.table(address) as held:
        if not held.open:
            raise Stop(held.problem or f"{address} is not made by a model. Change its source instead.")
        yield held.open


def _items(opened: OpenTable, asked: str) -> list[str]:
    return list(map(opened.table.grid.id_at, opened.table.positions([asked])))


def _outcome(opened: OpenTable, given: ResultQuery, row: str, warnings: list[str]) -> dict[str, Any]:
    held = HeldTable(opened.table, opened)
    said = list(filter(None, map(without_commands, warnings)))
    return {"outline": table_outline(held), "detail": _detail(held, given, row), "warnings": said}


def _detail(held: HeldTable, named: ResultQuery, row: str) -> dict[str, Any]:
    table = held.table
    address = named.address
    shown = table.detail(table.position_of(row))
    place = shown.place
    asked = table.asked(row)
    is_published = table.keyed and "empty" not in shown.row.marks
    detail = {
        "row": row_json(table, shown.row),
        "version": table.version.number,
        "columns": table.grid.columns,
        "prompt": [[message["role"], text_of(message)] for message in shown.prompt],
        "trail": link_to(address, table.version, "trail", row=row) if is_published else None,
        "page": place
        and [
            f"{place.path}, page {place.page}" if place.page else place.path,
            link_to(address, table.version, "source", row=row) + "#quotation",
        ],
        "pictures": [
            link_to(address, None, "picture", digest=image["digest"], media_type=image["media_type"])
            for image in shown.images
        ],
    }
    closed = held.open and held.open.why_closed(row)
    if closed or not held.open:
        return detail | {"closed": closed}
    answer = held.open.answer(asked)
    conflict = held.open.conflict(asked)
    lapsed = held.open.lapsed(asked) if "lapsed" in shown.row.marks else None
    return detail | {
        "seen": {
            "base": table.version.digest,
            "request": held.open.seen(asked),
            "answer": answer.data.decode() if answer else "",
        },
        "list": [row_json(table, table.grid.row(position)) for position in table.positions([asked])],
        "isCorrected": bool(held.open.edit(asked)),
        "corrector": None if conflict else held.open.corrector_before_new_fields(asked),
        "conflict": conflict and _as_json(conflict),
        "lapsed": lapsed and lapsed._asdict(),
    }


def _as_json(conflict: ShownConflict) -> dict[str, Any]:
    sides = {"edit": conflict.edit._asdict(), "other": conflict.other and conflict.other._asdict()}
    return conflict._asdict() | sides | {"words": conflict.words, "other_words": conflict.other_words}


ROUTES = [
    route("/rows", rows),
    route("/rows", rows, "POST"),
    route("/cells", cells, "POST"),
    route("/row", row),
    route("/row", decide_row, "POST"),
    route("/item", add_item, "POST"),
]

"""Spot checks on the review page."""

import json
from urllib.parse import urlsplit

import httpx
from playwright.sync_api import expect

from tests.support.review import click, is_on, names_no_command, press, said, serving
from tests.support.spot_checks import ORDER, define, score
from tests.support.tickets import redefine


def test_a_page_of_rows_that_is_accepted_at_once_is_no_spot_check(work, server):
    define(work, server)
    work.update()
    with serving() as served, httpx.Client(base_url=served.link, timeout=60) as client:
        client.headers["Origin"] = f"http://{urlsplit(served.link).netloc}"
        rows = client.get("rows", params={"asset": "labels"}).json()["rows"]
        page = [(row["key"], row["stamp"]) for row in rows]
        assert client.post("accept", json={"asset": "labels", "page": page}).json()["count"] == 40
        assert score(work) == (0, 0)
        named = {"asset": "labels", "row": ORDER[0]}
        seen = client.get("row", params=named).json()["seen"]
        client.post("row", json=named | seen | {"accept": True}).raise_for_status()
        assert score(work) == (1, 1)


def test_rows_come_in_the_random_order_and_the_interval_narrows(work, server, visit):
    define(work, server, [ORDER[2]], "min_accuracy=0.5")
    work.update()
    work.lineage("accept", "labels", "--where", f"row.id == '{ORDER[0]}'")
    page = visit()
    press(page, "Spot checks")
    figure = page.get_by_role("region", name="Accuracy")
    is_on(page, ORDER[0])
    expect(figure).to_contain_text("No figure yet")
    click(page, "Accept")
    is_on(page, ORDER[1])
    expect(figure).to_contain_text("between 20.7% and 100%")

    page.keyboard.press("a")
    is_on(page, ORDER[2])
    page.keyboard.press("u")
    is_on(page, ORDER[1])
    expect(figure).to_contain_text("1 of 1 checked row")
    page.keyboard.press("a")
    is_on(page, ORDER[2])
    page.get_by_label("topic").fill("bug")
    click(page, "Save")
    expect(figure).to_contain_text("2 of 3 checked rows")
    expect(figure.locator("dd").last).to_contain_text("100% (43.8% to 100%)")
    click(page, "Next row")
    is_on(page, ORDER[3])

    colleague = {"asset": "labels", "browser": "another"}
    assert page.evaluate("given => ask('spot-checks', given)", colleague)["asked"] == ORDER[4]
    click(page, "Leave it to a colleague")
    is_on(page, ORDER[5])
    page.keyboard.press("a")
    expect(figure).to_contain_text("1 more reviewed row will count")
    is_on(page, ORDER[6])
    assert page.evaluate("given => ask('spot-checks', given)", colleague)["asked"] == ORDER[3]
    passed = {"elsewhere": [json.dumps(["", ORDER[3]])]}
    page.evaluate("given => ask('spot-checks', given)", colleague | passed)
    click(page, "Take it back")
    is_on(page, ORDER[3])
    assert score(work) == (2, 3)

    # The old figure goes from a tab that has stayed open, too.
    redefine(work, 'prompt="', 'prompt="Now: ')
    page.keyboard.press("a")
    said(page, "has changed since you saw it")
    expect(figure).to_contain_text("has not answered 3 of the checked rows")
    assert "%" not in figure.inner_text() and names_no_command(page)

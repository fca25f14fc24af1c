"""The page behind a sign-in proxy."""

import threading
from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import expect

from lineage_dagster.engine.instruction import Instruction
from lineage_dagster.engine.run import produce
from lineage_dagster.project.project import Project
from lineage_dagster.project.review import ProjectReview
from lineage_dagster.review.access import Team
from lineage_dagster.spec.address import Address
from tests.support.nginx import team_page
from tests.support.processes import program, started
from tests.support.review import click_row, ids, serving
from tests.support.tickets import as_csv, define_tickets, label, labels, ticket_rows
from tests.support.workspace import states

SITE = "https://tools.example.com"
URL = f"{SITE}/review/"
PEOPLE = ["ann", "bo", "chloé", "<img src=x onerror=alert(1)>", "eve"]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--url", URL], "give both --url and --user-header"),
        (["--host", "192.0.2.1"], "give both --url and --user-header"),
        (["--operator", "ann"], "give both --url and --user-header"),
        (["--url", "tools.example.com", "--user-header", "X-User"], "--url takes the address"),
        (["--url", URL, "--user-header", "X User"], "--user-header takes"),
        (["--url", URL, "--user-header", "X-User", "--host", "192.0.2.1"], "Give --trusted-proxy"),
        (["--url", URL, "--user-header", "X-User", "--trusted-proxy", "proxy"], "takes an address"),
        (["--url", URL, "--user-header", "X-User", "--trusted-proxy", "0.0.0.0/0"], "would let anyone"),
    ],
)
def test_a_set_up_that_would_let_anyone_in_is_refused(work, options, said):
    assert said in work.lineage("review", *options, status=2).output


def test_only_the_proxy_names_a_person_and_only_an_operator_runs_or_approves(work):
    work.define_memo()
    work.update()
    before = work.text("risks")
    team = Team(URL, "X-User", trusted_proxy="127.0.0.2", operators=["ann"])
    from_the_proxy = httpx.HTTPTransport(local_address="127.0.0.2")
    with serving(team=team) as server, httpx.Client(transport=from_the_proxy, timeout=60) as proxy:
        page = proxy.base_url = f"http://127.0.0.1:{server.port}/review/"
        bo = {"Host": "tools.example.com", "X-User": "bo", "Origin": SITE}
        edit = {"asset": "risks", "edit": "Mine.", "author": "ann"}
        refused = [
            httpx.get(page, headers=bo | {"X-Forwarded-For": "127.0.0.2"}),
            proxy.get(""),
            proxy.get("static/page.css", headers=bo | {"X-User": ""}),
            proxy.get("", headers=[*bo.items(), ("X-User", "ann")]),
            proxy.get("", headers=bo | {"X-User": "b" * 201}),
            proxy.get("", headers=bo | {"Host": "elsewhere.test"}),
            proxy.post("decide", json=edit, headers=bo | {"Origin": "https://elsewhere.test"}),
            proxy.post("decide", json=edit, headers={"X-User": "bo"}),
            proxy.post("start", json={}, headers=bo),
            proxy.post("stop", json={}, headers=bo),
            proxy.post("ask_again", json={"asset": "risks", "refusal": "1"}, headers=bo),
            proxy.post("decide", json={"asset": "risks", "approval": "approve"}, headers=bo),
            proxy.post("decide", json={"asset": "risks", "resolve": "revise"}, headers=bo),
        ]
        assert [answer.status_code for answer in refused] == [403] * len(refused)
        assert 'action="start"' not in proxy.get("plan", headers=bo).text

        assert proxy.post("decide", json=edit, headers=bo).json()["said"] == [
            "Saved. The next run publishes it."
        ]
        assert work.text("risks") == before
        assert "<ins>Mine" in proxy.get("result?asset=risks", headers=bo).text
        assert 'action="start"' in proxy.get("plan", headers=bo | {"X-User": "ann"}).text
        assert "signed in</span>" in proxy.get("result?asset=risks&view=history", headers=bo).text
    with serving() as server:
        origin = {"Origin": f"http://127.0.0.1:{server.port}"}
        httpx.post(f"{server.link}decide", json=edit | {"signed_in": True}, headers=origin, timeout=60)
    with work.session() as session:
        decisions = session.store.decisions.on(Address("risks"))
    assert [(made.author, made.signed_in) for made in decisions] == [("bo", True), ("ann", False)]


def test_five_people_review_one_table_through_nginx_while_a_run_inserts_rows(work, server, browser, tmp_path):
    rows = ticket_rows(30)
    define_tickets(work, server, rows, "review=True")
    work.update()
    changed = {row["id"] for row in rows[1::2]}
    inserted = [{"id": f"new {n}", "body": f"late {n}", "note": ""} for n in range(4)]
    rewritten = [row | {"body": f"other {row['id']}"} if row["id"] in changed else row for row in rows]
    work.write("tickets.csv", as_csv([*inserted[:2], *rewritten[:9], *inserted[2:], *rewritten[9:]]))
    may_answer = threading.Event()
    server.respond = lambda request: may_answer.wait(120) and label(request)
    decided = {}

    def decide_at_once(turn, meanwhile=lambda: None):
        """Each person looks at a row. All then accept or correct theirs, and wait for no other."""
        own = [f"{turn * 5 + n:04}" for n in range(5)]
        for page, row in zip(pages, own, strict=True):
            click_row(page, row)
        seen = [page.get_by_role("textbox", name="echo").input_value() for page in pages]
        meanwhile()
        for n, page in enumerate(pages):
            if n < 3:
                page.keyboard.press("a")
            else:
                page.get_by_role("textbox", name="score").fill("7")
                page.keyboard.press("Enter")
        for n, page in enumerate(pages):
            if page.locator("aside [role=status]").get_attribute("data-state") != "failed":
                decided[own[n]] = PEOPLE[n], "accepted" if n < 3 else "corrected", seen[n]

    def let_the_run_end():
        may_answer.set()
        assert run.wait(120) == 0

    with ExitStack() as stack:
        url = stack.enter_context(team_page(tmp_path / "nginx", PEOPLE))
        assert httpx.get(url, verify=False, headers={"X-User": "ann"}).status_code == 401
        pages = []
        for name in PEOPLE:
            login = {"username": name, "password": name[::-1]}
            context = browser.new_context(
                http_credentials=login, ignore_https_errors=True, extra_http_headers={"X-User": "ann"}
            )
            pages.append(stack.enter_context(context).new_page())
            pages[-1].goto(f"{url}result?asset=labels")
            assert pages[-1].inner_text("#signed-in") == name
        run = stack.enter_context(started(program("lineage"), "run"))
        decide_at_once(0)
        decide_at_once(1)
        decide_at_once(2, meanwhile=let_the_run_end)
        assert "0011" not in decided  # accepted in a tab that showed its old answer
        decide_at_once(3)
        expect(pages[0].locator("#newer")).to_contain_text("version 2")
        assert sorted(ids(pages[0])) == sorted(row["id"] for row in [*rows, *inserted])
        assert PEOPLE[3] in pages[0].inner_text("tbody") and not pages[0].locator("img").count()
    work.update()
    table = labels(work)
    assert len(decided) >= 15
    for row, (person, status, seen) in decided.items():
        cells = table[row]["reviewer"], table[row]["status"], table[row]["echo"]
        if row not in changed or seen.startswith("other"):
            assert cells == (person, status, seen)
        else:  # what it was decided on has changed since
            assert cells == (person, "conflict", seen) if status == "corrected" else cells[1] == "unreviewed"
    assert {table[row]["status"] for row in table.keys() - decided.keys()} == {"unreviewed"}
    with work.session() as session:
        stored = session.store.decisions.on(Address("labels"))
    assert sorted((made.author, made.signed_in) for made in stored) == sorted(
        (person, True) for person, _, _ in decided.values()
    )


def test_people_who_never_pause_do_not_keep_a_run_from_publishing(work, server, monkeypatch):
    rows = ticket_rows(12)
    define_tickets(work, server, rows, "review=True")
    work.update()
    work.write("tickets.csv", as_csv([{"id": "new", "body": "late", "note": ""}, *rows]))
    waiting = [row["id"] for row in rows]
    make = produce.maker_of

    def with_a_decision_meanwhile(view):
        if waiting:
            with review.table(Address("labels")) as held:
                held.open.accept([waiting.pop()], Instruction(author="bo"))
        return make(view)

    with Project.load() as project:
        review = ProjectReview(project)
        with monkeypatch.context() as patched:
            patched.setattr(produce, "maker_of", with_a_decision_meanwhile)
            work.update()
        assert waiting and "new" in labels(work)
        with review.table(Address("labels")) as held:
            counts = held.table.grid.counts
    assert (counts["accepted"], counts["unpublished"]) == (12 - len(waiting), 1)
    assert "labels" in states(work, only_stale=True)
    work.update()
    assert [row["status"] for row in labels(work).values()].count("accepted") == 12 - len(waiting)

"""The manual's two reviewing jobs, at full size and over time."""

import json
import shutil

from tests.end_to_end.test_manual import BLOCK
from tests.support.processes import REPOSITORY
from tests.support.tickets import as_csv, calls_of, calls_to_update, correct, rows_in
from tests.support.workspace import Workspace


def project_of(work, page):
    for file, language, text in BLOCK.findall((REPOSITORY / "docs" / page).read_text()):
        if file:
            work.write(file, text)
        elif language == "python":
            work.define(text)


def test_a_term_changes_under_accepted_and_corrected_translations(work, server):
    project_of(work, "translations.md")
    server.respond = lambda request: " | ".join(request.prompt.splitlines()[1:]).strip()
    strings = {
        f"s{n:03}": f"Open workspace {n}" if n < 10 else f"Hello {{name}}, number {n}" for n in range(300)
    }
    work.write("sources/strings.json", json.dumps(strings))
    assert calls_to_update(work, server) == 1200
    saved = work.artifact("translations/de.csv")
    saved = as_csv([row | {"status": "accepted", "reviewer": "reviewer"} for row in rows_in(saved)])
    for row, text in (
        ("s000", "Arbeitsbereich 0 öffnen"),
        ("s001", "Arbeitsbereich 1 öffnen"),
        ("s299", "Hallo"),
    ):
        saved = as_csv([line | {"output": text} if line["key"] == row else line for line in rows_in(saved)])
    work.write("artifacts/translations/de.csv", saved)
    assert "row s299: it must have the same {placeholders}" in work.lineage("run").stderr

    def shipped(language):
        return work.json("show", "shipped", "--partition", language)["value"]

    assert (len(shipped("de")), shipped("de")["s000"], shipped("fr")) == (299, "Arbeitsbereich 0 öffnen", {})
    glossary = (work.root / "sources/glossary.csv").read_text()
    work.write("sources/glossary.csv", glossary.replace("Arbeitsbereich", "Workspace"))
    assert work.json("plan")["certain"]["calls"] == calls_to_update(work, server) == 8
    assert all("workspace = Workspace" in request.prompt for request in server.requests[-8:])
    assert sorted(shipped("de")) == sorted(strings)[10:299]
    statuses = [row["status"] for row in work.json("show", "translations", "--partition", "de")["value"]]
    assert statuses[:11] == ["conflict"] * 2 + ["unreviewed"] * 8 + ["accepted"]


def test_thirty_days_of_tickets_cost_twenty_calls_each_and_replay(work, server, monkeypatch):
    project_of(work, "tickets.md")
    server.respond = lambda request: {"topic": "bug"}

    def export_of(day):
        return as_csv([{"id": n, "body": f"ticket {n}"} for n in range(20 * day, 20 * day + 100)])

    work.write("sources/tickets.csv", export_of(0))
    assert calls_to_update(work, server) == 100
    for day in range(1, 31):
        corrected = 20 * day + 30
        correct(work, str(corrected), topic="idea", reviewer="reviewer")
        work.write("sources/tickets.csv", export_of(day))
        assert calls_to_update(work, server) == 20
        assert all(f'"ticket {corrected}" is idea' in request.prompt for request in server.requests[-20:])
    work.lineage("plan", "--strict")
    assert len(work.json("show", "examples")["value"]) == 30
    asked = work.json("why", "labels", "--row", "600")["versions"][0]["trail"][0]["request"]["messages"][0][
        "content"
    ]
    assert '"ticket 550" is idea' in asked and '"ticket 570"' not in asked

    work.lineage("export", "bundle")
    clone = Workspace(
        shutil.copytree(
            work.root, work.root.with_name("clone"), ignore=shutil.ignore_patterns(".lineage", "artifacts")
        )
    )
    with monkeypatch.context() as there:
        there.chdir(clone.root)
        there.setenv("LINEAGE_ROOT", str(clone.root))
        there.setenv("LINEAGE_MODE", "replay")
        clone.lineage("import", "bundle")
        assert calls_of(clone, server) == 0
        clone.lineage("plan", "--strict")
        clone.lineage("verify")
    assert clone.artifacts() == work.artifacts()

    work.lineage("accept", "labels", "--row", "699")
    before, scores = len(server.requests), work.json("compare", "labels", "--sample", "1")
    assert (scores["accuracy"]["rows"], scores["on_accepted"]["rows"], scores["on_accepted"]["matches"]) == (
        2,
        1,
        1,
    )
    for request in server.requests[before:]:
        assert (
            f'"{request.prompt.rpartition("Ticket: ")[2]}"' not in request.prompt
            and " is idea" in request.prompt
        )

"""The example through Dagster's own command, each time with a new temporary instance."""

import random
import re
import shutil
import string

from tests.support.example import changed, copy_example, replace_in
from tests.support.processes import REPOSITORY, program, run
from tests.support.reviser import is_revision, revised


def respond(request):
    """With no digits, since a revision may not keep a figure that is in no input."""
    if "response_format" in request.body:
        return None
    if is_revision(request):
        return revised(request) + " It is up to date."
    return "Reply " + "".join(random.Random(str(request.body)).choices(string.ascii_lowercase, k=12)) + "."


def test_only_what_a_change_touches_is_redone(work, server, monkeypatch):
    copy_example(work, monkeypatch)
    server.respond = respond

    def materialize():
        before = work.artifacts()
        server.requests.clear()
        run(program("dagster"), "asset", "materialize", "-m", "example_project.definitions", "--select", "*")
        return len(server.requests), changed(before, work.artifacts())

    all_calls, every_step = materialize()
    original = work.artifacts()
    assert all_calls >= len(every_step) >= 10
    assert materialize() == (0, set())

    replace_in(work, "sources/library.md", "March", "April")
    assert materialize() == (1, {"library_notice"})

    replace_in(work, "prompts/criteria.md", "three", "four")
    assert materialize() == (3, {"criteria", "implementation_plan", "memo"})

    replace_in(work, "definitions.py", '"seed": 7', '"seed": 8')
    assert materialize()[0] == all_calls

    monkeypatch.setenv("EXAMPLE_MODEL", "gpt-4o")
    assert materialize()[0] == all_calls

    monkeypatch.setenv("EXAMPLE_MODEL", "gpt-4o-mini")
    replace_in(work, "definitions.py", '"seed": 8', '"seed": 7')
    replace_in(work, "prompts/criteria.md", "four", "three")
    replace_in(work, "sources/library.md", "April", "March")
    assert materialize()[0] == 0
    assert changed(original, work.artifacts()) == set()


def test_the_documents_example_cites_files_and_pages(work, server, monkeypatch):
    leftovers = shutil.ignore_patterns(".lineage", "artifacts")
    shutil.copytree(REPOSITORY / "example_documents", work.root, ignore=leftovers, dirs_exist_ok=True)
    monkeypatch.setenv("EXAMPLE_MODEL", "gpt-4o-mini")
    work.lineage("run")
    assert re.findall(r"^(?:## |Sources: )(.*)", work.text("report"), re.MULTILINE) == [
        *("Cost", "minutes.md; survey.pdf, page 2."),
        *("Safety", "notice.html; survey.pdf, page 1."),
        *("Schedule", "bid.docx; minutes.md."),
    ]

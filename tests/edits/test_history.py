import pytest
from prov.model import ProvDerivation, ProvDocument

from lineage_dagster.spec.values.word_diff import word_diff

pytestmark = pytest.mark.quick


@pytest.fixture
def twice(work, server):
    work.define_memo()
    server.respond = lambda request: {"R": "The roof is wet.", "D": "The roof is very weak."}.get(
        request.prompt[0]
    )
    work.update()
    work.write("risks.md", "Dangers in {{ notes }}")
    work.update()
    return work


def test_log_show_and_diff(twice):
    log = twice.json("log", "risks")["versions"]
    assert [version["causes"] for version in log] == [["the prompt changed"], ["first version"]]
    for name in ("1", "v1", log[1]["version"][:8]):
        assert twice.lineage("show", f"risks@{name}").stdout == "The roof is wet.\n"
    diff = twice.lineage("diff", "risks").stdout
    assert "[-Risks -]{+Dangers +}in {{ notes }}" in diff and "The roof is [-wet-]{+very weak+}." in diff
    assert twice.json("diff", "memo", "1", "2")["causes"] == ["risks changed"]


def test_why_leads_to_the_source_with_the_exact_requests(twice, server):
    versions = twice.json("why", "memo")["versions"]
    assert [version["asset"] for version in versions] == ["memo", "risks", "notes"]
    assert versions[0]["trail"][0]["request"]["messages"] == server.requests[-1].body["messages"]
    text = twice.lineage("why", "memo@1").stdout
    assert "user: Risks in The roof leaks." in text and "read from notes.md" in text


def test_the_prov_package_reads_the_provenance(twice):
    twice.lineage("edit", "memo", "--file", twice.write("x", "Mine"))
    document = ProvDocument.deserialize(content=twice.lineage("why", "memo", "--format", "prov").stdout)
    assert len(list(document.get_records(ProvDerivation))) == 2
    assert "prov:Person" in document.get_provn()


def test_a_word_diff_loses_no_word_and_is_spaced_as_the_new_text():
    old, new = "a b,  c\n\nd é\n", "a c!\n\n\nd e"
    spans = word_diff(old, new)
    assert "".join("".join(text for kind, text in spans if kind != "added").split()) == "".join(old.split())
    assert "".join(text for kind, text in spans if kind != "removed") == new

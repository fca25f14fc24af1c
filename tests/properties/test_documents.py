"""Whatever the order of changes, the chunks and the tree are those of a build from nothing."""

import random

import pytest

from tests.support.documents import pdf, word
from tests.support.reports import define_report

SAVERS = {
    "a.md": lambda parts: "\n\n".join(parts),
    "b.pdf": lambda parts: pdf([*parts[:2], None, *parts[2:]]),
    "c.docx": word,
}


def built(work):
    calls = {
        step["request"]["hash"]
        for arguments in (["everything"], ["sections", "--row", "cost"])
        for step in work.json("why", *arguments)["versions"][0]["trail"]
        if "request" in step
    }
    return calls, {
        key: work.json("show", key)["value"] for key in ("docs", "claims", "sections", "everything")
    }


@pytest.mark.parametrize("seed", [1, 2])
def test_any_order_of_changes_ends_as_a_build_from_nothing(work, server, monkeypatch, seed):
    rng = random.Random(seed)

    def paragraph():
        return " ".join(
            f"{rng.choice(['cost', 'risk'])}:{rng.randrange(999)}" for _ in range(rng.choice([1, 4, 9, 30]))
        )

    documents = {name: [paragraph() for _ in range(6)] for name in SAVERS}
    define_report(work, server, {}, reduce_options="max_rows=6")
    for _ in range(5):
        for name, parts in documents.items():
            at = rng.randrange(len(parts))
            parts[at : at + rng.randrange(2)] = rng.choice(
                [[], [paragraph()], [paragraph(), rng.choice(parts)]]
            )
            work.write(f"sources/{name}", SAVERS[name](parts))
        work.lineage("run")
        chunks, words = work.json("show", "docs")["value"], " ".join(sum(documents.values(), [])).split()  # noqa: RUF017
        assert " ".join(chunk["text"] for chunk in chunks).split() == words
        assert sorted(work.text("everything").split()) == sorted(word.partition(":")[2] for word in words)
    step_by_step = built(work)
    monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///{work.root}/new.db")
    work.lineage("run", "--start-over")
    assert built(work) == step_by_step

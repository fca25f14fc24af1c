"""Whatever the order of changes, chunks are those of a build from nothing, and decisions stay with them."""

import itertools
import random

import pytest

from tests.support.documents import pdf, word
from tests.support.folders import Folder
from tests.support.reports import define_report
from tests.support.tickets import calls_of

SAVERS = {
    "a.md": lambda parts: "\n\n".join(parts),
    "b.pdf": lambda parts: pdf([*parts[:2], None, *parts[2:]]),
    "c.docx": word,
}


def built(work):
    """Without the ids, which come from the versions before."""
    tables = (work.json("show", key)["value"] for key in ("docs", "claims", "sections"))
    return [[row | {"id": None} for row in table] for table in tables], work.text("everything")


def test_any_order_of_changes_ends_as_a_build_from_nothing(work, server, monkeypatch):
    rng = random.Random(1)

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
        work.update()
        chunks, words = work.json("show", "docs")["value"], " ".join(sum(documents.values(), [])).split()  # noqa: RUF017
        assert " ".join(chunk["text"] for chunk in chunks).split() == words
        assert work.text("everything").split() == [word.partition(":")[2] for word in words]
    step_by_step = built(work)
    monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///{work.root}/new.db")
    work.lineage("run", "--start-over")
    assert built(work) == step_by_step


class Notes:
    """Files whose paragraphs are each one chunk, and are known by the claim that they end with."""

    def __init__(self, rng):
        self._rng, self._numbers = rng, itertools.count(1000)
        self.files = {self._path(): self._document() for _ in range(4)}

    def change(self):
        """Gives the claims of the paragraphs whose words it has changed."""
        rng, files, edited = self._rng, self.files, set()
        for parts in rng.sample(list(files.values()), rng.randrange(3)):
            words = rng.choice(parts)
            words[rng.choice([0, 0, 9])] = self._word()
            edited.add(words[-1])
        for _ in range(2):
            first, second = rng.sample(list(files), 2)
            match rng.choice(["move", "swap", "move and refill", "insert"]):
                case "move":
                    files[self._path()] = files.pop(first)
                case "swap":
                    files[first], files[second] = files[second], files[first]
                case "move and refill":
                    files[self._path()], files[first] = files[first], self._document()
                case "insert":
                    files[first].insert(rng.randrange(3), self._paragraph())
        return {claim.partition(":")[2] for claim in edited}

    def saved(self):
        """With bullets and wrapping that differ each time."""

        def item(words):
            at = self._rng.randrange(1, len(words))
            return f"{self._rng.choice('-*+')} {' '.join(words[:at])}\n  {' '.join(words[at:])}"

        return {path: "\n\n".join(map(item, parts)) for path, parts in self.files.items()}

    def _path(self):
        return f"{self._rng.choice('xyz')}{next(self._numbers)}.md"

    def _document(self):
        return [self._paragraph() for _ in range(3)]

    def _paragraph(self):
        return [*(self._word() for _ in range(20)), f"cost:{next(self._numbers)}"]

    def _word(self):
        return f"w{next(self._numbers)}"


@pytest.mark.quick
@pytest.mark.parametrize("seed", range(3))
def test_a_chunk_keeps_its_id_through_any_moves_and_edits_and_its_text_unless_it_is_edited(work, seed):
    notes, folder, before = Notes(random.Random(seed)), Folder(work), {}
    for _ in range(12):
        edited = notes.change()
        rows = folder.read(notes.saved(), chunk_size=200)
        now = {row["text"].rpartition(":")[2]: row for row in rows}
        assert len({row["id"] for row in rows}) == len(now) == sum(map(len, notes.files.values()))
        for claim, row in before.items():
            assert now[claim]["id"] == row["id"]
            assert (now[claim]["text"] != row["text"]) == (claim in edited)
        before = now


def test_corrections_and_acceptances_stay_with_their_chunks(work, server):
    rng = random.Random(1)
    notes, expected, edited_ever = Notes(rng), {}, set()
    define_report(work, server, notes.saved(), "review=True")
    work.update()
    ids = {row["claim"]: row["id"] for row in work.json("show", "claims")["value"]}
    corrected, accepted = list(ids)[::4], [claim for n, claim in enumerate(ids) if n % 4]
    for claim in corrected:
        work.edit("claims", f'{{"claim": "mended{claim}"}}', "--row", ids[claim])
        expected[claim] = "corrected"
    work.lineage("accept", "claims", *(part for claim in accepted for part in ("--row", ids[claim])))
    expected |= dict.fromkeys(accepted, "accepted")
    known = set(ids)
    for _ in range(4):
        edited = notes.change()
        edited_ever |= edited
        expected |= dict.fromkeys(edited.intersection(corrected), "conflict")
        for file in (work.root / "sources").iterdir():
            file.unlink()
        for path, text in notes.saved().items():
            work.write(f"sources/{path}", text)
        calls = calls_of(work, server, "run", "--select", "+claims")
        rows = {row["claim"].removeprefix("mended"): row for row in work.json("show", "claims")["value"]}
        assert calls == len((rows.keys() - known | edited) - set(corrected))
        assert {claim: (rows[claim]["id"], rows[claim]["status"]) for claim in ids} == {
            claim: (ids[claim], expected[claim]) for claim in ids
        }
        known = set(rows)
    assert edited_ever & set(corrected) and edited_ever & set(accepted)
    work.update()
    standing = {f"mended{claim}" for claim in corrected if expected[claim] == "corrected"}
    assert {claim for claim in work.text("everything").split() if "mended" in claim} == standing != set()

"""Where decisions are planted, how a person makes each, and what has become of it."""

import itertools
import json
from typing import NamedTuple

from benchmarks.peps.passages import Passage, Text, letters, sentences_in
from benchmarks.peps.pipeline import CHUNK_SIZE
from lineage_dagster.engine.instruction import Instruction

KINDS = ("correction", "acceptance", "strike", "addition")
SHARE_THAT_CHANGES = 0.4


class Plant(NamedTuple):
    kind: str
    sentence: str
    passage: Passage
    will_change: bool
    offset: int


def planned(histories, count, chance):
    """For each document, the decisions on its first version. Only one that is edited later gets any.

    They lie a chunk apart, because without `evidence=` two decisions on one chunk are not separate.
    """
    candidates = {True: [], False: []}
    for index, (first, *later) in enumerate(histories):
        if not later:
            continue
        text = Text(first.text)
        later_texts = [Text(revision.text) for revision in later]
        all_letters = letters(first.text)
        for sentence in sentences_in(first.text):
            if all_letters.count(letters(sentence)) == len(text.holding(sentence)) == 1:
                [passage] = text.holding(sentence)
                will_change = not all(version.has([passage]) for version in later_texts)
                plant = Plant("", sentence, passage, will_change, all_letters.index(letters(sentence)))
                candidates[will_change].append((index, plant))
    plants = [[] for _ in histories]
    kinds = itertools.cycle(KINDS)
    changing = round(count * SHARE_THAT_CHANGES)
    for will_change, wanted in ((True, changing), (False, count - changing)):
        shuffled = chance.sample(candidates[will_change], len(candidates[will_change]))
        apart = (
            (index, plant)
            for index, plant in shuffled
            if all(abs(plant.offset - other.offset) > CHUNK_SIZE for other in plants[index])
        )
        for index, plant in itertools.islice(apart, wanted):
            plants[index].append(plant._replace(kind=next(kinds)))
    return plants


class Decision:
    """It is made at once. Nobody settles a conflict, so a flag has to last."""

    def __init__(self, plant, pipeline, has_evidence):
        self.plant, self._has_evidence = plant, has_evidence
        self.seen = set()
        """Each pair of whether its passage was unchanged, and its state."""
        [chunk] = [chunk for chunk in pipeline.chunks if letters(plant.sentence) in letters(chunk["text"])]
        self._chunk = chunk["id"]
        row = next(filter(self._quotes_it, pipeline.rows), None)
        assert (row is None) == (plant.kind == "addition"), plant
        is_typed = plant.kind in ("correction", "addition")
        self._words = f"A person's words at {plant.offset}" if is_typed else row["fact"]
        pipeline.run(self._on_its_item(row) if has_evidence else self._on_its_list(row, pipeline.rows))
        assert self.state(pipeline.rows) == "stands", plant

    def state(self, rows):
        """`stands`, `flagged` or `lost`."""
        statuses = {row["status"] for row in rows if row["fact"] == self._words}
        if self.plant.kind == "strike" and not self._has_evidence:
            statuses = {row["status"] for row in self._list_in(rows)}
        if "conflict" in statuses:
            return "flagged"
        if self.plant.kind == "strike":
            return "lost" if any(map(self._quotes_it, rows)) else "stands"
        return "stands" if statuses & {"corrected", "accepted"} else "lost"

    def _quotes_it(self, row):
        return letters(row["quote"] or "") == letters(self.plant.sentence)

    def _list_in(self, rows):
        return [row for row in rows if row["id"].partition("/")[0] == self._chunk]

    def _on_its_item(self, row):
        match self.plant.kind:
            case "correction":
                return Instruction(row=row["id"], edit=json.dumps({"fact": self._words}))
            case "acceptance":
                return Instruction(row=row["id"], accept=True)
            case "strike":
                return Instruction(row=row["id"], strike=True)
        return Instruction(
            row=self._chunk, edit=json.dumps({"fact": self._words, "quote": self.plant.sentence})
        )

    def _on_its_list(self, row, rows):
        items = self._list_in(rows)
        if self.plant.kind == "correction":
            return self._on_its_item(row)
        if self.plant.kind == "acceptance":
            return Instruction(rows=[item["id"] for item in items], accept=True)
        facts = [{"fact": item["fact"], "quote": item["quote"]} for item in items if item is not row]
        if self.plant.kind == "addition":
            facts.append({"fact": self._words, "quote": self.plant.sentence})
        return Instruction(row=self._chunk, edit=json.dumps({"facts": facts}))

"""Where a prompt names the rows that a text cites, and about which of them it says something else now."""

import bisect
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from lineage_dagster.engine.citations.cited_rows import CitedRows
from lineage_dagster.spec.citations import Bracket, as_one_text, blanked, brackets_in
from lineage_dagster.spec.values.value import Value
from lineage_dagster.spec.values.words import sentences

_TOKEN = re.compile(r"[^\s,;|\"'()\[\]]*[^\s,;|\"'()\[\].:]")


class Mentions:
    def __init__(self, cited: CitedRows, draft: Value) -> None:
        self._cited = cited
        brackets = brackets_in(as_one_text(draft.plain()))
        self._of_the_draft = {row for bracket in brackets for row in bracket.ids(cited.__contains__)}

    def without_ids(self, prompt: str) -> str:
        return blanked(prompt, (mention[:2] for mention in self._in(prompt)))

    def absent_from(self, prompt: str) -> dict[str, tuple[str, str]]:
        """The draft's rows of which there is no telling what the prompt says, as with a bare number."""
        named = {row for mention in self._in(prompt) for row in mention.ids(self.is_id)}
        return dict.fromkeys(self._of_the_draft - named, ("", ""))

    def touched(self, old: str, new: str) -> dict[str, tuple[str, str]]:
        """By row, the changed sentences before and after. In doubt, one counts for the rows on both sides."""
        before, after = list(self._said(old)), list(self._said(new))
        times = [Counter(sentence for sentence, _ in side) for side in (before, after)]
        owned: list[defaultdict[str, Counter[str]]] = [defaultdict(Counter), defaultdict(Counter)]
        for side, by_row in zip((before, after), owned, strict=True):
            for sentence, rows in side:
                # A sentence that occurs twice may have passed from one row to another.
                if not times[0][sentence] == times[1][sentence] == 1:
                    for row in rows:
                        by_row[row][sentence] += 1
        was, now = owned
        return {
            row: (" ".join(was[row] - now[row]), " ".join(now[row] - was[row]))
            for row in self._of_the_draft
            if was[row] != now[row]
        }

    def by_row(self, prompt: str) -> dict[str, str]:
        """All that the prompt may be saying of each row."""
        said = defaultdict(list)
        for sentence, rows in self._said(prompt):
            for row in rows:
                said[row].append(sentence)
        return {row: "\n".join(sentences) for row, sentences in said.items()}

    def is_id(self, row: str) -> bool:
        return row in self._cited or row in self._of_the_draft

    def _in(self, prompt: str) -> list[Bracket]:
        bracketed = [
            bracket for bracket in brackets_in(prompt) if any(map(self.is_id, bracket.ids(self.is_id)))
        ]
        tokens = _TOKEN.finditer(blanked(prompt, (bracket[:2] for bracket in bracketed)))
        bare = (token for token in tokens if self.is_id(token[0]) and not token[0].isdigit())
        return sorted([*bracketed, *(Bracket(*token.span(), token[0]) for token in bare)])

    def _said(self, prompt: str) -> Iterator[tuple[str, list[str]]]:
        """Each sentence, with the rows that it may be about."""
        mentions = self._in(prompt)
        starts = [mention.start for mention in mentions]
        prose = blanked(prompt, (mention[:2] for mention in mentions))
        for start, end in sentences(prose):
            first, last = bisect.bisect_left(starts, start), bisect.bisect_left(starts, end)
            previous = mentions[max(first - 1, 0) : first]
            leading = [mention for mention in previous if not prose[mention.end : start].strip(" :,|")]
            owners = [*leading, *mentions[first:last]]
            if first == last:
                near = [*previous, *mentions[last : last + 1]]
                on_its_line = [m for m in near if "\n" not in prose[min(m.end, end) : max(m.start, start)]]
                owners = on_its_line or near
            words = " ".join(prose[start:end].split())
            yield words, [row for mention in owners for row in mention.ids(self.is_id)]

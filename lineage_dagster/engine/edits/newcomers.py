"""The rows that may be new to what they ask, found by their questions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.unchanged_rows import unchanged_rows
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.steps.map.own_cells import MOST_COMPARED
from lineage_dagster.spec.hashing import canonical_json
from lineage_dagster.spec.request import Request
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Basis, Correction


class Newcomers:
    def __init__(self, view: StepView, resolver: Resolver, head: PastVersion, are_all: bool) -> None:
        """With `are_all` every row is one, as a decision on an earlier version may be of any row."""
        self._view, self._head, self._are_all = view, head, are_all
        rows = view.rows
        if are_all:
            self.rows = rows.asked()
        else:
            changed = list(filter(rows.is_asked, unchanged_rows(view, resolver).others(rows.ids())))
            head.expect(changed)
            self.rows = [row for row in changed if rows.request(row).digest != head.request(row)]
        self._by_words: dict[str | None, Mapping[str, list[str]]] = {}
        """By the inputs that were kept across, and then by the last message of the request."""
        self._by_question: dict[tuple[str | None, str], Mapping[str | None, list[str]]] = {}
        """Each of those lists, known by its first row, divided by the whole question."""

    def asking(self, acts: Sequence[Correction]) -> list[str]:
        """Those that ask what any of the acts behind one correction answered."""
        if not any(map(self._rows_with_its_words, acts)):
            return []
        made_on = {self._view.questions.of(act.basis): act for act in acts}
        # Where the head had the edit in its place, a row that asked the same even then is another row.
        was_in_place = not self._are_all or self._asked_in_the_head(acts[0].row) in made_on
        return [
            row
            for question, act in made_on.items()
            for row in self._rows_that_ask(question, act)
            if not (was_in_place and self._asked_in_the_head(row) == question)
        ]

    def _rows_that_ask(self, question: str | None, made: Correction) -> list[str]:
        if not (rows := self._rows_with_its_words(made)):
            return []
        if (group := (made.record.inputs.get("kept"), rows[0])) not in self._by_question:
            self._by_question[group] = by_question = defaultdict(list)
            for row in rows:
                request = self._request_of(row, made)
                by_question[self._view.questions.of(Basis(request.digest), request.values)].append(row)
        askers = self._by_question[group].get(question, [])
        return askers if len(askers) <= MOST_COMPARED else []

    def _rows_with_its_words(self, made: Correction) -> list[str]:
        """This rules out most rows at far less cost than their whole questions."""
        past = self._view.past
        if (kept := made.record.inputs.get("kept")) not in self._by_words:
            self._by_words[kept] = by_words = defaultdict(list)
            for row in self.rows:
                by_words[_last_words(self._request_of(row, made).values[0])].append(row)
        digest = made.basis.digest
        then = past.find_value(digest) or next(
            (held for held in past.new_bases if held.digest == digest), None
        )
        return self._by_words[kept].get(_last_words(then), []) if then else []

    def _request_of(self, row: str, made: Correction) -> Request:
        rows = self._view.rows
        return next(rows.earlier_requests(row, made), None) or rows.request(row)

    def _asked_in_the_head(self, row: str) -> str | None:
        return self._view.questions.of(Basis(self._head.request(row)))


def _last_words(request: Value) -> str:
    return canonical_json(request.plain().get("messages", [])[-1:])

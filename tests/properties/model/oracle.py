"""What should stand in each row, by the manual alone. Nothing here comes from the product."""

from collections import defaultdict
from dataclasses import replace

from tests.properties.model.terms import (
    UNREVIEWED,
    Call,
    Correction,
    Decisions,
    Mark,
    Question,
    Request,
    Result,
)


class Oracle:
    def __init__(self, definitions, sources):
        self.definitions = definitions
        self.sources = sources
        self.sources_read = sources
        """As a run last read them."""
        self.decisions = defaultdict(Decisions)
        self.answers = defaultdict(list)
        """By request, in the order in which they were bought."""
        self.maybe_lost = set()
        """The calls that the manual lets a kill, a pruning or an export lose."""
        self.asked_with = {}
        """By ticket, the request that it rests on in the published table."""
        self.unpublished_styles = []
        """Those with which a killed run has bought answers."""

        self.published = {}
        self.published_under = definitions
        self.decided_since = set()
        """The tickets with a decision that is not published yet."""
        self.bought_since = set()
        """Those with an answer that a killed run has bought."""

    # Which result stands

    def table(self, sources=None):
        sources = sources or self.sources
        return {row: self.result(row, sources) for row in sources.tickets}

    def result(self, row, sources):
        ticket, decided = sources.tickets[row], self.decisions[row]
        question = Question(self.definitions.prompt, ticket.body)
        if self.definitions.features.where and not ticket.is_open:
            return Result("left out", question)
        if correction := decided.correction:
            if question in correction.questions and self.passes(correction.answer):
                return self._corrected(row, question)
            marks = (Mark("conflict", correction.person),) * len(correction.answer)
            return Result("conflict", question, correction.answer, marks, correction.person, correction)
        if (accepted := self._accepted_for(row, question)) and self.passes(accepted.answer):
            return accepted
        answer, source = decided.kept.get((self.definitions.model, question)), None
        if not self.passes(answer):
            if not (source := self._stored(row, question, sources)):
                return Result("missing", question)
            answer = source.answer
        if (accepted := self.last_accepted(row, question)) and accepted.answer == answer:
            return replace(accepted, question=question, source=source)  # it came out the same
        return Result("answered", question, answer, (UNREVIEWED,) * len(answer), source=source)

    def _corrected(self, row, question):
        """Under `explode`, an unchanged item is accepted only if a person saw it on this question."""
        correction, accepted = self.decisions[row].correction, self.decisions[row].acceptances.get(question)
        marks = []
        for label, author in zip(correction.answer, correction.authors, strict=True):
            if author:
                marks.append(Mark("corrected", author))
            elif accepted and label in accepted.answer:
                marks.append(Mark("accepted", accepted.person))
            else:
                marks.append(UNREVIEWED)
        return Result("corrected", question, correction.answer, tuple(marks), correction.person, correction)

    def _accepted_for(self, row, question):
        accepted, published = self.last_accepted(row, question), self.published.get(row)
        if accepted is None or accepted.question == question:
            return accepted
        is_shown = published and (published.kind, published.question) == ("accepted", question)
        came_out_the_same = is_shown and published.answer == accepted.answer
        return replace(accepted, question=question) if came_out_the_same else None

    def last_accepted(self, row, question=None):
        """The acceptance on that question, or else the newest."""
        acceptances = self.decisions[row].acceptances
        return acceptances.get(question) or next(reversed(acceptances.values()), None)

    def passes(self, answer):
        banned = self.definitions.banned
        return answer is not None and not (banned and any(label.endswith(banned) for label in answer))

    def _stored(self, row, question, sources):
        had = self._style_had(row, question)
        for style in [*self.unpublished_styles, self._style_in(sources)] if had is None else [had]:
            request = Request(self.definitions.model, question, style)
            for answer in filter(self.passes, self.answers[request]):
                return Call(request, answer)
        return None

    def _style_had(self, row, question):
        """Under `keep_across`, a row keeps the style that it had, unless it is new, changed or failed."""
        had = self.asked_with.get(row)
        if had and had.question == question:
            is_reviewed = self.published[row].kind != "answered"
            return had.style if is_reviewed or had.model == self.definitions.model else None
        return None

    def _style_in(self, sources):
        return sources.style if self.definitions.features.keep_across else ""

    def rows_that_are(self, *kinds, sources=None):
        return {row for row, result in self.table(sources).items() if result.kind in kinds}

    @property
    def page_takes_decisions(self):
        """A table whose columns have been renamed can only be read, until it has run."""
        return self.definitions.prefix == self.published_under.prefix

    def on_screen(self):
        """The published table, with the decisions since, and with conflicts as a run would find them."""
        shown = dict(self.published)
        for row, result in self.table(self.sources_read).items():
            if row not in shown or result.kind == "left out":
                continue
            if row in self.decided_since or "conflict" in (result.kind, shown[row].kind):
                shown[row] = result
        return shown

    def reviewed(self):
        """By ticket, the result that a person decided on, and whether it is current."""
        table, reviewed = self.table(), {}
        for row, decided in self.decisions.items():
            if row in table and table[row].kind in ("accepted", "corrected"):
                reviewed[row] = table[row], True
            elif decided.correction:
                reviewed[row] = self._corrected(row, decided.correction.questions[-1]), False
            elif decided.acceptances:
                reviewed[row] = self.last_accepted(row), False
        return reviewed

    def bodies_seen(self, row, result):
        """An accepted answer may have been seen with another body, and kept or come out the same since."""
        acceptances = self.decisions[row].acceptances.values() if result.kind == "accepted" else ()
        return {seen.question.body for seen in (result, *acceptances) if seen.answer == result.answer}

    # Calls

    def bought(self, calls, rerolled=None):
        """No call is made for a row that has a result, unless a person asked for it."""
        rows = {ticket.body: row for row, ticket in self.sources_read.tickets.items()}
        asked = [rows[call.request.question.body] for call in calls]
        assert len(asked) == len(set(asked)), f"a row was asked twice: {calls}"
        for row, call in zip(asked, calls, strict=True):
            had = None if row == rerolled else self._style_had(row, call.request.question)
            assert call.request.style == (had or self._style_in(self.sources_read)), call
            if row == rerolled:
                self._rerolled(row, call)
                continue
            self.lose_answers_of(row, self.sources_read)
            result = self.result(row, self.sources_read)
            assert result.kind == "missing", f"{call} was bought, although {result} stands"
            if call.answer is not None:
                self.answers[call.request].append(call.answer)
                self.unpublished_styles.append(call.request.style)
                self.bought_since.add(row)
        return set(asked)

    def lose_answers_of(self, row, sources):
        """The product has shown that it has no answer for this row. Give up those that it may have lost."""
        if (
            self.result(row, sources).is_kept
            and self._asks_now(row, sources) in self.decisions[row].keeps_maybe_lost
        ):
            del self.decisions[row].kept[self._asks_now(row, sources)]
        while (call := self.result(row, sources).source) in self.maybe_lost:
            self.maybe_lost.remove(call)
            self.answers[call.request].remove(call.answer)

    def may_lose_unused_answers(self):
        calls = {Call(request, answer) for request, answers in self.answers.items() for answer in answers}
        self.maybe_lost |= calls - {result.source for result in self.published.values()}

    def may_lose_unused_keeps(self):
        for row, decided in self.decisions.items():
            result = self.published.get(row)
            in_use = {(self.published_under.model, result.question)} if result and result.is_kept else set()
            decided.keeps_maybe_lost = decided.kept.keys() - in_use

    # Runs

    def read_sources(self):
        self.sources_read = self.sources

    def publish(self):
        table, asked_with = self.table(self.sources_read), {}
        for row, result in table.items():
            if result.source:
                asked_with[row] = result.source.request
            elif result.answer is not None:
                style = self._style_had(row, result.question) or self._style_in(self.sources_read)
                asked_with[row] = Request(self.definitions.model, result.question, style)
        self.published, self.published_under, self.asked_with = table, self.definitions, asked_with
        self.decided_since, self.bought_since, self.unpublished_styles = set(), set(), []
        self.maybe_lost -= {result.source for result in table.values()}

    def look_away_from(self, rows, calls):
        """These rows have been published with other inputs, for which these calls were made."""
        for call in calls:
            if call.answer is not None:
                self.answers[call.request].append(call.answer)
        self.published = {row: result for row, result in self.published.items() if row not in rows}
        self.asked_with = {row: request for row, request in self.asked_with.items() if row not in rows}

    # Decisions

    def correct(self, row, seen, position, label, person, is_in_file=False):
        """One label of the result that the person saw. They have not said that its siblings are right.

        A second correction is a way out of a conflict, so it is about today's question, except in the file.
        """
        question = self._asks_now(row)[1] if seen.correction and not is_in_file else seen.question
        answer = list(seen.answer or [""])
        authors = list(seen.correction.authors) if seen.correction else [None] * len(answer)
        answer[position], authors[position] = label, person
        self._decide(row, correction=Correction(tuple(answer), tuple(authors), person, (question,)))

    def accept(self, row, seen, person):
        """A row in conflict is skipped. A corrected one stays so, but its other items can be accepted."""
        if self.result(row, self.sources_read).kind == "conflict":
            return
        if not seen.correction or self.definitions.features.explode:
            marks = (Mark("accepted", person),) * len(seen.answer)
            self._hold_as_accepted(row, Result("accepted", seen.question, seen.answer, marks, person))
            self._decide(row)

    def drop(self, row):
        """After a correction the model answers again, so a keep under it ends too."""
        if self.decisions[row].correction:
            self.decisions[row].kept.pop(self._asks_now(row), None)
        self._decide(row, correction=None, acceptances={})

    def keep_correction(self, row):
        correction, (_, question) = self.decisions[row].correction, self._asks_now(row)
        self._decide(row, correction=replace(correction, questions=(*correction.questions, question)))

    def keep(self):
        """Each published answer stands under whatever has changed, and so does what people said of it."""
        for row, now in self.table(self.sources_read).items():
            before, decided = self.published.get(row), self.decisions[row]
            if now.kind == "left out" or not before or before.answer is None:
                continue
            has_changed = (self.published_under.model, before.question) != self._asks_now(row)
            if decided.correction:
                if now.question not in decided.correction.questions:
                    self.keep_correction(row)
            elif has_changed and not before.correction:
                decided.kept[self._asks_now(row)] = before.answer
                self._decide(row)
            accepted = decided.acceptances.get(before.question)
            is_accepted = accepted and (accepted.answer == before.answer or "accepted" in dict(before.marks))
            if now.question != before.question and is_accepted:
                self._hold_as_accepted(row, replace(accepted, question=now.question))

    def rows_to_roll_back(self, table):
        """Each row of an earlier table, but for those that had failed or whose input has changed since."""
        return [
            row
            for row, now in self.table(self.sources_read).items()
            if now.kind != "left out"
            and row in table
            and table[row].answer is not None
            and table[row].question.body == now.question.body
        ]

    def roll_back(self, table, model):
        for row in self.rows_to_roll_back(table):
            then, decided = table[row], self.decisions[row]
            if then.correction:
                self._restore(row, then)
                continue
            accepted = self.last_accepted(row, self._asks_now(row)[1])
            if decided.correction or (accepted and accepted.answer != then.answer):
                self._decide(row, correction=None, acceptances={})
            kept = dict.fromkeys([(model, then.question), self._asks_now(row)], then.answer)
            self._decide(row, kept=decided.kept | kept)
            if self.definitions.features.keep_across and then.question != self._asks_now(row)[1]:
                # Back on that question it is a changed row, which may be asked with today's style.
                self.decisions[row].keeps_maybe_lost.add((model, then.question))

    def _restore(self, row, then):
        """A correction stands again until its question changes. One that was in conflict is not settled."""
        correction = self.decisions[row].correction
        questions = correction.questions if correction and correction.answer == then.answer else ()
        if then.kind == "conflict":
            questions += then.correction.questions[-1:]
        else:
            questions += (then.question, self._asks_now(row)[1])
        self._decide(row, correction=replace(then.correction, questions=questions))

    def _rerolled(self, row, call):
        self.answers[call.request] = [call.answer]
        self.asked_with[row] = call.request
        self.decisions[row].kept.pop(self._asks_now(row), None)
        self._decide(row, correction=None, acceptances={})

    def _asks_now(self, row, sources=None):
        ticket = (sources or self.sources_read).tickets[row]
        return self.definitions.model, Question(self.definitions.prompt, ticket.body)

    def _hold_as_accepted(self, row, result):
        acceptances = self.decisions[row].acceptances
        acceptances.pop(result.question, None)  # the newest comes last
        acceptances[result.question] = result

    def _decide(self, row, **changes):
        self.decisions[row] = replace(self.decisions[row], **changes)
        self.decided_since.add(row)

"""One revision: what the model is asked, and what its reply must meet."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.resolve.revising.change import Change, Draft
from lineage_dagster.engine.resolve.revising.checks import Checks
from lineage_dagster.engine.resolve.revising.cited_sentences import CitedChecks
from lineage_dagster.engine.resolve.revising.mentions import Mentions
from lineage_dagster.engine.resolve.revising.spans import carried
from lineage_dagster.engine.steps.rows import Rows
from lineage_dagster.spec import frozen_texts as texts
from lineage_dagster.spec.citations import sentences_of
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.request import Message, message
from lineage_dagster.spec.values.value import Value
from lineage_dagster.spec.values.words import distance, hunks
from lineage_dagster.store.answers import StoredAnswer

_INTRODUCTION = re.compile(
    r"(?:Sure|Certainly|Of course|Here|I apologi[sz]e|I'm sorry|The (?:revised|updated))[^\n]*:\s*\n"
)

_OUR_WORDS = (
    "The source has changed:",
    "This was added:",
    "This was removed, and is no longer true:",
    "This has changed:",
    "It now reads:",
    '" is now "',
    "Send your last reply again",
    "That reply was not accepted:",
)


class Revision:
    def __init__(self, draft: Draft, change: Change, rows: Rows, row: str) -> None:
        self.draft, self.change = draft, change
        self._rows, self._row = rows, row
        self._text = to_text(draft.value)

    @cached_property
    def _checks(self) -> Checks | CitedChecks:
        change, draft = self.change, self.draft.value
        if (cited := self._rows.cited) and (citable := self._rows.citable(self._row)):
            return CitedChecks(change, self.draft, Mentions(cited, draft), citable)
        return Checks(change.old, change.new, draft, self._rows.schema, change.inputs)

    @property
    def messages(self) -> list[Message]:
        """The request's messages. The text is the model's own turn, which it copies most faithfully."""
        asking = self.change.asking.format(changes=self.change.in_words)
        if self._rows.cited:
            asking += texts.REVISE_CITATIONS
        return [*self.change.opening, message("assistant", self._text.rstrip("\n")), message("user", asking)]

    def checked(self, answered: StoredAnswer, accept: Callable[[StoredAnswer], Value]) -> Value:
        """The revised value, if it passes the checks. Raises `Rejected`."""
        reply = answered.reply
        if self.draft.value.kind == "text":
            reply = replace(reply, text=self._tidied(reply.answer(is_json=False)))
        value = accept(answered._replace(reply=reply))
        text = to_text(value)
        problems = [texts.LOST_WORDS.format(words=words) for words in self._lost_without_cause(text)]
        problems += (texts.PUT_BACK.format(words=words) for words in self._put_back(text))
        problems += self._checks.problems(value)
        if self._echoes_the_request(text) or (not problems and self._starts_again(text)):
            problems.append(texts.REWRITTEN)
        if problems:
            raise Rejected("; ".join(problems[:5]))
        return value

    def lost(self, text: str) -> list[tuple[str, str]]:
        """People's words that are no longer there as they wrote them, each with its writer."""
        flat = " ".join(text.split())
        written = (
            (span.writer, " ".join(self._text[span.start : span.end].split()), span)
            for span in self.draft.spans
        )
        return [
            (writer, words)
            for writer, words, span in written
            if re.search(r"\w", words)
            and not (words in flat and (" " in words or carried([span], self._text, text)))
        ]

    def _lost_without_cause(self, text: str) -> Iterator[str]:
        """People's sentences that were altered, each judged by itself."""
        flat = " ".join(text.split())
        for _, words in self.lost(text):
            sentences = (sentence.within(words) for sentence in sentences_of(words))
            altered = [sentence for sentence in sentences if sentence not in flat] or [words]
            yield from (sentence for sentence in altered if not self._checks.is_about(sentence, text))

    def _echoes_the_request(self, text: str) -> bool:
        return any(
            words in text and words not in self._text and words not in self.change.new for words in _OUR_WORDS
        )

    def _starts_again(self, text: str) -> bool:
        return distance(self._text, text) > distance("", self._text) + 2 * distance("", self.change.in_words)

    def _put_back(self, text: str) -> Iterator[str]:
        """Words that come for no reason, just where a person deleted some."""
        cuts = [span.start for span in self.draft.spans if span.start == span.end]
        if not cuts:
            return
        for start, end, words in hunks(self._text, text):
            is_at_a_cut = any(not self._text[min(start, cut) : max(end, cut)].strip(" \n.,") for cut in cuts)
            only_adds_words = not self._text[start:end].strip() and any(map(str.isalpha, words))
            if only_adds_words and is_at_a_cut and not self._checks.calls_for(words):
                yield " ".join(words.split())

    def _tidied(self, said: str) -> str:
        introduction = None if _INTRODUCTION.match(self._text) else _INTRODUCTION.match(said)
        body = said[introduction.end() if introduction else 0 :].strip()
        if body[:1] == body[-1:] == '"' and not self._text.lstrip().startswith('"'):
            body = body[1:-1]
        return (
            body
            and self._text[: len(self._text) - len(self._text.lstrip())]
            + body
            + self._text[len(self._text.rstrip()) :]
        )

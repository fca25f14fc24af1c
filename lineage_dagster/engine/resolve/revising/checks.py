"""What a revised text must meet, given the text before it and the change of its prompt."""

from functools import cached_property

from lineage_dagster.engine.resolve.revising.differences import Differences
from lineage_dagster.engine.resolve.revising.omissions import Omissions
from lineage_dagster.engine.resolve.revising.stale_words import StaleWords
from lineage_dagster.engine.resolve.revising.wording import Wording
from lineage_dagster.spec import frozen_texts as texts
from lineage_dagster.spec.values.value import Value


class Checks:
    def __init__(
        self, old_prompt: str, new_prompt: str, draft: Value, schema: object = None, inputs: str | None = None
    ) -> None:
        self._differences = Differences(old_prompt, new_prompt)
        self._schema = schema
        wording = Wording.of_value(draft, schema)
        self._stale_words = StaleWords(self._differences, wording, inputs)
        self._omissions = Omissions(self._differences, wording, self._stale_words.find(wording))

    def problems(self, revised: Value) -> list[str]:
        """The faults of a revision, in the words that the model is told."""
        return [*self.omissions(revised), *self.stale_words(revised)]

    def omissions(self, revised: Value) -> list[str]:
        # What was left out is not quoted, or the model would put back a claim that it was right to change.
        return (
            [texts.LEFT_OUT] if self._omissions.in_revision(Wording.of_value(revised, self._schema)) else []
        )

    def stale_words(self, revised: Value) -> list[str]:
        found = self._stale_words.find(Wording.of_value(revised, self._schema))
        said = (
            (texts.WORKED_OUT if stale.cause == "worked out" else texts.STILL_SAYS).format(fact=stale.said)
            for stale in found
        )
        return list(dict.fromkeys(said))

    @cached_property
    def outdated(self) -> set[str]:
        """The figures that have left the prompt, and the names that others have replaced in it."""
        gone = (
            word.key
            for difference in self._differences
            for word in difference.old
            if (word.said[0].isdigit() and len(word.said) > 1) or (word.is_name and difference.is_swap)
        )
        return set(gone) - self._differences.new.keys

    def calls_for(self, words: str) -> bool:
        """Whether words that a revision adds have anything of what the change added."""
        added = Wording.of_text(words).words
        keys = {word.key for word in added if word.has_substance} or {word.key for word in added}
        return not keys or any(
            word.key in keys for difference in self._differences for word in difference.new
        )

    def is_about(self, words: str, revised: str) -> bool:
        """Whether the change accounts for what became of a person's words.

        Words that are stale may go. Those that only share a word with the change may be reworded.
        A figure of the person's own is for them to judge.
        """
        wording = Wording.of_text(words)
        if any(stale.cause != "worked out" for stale in self._stale_words.find(wording)):
            return True
        own = {word.key for word in wording.words if word.has_substance}
        others = own - self._changed
        return others != own and 2 * len(others - Wording.of_text(revised).keys) <= len(others)

    @cached_property
    def _changed(self) -> set[str]:
        """The words that left the prompt, and those beside a few that came, as "sound" is beside "not"."""
        keys = set[str]()
        for difference in self._differences:
            keys.update(word.key for word in difference.old)
            if difference.is_small_insertion:
                keys.update(word.key for word in difference.beside)
        return keys

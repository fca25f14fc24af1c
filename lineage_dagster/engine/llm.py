"""The handle through which a Python step calls its model."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, overload

import pydantic

from lineage_dagster.engine.ladder import Question
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.work import Made, Work
from lineage_dagster.errors import DataError, UsageError
from lineage_dagster.spec.contract import Contract, Validator
from lineage_dagster.spec.rendering import MAX_PROMPT_CHARACTERS, TOO_LONG
from lineage_dagster.spec.request import Frame, Request, canonical_messages, text_of
from lineage_dagster.spec.spend import Spend
from lineage_dagster.spec.steps import ModelStep
from lineage_dagster.spec.values import Value
from lineage_dagster.store.records import Entry

M = TypeVar("M", bound=pydantic.BaseModel)
Prompt = str | Sequence[Mapping[str, Any]]

# A reroll moves all of a function's samples up by this much. It is part of their keys.
_SAMPLES_PER_REROLL = 1_000_000


class LLM:
    """Given to a `function_asset` as `llm`. It may be used from several threads."""

    def __init__(self, session: Session, work: Work[ModelStep], reroll: int) -> None:
        self._session, self._work, self._reroll = session, work, reroll
        self._entries: list[Entry] = []
        self._worth = Spend()
        self._lock = threading.Lock()

    @overload
    def ask(self, prompt: Prompt, *, schema: None = None, **options: Any) -> str: ...
    @overload
    def ask(self, prompt: Prompt, *, schema: type[M], **options: Any) -> M: ...
    @overload
    def ask(self, prompt: Prompt, *, schema: Mapping[str, Any], **options: Any) -> Any: ...
    def ask(  # type: ignore[misc]
        self,
        prompt: Prompt,
        *,
        schema: Any = None,
        validators: Sequence[Validator] = (),
        sample: int = 0,
        allow_truncated: bool = False,
    ) -> Any:
        """Ask the model, or take the stored answer if this very request was made before.

        Args:
            prompt: Plain text, or Chat Completions messages. It is not a template.
            schema: A Pydantic model or a JSON Schema that the reply must fit.
            validators: Functions that take the value and raise `ValueError` to reject it.
            sample: Different numbers give separate answers to the same request.
            allow_truncated: Accept a reply that was cut off at the token limit.

        Returns:
            Text, an instance of the Pydantic model, or JSON data.

        Raises:
            LineageError: No reply was acceptable.
        """
        if not isinstance(sample, int) or not 0 <= sample < _SAMPLES_PER_REROLL:
            raise UsageError(f"sample= takes a whole number from 0 to {_SAMPLES_PER_REROLL - 1:,}.")
        step, contract = self._work.step, Contract(schema, validators, allow_truncated)
        messages = canonical_messages(prompt)
        if sum(len(text_of(one)) for one in messages) > MAX_PROMPT_CHARACTERS:
            raise DataError(TOO_LONG)
        request = Request(Frame(step.model, contract.schema), messages)
        sample = int(sample) + self._reroll * _SAMPLES_PER_REROLL
        ladder = self._session.ask(
            Question(request, contract.accept, step.recovery, sample), self._work.meter
        )
        with self._lock:
            self._entries += ladder.entries
            self._worth += ladder.worth
            self._work.meter.saved += ladder.saved
        if ladder.value is None:
            raise ladder.failure
        return contract.native(ladder.value)

    def _made(self, value: Value) -> Made:
        return Made(value, entries=self._entries, worth=self._worth)

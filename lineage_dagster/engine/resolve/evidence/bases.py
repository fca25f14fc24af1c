"""What a decision on a fact rests on: the step's prompt and the fact's passages, stored as a request."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.past import Past
from lineage_dagster.engine.resolve.evidence.source import Passages
from lineage_dagster.spec.hashing import digest, short
from lineage_dagster.spec.model import Model
from lineage_dagster.spec.request import Request, RequestSettings, message, text_of
from lineage_dagster.spec.steps.base import CHECKS
from lineage_dagster.spec.steps.map import ROW, MapStep
from lineage_dagster.store.requests import StoredRequest, stored_request

_QUOTED, _UNQUOTED = "It quotes ", "It is about "
_REWRITTEN = " (rewritten as "


class Ground(NamedTuple):
    """The part of a source that a fact rests on."""

    document: str
    passages: Passages
    """There are none once they have gone."""
    is_quoted: bool
    newcomer: Passages = ()


class Bases:
    def __init__(self, step_run: StepRun[MapStep], past: Past) -> None:
        self._step_run, self._step, self._past = step_run, step_run.step, past
        self._read: dict[str | None, tuple[str, Ground] | None] = {}

    @cached_property
    def asked(self) -> Request:
        """All that has every passage asked about anew when it changes."""
        schema = message("user", short(digest("schema", self._step.contract.schema)))
        return Request(self._settings, [message("system", self._prompt), schema])

    @cached_property
    def contract(self) -> str:
        step = self._step
        checks = {name: part for name, part in step.extra_parts.items() if name.startswith(CHECKS)}
        return short(digest("contract", [step.part_digests.get("validators"), checks]))

    def of(self, ground: Ground, earlier_schema: Any = None) -> Request:
        """It is never sent."""
        about = (_QUOTED if ground.is_quoted else _UNQUOTED) + ground.document
        return Request(
            RequestSettings(self._model, dict(earlier_schema)) if earlier_schema else self._settings,
            [
                message("system", self._prompt),
                message("user", about),
                *(message("user", passage) for passage in ground.passages),
                *(message("assistant", passage) for passage in ground.newcomer),
            ],
        )

    def ground_in(self, basis: str | None) -> Ground | None:
        """None for the basis of a decision that was made before the step had evidence."""
        read = self._parsed(basis)
        return read[1] if read else None

    def has_todays_prompt(self, basis: str | None) -> bool:
        read = self._parsed(basis)
        return bool(read and read[0] == self._prompt)

    def _parsed(self, basis: str | None) -> tuple[str, Ground] | None:
        if self._read.get(basis) is None:
            request = stored_request(self._past, basis, self._past.new_bases)
            said = [(part["role"], text_of(part)) for part in request.messages] if request else []
            if len(said) < 2 or said[0][0] != "system" or not said[1][1].startswith((_QUOTED, _UNQUOTED)):
                return None
            (_, prompt), (_, about), *passages = said
            is_quoted = about.startswith(_QUOTED)
            ground = Ground(
                about.removeprefix(_QUOTED if is_quoted else _UNQUOTED),
                tuple(text for role, text in passages if role == "user"),
                is_quoted,
                tuple(text for role, text in passages if role == "assistant"),
            )
            self._read[basis] = prompt, ground
        return self._read[basis]

    @cached_property
    def _settings(self) -> RequestSettings:
        return RequestSettings(self._model, dict(self._step.layout.schema or {}))

    @property
    def _model(self) -> Model:
        """An answer that ended by itself stands under any `max_tokens`."""
        return replace(self._step.model, max_tokens=None)

    @cached_property
    def _prompt(self) -> str:
        """The templates, and the inputs that they print beside the row."""
        templates = [part.plain() for template in self._step.templates for part in template.parts.values()]
        inputs = [
            f"{link.name}: {short(str(link.value))}"
            for link in self._step_run.links
            if link.name not in (ROW, *self._step.keep_across)
        ]
        return "\n".join([*templates, *inputs])


def successor_of(origin: str, content: str) -> str:
    """The origin of a row that may only have taken the place of the one with this origin."""
    return f"{root_of(origin)}{_REWRITTEN}{content})"


def root_of(origin: str) -> str:
    return origin.partition(_REWRITTEN)[0]


def succeeds(successor: str, origin: str) -> bool:
    return successor not in (origin, root_of(successor)) and root_of(successor) == root_of(origin)


def origin_in(basis: StoredRequest) -> str | None:
    """None for the basis of a step that has no evidence."""
    about = "".join(map(text_of, basis.messages[1:2]))
    for start in (_QUOTED, _UNQUOTED):
        if about.startswith(start):
            return about.removeprefix(start)
    return None


def without_newcomer(basis: StoredRequest) -> tuple[StoredRequest, str]:
    """The rest of a basis, and the words of its newcomer."""
    rest = [part for part in basis.messages if part["role"] != "assistant"]
    newcomer = (text_of(part) for part in basis.messages if part["role"] == "assistant")
    return replace(basis, messages=rest), "\n".join(newcomer)

"""Provenance as an indented tree."""

import itertools
import json
from collections.abc import Iterator, Mapping

from lineage_dagster.engine.history.describe import Description, Match, TrailStep
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.hashing import short
from lineage_dagster.spec.request import text_of
from lineage_dagster.spec.values.table import cell_text
from lineage_dagster.store.records import EntryKind, Version
from lineage_dagster.wording import counted, listed

_ONLY_PLACES = ("path", "page", "heading", "position", "image")
_MATCH_CHARACTERS = 100


def tree_lines(versions: Mapping[str, Description]) -> Iterator[str]:
    root = next(iter(versions.values())).version
    seen = set()
    waiting: list[tuple[int, Address, str | None]] = [(0, root.address, root.digest)]
    while waiting:
        depth, address, digest = waiting.pop()
        indent = "  " * depth
        described = versions.get(digest or "")
        if described is None:
            yield f"{indent}{address}  an ordinary asset"
            continue
        version = described.version
        name = f"{address}@{version.number}"
        if digest in seen:
            yield f"{indent}{name}  (see above)"
            continue
        seen.add(digest)
        origin = f"{_origin(version)} {version.author}, {version.created[:19]}"
        yield f"{indent}{name}  {short(version.digest)}  {origin}"
        if version.revises and version.editors:
            yield f"{indent}  │ it holds words by {', '.join(version.editors)}; `lineage blame` shows which"
        if described.is_in_conflict:
            yield f"{indent}  │ this row is in conflict, so other steps get it empty; see `lineage plan`"
        for path, page, heading in described.places:
            on_page = f", page {page}" if page else ""
            under = f', under "{heading}"' if heading else ""
            yield f"{indent}  │ {path}{on_page}{under}"
        yield from (f"{indent}  │ {_match(match)}" for match in described.matches)
        if described.has_lost_trail:
            yield f"{indent}  │ its requests and answers have been pruned"
        elif described.rows and not described.trail:
            yield f"{indent}  │ through row {listed(described.rows)}"
        elif version.step_class.has_matches:
            embedded = f"{counted(described.counts.total(), 'embedding')}; " if described.counts else ""
            yield f"{indent}  │ {embedded}--row shows one row's matches"
        elif described.counts and not (described.trail or version.step_class.is_source):
            tally = ", ".join(counted(number, kind) for kind, number in described.counts.items())
            yield f"{indent}  │ {tally}; --row shows one row's request"
        for text in itertools.chain.from_iterable(map(_trail_step, described.trail)):
            yield from (f"{indent}  │ {line}".rstrip() for line in text.splitlines())
        waiting += [(depth + 1, link.address, link.version) for link in reversed(version.inputs)]


def _match(match: Match) -> str:
    cells = (cell_text(cell) for name, cell in match.cells.items() if name not in _ONLY_PLACES)
    words = " ".join(" | ".join(cell for cell in cells if cell and cell != match.id).split())
    shown = f"{words[:_MATCH_CHARACTERS]}…" if len(words) > _MATCH_CHARACTERS else words
    return f"match {match.id}: {shown}"


def _origin(version: Version) -> str:
    if version.edit:
        return "edited by"
    if version.step_class.is_source:
        return "written to" if version.step_class.is_sink else "read from"
    return "revised by" if version.revises else "made by"


def _trail_step(step: TrailStep) -> Iterator[str]:
    entry = step.entry
    request = step.request
    title = f"{entry.scope}: {entry.kind}" if entry.scope else entry.kind
    if step.decision:
        decision = step.decision
        by = f"{decision.written_by}, recorded by {decision.author}" if decision.writer else decision.author
        yield f"{title} by {by}: {decision.message or 'no message'}"
    elif entry.kind == EntryKind.KEPT_ACROSS:
        yield f"{title} a later change of the inputs under keep_across="
    elif step.tool:
        yield f"{title} {step.tool_call} → {step.tool_result}"
    elif step.answer and request:
        seed = {} if step.answer.seed is None else {"seed": step.answer.seed}
        parameters = json.dumps(request.settings["parameters"] | seed)
        provider = request.settings["provider"]
        yield f"{title} {short(request.digest)} to {step.answer.model} at {provider}, {parameters}"
    else:
        yield step.drawing or title
    if request:
        for message in request.messages:
            yield f"  {message['role']}: " + text_of(message).replace("\n", "\n    ")
        if request.settings["schema"]:
            yield f"  schema: {json.dumps(request.settings['schema'], ensure_ascii=False)}"
    if entry.kind == EntryKind.NEW_FIELDS:
        yield f"  filled by the model: {entry.problem}"
    elif entry.problem:
        yield f"  {'because' if entry.kind == EntryKind.SKIPPED else 'rejected:'} {entry.problem}"

"""A plan for a terminal, a pull request or a program."""

import textwrap
from collections.abc import Collection
from typing import Any

from lineage_dagster.cli.output import coloured
from lineage_dagster.engine.plan.explainer import nothing_to_do, reasons
from lineage_dagster.engine.plan.planned_step import Plan, PlannedStep
from lineage_dagster.spec.spend import Spend
from lineage_dagster.wording import counted

_COLOURS = {
    "will call": "yellow",
    "may call": "yellow",
    "waiting": "yellow",
    "edited": "cyan",
    "unknown": "blue",
}


def as_text(plan: Plan) -> str:
    lines = []
    for planned in plan.values():
        colour = "red" if planned.fails else _COLOURS.get(planned.state, "green")
        state, estimate = coloured(f"{planned.state:11}", colour), estimate_of(planned)
        lines.append(
            f"{state} {planned.address!s:24} {', '.join(reasons(planned))}{estimate and f'  [{estimate}]'}"
        )
        lines += [textwrap.indent(note, " " * 12) for note in planned.notes]
    return "\n".join([*lines, "", summary_of(plan)])


def as_markdown(plan: Plan, with_unknown: bool) -> str:
    def cell(text: str) -> str:
        return "".join(f"\\{sign}" if sign in "\\|<>*[]~" else sign for sign in " ".join(text.split()))

    rows = [
        (str(planned.address), planned.state, ", ".join(reasons(planned)), estimate_of(planned))
        for planned in plan.values()
        if planned.out_of_date or planned.flagged or (with_unknown and not planned.is_current)
    ]
    lines = [f"**Lineage plan.** {cell(summary_of(plan))}"]
    if rows:
        lines += ["", "| Step | State | Why | Estimate |", "| --- | --- | --- | --- |"]
        lines += [f"| {' | '.join(map(cell, row))} |" for row in rows]
    return "\n".join(lines)


def as_json(plan: Plan) -> dict[str, Any]:
    steps = [
        {
            "asset": address.asset,
            "partition": address.partition or None,
            "state": planned.state,
            "reasons": reasons(planned),
            "rows_in_conflict": [
                *filter(None, planned.flagged),
                *(edit.row for edit in planned.conflicts if edit.row),
            ],
            "notes": planned.notes,
            **_totals_as_json([planned]),
        }
        for address, planned in plan.items()
    ]
    return {"steps": steps, **_totals_as_json(plan.values())}


def estimate_of(planned: PlannedStep) -> str:
    certain, both = planned.certain, planned.certain + planned.possible
    if not both.calls:
        return ""
    calls = (
        counted(both.calls, "call")
        if both == certain
        else f"{certain.calls:,} to {counted(both.calls, 'call')}"
    )
    worst = f", {planned.most_calls:,} at worst" if (planned.most_calls or 0) > both.calls else ""
    return f"{calls}{worst}, {_priced(both)}"


def _priced(spend: Spend) -> str:
    return f"~{counted(spend.tokens, 'token')}, {'' if spend.cost == 'unpriced' else '~'}{spend.cost}"


def _totals(steps: Collection[PlannedStep]) -> tuple[Spend, Spend, int | None]:
    bounds = [planned.most_calls for planned in steps]
    return (
        sum((planned.certain for planned in steps), Spend()),
        sum((planned.possible for planned in steps), Spend()),
        None if None in bounds else sum(bound or 0 for bound in bounds),
    )


def summary_of(plan: Plan) -> str:
    certain, possible, most = _totals(plan.values())
    stale = sum(planned.out_of_date for planned in plan.values())
    if not stale:
        return nothing_to_do(plan)
    text = f"{stale:,} of {counted(len(plan), 'step')} out of date. "
    text += f"{counted(certain.calls, 'call')} certain" + (f" ({_priced(certain)})" if certain.calls else "")
    text += f", {possible.calls:,} more possible ({_priced(possible)})" if possible.calls else ""
    if most is None:
        text += "; some steps' calls cannot be counted ahead"
    elif most > certain.calls + possible.calls:
        text += f"; {most:,} at worst, with recovery"
    return f"{text}." + (" Figures with ~ are estimates." if certain.calls or possible.calls else "")


def _totals_as_json(steps: Collection[PlannedStep]) -> dict[str, Any]:
    def estimated(spend: Spend) -> dict[str, Any]:
        usd = None if spend.unpriced_calls else float(spend.usd)
        return {"calls": spend.calls, "estimated_tokens": spend.tokens, "estimated_usd": usd}

    certain, possible, most = _totals(steps)
    return {
        "out_of_date": any(planned.out_of_date for planned in steps),
        "current": all(planned.is_current for planned in steps),
        "certain": estimated(certain),
        "possible": estimated(possible),
        "most_calls": most,
    }

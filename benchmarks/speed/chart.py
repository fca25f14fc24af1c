"""Findings as an SVG bar chart: one panel each, on its own scale, fastest first."""

from collections.abc import Iterator
from html import escape

from benchmarks.speed.results import Finding, Run

_WIDTH, _MARGIN, _LINE = 760, 16, 24
_BARS_START, _LONGEST_BAR, _BAR_HEIGHT = 260, 400, 16
_OURS, _OTHERS, _INK = "#4f43dd", "#9aa3b2", "#1f2430"


def chart(findings: list[Finding]) -> str:
    shapes, top = [], _MARGIN
    for finding in findings:
        shapes += _panel(finding, top)
        top += (len(finding.runs) + 2) * _LINE
    height = top - _LINE + _MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" role="img" '
            f'viewBox="0 0 {_WIDTH} {height}" font-family="sans-serif" font-size="13" fill="{_INK}">',
            f"<title>{escape('; '.join(finding.title for finding in findings))}: wall time</title>",
            # Its own background keeps it readable on a dark page.
            f'<rect width="{_WIDTH}" height="{height}" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _panel(finding: Finding, top: int) -> Iterator[str]:
    yield _text(_MARGIN, top, f"{finding.title}: seconds for the whole process", 'font-weight="bold"')
    longest = max((run.seconds for run in finding.runs if run.is_done), default=1)
    ranked = sorted(finding.runs, key=lambda run: (not run.is_done, run.status != "over", run.seconds))
    for place, run in enumerate(ranked, 1):
        line = top + place * _LINE
        # A stopped run has no length of its own: it gets a hollow bar across the panel.
        length = _LONGEST_BAR * (run.seconds / longest if run.is_done else run.status == "over")
        label = f"{run.seconds:.1f} s" if run.is_done else "failed" if run.status == "failed" else run.problem
        yield _text(_BARS_START - 8, line, run.name, 'text-anchor="end"')
        box = f'x="{_BARS_START}" y="{line}" width="{length:.1f}" height="{_BAR_HEIGHT}"'
        yield f"<rect {box} {_paint(run)}/>"
        yield _text(_BARS_START + length + 6, line, label)


def _paint(run: Run) -> str:
    colour = _OURS if run.name.startswith("lineage") else _OTHERS
    return f'fill="{colour}"' if run.is_done else f'fill="none" stroke="{colour}" stroke-dasharray="4 3"'


def _text(left: float, top: int, words: str, style: str = "") -> str:
    return f'<text x="{left:.1f}" y="{top + 13}" {style}>{escape(words)}</text>'

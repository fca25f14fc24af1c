"""The Markdown parser with its limits, and a quick first pass over a file that may be past one."""

import bisect
import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

from lineage_dagster.files.documents.content import MAX_CELLS, TOO_DEEP, Unreadable
from lineage_dagster.files.documents.markdown_tables import TableRule

_MOST_NESTED = 100
_NESTED_MARKERS = re.compile(rf"^(?: *+(?:>|[-*+] |\d++[.)] )){{{_MOST_NESTED}}}", re.MULTILINE)
# Each level takes a column at the start of a line, and a tab fills up to four.
_COLUMN = r"(?:[ \t>]|(?:[-*+]|\d++[.)])(?=\s))"
_DEEP = rf"{_COLUMN}{{{_MOST_NESTED - 3}}}|(?=[^\t\n]*+\t){_COLUMN}{{{_MOST_NESTED // 4 - 1}}}"
_MAY_BE_DEEP = re.compile(rf"^(?:{_DEEP})", re.MULTILINE)
_TABLE_HEADER = r"[^|\n]*+\|.*+\n[ \t>]*+[-|:][-|: \t]*+$"
# Code and HTML matter as well, since they take in lines that look like any other block.
_MATTERS = re.compile(rf"^(?:{_DEEP}|{_TABLE_HEADER}| {{0,3}}(?:```|~~~|<))", re.MULTILINE)
# Up to the last line that starts an outermost block or item, whatever stands above it.
_UP_TO_A_FRESH_START = re.compile(
    r"""
    (?: (?s:.*) \n (?: [ \t]*+\n(?=\S) | (?=(?:[-*+]|1[.)]|\#{1,6})[ ]++\S) ) )?
    (?: \d{1,9}[.)][ ]++\S.*+\n (?=\d{1,9}[.)][ ]++\S) )*+  # other numbers start an item only below one
    """,
    re.VERBOSE,
)


def limited_parser() -> MarkdownIt:
    """For one text. It finds blocks only, and raises `Unreadable` where it passes a limit."""
    parser = MarkdownIt("commonmark", {"maxNesting": _MOST_NESTED, "inline_definitions": True})
    parser.block.ruler.at("table", TableRule(), {"alt": ["paragraph", "reference"]})  # it may interrupt these
    parser.block.ruler.before("table", "depth", _refuse_a_deep_block)
    return parser.enable("table").disable("inline")


def check_ahead(markdown: str) -> None:
    """Parses only the blocks that bear on a limit, so that one at the end of a long file is soon found."""
    if _NESTED_MARKERS.search(markdown):
        raise Unreadable(TOO_DEEP)
    if markdown.count("|") + markdown.count("\n") >= MAX_CELLS or _MAY_BE_DEEP.search(markdown):
        parser = limited_parser()
        parser.block.ruler.before("depth", "skip", _SkipRule(), {"alt": ["list"]})
        parser.parse(markdown)


def _refuse_a_deep_block(state: StateBlock, *_: int) -> bool:
    """A rule that matches nothing. Without it, the parser would drop what is too deep and go on."""
    if state.level >= _MOST_NESTED - 2:  # a list and its item open two levels at once
        raise Unreadable(TOO_DEEP)
    return False


class _SkipRule:
    """Passes over the outermost blocks and items above the next line that matters."""

    def __init__(self) -> None:
        self._matters_at = -1
        self._resumes_at = 0

    def __call__(self, state: StateBlock, start: int, end: int, only_looks: bool) -> bool:
        if state.level > (1 if only_looks else 0):  # it only looks to end a list between two items
            return False
        here = state.bMarks[start]
        if here > self._matters_at:
            self._look_ahead(state.src, here)
        if here >= self._resumes_at:
            return False
        if not only_looks:
            state.line = bisect.bisect_left(state.bMarks, self._resumes_at, start, end)
        return True

    def _look_ahead(self, markdown: str, here: int) -> None:
        if found := _MATTERS.search(markdown, here):
            skipped = _UP_TO_A_FRESH_START.match(markdown, here, found.start())
            self._matters_at, self._resumes_at = found.start(), skipped.end() if skipped else here
        else:
            self._matters_at = self._resumes_at = len(markdown)

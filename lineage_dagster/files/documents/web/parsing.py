"""Parses a web page as a browser does, unless it is too large or too deep."""

import re
from collections import defaultdict
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from lineage_dagster.files.documents.content import MAX_DEPTH, MAX_TAGS, TOO_DEEP, Unreadable, check_limit

_TAG = re.compile(
    r"<(?:!--.*?(?:-->|$)|(?P<code>script|style)\b.*?(?:</\1|$)"
    r"|(?P<closes>/?)(?P<name>[a-z][\w:-]*+)[^<>]*+(?:(?<=/)(?P<closes_itself>>)|>))",
    re.IGNORECASE | re.DOTALL,
)
# As XHTML writes them. In HTML, each would take in the rest of the page.
_SELF_CLOSED = re.compile(r"<(title|script|style|textarea|iframe|a)(\s[^<>]*[\"'\s]|\s?)/>", re.IGNORECASE)
_EMPTY = {
    "area",
    "base",
    "br",
    "col",
    "embed",
    "hr",
    "img",
    "input",
    "link",
    "meta",
    "param",
    "source",
    "wbr",
}
_NEED_NO_END = {"a", "dd", "dt", "li", "option", "p", "td", "th", "tr"}


def parsed(markup: str) -> LexborHTMLParser:
    check_limit(markup.count("<"), MAX_TAGS // 2, "tags")
    markup = _SELF_CLOSED.sub(r"<\1\2></\1>", markup)
    _estimate_depth(markup)
    page = LexborHTMLParser(markup)
    _check_depth(page)
    return page


def _check_depth(page: LexborHTMLParser) -> None:
    """Holds one node of each level, as a level may have a million."""
    levels: list[Iterator[LexborNode]] = [iter([page.root] if page.root else [])]
    while levels:
        node = next(levels[-1], None)
        if node is None:
            levels.pop()
        elif len(levels) > MAX_DEPTH:
            raise Unreadable(TOO_DEEP)
        else:
            levels.append(node.iter())


def _estimate_depth(markup: str) -> None:
    """Parsing slows with the square of the depth, so a page that is far too deep is refused before it."""
    opened: list[str] = []
    counts = defaultdict[str, int](int)
    for tag in _TAG.finditer(markup):
        _, closes, name, closes_itself = tag.groups("")
        name = name.lower()
        if closes:
            if counts[name]:
                while (last := opened.pop()) != name:
                    counts[last] -= 1
                counts[name] -= 1
        elif name and name not in _EMPTY and not closes_itself:
            if name in _NEED_NO_END and opened and opened[-1] in _NEED_NO_END:
                if opened[-1] == name:
                    continue
                counts[opened.pop()] -= 1
            opened.append(name)
            counts[name] += 1
            if len(opened) > 4 * MAX_DEPTH:
                raise Unreadable(TOO_DEEP)

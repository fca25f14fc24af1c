"""Markdown, written out again in one style. Its words, links, numbers and code stay as they are."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence

from markdown_it.tree import SyntaxTreeNode

from lineage_dagster.files.documents.content import Paragraph
from lineage_dagster.files.documents.formatting import unwrapped, without_emphasis
from lineage_dagster.files.documents.markdown_limits import check_ahead, limited_parser

_LONGEST_REPEATED_CELL = 200
_FRONT_MATTER = re.compile(r"(---|\+\+\+) *\n(?:#.*\n)*[\w\"'-][^\n:=]*[:=](?s:.*?)\n(?:\1|\.\.\.) *(?:\n|$)")
_HARD_BREAK = re.compile(r"(?<=  |.\\)\n")
_BETWEEN_CELLS = re.compile(r"(?<!\\)\|")


def read_markdown(markdown: str, clean: Callable[[str], str] = without_emphasis) -> Iterator[Paragraph]:
    front_matter, markdown = split_front_matter(markdown)
    if front_matter:
        yield Paragraph(front_matter)
    check_ahead(markdown)
    tokens = limited_parser().parse(markdown)
    writer = _Writer(markdown.split("\n"), clean)
    for block in SyntaxTreeNode(tokens).children:
        for node in block.children if block.type.endswith("_list") else [block]:
            if text := writer.text(node).rstrip():
                yield Paragraph(text, is_heading=node.type == "heading")


def split_front_matter(markdown: str) -> tuple[str, str]:
    found = _FRONT_MATTER.match(markdown)
    return (found[0].rstrip(), markdown[found.end() :]) if found else ("", markdown)


def table_text(rows: Sequence[Sequence[str]]) -> str:
    """A table whose first row is its header. The cells hold no line break and no bare `|`."""
    header, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


def repeated_cell(text: str) -> str:
    """What the later rows of a merged cell hold, so that each row can be read alone."""
    return text if len(text) <= _LONGEST_REPEATED_CELL else "(as above)"


def list_item(marker: str, blocks: Iterable[str]) -> str:
    first, _, rest = "\n".join(blocks).partition("\n")
    return f"{marker} {first}\n{textwrap.indent(rest, ' ' * (len(marker) + 1))}".rstrip()


def quotation(blocks: Iterable[str]) -> str:
    return "\n".join(f"> {line}".rstrip() for line in "\n\n".join(blocks).split("\n"))


def code_block(code: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", code))])
    return "\n".join([fence + language, code.rstrip("\n"), fence])


class _Writer:
    def __init__(self, lines: list[str], clean: Callable[[str], str]) -> None:
        self._lines = lines
        self._clean = clean

    def text(self, node: SyntaxTreeNode) -> str:
        inner = (self.text(child) for child in node.children)
        match node.type:
            case "inline":
                return self._inline(node.content)
            case "heading":
                return f"{'#' * int(node.tag[1])} {unwrapped(next(inner).splitlines())}"
            case "list_item":
                return list_item(f"{node.info}." if node.info else "-", inner)
            case "blockquote":
                return quotation(inner)
            case "fence" | "code_block":
                return code_block(node.content, node.info.strip())
            case "html_block":
                return node.content.rstrip()
            case "hr":
                return "---"
            case "definition":
                return unwrapped(self._source(node))
            case "table":
                header, _, *body = self._source(node)
                header = re.sub(r"^([-*+]|\d+[.)]) +(?=\|)", "", header) if node.level else header
                return table_text([self._cells(line) for line in [header, *body]])
            case _:
                return "\n".join(inner)

    def _inline(self, source: str) -> str:
        if source.startswith(("$$", "|", ":::", "!!!")):  # a formula or an extension, whose lines matter
            return source
        lines = _HARD_BREAK.split(re.sub(r"\n(?=\[\^[^\]\s]+\]:)", "  \n", self._clean(source)))
        lines = [*(line.removesuffix("\\") for line in lines[:-1]), lines[-1]]
        return "\n".join(unwrapped(line.split("\n")) for line in lines)

    def _source(self, node: SyntaxTreeNode) -> list[str]:
        start, end = node.map or (0, 0)
        return [line.lstrip(" \t>" if node.level else " \t").rstrip() for line in self._lines[start:end]]

    def _cells(self, line: str) -> list[str]:
        cells = _BETWEEN_CELLS.split(re.sub(r"^\||(?<!\\)\|$", "", line))
        return [self._clean(unwrapped([cell])) for cell in cells]

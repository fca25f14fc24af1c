"""Markdown as a Word document."""

import io
import re
from collections.abc import Sequence
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor
from markdown_it.tree import SyntaxTreeNode

from lineage_dagster.engine.citations.notes import Note, Notes
from lineage_dagster.review.markdown import CitedText

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MARKS = {"strong": "bold", "em": "italic"}
_DEEPEST_LIST_STYLE = 3
_LINK_COLOUR = RGBColor(0x23, 0x52, 0xC4)


def word_document(text: str, notes: Notes, title: str) -> bytes:
    cited = CitedText(text, notes)
    writer = _Writer(title)
    writer.blocks(SyntaxTreeNode(cited.tokens).children)
    writer.notes(cited.numbered)
    writer.document.save(file := io.BytesIO())
    return file.getvalue()


class _Writer:
    def __init__(self, title: str) -> None:
        self.document: Any = docx.Document()
        properties = self.document.core_properties
        properties.title = _legal(title)[:255]
        properties.author = ""
        properties.comments = ""
        self.document.styles.add_style("Code", WD_STYLE_TYPE.PARAGRAPH).font.name = "Consolas"
        note = self.document.styles.add_style("Note", WD_STYLE_TYPE.PARAGRAPH)
        note.font.size = Pt(9)
        note.paragraph_format.space_after = Pt(3)
        note.paragraph_format.left_indent, note.paragraph_format.first_line_indent = Inches(0.4), Inches(-0.4)

    def blocks(self, nodes: Sequence[SyntaxTreeNode], style: str | None = None, depth: int = 0) -> None:
        for node in nodes:
            match node.type:
                case "heading":
                    self._inline(self.document.add_heading(level=int(node.tag[1])), node.children)
                case "paragraph":
                    self._inline(self.document.add_paragraph(style=style), node.children)
                case "bullet_list" | "ordered_list":
                    self._list(node, depth + 1)
                case "blockquote":
                    self.blocks(node.children, "Quote", depth)
                case "table":
                    self._table(node)
                case "hr":
                    self.document.add_paragraph()
                case _:
                    self.document.add_paragraph(_legal(node.content.rstrip("\n")), "Code")

    def notes(self, notes: Sequence[Note]) -> None:
        if notes:
            self.document.add_heading("Notes", level=2)
        for number, note in enumerate(notes, 1):
            paragraph = self.document.add_paragraph(style="Note")
            _append(paragraph, "w:bookmarkStart", {"w:id": str(number), "w:name": f"note{number}"})
            paragraph.add_run(f"{number}.\t")
            _append(paragraph, "w:bookmarkEnd", {"w:id": str(number)})
            if note.quotation:
                paragraph.add_run(_legal(f"\u201c{' '.join(note.quotation.split())}\u201d "))
            paragraph.add_run(_legal(note.place)).italic = True

    def _list(self, node: SyntaxTreeNode, depth: int) -> None:
        level = f" {min(depth, _DEEPEST_LIST_STYLE)}" if depth > 1 else ""
        is_ordered = node.type == "ordered_list"
        style = f"List {'Number' if is_ordered else 'Bullet'}{level}"
        numbering = self._new_numbering(style, int(node.attrs.get("start", 1))) if is_ordered else None
        for item in node.children:
            paragraph = self.document.add_paragraph(style=style)
            if numbering is not None:
                paragraph._p.get_or_add_pPr().get_or_add_numPr().get_or_add_numId().val = numbering
            leads = bool(item.children) and item.children[0].type == "paragraph"
            if leads:
                self._inline(paragraph, item.children[0].children)
            self.blocks(item.children[1:] if leads else item.children, f"List Continue{level}", depth)

    def _new_numbering(self, style: str, start: int) -> int:
        """Word counts on through all lists of one style, unless each has a numbering of its own."""
        numberings = self.document.part.numbering_part.element
        shared = numberings.num_having_numId(self.document.styles[style].element.pPr.numPr.numId.val)
        own = numberings.add_num(shared.abstractNumId.val)
        own.add_lvlOverride(ilvl=0).add_startOverride(start)
        return int(own.numId)

    def _table(self, node: SyntaxTreeNode) -> None:
        rows = [row for part in node.children for row in part.children]
        table = self.document.add_table(rows=0, cols=len(rows[0].children), style="Table Grid")
        for row in rows:
            for cell, written in zip(table.add_row().cells, row.children, strict=False):
                self._inline(cell.paragraphs[0], written.children, ("bold",) if written.type == "th" else ())
        self.document.add_paragraph()

    def _inline(self, paragraph: Any, nodes: Sequence[SyntaxTreeNode], marks: Sequence[str] = ()) -> None:
        for node in nodes:
            if node.type == "citation":
                self._citation(paragraph, node.meta["numbers"])
            elif node.type == "link":
                target = paragraph.part.relate_to(node.attrs["href"], RELATIONSHIP_TYPE.HYPERLINK, True)
                words = "".join(part.content for part in node.walk() if part.type in ("text", "code_inline"))
                _link(paragraph, words, {"r:id": target}).font.underline = True
            elif node.type in ("inline", *_MARKS):
                self._inline(paragraph, node.children, [*marks, *filter(None, [_MARKS.get(node.type)])])
            else:
                run = paragraph.add_run("\n" if node.type.endswith("break") else _legal(node.content))
                for mark in marks:
                    setattr(run, mark, True)
                if node.type == "code_inline":
                    run.font.name = "Consolas"

    def _citation(self, paragraph: Any, numbers: Sequence[int]) -> None:
        for position, number in enumerate(numbers):
            label = f",{number}" if position else str(number)
            _link(paragraph, label, {"w:anchor": f"note{number}"}).font.superscript = True


def _link(paragraph: Any, words: str, attributes: dict[str, str]) -> Any:
    run = paragraph.add_run(_legal(words))
    run.font.color.rgb = _LINK_COLOUR
    _append(paragraph, "w:hyperlink", attributes).append(run._r)
    return run


def _append(paragraph: Any, tag: str, attributes: dict[str, str]) -> Any:
    """python-docx reads links and bookmarks, and has no call that writes them."""
    element = OxmlElement(tag, {qn(name): value for name, value in attributes.items()})
    paragraph._p.append(element)
    return element


def _legal(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)

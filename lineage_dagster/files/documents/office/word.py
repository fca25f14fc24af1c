"""Rewrites a Word file so that anydoc reads what a person sees in it."""

import copy
from collections.abc import Iterator

from lxml import etree

from lineage_dagster.files.documents.office import marks
from lineage_dagster.files.documents.office.package import DRAWING, RELATIONSHIP, Element, Package, remove
from lineage_dagster.files.documents.office.symbols import SYMBOL_FONTS, in_unicode
from lineage_dagster.files.documents.office.word_headers import add_headers_and_footers
from lineage_dagster.files.documents.office.word_numbering import settle_numbering
from lineage_dagster.files.documents.office.word_styles import VALUE, Styles, W, is_on, text_element, value_of

_EXTENT = "{http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing}extent"


def prepare(package: Package) -> None:
    name = package.linked("", "officeDocument") or "word/document.xml"
    document = package.xml(name)
    styles = Styles(package.xml(package.linked(name, "styles")))
    package.prepared.is_scan = not any((text.text or "").strip() for text in document.iter(f"{W}t"))
    add_headers_and_footers(package, name)
    for part in (name, package.linked(name, "footnotes"), package.linked(name, "endnotes")):
        root = package.xml(part)
        _complete_links(root, package.addresses(part))
        _tidy_tables(root)
        _write_out_fields(root)
        for paragraph in list(root.iter(f"{W}p")):
            _tidy_paragraph(paragraph, styles)
    settle_numbering(document, styles, package.xml(package.linked(name, "numbering")))
    _separate_pictures(document, package, package.links(name))
    if next(document.iter(f"{W}altChunk"), None) is not None:
        package.prepared.left_out.append("a document that is embedded in it")


def _complete_links(root: Element, addresses: dict[str, str]) -> None:
    """A link to a place in another page becomes a field, since anydoc would drop the place."""
    for link in root.iter(f"{W}hyperlink"):
        address, place = addresses.get(link.get(f"{RELATIONSHIP}id", "")), link.get(f"{W}anchor")
        if address and place:
            link.tag = f"{W}fldSimple"
            link.set(f"{W}instr", f'HYPERLINK "{address.partition("#")[0]}#{place}"')


def _tidy_tables(root: Element) -> None:
    for row in list(root.iter(f"{W}tr")):
        if row.find(f"{W}trPr/{W}del") is not None or is_on(value_of(row, "trPr/hidden")):
            remove(row)
        elif wrappers := list(_ancestors_below(row, f"{W}tbl")):  # a form's repeating section
            wrappers[-1].addprevious(row)


def _ancestors_below(element: Element, tag: str) -> Iterator[Element]:
    for ancestor in element.iterancestors():
        if ancestor.tag == tag:
            return
        yield ancestor


def _write_out_fields(root: Element) -> None:
    """An older form holds its ticks and choices in the field, and has no text for them."""
    for field in list(root.iter(f"{W}ffData")):
        if (box := field.find(f"{W}checkBox")) is not None:
            shown = "☒" if is_on(value_of(box, "checked") or value_of(box, "default")) else "☐"
        elif (menu := field.find(f"{W}ddList")) is not None:
            choices = [entry.get(VALUE, "") for entry in menu.iter(f"{W}listEntry")]
            chosen = int(value_of(menu, "result") or value_of(menu, "default") or 0)
            shown = choices[chosen] if chosen < len(choices) else ""
        else:
            continue
        next(field.iterancestors(f"{W}fldChar")).addprevious(text_element(shown))
    for ruby in list(root.iter(f"{W}ruby")):  # the reading aid above a word goes, and the word stays
        for text in ruby.findall(f"{W}rubyBase//{W}t"):
            ruby.addprevious(text)


def _tidy_paragraph(paragraph: Element, styles: Styles) -> None:
    style = value_of(paragraph, "pPr/pStyle")
    for run in list(paragraph.iter(f"{W}r")):
        if next(run.iterancestors(f"{W}p"), None) is paragraph:  # not a text box's
            _tidy_run(run, style, styles)
    # A dropped capital is stored as a paragraph, and a paragraph whose mark is gone is part of the next.
    mark = _properties(paragraph.find(f"{W}pPr/{W}rPr"))
    frame = paragraph.find(f"{W}pPr/{W}framePr")
    is_capital = frame is not None and frame.get(f"{W}dropCap", "none") != "none"
    if (
        is_capital
        or f"{W}del" in mark
        or f"{W}moveFrom" in mark
        or is_on(styles.of_run(mark, style, "vanish"))
    ):
        _join_to_next(paragraph, keeps_its_style=f"{W}specVanish" in mark)


def _join_to_next(paragraph: Element, keeps_its_style: bool) -> None:
    following = paragraph.getnext()
    if following is not None and following.tag == f"{W}p" and not keeps_its_style:
        following[:0] = [child for child in paragraph if child.tag != f"{W}pPr"]
    if not any(text.text for text in paragraph.iter(f"{W}t")):
        etree.strip_elements(paragraph, f"{W}pPr")  # so that it takes no number


def _tidy_run(run: Element, paragraph_style: str | None, styles: Styles) -> None:
    own = _properties(run.find(f"{W}rPr"))
    if is_on(styles.of_run(own, paragraph_style, "vanish")):
        run[:] = run.findall(f"{W}fldChar")
        return
    font = own.get(f"{W}rFonts", "")
    is_raised = styles.of_run(own, paragraph_style, "vertAlign") == "superscript"
    for child in run:
        if child.tag == f"{W}sym":
            sign = in_unicode(chr(int(child.get(f"{W}char", "FFFD"), 16)), child.get(f"{W}font", ""))
            child.tag, child.text = f"{W}t", sign
        elif child.tag == f"{W}noBreakHyphen":
            child.tag, child.text = f"{W}t", "\N{NON-BREAKING HYPHEN}"
        elif child.tag == f"{W}t" and font in SYMBOL_FONTS:
            child.text = in_unicode(child.text or "", font)
        if is_raised and child.tag == f"{W}t":
            child.text = marks.raised(child.text)


def _properties(element: Element | None) -> dict[str, str]:
    children = () if element is None else element
    return {str(child.tag): child.get(VALUE) or child.get(f"{W}ascii", "on") for child in children}


def _separate_pictures(document: Element, package: Package, links: dict[str, str]) -> None:
    """Of a group of shapes, anydoc would take only the text boxes, or only the first picture."""
    for drawing in list(document.iter(f"{W}drawing")):
        for picture in list(drawing.iter(f"{DRAWING}blip")):
            if next(picture.iterancestors(f"{W}drawing")) is drawing:
                name = links.get(picture.get(f"{RELATIONSHIP}embed", ""), "")
                package.note_size(name, next(drawing.iter(_EXTENT), None))
                drawing.addprevious(alone := etree.Element(f"{W}drawing"))
                alone.append(copy.copy(picture))

"""A Word file's headers and footers, which come once: before its body and after it."""

from collections.abc import Iterator

from lineage_dagster.files.documents.office import marks
from lineage_dagster.files.documents.office.package import RELATIONSHIP, Element, Package, remove
from lineage_dagster.files.documents.office.word_styles import W, is_on, value_of

_PAGE_FIELDS = {"PAGE", "NUMPAGES", "SECTIONPAGES"}


def add_headers_and_footers(package: Package, name: str) -> None:
    body = package.xml(name).find(f"{W}body")
    if body is None:
        return
    headers, footers = list(_blocks(package, name, "header")), list(_blocks(package, name, "footer"))
    body[:0] = headers
    body.extend(footers)


def _blocks(package: Package, name: str, kind: str) -> Iterator[Element]:
    """Those that some page shows, each text once."""
    links = package.links(name, kind)
    seen = {""}
    has_even = is_on(value_of(package.xml(package.linked(name, "settings")), "evenAndOddHeaders"))
    references: dict[str, Element] = {}  # a section that names none has those of the one before
    for section in package.xml(name).iter(f"{W}sectPr"):
        shown = {"first": is_on(value_of(section, "titlePg")), "default": True, "even": has_even}
        for reference in section.findall(f"{W}{kind}Reference"):
            references[reference.get(f"{W}type", "default")] = reference
        for pages in (pages for pages in shown if shown[pages] and pages in references):
            part = package.xml(links.get(references[pages].get(f"{RELATIONSHIP}id", ""), ""))
            _mark_page_numbers(part)
            for block in list(part):
                if (words := "".join(text.text or "" for text in block.iter(f"{W}t"))) not in seen:
                    seen.add(words)
                    yield _as_plain_text(block)


def _mark_page_numbers(part: Element) -> None:
    instruction, is_result = "", False
    for element in part.iter(f"{W}fldChar", f"{W}instrText", f"{W}t"):
        if element.tag == f"{W}fldChar":
            is_result = element.get(f"{W}fldCharType") == "separate"
            if element.get(f"{W}fldCharType") == "end" and _counts_pages(instruction):
                element.tag, element.text = f"{W}t", marks.PAGE_NUMBER
                element.addprevious(element.makeelement(f"{W}fldChar", {f"{W}fldCharType": "end"}))
            instruction = instruction if is_result else ""
        elif element.tag == f"{W}instrText":
            instruction += element.text or ""
        elif is_result and _counts_pages(instruction):
            element.text = ""
    for field in part.iter(f"{W}fldSimple"):
        if _counts_pages(field.get(f"{W}instr", "")):
            field.tag, field[:] = f"{W}r", [field.makeelement(f"{W}t")]
            field[0].text = marks.PAGE_NUMBER


def _counts_pages(instruction: str) -> bool:
    return bool(_PAGE_FIELDS.intersection(instruction.upper().split()[:1]))


def _as_plain_text(block: Element) -> Element:
    """With no heading or numbering, and no logo or link, whose ids would mean something else in the body."""
    for properties in list(block.iter(f"{W}pPr")):
        remove(properties)
    for element in block.iter("*"):
        for attribute in element.keys():  # noqa: SIM118 (an element is no dictionary)
            if str(attribute).startswith(RELATIONSHIP):
                del element.attrib[attribute]
    return block

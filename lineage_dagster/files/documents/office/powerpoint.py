"""Rewrites a PowerPoint file so that anydoc reads what its audience sees, and where each slide begins."""

from lxml import etree

from lineage_dagster.files.documents.content import MAX_PAGES, check_limit
from lineage_dagster.files.documents.office import marks
from lineage_dagster.files.documents.office.package import DRAWING, RELATIONSHIP, Element, Package, remove

_P = "{http://schemas.openxmlformats.org/presentationml/2006/main}"


def prepare(package: Package) -> None:
    name = package.linked("", "officeDocument") or "ppt/presentation.xml"
    entries = package.xml(name).findall(f"{_P}sldIdLst/{_P}sldId")
    links = package.links(name)
    check_limit(len(entries), MAX_PAGES, "slides")
    for number, entry in enumerate(entries, 1):
        slide_name = links.get(entry.get(f"{RELATIONSHIP}id", ""), "")
        slide = package.xml(slide_name)
        shapes = slide.find(f"{_P}cSld/{_P}spTree")
        if shapes is None:
            package.prepared.left_out.append(f"slide {number}, which is damaged")
            continue
        notes = package.xml(package.linked(slide_name, "notesSlide"))
        if slide.get("show") in ("0", "false"):
            shapes.clear()
            notes.clear()
        for root in (shapes, notes):
            _tidy_shapes(root)
        pictures = package.links(slide_name)
        for picture in shapes.iterfind(f".//{_P}pic"):
            for content in picture.iter(f"{DRAWING}blip"):
                extent = picture.find(f"{_P}spPr/{DRAWING}xfrm/{DRAWING}ext")
                package.note_size(pictures.get(content.get(f"{RELATIONSHIP}embed", ""), ""), extent)
        # The title comes first, so that the slide's other shapes are under its heading.
        titles = [shape for shape in shapes if _is_title(shape)]
        for shape in reversed([_text_box(f"{marks.SLIDE}{number}"), *titles]):
            shapes.insert(0, shape)


def _tidy_shapes(root: Element) -> None:
    for shape in root.findall(f".//{_P}cNvPr/../.."):
        if any(part.get("hidden") in ("1", "true") for part in shape.iterfind(f"*/{_P}cNvPr")):
            remove(shape)
    for run in root.iter(f"{DRAWING}r"):
        properties, text = run.find(f"{DRAWING}rPr"), run.find(f"{DRAWING}t")
        if (
            properties is not None
            and text is not None
            and float(properties.get("baseline", "0").rstrip("%")) > 0
        ):
            text.text = marks.raised(text.text)


def _is_title(shape: Element) -> bool:
    return any(part.get("type") in ("title", "ctrTitle") for part in shape.iterfind(f"*/{_P}nvPr/{_P}ph"))


def _text_box(words: str) -> Element:
    shape = etree.Element(f"{_P}sp")
    paragraph = etree.SubElement(etree.SubElement(shape, f"{_P}txBody"), f"{DRAWING}p")
    etree.SubElement(etree.SubElement(paragraph, f"{DRAWING}pPr"), f"{DRAWING}buNone")
    etree.SubElement(etree.SubElement(paragraph, f"{DRAWING}r"), f"{DRAWING}t").text = words
    return shape

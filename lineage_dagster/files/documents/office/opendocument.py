"""Rewrites an OpenDocument text, presentation or sheet so that anydoc reads what a person sees in it."""

from collections.abc import Iterator

from lxml import etree

from lineage_dagster.files.documents.content import MAX_CELLS, MAX_PAGES, Unreadable, check_limit
from lineage_dagster.files.documents.office import marks
from lineage_dagster.files.documents.office.package import Element, Package, remove
from lineage_dagster.files.documents.office.prepared import ENCRYPTED

_OFFICE, _STYLE, _TEXT, _TABLE, _DRAW, _SLIDES, _FORM = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "text", "table", "drawing", "presentation", "form")
)
_FIELD = "{urn:openoffice:names:experimental:ooo-ms-interop:xmlns:field:1.0}"
_STYLE_NAMES = (f"{_TEXT}style-name", f"{_TABLE}style-name", f"{_DRAW}style-name")
_HIDING = {(f"{_TEXT}display", "none"), (f"{_TABLE}display", "false"), (f"{_SLIDES}visibility", "hidden")}
_HIDING |= {("{http://openoffice.org/2010/draw}display", "none"), (f"{_DRAW}display", "none")}
_HIDING |= {(f"{_TABLE}visibility", "collapse"), (f"{_TABLE}visibility", "filter")}
_LONGEST_CHAIN = 50


def prepare(package: Package) -> None:
    if package.xml("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
        raise Unreadable(ENCRYPTED)
    content, shared = package.xml("content.xml"), package.xml("styles.xml")
    check_limit(sum(map(_cell_count, content.iter(f"{_TABLE}table-row"))), MAX_CELLS, "cells")
    _number_slides(content.findall(f"{_OFFICE}body/{_OFFICE}presentation/{_DRAW}page"))
    _write_out_forms(content)
    common = _styles(shared.find(f"{_OFFICE}styles"))
    for root, name in ((content, "body"), (shared, "master-styles")):
        styles = common | _styles(root.find(f"{_OFFICE}automatic-styles"))
        _apply_styles(root.findall(f"{_OFFICE}{name}//*"), styles)
    used = {"Standard", *(style.get(f"{_STYLE}master-page-name") for style in content.iter(f"{_STYLE}style"))}
    pages = [page for page in shared.iter(f"{_STYLE}master-page") if page.get(f"{_STYLE}name") in used]
    for text in content.iterfind(f"{_OFFICE}body/{_OFFICE}text"):
        text[:0] = list(_margin(pages, "header"))
        text.extend(list(_margin(pages, "footer")))


def _cell_count(row: Element) -> int:
    """A cell or a row that is repeated is stored once."""
    filled = sum(int(cell.get(f"{_TABLE}number-columns-repeated", 1)) for cell in row if len(cell))
    return filled * int(row.get(f"{_TABLE}number-rows-repeated", 1))


def _number_slides(slides: list[Element]) -> None:
    check_limit(len(slides), MAX_PAGES, "slides")
    for number, slide in enumerate(slides, 1):
        etree.strip_elements(slide, f"{_TEXT}page-number", with_tail=False)
        title = etree.Element(f"{_DRAW}frame", {f"{_SLIDES}class": "title"})  # titles are read first
        paragraph = etree.SubElement(etree.SubElement(title, f"{_DRAW}text-box"), f"{_TEXT}p")
        paragraph.text = f"{marks.SLIDE}{number}"
        slide.insert(0, title)


def _write_out_forms(content: Element) -> None:
    """The ticks and values of a form's controls, and of the fields that came from a Word file."""
    shown: dict[str | None, str] = {}
    for control in content.iterfind(f".//{_FORM}form/*"):
        name = control.get(f"{_FORM}id")
        if control.tag in (f"{_FORM}checkbox", f"{_FORM}radio"):
            is_ticked = (
                control.get(f"{_FORM}current-state") == "checked"
                or control.get(f"{_FORM}current-selected") == "true"
            )
            shown[name] = f"{'☒' if is_ticked else '☐'} {control.get(f'{_FORM}label', '')}"
        else:
            shown[name] = control.get(f"{_FORM}current-value", "")
    for place in content.iter(f"{_DRAW}control"):
        place.tail = shown.get(place.get(f"{_DRAW}control"), "") + (place.tail or "")
    for field in content.iter(f"{_FIELD}fieldmark"):
        settings = [(child.get(f"{_FIELD}name"), child.get(f"{_FIELD}value", "")) for child in field]
        if field.get(f"{_FIELD}type", "").endswith("FORMCHECKBOX"):
            value = "☒" if ("Checkbox_Checked", "true") in settings else "☐"
        else:
            choices = [value for name, value in settings if name == "Dropdown_ListEntry"]
            value = "".join(choices[int(dict(settings).get("Dropdown_Selected", 0)) :][:1])
        field.tail = value + (field.tail or "")


def _styles(container: Element | None) -> dict[str, dict[str, str]]:
    """All the attributes of each style and of its properties."""
    if container is None:
        return {}
    return {
        style.get(f"{_STYLE}name", ""): {
            str(key): str(value) for child in style.iter("*") for key, value in child.items()
        }
        for style in container.iter(f"{_STYLE}style")
    }


def _apply_styles(elements: list[Element], styles: dict[str, dict[str, str]]) -> None:
    for name, style in styles.items():
        for _ in range(_LONGEST_CHAIN):
            parent = style.pop(f"{_STYLE}parent-style-name", None)
            styles[name] = style = styles.get(parent, {}) | style if parent else style
    for element in elements:
        name = next(filter(None, map(element.get, _STYLE_NAMES)), "")
        style = styles.get(name, {})
        if any(value in (style.get(key), element.get(key)) for key, value in _HIDING):
            remove(element)
        elif element.tag == f"{_TEXT}span" and _is_raised(style.get(f"{_STYLE}text-position", "0")):
            element.text = marks.RAISE + (element.text or "")
            element.tail = marks.LOWER + (element.tail or "")


def _is_raised(position: str) -> bool:
    return not position.startswith(("0", "-", "sub"))


def _margin(pages: list[Element], kind: str) -> Iterator[Element]:
    """The headers or the footers, each text once."""
    seen = {""}
    for margin in (child for page in pages for child in page if str(child.tag).startswith(_STYLE + kind)):
        for number in margin.iter(f"{_TEXT}page-number", f"{_TEXT}page-count"):
            number.text = marks.PAGE_NUMBER
        if margin.get(f"{_STYLE}display") == "false":
            continue
        for block in list(margin):
            etree.strip_elements(block, f"{_DRAW}image", with_tail=False)
            if (words := etree.tostring(block, method="text", encoding=str).strip()) not in seen:
                seen.add(words)
                yield block

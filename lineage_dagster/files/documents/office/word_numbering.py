"""Spells out the numbering of a Word file where anydoc would count otherwise than Word does."""

from lxml import etree

from lineage_dagster.files.documents.office.package import Element
from lineage_dagster.files.documents.office.symbols import in_unicode
from lineage_dagster.files.documents.office.word_styles import VALUE, Styles, W, text_element, value_of

_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_DEEPEST_LEVEL = 8
_TICKS = ("☐", "☒", "☑", "✓", "✗")


def settle_numbering(document: Element, styles: Styles, numbering: Element) -> None:
    """Gives each paragraph the level that its style holds, and the list that Word counts it in."""
    lists = _Lists(numbering)
    last_levels: dict[str, int] = {}
    for properties in document.findall(f".//{W}p/{W}pPr"):
        style = value_of(properties, "pStyle")
        list_id = value_of(properties, "numPr/numId") or styles.value(style, "pPr/numPr/numId") or ""
        if list_id not in lists.by_id or next(properties.iterancestors(_FALLBACK), None) is not None:
            continue
        stated = value_of(properties, "numPr/ilvl") or styles.value(style, "pPr/numPr/ilvl")
        level = min(int(stated), _DEEPEST_LEVEL) if stated else lists.level_of(list_id, style)
        paragraph = next(properties.iterancestors())
        if tick := lists.ticks.get((lists.definition(list_id), level)):
            paragraph.insert(0, run := etree.Element(f"{W}r"))
            run.append(text_element(f"{tick} "))
        list_id = lists.counted_in(list_id)
        # After 2 and 2.1.1 comes 2.2. An empty heading uses up the number, and is not shown.
        for skipped in range(last_levels.get(list_id, level) + 1, level):
            paragraph.addprevious(empty := etree.Element(f"{W}p"))
            _number(heading := etree.SubElement(empty, f"{W}pPr"), list_id, skipped)
            etree.SubElement(heading, f"{W}outlineLvl", {VALUE: "0"})
        last_levels[list_id] = level
        _number(properties, list_id, level)


def _number(properties: Element, list_id: str, level: int) -> None:
    etree.strip_elements(properties, f"{W}numPr")
    numbering = etree.SubElement(properties, f"{W}numPr")
    etree.SubElement(numbering, f"{W}ilvl", {VALUE: str(level)})
    etree.SubElement(numbering, f"{W}numId", {VALUE: list_id})


class _Lists:
    def __init__(self, numbering: Element) -> None:
        self.by_id = {entry.get(f"{W}numId"): entry for entry in numbering.iter(f"{W}num")}
        self.ticks: dict[tuple[str | None, int], str] = {}
        """The bullets that are boxes or ticks, by definition and level."""
        self._levels_of_styles: dict[tuple[str | None, str | None], int] = {}
        self._counting: dict[str | None, str] = {}
        self._started: set[str] = set()
        for definition in numbering.iter(f"{W}abstractNum"):
            for level in definition.iter(f"{W}lvl"):
                name = definition.get(f"{W}abstractNumId")
                number = int(level.get(f"{W}ilvl", 0))
                if style := value_of(level, "pStyle"):
                    self._levels_of_styles[name, style] = number
                font = next((entry.get(f"{W}ascii", "") for entry in level.iter(f"{W}rFonts")), "")
                if (bullet := in_unicode(value_of(level, "lvlText") or "", font)) in _TICKS:
                    self.ticks[name, number] = bullet

    def definition(self, list_id: str) -> str | None:
        return value_of(self.by_id[list_id], "abstractNumId")

    def level_of(self, list_id: str, style: str | None) -> int:
        return self._levels_of_styles.get((self.definition(list_id), style), 0)

    def counted_in(self, list_id: str) -> str:
        """Lists that share a definition share their count, which one of them may start again."""
        overrides = {child.tag for child in self.by_id[list_id].iterfind(f"{W}lvlOverride/*")}
        if f"{W}lvl" in overrides:
            return list_id
        if f"{W}startOverride" in overrides and list_id not in self._started:
            self._counting[self.definition(list_id)] = list_id
        self._started.add(list_id)
        return self._counting.setdefault(self.definition(list_id), list_id)

"""The properties that a run or a paragraph of a Word file has, from itself or from its styles."""

from lxml import etree

from lineage_dagster.files.documents.office.package import Element

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
VALUE = f"{W}val"
_LONGEST_CHAIN = 50


def value_of(element: Element, path: str) -> str | None:
    """That of the element at a path such as `pPr/pStyle`. One that is there with no value is switched on."""
    found = element.find("/".join(W + step for step in path.split("/")))
    return None if found is None else found.get(VALUE, "on")


def is_on(value: str | None) -> bool:
    return value not in (None, "0", "false", "off")


def text_element(words: str) -> Element:
    text = etree.Element(f"{W}t")
    text.text = words
    return text


class Styles:
    def __init__(self, root: Element) -> None:
        self._by_id = {style.get(f"{W}styleId"): style for style in root.iter(f"{W}style")}
        self._found: dict[tuple[str | None, str], str | None] = {}

    def value(self, style_id: str | None, path: str) -> str | None:
        """From the style, or from the nearest one that it is based on."""
        if (style_id, path) not in self._found:
            found = None
            style = self._by_id.get(style_id) if style_id else None
            for _ in range(_LONGEST_CHAIN):
                if style is None or (found := value_of(style, path)) is not None:
                    break
                style = self._by_id.get(value_of(style, "basedOn") or "")
            self._found[style_id, path] = found
        return self._found[style_id, path]

    def of_run(self, own: dict[str, str], paragraph_style: str | None, name: str) -> str | None:
        """`own` is what the run sets itself."""
        return (
            own.get(W + name)
            or self.value(own.get(f"{W}rStyle"), f"rPr/{name}")
            or self.value(paragraph_style, f"rPr/{name}")
        )

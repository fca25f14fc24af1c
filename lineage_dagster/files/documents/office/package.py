"""The zip file of XML parts that most office formats are."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterable
from urllib.parse import unquote

from lxml import etree

from lineage_dagster.files.documents.content import (
    MAX_CHARACTERS,
    MAX_TAGS,
    MAX_UNPACKED_BYTES,
    MAX_XML_BYTES,
    TOO_DEEP,
    Unreadable,
    check_limit,
    check_size,
)
from lineage_dagster.files.documents.office.prepared import ENCRYPTED, Prepared
from lineage_dagster.files.text import MEGABYTE

Element = etree._Element

_TAG = re.compile(rb"<[^<>]*>\s*")
_MOST_PARTS = 20_000
_XML = (".xml", ".rels", ".xhtml", ".html", ".htm", ".opf", ".vml")
# The strict variant of Office's formats differs, for our purposes, only in its namespaces.
_STRICT = b"http://purl.oclc.org/ooxml/%s/%s"
_USUAL = b"http://schemas.openxmlformats.org/%s/2006/%s"
_NAMESPACES = [
    (b"wordprocessingml", b"main"),
    (b"presentationml", b"main"),
    (b"drawingml", b"main"),
    (b"drawingml", b"wordprocessingDrawing"),
    (b"officeDocument", b"relationships"),
]
RELATIONSHIP = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_UNITS_IN_AN_INCH = 914_400


def check_unpacked_size(archives: Iterable[zipfile.ZipFile]) -> None:
    entries = [entry for archive in archives for entry in archive.infolist()]
    check_limit(len(entries), _MOST_PARTS, "parts")
    check_size(sum(entry.file_size for entry in entries), MAX_UNPACKED_BYTES, "once unpacked")
    xml = (entry.file_size for entry in entries if entry.filename.lower().endswith(_XML))
    check_size(sum(xml), MAX_XML_BYTES, "of text and markup once unpacked")


def _check_markup(archive: zipfile.ZipFile) -> None:
    """It is counted a block at a time, so that a file which is refused is never in memory."""
    entries = [entry for entry in archive.infolist() if entry.filename.lower().endswith(_XML)]
    if sum(entry.file_size for entry in entries) <= MAX_TAGS:
        return
    tags = characters = 0
    for entry in entries:
        with archive.open(entry) as part:
            while block := part.read(MEGABYTE):
                tags += block.count(b"<")
                check_limit(tags, MAX_TAGS, "tags")
                characters += len(_TAG.sub(b"", block).decode(errors="ignore"))
                check_limit(characters, MAX_CHARACTERS, "characters")


class Package:
    def __init__(self, data: bytes) -> None:
        self.parts: dict[str, bytes] = {}
        self.prepared = Prepared(data)
        self._trees: dict[str, Element] = {}
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_unpacked_size([archive])
            if any(entry.flag_bits & 1 for entry in archive.infolist()):
                raise Unreadable(ENCRYPTED)
            _check_markup(archive)
            for entry in archive.infolist():
                with archive.open(entry) as part:
                    self.parts[entry.filename] = part.read(entry.file_size)

    def xml(self, name: str) -> Element:
        """The part's root, whose changes `to_bytes` keeps. A part that is missing has an empty one."""
        if name not in self.parts:
            return etree.Element("missing")
        if name not in self._trees:
            data = self.parts[name]
            for namespace in _NAMESPACES:
                data = data.replace(_STRICT % namespace, _USUAL % namespace)
            try:
                self._trees[name] = etree.fromstring(data, etree.XMLParser(resolve_entities=False))
            except etree.XMLSyntaxError as error:
                if "depth" in error.msg:
                    raise Unreadable(TOO_DEEP) from None
                raise
        return self._trees[name]

    def addresses(self, name: str, kind: str = "") -> dict[str, str]:
        """What a part refers to, by the id of the reference. The package's own name is empty."""
        folder, file = posixpath.split(name)
        return {
            link.get("Id", ""): link.get("Target", "")
            for link in self.xml(posixpath.join(folder, "_rels", f"{file}.rels"))
            if link.get("Type", "").endswith(f"/{kind}" if kind else "")
        }

    def links(self, name: str, kind: str = "") -> dict[str, str]:
        """As `addresses`, for the names of other parts."""
        folder = posixpath.join("/", posixpath.dirname(name))
        return {
            key: posixpath.normpath(posixpath.join(folder, unquote(address))).lstrip("/")
            for key, address in self.addresses(name, kind).items()
        }

    def linked(self, name: str, kind: str) -> str:
        return next(iter(self.links(name, kind).values()), "")

    def note_size(self, picture: str, extent: Element | None) -> None:
        if extent is not None:
            area = float(extent.get("cx", 0)) * float(extent.get("cy", 0)) / _UNITS_IN_AN_INCH**2
            sizes = self.prepared.shown_sizes
            sizes[picture] = max(area, sizes.get(picture, 0))

    def to_bytes(self) -> bytes:
        while self._trees:
            name, tree = self._trees.popitem()
            self.parts[name] = etree.tostring(tree, encoding="utf-8")
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            for name, part in self.parts.items():
                archive.writestr(name, part)
        return data.getvalue()


def remove(element: Element) -> None:
    """Takes an element out, and leaves the text that follows it."""
    parent = element.getparent()
    before = element.getprevious()
    if parent is None:
        return
    if element.tail and before is not None:
        before.tail = (before.tail or "") + element.tail
    elif element.tail:
        parent.text = (parent.text or "") + element.tail
    parent.remove(element)

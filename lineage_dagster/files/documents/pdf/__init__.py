"""A PDF as paragraphs that do not depend on where its pages happen to end."""

import threading
from collections.abc import Iterator
from contextlib import closing

import pypdfium2 as pdfium
from PIL import Image

from lineage_dagster.files.documents.content import MAX_CHARACTERS, MAX_PAGES, Paragraph, Picture, Unreadable
from lineage_dagster.files.documents.pdf.lines import Line, lines_of
from lineage_dagster.files.documents.pdf.margins import body_size, footnotes_apart, without_furniture
from lineage_dagster.files.documents.pdf.paragraphs import paragraphs_of
from lineage_dagster.files.documents.pictures import encoded

_RENDERED_SIDE = 1600
_CHARACTERS_IN_A_STAMP = 200
_one_at_a_time = threading.Lock()  # PDFium is not safe in threads


def read_pdf(data: bytes) -> Iterator[Paragraph | Picture]:
    with _one_at_a_time, closing(_opened(data)) as document:
        printed = _lines_by_page(document)
        pages = without_furniture(printed)
        size = body_size(pages)
        body, notes = footnotes_apart(pages, size)
        yield from paragraphs_of(body, size)
        for index, lines in enumerate(pages):
            if sum(len(line.text) for line in lines) < _CHARACTERS_IN_A_STAMP:
                with closing(document[index]) as page:
                    yield from _picture_of(page, index + 1, bool(lines), bool(printed[index]))
        yield from paragraphs_of(notes, size)


def page_picture(data: bytes, number: int) -> tuple[Picture, int]:
    """One page as it is printed, and how many there are."""
    with _one_at_a_time, closing(_opened(data)) as document:
        if not 1 <= number <= len(document):
            raise Unreadable(f"has no page {number:,}. It has {len(document):,}.")
        with closing(document[number - 1]) as page:
            return encoded(_rendered(page), number), len(document)


def _rendered(page: pdfium.PdfPage) -> Image.Image:
    image: Image.Image = page.render(scale=_RENDERED_SIDE / max(page.get_size())).to_pil()
    return image


def _opened(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise Unreadable("is encrypted. Save a copy with no password.") from None
        raise


def _lines_by_page(document: pdfium.PdfDocument) -> list[list[Line]]:
    if len(document) > MAX_PAGES:
        raise Unreadable(f"has {len(document):,} pages, and the limit is {MAX_PAGES:,}. Split it.")
    pages, characters = [], 0
    for index in range(len(document)):
        with closing(document[index]) as page, closing(page.get_textpage()) as text:
            if (characters := characters + text.count_chars()) > MAX_CHARACTERS:
                raise Unreadable(f"is over the limit of {MAX_CHARACTERS:,} characters. Split it.")
            pages.append(lines_of(page, text, index + 1))
    return pages


def _picture_of(page: pdfium.PdfPage, number: int, has_text: bool, has_lines: bool) -> Iterator[Picture]:
    """Unless the page is blank, or its few words are all that it has. A scanner may stamp some on."""
    width, height = page.get_size()
    drawn = [part for part in page.get_objects() if part.type != pdfium.raw.FPDF_PAGEOBJ_TEXT]
    boxes = (part.get_bounds() for part in drawn if part.type == pdfium.raw.FPDF_PAGEOBJ_IMAGE)
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    if (has_text and covered < width * height / 4) or (has_lines and not drawn):
        return
    image = _rendered(page)
    if len(set(image.convert("L").getextrema())) > 1:
        yield encoded(image, number)

"""A PDF as paragraphs that do not depend on where its pages happen to end."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pypdfium2 as pdfium

from lineage_dagster.files.documents.content import (
    MAX_PAGES,
    FindStretches,
    Paragraph,
    Picture,
    PrintedPage,
    Unreadable,
)
from lineage_dagster.files.documents.pdf.characters import characters_of
from lineage_dagster.files.documents.pdf.columns import with_empty_cells
from lineage_dagster.files.documents.pdf.drawing import drawing_of
from lineage_dagster.files.documents.pdf.fields import form_of, values_on
from lineage_dagster.files.documents.pdf.hidden import visibility_of
from lineage_dagster.files.documents.pdf.limits import check_characters, check_streams, spread_out
from lineage_dagster.files.documents.pdf.lines import Line, lines_of
from lineage_dagster.files.documents.pdf.margins import body_size, footnotes_apart, without_running_headers
from lineage_dagster.files.documents.pdf.marks import boxes_on
from lineage_dagster.files.documents.pdf.paragraphs import paragraphs_of
from lineage_dagster.files.documents.pdf.pictures import Artwork, artwork_of, pictures_of, rendered
from lineage_dagster.files.documents.pdf.rows import with_rows_joined
from lineage_dagster.files.documents.pdf.words import quarter_turns, runs_of
from lineage_dagster.files.documents.pdf.wrapped import with_rows_continued
from lineage_dagster.files.documents.pictures import encoded

_one_at_a_time = threading.Lock()  # PDFium is not safe in threads


def read_pdf(data: bytes) -> Iterator[Paragraph | Picture]:
    check_streams(data)
    with _one_at_a_time, closing(_opened(data)) as document:
        printed, artworks = _read_pages(document)
        pages = without_running_headers(printed)
        size = body_size(pages)
        body, notes = footnotes_apart(pages, size)
        yield from paragraphs_of(list(with_empty_cells(with_rows_continued(body))), size)
        yield from pictures_of(document, artworks, printed, pages)
        yield from paragraphs_of(notes, size)


def printed_page(data: bytes, number: int, find: FindStretches) -> PrintedPage:
    with _one_at_a_time, closing(_opened(data)) as document:
        if not 1 <= number <= len(document):
            raise Unreadable(f"has no page {number:,}. It has {len(document):,}.")
        with closing(document[number - 1]) as page:
            return PrintedPage(encoded(rendered(page), number), boxes_on(page, find), len(document))


def _opened(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise Unreadable("is encrypted. Save a copy with no password.") from None
        raise


def _read_pages(document: pdfium.PdfDocument) -> tuple[list[list[Line]], list[Artwork]]:
    count = len(document)
    if count > MAX_PAGES:
        raise Unreadable(f"has {count:,} pages, and the limit is {MAX_PAGES:,}. Split it.")
    lines, artworks, characters = {}, {}, []
    with form_of(document) as form:
        for index in spread_out(count):
            with closing(document[index]) as page:
                text = page.get_textpage()
                characters.append(text.count_chars())
                check_characters(characters, count)
                lines[index], artworks[index] = _read_page(page, text, form, index + 1)
    return [lines[index] for index in range(count)], [artworks[index] for index in range(count)]


def _read_page(
    page: pdfium.PdfPage, text: pdfium.PdfTextPage, form: Any, number: int
) -> tuple[list[Line], Artwork]:
    shown = page.get_rotation()
    turns = quarter_turns(text)
    if turns is None:
        turns = shown // 90
    elif turns * 90 != shown:  # PDFium orders text as the page is shown, also if that is sideways
        page.set_rotation(turns * 90)
        text = page.get_textpage()
        page.set_rotation(shown)
    drawing = drawing_of(page)
    hidden, has_text_layer = visibility_of(page, text, drawing)
    runs = list(runs_of(text, characters_of(text, hidden)))
    angle = math.remainder(turns * math.pi / 2, math.tau)
    lines = lines_of(runs, values_on(page, form), drawing.rules, page.get_bbox(), number, angle)
    return with_rows_joined(lines), artwork_of(page, drawing, text.count_chars(), has_text_layer)

"""Text that a PDF holds and a person does not see."""

import ctypes
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from lineage_dagster.files.documents.pdf.drawing import Colour, Drawing, Part, area, holds_middle, overlap

_PAPER = (255, 255, 255, 255)
_LEAST_CONTRAST = 12
_LINES_IN_A_STAMP = 4
_SMALLEST_TEXT = 1.2  # points
_RENDERED_SIDE = 1200
_MOST_PAIRS = 4_000_000


class Visibility(NamedTuple):
    hidden: list[int]
    """The indexes of the characters that are not seen."""
    has_text_layer: bool
    """Whether a scan has its words laid over it."""


def visibility_of(page: pdfium.PdfPage, text: pdfium.PdfTextPage, drawing: Drawing) -> Visibility:
    left, bottom, right, top = page.get_bbox()
    unpainted, painted, unseen, doubtful = [], [], [], []
    for part in drawing.texts:
        box = part.box
        mode = raw.FPDFTextObj_GetTextRenderMode(part.handle)
        if part.colour[3] == 0 or mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            unpainted.append(part)
        elif box[0] > right or box[2] < left or box[1] > top or box[3] < bottom or _is_a_speck(part):
            unseen.append(part)
        elif mode == raw.FPDF_TEXTRENDERMODE_CLIP or _is_clipped_away(part):
            doubtful.append(part)
        else:
            painted.append(part)
    scans = [image for image in drawing.images if _is_a_scan(image, unpainted, painted)] if unpainted else []
    stray = [part for part in unpainted if not any(holds_middle(scan.box, part.box) for scan in scans)]
    has_text_layer = len(stray) < len(unpainted)
    unseen += stray
    doubtful += _possibly_hidden(painted, drawing)
    if not (unseen or doubtful):
        return Visibility([], has_text_layer)
    owners = [_address(raw.FPDFText_GetTextObject(text.raw, index)) for index in range(text.count_chars())]
    hidden = _characters_of(unseen, owners)
    if doubtful:
        hidden += _leaving_no_ink(page, text, doubtful, owners)
    return Visibility(hidden, has_text_layer)


def _is_a_scan(image: Part, unpainted: list[Part], painted: list[Part]) -> bool:
    """An image under unpainted words, unless it is the paper of a letter that is printed on it."""
    layer, printed = (
        sum(text.box[2] - text.box[0] for text in texts if holds_middle(image.box, text.box))
        for texts in (unpainted, painted)
    )
    return printed < max(2 * layer, _LINES_IN_A_STAMP * (image.box[2] - image.box[0]))


def _is_clipped_away(part: Part) -> bool:
    """Whether it lies outside the innermost frame that cuts it off."""
    clip = raw.FPDFPageObj_GetClipPath(part.handle)
    last = raw.FPDFClipPath_CountPaths(clip) - 1
    if last < 0 or part.placement or raw.FPDFClipPath_CountPathSegments(clip, last) not in (4, 5):
        return False
    x = ctypes.c_float()
    y = ctypes.c_float()
    corners = []
    for index in (0, 2):
        raw.FPDFPathSegment_GetPoint(raw.FPDFClipPath_GetPathSegment(clip, last, index), x, y)
        corners.append((x.value, y.value))
    (left, right), (bottom, top) = map(sorted, zip(*corners, strict=True))
    return area(part.box) > 0 and not area(overlap((left, bottom, right, top), part.box))


def _is_a_speck(part: Part) -> bool:
    """Lower than any type that can be read, and yet no dash or row of dots, whose type is of a usual size."""
    left, bottom, right, top = part.box
    if not 0 < min(right - left, top - bottom) < _SMALLEST_TEXT:
        return False
    raw.FPDFTextObj_GetFontSize(part.handle, size := ctypes.c_float())
    raw.FPDFPageObj_GetMatrix(part.handle, matrix := raw.FS_MATRIX())
    return bool(size.value * max(abs(matrix.c), abs(matrix.d)) < _SMALLEST_TEXT and size.value > 0)


def _possibly_hidden(texts: list[Part], drawing: Drawing) -> Iterator[Part]:
    """Texts under a later shape, in the colour of what lies beneath them, or in a layer that may be off."""
    fills = [fill for fill in drawing.fills if fill.colour[3] == 255]
    fills = fills[-(_MOST_PAIRS // (len(texts) or 1)) :]
    topmost: list[Part | None] = [None] * len(texts)
    if texts and fills:
        ours, theirs = np.array([text.box for text in texts])[:, None], np.array([fill.box for fill in fills])
        middle = (ours[..., 1] + ours[..., 3]) / 2
        shared = np.minimum(ours[..., 2], theirs[:, 2]) - np.maximum(ours[..., 0], theirs[:, 0])
        touches = (shared > 2) & (theirs[:, 1] < middle) & (middle < theirs[:, 3])
        last = len(fills) - 1 - touches[:, ::-1].argmax(axis=1)
        topmost = [fills[at] if is_on else None for at, is_on in zip(last, touches.any(axis=1), strict=True)]
    for text, fill in zip(texts, topmost, strict=True):
        if text.box[0] == text.box[2] or text.box[1] == text.box[3]:  # spaces
            continue
        is_covered = fill is not None and fill.order > text.order
        if is_covered or _are_alike(text.colour, fill.colour if fill else _PAPER):
            # A text layer may also lie under its scan, and white words show on a photo.
            latest = fill.order if fill else -1
            if not any(
                image.order > latest and holds_middle(image.box, text.box) for image in drawing.images
            ):
                yield text
        elif _is_in_a_layer(text):
            yield text


def _are_alike(colour: Colour, other: Colour) -> bool:
    return (
        abs(colour[0] - other[0]) + abs(colour[1] - other[1]) + abs(colour[2] - other[2])
        < 3 * _LEAST_CONTRAST
    )


def _is_in_a_layer(text: Part) -> bool:
    marks = raw.FPDFPageObj_CountMarks(text.handle)
    if marks == 1 and raw.FPDFPageObj_GetMarkedContentID(text.handle) >= 0:  # a tag for screen readers
        return False
    for index in range(marks):
        name = (raw.FPDF_WCHAR * 3)()
        length = ctypes.c_ulong()
        raw.FPDFPageObjMark_GetName(raw.FPDFPageObj_GetMark(text.handle, index), name, 6, length)
        if bytes(name) == b"O\0C\0\0\0":
            return True
    return False


def _leaving_no_ink(
    page: pdfium.PdfPage, text: pdfium.PdfTextPage, doubtful: list[Part], owners: list[int | None]
) -> list[int]:
    """The characters in whose place the page looks the same with and without the doubtful texts."""
    scale = _RENDERED_SIDE / max(page.get_size())
    crop = _margins_around(page, doubtful)
    with_them = page.render(scale=scale, crop=crop, grayscale=True, draw_annots=False)
    for part in doubtful:
        raw.FPDFPageObj_SetIsActive(part.handle, False)
    without = page.render(scale=scale, crop=crop, grayscale=True, draw_annots=False)
    for part in doubtful:
        raw.FPDFPageObj_SetIsActive(part.handle, True)
    ink = np.abs(with_them.to_numpy().astype(np.int16) - without.to_numpy()) > _LEAST_CONTRAST
    to_pixels = with_them.get_posconv(page).to_bitmap
    hidden = []
    for index in _characters_of(doubtful, owners):
        left, bottom, right, top = text.get_charbox(index)
        if right - left < 0.01 or top - bottom < 0.01:
            continue
        columns, rows = (
            sorted(max(at, 0) for at in ends)
            for ends in zip(to_pixels(left, top), to_pixels(right, bottom), strict=True)
        )
        if not ink[max(rows[0] - 1, 0) : rows[1] + 1, max(columns[0] - 1, 0) : columns[1] + 1].any():
            hidden.append(index)
    return hidden


def _margins_around(page: pdfium.PdfPage, parts: list[Part]) -> list[float]:
    """How much of the page, as it is shown, lies to the left of them, below, to the right and above."""
    width, height = map(math.ceil, page.get_size())
    shown = pdfium.PdfPosConv(page, (0, 0, width, height, 0)).to_bitmap
    boxes = np.array([part.box for part in parts])
    xs, ys = zip(shown(*boxes[:, :2].min(axis=0)), shown(*boxes[:, 2:].max(axis=0)), strict=True)
    margins = (min(xs), height - max(ys), width - max(xs), min(ys))
    return [max(margin - max(width, height) / 100, 0) for margin in margins]


def _characters_of(parts: list[Part], owners: list[int | None]) -> list[int]:
    addresses = {_address(part.handle) for part in parts}
    return [index for index, owner in enumerate(owners) if owner in addresses]


def _address(handle: Any) -> int | None:
    return ctypes.addressof(handle.contents) if handle else None

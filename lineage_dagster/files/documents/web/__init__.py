"""A web page as a browser shows it. It is parsed and tidied, and a library writes it as Markdown."""

import base64
import binascii
import re
from collections.abc import Iterator
from contextlib import suppress

import webencodings
from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborHTMLParser, LexborNode

from lineage_dagster.files.documents.content import Part
from lineage_dagster.files.documents.markdown import read_markdown
from lineage_dagster.files.documents.numbering import label
from lineage_dagster.files.documents.pictures import read_embedded
from lineage_dagster.files.documents.web.parsing import parsed
from lineage_dagster.files.documents.web.tables import content_of, tidy_tables, whole_number
from lineage_dagster.files.documents.web.unseen import remove_unseen
from lineage_dagster.files.text import Decoder

_CHARSET = re.compile(rb"<(?:meta[^<>]+charset|\?xml[^<>]+encoding)\s*=\s*[\"']?([\w:.-]+)", re.IGNORECASE)
_RAISES = re.compile(r"vertical-align\s*:\s*super", re.IGNORECASE)
_LOOKS_ONLY = "b, strong, i, em, u, mark, ins, cite, dfn, var, small, abbr, sub"
_OPTIONS = ConversionOptions(
    preprocessing=PreprocessingOptions(enabled=False),  # which would delete forms and navigation
    extract_metadata=False,
    include_blockquote_citations=False,
    autolinks=False,
    compact_tables=True,
    sup_symbol="^",
)


def read_html(data: bytes, decoder: Decoder) -> Iterator[Part]:
    declared = _CHARSET.search(data[:8192])
    encoding = webencodings.lookup(declared[1].decode()) if declared else None
    if decoder.encoding or not encoding or encoding.name.startswith("utf"):
        return read_markup(decoder.text(data, "It"))
    return read_markup(webencodings.decode(data, encoding)[0])


def read_markup(markup: str) -> Iterator[Part]:
    page = parsed(markup)
    remove_unseen(page)
    pictures = dict.fromkeys(image.attrs["src"] or "" for image in page.css("img[src^='data:image/']"))
    _write_out_controls(page)
    _tidy_words(page)
    tidy_tables(page)
    paragraphs = list(read_markdown(convert(page.html or "", _OPTIONS).content or "", clean=str))
    yield from paragraphs
    for address in pictures:
        kind, _, content = address.partition(";base64,")
        if content and "svg" not in kind:
            with suppress(binascii.Error):  # a browser shows nothing for it either
                yield from read_embedded(base64.b64decode(content), is_beside_text=bool(paragraphs))


def _write_out_controls(page: LexborHTMLParser) -> None:
    """What a form shows: its ticks, its typed values and its chosen options."""
    for switch in page.css(":is(nav, pre) input, input[role='button']"):  # opens a menu, and is no answer
        switch.decompose()
    for control in page.css("input"):
        kind = (control.attrs.get("type") or "text").lower()
        if kind in ("checkbox", "radio"):
            control.replace_with("☒ " if "checked" in control.attrs else "☐ ")
        elif kind in ("hidden", "password", "submit", "button", "reset", "image", "file"):
            control.decompose()
        else:
            control.replace_with(f" {control.attrs.get('value') or ''} ")
    for menu in page.css("select"):
        chosen = menu.css("option[selected]") or menu.css("option")[:1]
        menu.replace_with(f" {', '.join(option.text().strip() for option in chosen)} ")


def _tidy_words(page: LexborHTMLParser) -> None:
    for picture in page.css("img"):
        picture.replace_with(picture.attrs.get("alt") or "")
    for raised in page.css("sup:has(a)"):  # a footnote's mark
        if raised.text().strip().startswith(("[", "(")):
            raised.unwrap()
    for raised in page.css("span[style]"):
        if _RAISES.search(raised.attrs["style"] or ""):
            raised.insert_before(content_of(raised, page, "sup"), move=True)
    _tidy_links(page)
    for numbered in page.css("ol:is([type]:not([type='1']), [reversed], :has(> li[value]), td *)"):
        _write_out_numbers(numbered, page)
    for caption in page.css("figcaption, caption, summary, legend"):  # the library would stress these
        block = content_of(caption, page)
        holder = caption.parent if caption.tag == "caption" and caption.parent else caption
        holder.insert_before(block, move=True)
        caption.decompose()
    for item in page.css(":is(td, th) ul > li"):
        _start_with("* ", item)
    for definition in page.css("dd"):
        _start_with(": ", definition)
    for name in ("style", "hidden", "aria-hidden"):  # by which the library would hide more
        for node in page.css(f"[{name}]"):
            del node.attrs[name]
    for styled in page.css(_LOOKS_ONLY):
        styled.unwrap()
    page.merge_text_nodes()


def _tidy_links(page: LexborHTMLParser) -> None:
    for link in page.css(":is(pre, code) a"):
        link.unwrap()
    for link in page.css("a"):
        address = link.attrs.get("href") or "#"
        text = link.text().strip()
        if address.startswith("#") and text in ("↑", "¶"):
            link.decompose(recursive=False)
        elif address.startswith(("#", "data:")) or not text:
            link.unwrap(delete_empty=True)
        elif text == address and not link.attrs.get("title"):
            link.replace_with(link.text().replace(text, f"<{text}>"))


def _start_with(marker: str, block: LexborNode) -> None:
    texts = (node for node in block.traverse(include_text=True) if (node.text_content or "").strip())
    if first := next(texts, None):
        while first.parent and first.parent.tag in ("a", "code", "sup", "s", "del"):
            first = first.parent
        first.insert_before(marker)


def _write_out_numbers(numbered: LexborNode, page: LexborHTMLParser) -> None:
    """For a list that Markdown cannot count: one in letters, backwards, with a gap, or in a cell."""
    items = [child for child in numbered.iter() if child.tag == "li"]
    step = -1 if "reversed" in numbered.attrs else 1
    number = whole_number(numbered.attrs.get("start"), len(items) if step < 0 else 1)
    style = numbered.attrs.get("type") or "1"
    for item in items:
        number = whole_number(item.attrs.get("value"), number)
        _start_with(f"{label(number, style)}. ", item)
        item.insert_before(content_of(item, page), move=True)
        item.decompose()
        number += step
    numbered.unwrap()

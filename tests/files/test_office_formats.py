"""Slides, sheets, OpenDocument, RTF, EPUB and e-mail, and the limits on all of them."""

import io
from email.message import EmailMessage
from pathlib import Path

import anydoc
import openpyxl
import pptx
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from PIL import Image
from pptx.util import Inches

import lineage_dagster
from lineage_dagster.files.documents import read_document
from lineage_dagster.files.documents.content import Paragraph, Unreadable
from lineage_dagster.files.text import MEGABYTE
from tests.support.documents import pdf, picture, word
from tests.support.office import (
    compound_file,
    epub,
    mail,
    old_word,
    opendocument,
    outlook_folder,
    pictures_of,
    saved,
    text_of,
    warning_of,
    zipped,
)

pytestmark = pytest.mark.quick


def pages(data, suffix):
    return [(part.page, part.text) for part in read_document(data, suffix) if isinstance(part, Paragraph)]


def deck():
    slides = pptx.Presentation()
    first, hidden, scan, last = (slides.slides.add_slide(slides.slide_layouts[1]) for _ in range(4))
    first.shapes.title.text, first.placeholders[1].text = "Costs", "10"
    raised = first.placeholders[1].text_frame.paragraphs[0].add_run()
    raised.text = "6"
    raised.font._element.set("baseline", "30000")
    first.notes_slide.notes_text_frame.text = "Speak up."
    hidden.shapes.title.text = "Spare"
    hidden.element.set("show", "0")
    scan.shapes.add_picture(io.BytesIO(picture()), 0, 0)
    last.shapes.title.text, last.placeholders[1].text = "End", "Unseen"
    last.placeholders[1].element.xpath(".//p:cNvPr")[0].set("hidden", "1")
    last.shapes.add_picture(io.BytesIO(picture("blue")), 0, 0, Inches(6))
    return saved(slides)


def test_a_slides_number_is_its_page():
    assert pages(deck(), ".pptx") == [(1, "## Costs"), (1, "- 10^6^"), (1, "> Speak up."), (4, "## End")]
    assert [(one.page, one.is_beside_text) for one in pictures_of(deck(), ".pptx")] == [(3, False), (4, True)]
    slide = (
        '<draw:page><draw:frame presentation:class="title"><draw:text-box>'
        "<text:p>{}</text:p></draw:text-box></draw:frame></draw:page>"
    )
    slides = opendocument("presentation", slide.format("One") + "<draw:page/>" + slide.format("Three"))
    assert pages(slides, ".odp") == [(1, "## One"), (3, "## Three")]


def test_a_sheet_is_a_table_under_its_name_with_values_as_they_are_shown():
    book = openpyxl.Workbook()
    for row in ([], [None, "Stock in May"], [None, "Depot", "Share"], [None, "Quay", 0.25], [None, None, 1]):
        book.active.append(row)
    book.active.merge_cells("B4:B5")
    book.active["C4"].number_format = "0%"
    book.create_sheet("Notes").append(["None"])
    book.create_sheet("Secret").append(["70"])
    book["Secret"].sheet_state = "hidden"
    table = "| Depot | Share |\n| --- | --- |\n| Quay | 25% |\n| Quay | 1 |"
    assert text_of(saved(book), ".xlsx") == f"## Sheet\n\nStock in May\n\n{table}\n\n## Notes\n\nNone"
    row = '<table:table-row table:visibility="{}"><table:table-cell><text:p>{}</text:p></table:table-cell>'
    rows = "".join(f"{row.format(state, state)}</table:table-row>" for state in ("visible", "collapse"))
    assert text_of(opendocument("spreadsheet", f"<table:table>{rows}</table:table>"), ".ods") == "visible"
    assert text_of("Depot;Share\nQuay;25%\nQuay;1\n", ".csv") == table


ODT = opendocument(
    "text",
    '<text:p>10<text:span text:style-name="up">6</text:span> '
    '<text:span text:style-name="off">not </text:span>bolts</text:p>'
    '<text:section text:display="none"><text:p>Draft</text:p></text:section>',
    styles='<style:style style:name="up">'
    '<style:text-properties style:text-position="super 58%"/></style:style>'
    '<style:style style:name="hide"><style:text-properties text:display="none"/></style:style>'
    '<style:style style:name="off" style:parent-style-name="hide"/>',
    page="<style:header><text:p>Order 7</text:p></style:header>"
    "<style:footer><text:p>Paid <text:page-number>1</text:page-number></text:p></style:footer>",
)
RTF = (
    rb"{\rtf1\ansi{\fonttbl{\f0 Arial;}}{\header Order 7\par}"
    rb"{\footer Paid {\field{\*\fldinst PAGE}{\fldrslt 1}}}"
    rb"\pard 10{\super 6} \v n\'f6t \v0 bolts\par}"
)


@pytest.mark.parametrize(
    ("suffix", "data"), [(".odt", ODT), (".rtf", RTF), (".doc", RTF)], ids=["odt", "rtf", "doc"]
)
def test_other_word_processors_keep_headers_and_raised_characters_and_lose_hidden_text(suffix, data):
    assert text_of(data, suffix) == "Order 7\n\n10^6^ bolts\n\nPaid"


RAISED, HIDDEN, DELETED, STRUCK = b"\x48\x2a\x01", b"\x3c\x08\x01", b"\x00\x08\x81", b"\x37\x08\x01"


def test_so_does_an_old_word_file():
    runs = [("10", b""), ("6", RAISED), (" not", HIDDEN), (" old", DELETED), (" bolts\r", b"")]
    data = old_word(runs, header="Order 7\tPage \x13 PAGE \x142\x15")
    assert (text_of(data, ".doc"), warning_of(data, ".doc")) == ("Order 7\n\n10^6^ bolts", "")
    both = old_word([("40", STRUCK), *runs])
    assert text_of(both, ".doc").startswith("~~40~~") and "its raised characters" in warning_of(both, ".doc")


def test_the_ticks_of_a_form_come_through():
    box = rb"{\field{\*\fldinst FORMCHECKBOX {\*\formfield{\fftype1\ffres%d\ffdefres0}}}{\fldrslt }}"
    assert text_of(rb"{\rtf1 %s Yes %s No\par}" % (box % 25, box % 1), ".rtf") == "☐ Yes ☒ No"
    form = opendocument(
        "text",
        '<office:forms><form:form><form:checkbox form:id="a" form:label="Yes"/>'
        '<form:checkbox form:id="b" form:label="No" form:current-state="checked"/></form:form></office:forms>'
        '<text:p><draw:control draw:control="a"/> <draw:control draw:control="b"/></text:p>',
    )
    assert text_of(form, ".odt") == "☐ Yes ☒ No"


def test_a_workbook_keeps_raised_characters_and_pictures_and_names_formulas_with_no_value():
    book = openpyxl.Workbook()
    book.active.append([CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "6")), "=1+1"])
    book.active.add_image(openpyxl.drawing.image.Image(io.BytesIO(chart := picture(size=(600, 400)))))
    data = saved(book)
    assert "10^6^" in text_of(data, ".xlsx") and [one.data for one in pictures_of(data, ".xlsx")] == [chart]
    assert "formulas that were never worked out" in warning_of(data, ".xlsx")


def test_a_book_is_read():
    book = epub('<h1>One</h1><p>10<sup>6</sup> bolts</p><p style="display:none">Draft</p>')
    assert text_of(book, ".epub") == "# One\n\n10^6^ bolts"


def test_no_file_is_uploaded(monkeypatch):
    """anydoc uploads only from these functions, and only for `ocr="hosted"`."""
    for name in ("to_markdown", "to_markdown_bytes", "_parse_hosted"):
        monkeypatch.delattr(anydoc, name)
    assert text_of(word(["Private"]), ".docx") == "Private" and pictures_of(pdf([picture()]), ".pdf")
    with pytest.raises(Unreadable, match=r"is no \.docx file"):
        text_of(pdf([picture()]), ".docx")
    sources = [path.read_text() for path in Path(lineage_dagster.__file__).parent.rglob("*.py")]
    assert not any("ocr=" in source or "anydoc.to_markdown" in source for source in sources)


def test_an_email_is_read_with_its_attachments():
    inner = mail("Earlier", "See below.", b_txt=b"Forwarded.")
    message = mail(
        a_pdf=pdf(["The quote.", None, None]),
        c_eml=inner,
        d_zip=b"PK",
        e_png=picture(),
        f_eml=bytes(mail("Saved")),
    )
    sender = "From: Zoë <zoe@example.com>"
    assert pages(bytes(message), ".eml") == [
        (None, text)
        for text in (
            *("# Roof", sender, "It leaks.", "## Attachment: a.pdf", "The quote."),
            *(
                "## Attachment: c.eml",
                "# Earlier",
                sender,
                "See below.",
                "## Attachment: b.txt",
                "Forwarded.",
            ),
            *("## Attachment: d.zip", "(It could not be read.)", "## Attachment: e.png"),
            *("## Attachment: f.eml", "# Saved", sender, "It leaks."),
        )
    ]
    assert [(one.data, one.is_beside_text) for one in pictures_of(bytes(message), ".eml")] == [
        (picture(), False)
    ]
    assert "the attachment d.zip (it is in no known format)" in warning_of(bytes(message), ".eml")


@pytest.mark.parametrize("name", ["txt", "md"])
def test_the_texts_of_an_email_are_counted_together_before_they_are_read(monkeypatch, name):
    monkeypatch.setattr("lineage_dagster.files.documents.mail.MAX_CHARACTERS", 1000)
    monkeypatch.setattr("lineage_dagster.files.documents.mail.parts_of", None)
    text = b"The roof leaks. " * 35
    with pytest.raises(Unreadable, match="over the limit of 1,000 characters"):
        text_of(bytes(mail(**{f"a_{name}": text}, c_eml=mail(**{f"b_{name}": text}))), ".eml")


@pytest.mark.parametrize(
    "attached",
    [
        {"b_txt": b"a    *b*   \n\n\n" * 80},
        {"b_txt": "e\u0301".encode() * 300},
        {"b_md": b"|a   |b|\n|:" + b"-" * 600 + b"|-|"},
        {"b_md": b">" * 98 + b" Too deep." * 60},
        {"b_txt": b"Too long. " * 101},
        {"b_html": b"<p hidden>Unseen" * 50},
    ],
)
def test_what_an_email_does_not_give_counts_for_nothing(monkeypatch, attached):
    for module in ("", ".mail", ".fewest_characters"):
        monkeypatch.setattr(f"lineage_dagster.files.documents{module}.MAX_CHARACTERS", 1000)
    assert text_of(bytes(mail(a_txt=b"The roof leaks. " * 35, **attached)), ".eml")


def test_an_emails_body_is_the_one_that_is_shown_and_its_logo_is_no_attachment():
    message = EmailMessage()
    message.set_content("Plain")
    message.add_alternative("<meta charset=utf-8><p>Żółw</p>", subtype="html", charset="iso-8859-2")
    for image in (picture(), chart := picture(size=(600, 400))):
        message.get_body().add_related(image, "image", "png", filename="image001.png", cid="<a>")
    assert text_of(bytes(message), ".eml") == "Żółw"
    assert [(one.data, one.is_beside_text) for one in pictures_of(bytes(message), ".eml")] == [(chart, True)]


def test_an_outlook_message_is_read_with_its_attachments():
    inner = outlook_folder({0x0037: "Earlier", 0x1000: "See below."})
    folders = {
        "__recip_version1.0_#00000000": outlook_folder({0x3001: "Lee, Bo", 0x39FE: "bo@example.com"}),
        "__attach_version1.0_#00000000": outlook_folder({0x3707: "a.rtf"}, **{"__substg1.0_37010102": RTF}),
        "__attach_version1.0_#00000001": outlook_folder({}, **{"__substg1.0_3701000D": inner}),
    }
    texts = {0x0037: "Roof", 0x0C1A: "Zoë", 0x0C1F: "/O=BOARD/CN=ZOE", 0x1000: "It leaks."}
    assert text_of(compound_file(outlook_folder(texts, **folders)), ".msg").split("\n\n") == [
        *("# Roof", 'From: Zoë\nTo: "Lee, Bo" <bo@example.com>', "It leaks."),
        *("## Attachment: a.rtf", "Order 7", "10^6^ bolts", "Paid"),
        *("## Attachment: an e-mail", "# Earlier", "See below."),
    ]


def test_a_long_screenshot_comes_in_tiles_at_its_full_width():
    tiles = pictures_of(picture(size=(1080, 20_000)), ".png")
    assert {tile.width for tile in tiles} == {1080} and max(tile.height for tile in tiles) <= 2000
    assert sum(tile.height for tile in tiles) == 20_000 + 100 * (len(tiles) - 1)


@pytest.mark.parametrize(("mode", "white"), [("I;16", 4095), ("I;16B", 1023), ("I;16", 65535), ("F", 1.0)])
def test_a_scan_with_deep_levels_is_neither_black_nor_white(mode, white):
    scan = Image.new(mode, (64, 64))
    scan.putdata([white] * 2048 + [white // 8] * 2048)
    scan.save(data := io.BytesIO(), "TIFF")
    [read] = pictures_of(data.getvalue(), ".tif")
    darkest, brightest = Image.open(io.BytesIO(read.data)).convert("L").getextrema()
    assert darkest < 50 and brightest > 240


REPEATED = (
    '<table:table><table:table-row table:number-rows-repeated="3000">'
    '<table:table-cell table:number-columns-repeated="1000"><text:p>a</text:p></table:table-cell>'
    "</table:table-row></table:table>"
)


def nested_mail(depth):
    return b"Subject: a\nContent-Type: message/rfc822\n\n" * depth + b"Subject: b\n\nText"


def unpacks_to(megabytes, name="word/document.xml"):
    return zipped({name: bytes(megabytes * MEGABYTE)})


@pytest.mark.parametrize(
    ("suffix", "make", "said"),
    [
        (".html", lambda: b"<p>a</p>" * (22 * MEGABYTE // 8), "16 MB for text and HTML"),
        (".html", lambda: b"<p>" * 1_000_001, "1,000,000 tags"),
        (".html", lambda: b"<div></span>" * 400_000, "too deeply"),
        (".md", lambda: b"- " * 1_000_000 + b"Lost", "too deeply"),
        (".csv", lambda: b"a,b\n" * 500_001, "1,000,000 cells"),
        (".ods", lambda: opendocument("spreadsheet", REPEATED), "1,000,000 cells"),
        (".docx", lambda: zipped({"word/document.xml": b"a" * 16_000_001}), "16,000,000 characters"),
        (".html", lambda: b"<div>" * 500_000, "too deeply"),
        (".html", lambda: b"<x-y><b>" * 500_000, "too deeply"),
        (".html", lambda: b"<table>" + b"<tr><td colspan=1000>" * 1001, "1,000,000 cells"),
        (".md", lambda: b"> " * 500 + b"Lost", "too deeply"),
        (".rtf", lambda: b"{\\rtf1" + b"{" * 5000, "too deeply"),
        (".docx", lambda: unpacks_to(51), "50 MB of text and markup once unpacked"),
        (".docx", lambda: zipped({"word/document.xml": b"<a/>" * 2_000_001}), "2,000,000 tags"),
        (".docx", lambda: compound_file({"EncryptedPackage": b"", "EncryptionInfo": b""}), "is encrypted"),
        (".odt", lambda: opendocument("text", "<text:p>" * 300 + "</text:p>" * 300), "too deeply"),
        (".doc", lambda: b"<html>", "Rename it to .html"),
        (".eml", lambda: nested_mail(11), "attachments too deeply"),
        (".eml", lambda: nested_mail(5000), "attachments too deeply"),
        (
            ".eml",
            lambda: bytes(mail(a_docx=unpacks_to(26), b_eml=mail(c_docx=unpacks_to(26)))),
            "once unpacked",
        ),
        (".eml", lambda: b"Content-Type: multipart/mixed; boundary=b\n\n" + b"--b\n\na\n" * 501, "500 parts"),
        (".eml", lambda: picture(), "is no .eml file"),
        (".msg", lambda: compound_file({"Other": b""}), "is no .msg file"),
    ],
)
def test_a_file_past_a_limit_or_of_another_kind_is_refused(suffix, make, said):
    with pytest.raises(Unreadable, match=said):
        text_of(make(), suffix)

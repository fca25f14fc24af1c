"""Web pages, Markdown and plain text."""

import base64
import textwrap

import pytest
from markdown_it.rules_block import StateBlock

from lineage_dagster.engine.documents.words import words_of
from lineage_dagster.files.documents import markdown, markdown_limits, markdown_tables, read_document, web
from lineage_dagster.files.documents.content import Paragraph, Unreadable
from tests.support.documents import picture
from tests.support.office import pictures_of, text_of

pytestmark = pytest.mark.quick

PAGES = {
    "<p>In<p hidden>a<p style='DISPLAY: none'>b<p style='visibility:hidden'>c<dialog>d</dialog>": "In",
    "<style>.a,#b{display:none} .c::after{display:none}</style><p class=a>a<p id=b>b<p class=c>c": "c",
    "<style>@media print{.a{display:none}} .t{display:none} .t.on{display:block}</style>"
    "<p class=a>a<p class=t>b<p class='t on'>c": "a\n\nc",
    "<body hidden><nav><input type=checkbox>Home</nav><form><p aria-hidden=true>Pay</form>": "Home\n\nPay",
    "<input type=checkbox>Yes <input type=radio checked>No <input value=Pat><input type=hidden value=x>"
    "<select><option>Oak<option selected>Ash</select>": "☐ Yes ☒ No Pat Ash",
    "10<sup>5</sup> H<sub>2</sub>O <b>bo</b>ld<sup><a href=#n>[1]</a></sup>": "10^5^ H2O bold[1]",
    "$250<sup><a href=#n>1</a></sup>": "$250^1^",
    "<a href=/><img src=a.png></a><a href=/b><img alt=Buy></a> <abbr title=Ounce>oz</abbr>": "[Buy](/b) oz",
    "<ol type=a start=3><li>x<li value=7><p>y</ol>": "c. x\n\ng. y",
    "<ol start=4><li>x<li>y</ol>": "4. x\n\n5. y",
    "<pre>a *b*\n  c</pre>": "```\na *b*\n  c\n```",
    "<table><caption>Tides</caption><tr><td>Day<td>a|b<tr><td>Mon<td>4<br>5</table>": (
        "Tides\n\n| Day | a\\|b |\n| --- | --- |\n| Mon | 4 5 |"
    ),
    "<table><tr><th colspan=2>A<th>B<tr><td rowspan=2>x<td>1<td rowspan=2>y<tr><td>2</table>": (
        "| A |  | B |\n| --- | --- | --- |\n| x | 1 | y |\n| x | 2 | y |"
    ),
    "<table><tr><td>Menu<td><table><tr><td>a<td>b<tr><td>c<td>d</table></table>": (
        "Menu\n\n| a | b |\n| --- | --- |\n| c | d |"
    ),
    "<table><tr><th>Tea<td><table><tr><td>a<td>b</table></table>": (
        "| Tea | (inner table 1) |\n| --- | --- |\n\nInner table 1:\n\n| a | b |\n| --- | --- |"
    ),
    "<head><title/><script src='a'/></head><p>XHTML": "XHTML",
    "<div style='font-size:0'><p style='font-size:14px'>a</div><p style='font-size:0'>b": "a",
    "$250<span style='vertical-align: super'>1</span>": "$250^1^",
    "<dl><dt>Tide<dd>High</dl><details><summary>More</summary>Low</details>": "Tide\n\n: High\n\nMore\n\nLow",
    "<a href=mailto:a@b.org>a@b.org</a> <a href=http://b.org>http://b.org</a>": (
        "[a@b.org](mailto:a@b.org) <http://b.org>"
    ),
    "<code><a href=/f>f</a></code>": "`f`",
    "<table><tr><td><a href=a>1</a><td><td><a href=b>2</a><td><a href=c>3</a></table>": (
        "| [1](a) |  | [2](b) | [3](c) |\n| --- | --- | --- | --- |"
    ),
    "<table><tr><td><ul><li>a<li>b</ul><td><ol><li>c<li><a href=/>d</a></ol></table>": (
        "| * a * b | 1. c 2. [d](/) |\n| --- | --- |"
    ),
    "<div>" * 200 + "Deep": "Deep",
}
PROSE = (
    "The Harbour Board met on 3 May - a Tuesday - and heard that the {}northern bridge{} cost 1.2 million "
    "by 2019. Note: Residents of Quay Street, Mill Lane and the Old Town asked for a "
    "well-made survey."
)


@pytest.mark.parametrize("page", PAGES, ids=range(len(PAGES)))
def test_a_page_reads_as_a_browser_shows_it(page):
    assert text_of(page, ".html") == PAGES[page]


@pytest.mark.parametrize(
    "six_cells",
    [
        "<table><tr><td colspan=2>a<td>b<tr><td>c</table>",
        "<table><tr><td>a<tr><td rowspan=2 colspan=2>b<tr></table>",
        "<table><td colspan=2>a<td>b</table>" * 2,
        "<table><td colspan=5>a<td>b</table><table hidden><td>c<td>d</table><table><td colspan=9>e</table>",
    ],
)
def test_the_merged_cells_of_a_page_are_counted_before_it_is_converted(monkeypatch, six_cells):
    monkeypatch.setattr(web.tables, "MAX_CELLS", 6)
    assert text_of(six_cells, ".html")
    monkeypatch.setattr(web.tables, "MAX_CELLS", 5)
    monkeypatch.setattr(web, "convert", None)
    with pytest.raises(Unreadable, match="over the limit of 5 cells"):
        text_of(six_cells, ".html")


def test_a_page_may_have_256_levels():
    assert web.parsed("<html><body>" + "<div>" * 254 + "Deep").text() == "Deep"
    with pytest.raises(Unreadable, match="too deeply"):
        web.parsed("<html><body>" + "<div>" * 255 + "Deep")


@pytest.mark.parametrize(
    ("declared", "encoding", "text"),
    [
        ("iso-8859-1", "cp1252", "3 € “so”"),
        ("gb2312", "gbk", "朱镕基"),
        ("", "utf-16", "Zoë"),
        ("", "utf-8", "Zoë"),
    ],
)
def test_a_page_is_decoded_as_in_a_browser(declared, encoding, text):
    assert text_of(f'<meta charset="{declared}"><p>{text}'.encode(encoding), ".html") == text


def test_a_large_picture_inside_a_page_is_kept_and_an_icon_is_not():
    chart = picture(size=(600, 400))
    images = "".join(
        f"<img src='data:image/png;base64,{base64.b64encode(one).decode()}'>" for one in (picture(), chart)
    )
    assert [one.data for one in pictures_of(f"<p>Costs{images}".encode(), ".html")] == [chart]


@pytest.mark.parametrize("suffix", [".md", ".txt"])
def test_bullets_wrapping_and_emphasis_change_nothing(suffix):
    expected = f"{PROSE.format('', '')}\n\n- {PROSE.format('', '')}\n  - Inner\n\n- Last\n\n1. One\n\n2. Two"
    for width in range(34, 130):
        mark = ["*", "**", "_", "__", "***", ""][width % 6]
        bullet, stop, gap = "-*+"[width % 3], ".)"[width % 2], "\n" * (1 + width % 2)
        prose = PROSE.format(mark, mark).replace(" -", "\0-")  # a line that starts with a dash is an item
        item = textwrap.fill(prose, width, initial_indent=f"{bullet} ", subsequent_indent="  ")
        text = (
            f"{textwrap.fill(prose, width)}\n\n{item}\n    {bullet} Inner{gap}{bullet} Last"
            f"\n\n1{stop} One{gap}2{stop} Two"
        )
        assert text_of(text.replace("\0", " "), suffix) == expected


def test_a_line_that_was_broken_after_a_hyphen_has_the_same_words_as_it_had():
    wrapped = "A well-\nknown pre-\nand post-war quay."
    [read] = read_document(wrapped.encode(), ".md")
    assert read.text == "A well-known pre- and post-war quay."
    assert words_of(read, with_layout=False) == words_of(Paragraph(wrapped), with_layout=False)


def test_other_spellings_of_markdown_change_nothing():
    one = "Costs\n=====\n\n***\n\n> A\n> b\n\n|a|**b**|\n|:-|-:|\n|1|2|\n\n    x\n\n这是**重要**\n的"
    other = "# *Costs* #\n\n---\n\n> A b\n\na   | b\n--- | ---\n1   | 2\n\n~~~\nx\n~~~\n\n这是重要的"
    assert list(read_document(one.encode(), ".md")) == list(read_document(other.encode(), ".md"))


@pytest.mark.parametrize("suffix", [".md", ".txt"])
@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 is a * b * c, or a**2 + b**2, or (a+b)*c*(d+e).",
        "Call __init__ with snake_case_name, *args and **kwargs on *.py or **/*.md.",
        "See https://example.com/_a_/b, `*code*`, $a_1 * b_{2}*$ and \\*this\\*.",
        "Name: ______ Price* and tax*",
        "```\n* a\n* *b*\n\n+ c\n```",
        "| a | b |\n| --- | --- |\n| 1 | 2 | 3 |",
    ],
)
def test_what_only_looks_like_formatting_stays(text, suffix):
    assert text_of(text, suffix) == text


@pytest.mark.parametrize(
    "text",
    [
        "Pat Example\n12 Harbour Lane\nLeeds",
        "brown sugar\nsalt\neggs",
        "2024-05-01 12:00 the pump on the quay started.\n2024-05-01 12:05 the pump on the quay stopped.",
        "Ann: Did the survey of the bridge come back yet?\nBob: It did, and the deck is sound after all.",
        "Item      Price\nBolts     40\nNuts      7",
        "name,town,what they asked of the board\nann,leeds,a second survey of the bridge",
        "def total(rows):\n    return sum(rows)",
        "Run this:\n\n    # Any pier will do.\n    piers: list[Pier] = [...]",
        "- the old line\n+ the new line",
        "  120\n+ 30\n- 5",
        "Costs\n=====\nThe roof leaks.",
    ],
)
def test_plain_text_keeps_the_lines_that_matter(text):
    assert text_of(text, ".txt") == text


@pytest.mark.parametrize("matter", ["---\nlayout: post\n---", "+++\n# Note\ndraft = true\n+++"])
def test_front_matter_is_kept_and_is_no_heading(matter):
    parts = read_document(f"{matter}\n# Rota".encode(), ".md")
    assert [(part.text, part.is_heading) for part in parts] == [(matter, False), ("# Rota", True)]


@pytest.mark.parametrize(
    "six_cells",
    [
        "|a|b|\n|-|-|\n|1|2|\n|3\\||4|",
        "a|b\n-|-\n1|2|3|4",
        "|a|b|\n|-|-|\n\n> |a|b|\n> |-|-|\n\n- |a|b|\n  |-|-|",
        "|a|b|c|\n|-|-|-|\n|1|2|3|\n```\n|a|b|\n|-|-|\n```\n\na | b\n\n<table><td>a</table>",
    ],
)
def test_the_tables_of_a_markdown_file_have_one_limit_of_cells(monkeypatch, six_cells):
    monkeypatch.setattr(markdown_tables, "MAX_CELLS", 6)
    assert text_of(six_cells, ".md")
    monkeypatch.setattr(markdown_tables, "MAX_CELLS", 5)
    monkeypatch.setattr(markdown, "SyntaxTreeNode", None)
    with pytest.raises(Unreadable, match=r"over the limit of 5 cells\. Split it"):
        text_of(six_cells, ".md")


@pytest.mark.parametrize("after", ["\nWords", "# Costs", "2. Two", "> Said", "---", "<div>", "    code"])
def test_a_markdown_table_ends_where_another_block_starts(after):
    table, other = read_document(f"|a|b|\n|-|-|\n1|2\n{after}".encode(), ".md")
    assert table.text == "| a | b |\n| --- | --- |\n| 1 | 2 |"
    assert other.text == text_of(after, ".md")


@pytest.mark.parametrize(("marker", "most"), [("> ", 97), ("- ", 48)])
def test_markdown_that_nests_too_deeply_stops_the_parser_there(monkeypatch, marker, most):
    assert text_of(marker * most + "Kept", ".md") == marker * most + "Kept"
    monkeypatch.setattr(markdown_tables, "MAX_CELLS", 0)
    with pytest.raises(Unreadable, match="too deeply"):
        text_of(marker * (most + 1) + "Lost\n\n|never|reached|\n|-|-|", ".md")


TOO_DEEP = "".join(f"{'  ' * level}- x\n" for level in range(49))


@pytest.mark.parametrize("block", ["- Item\n", "{}. Item\n", "Words\n\n", "# Title\n", "- Item\n  - Inner\n"])
@pytest.mark.parametrize(
    ("end", "said"),
    [
        (TOO_DEEP, "too deeply"),
        (TOO_DEEP.replace("  ", "\t"), "too deeply"),
        (">" * 98 + " x", "too deeply"),
        ("\n|a|b|\n|-|-|\n" + "|1|2|\n" * 1000, "2,000 cells"),
    ],
    ids=["list", "tabs", "quotation", "table"],
)
def test_the_blocks_above_a_markdown_limit_are_not_parsed(monkeypatch, block, end, said):
    push, pushed = StateBlock.push, []
    monkeypatch.setattr(StateBlock, "push", lambda *given: pushed.append(given) or push(*given))
    for module in (markdown_limits, markdown_tables):
        monkeypatch.setattr(module, "MAX_CELLS", 2000)
    with pytest.raises(Unreadable, match=said):
        text_of("- Code:\n  ```\n  ```\n" + "".join(map(block.format, range(1, 500))) + end, ".md")
    assert len(pushed) < 300


@pytest.mark.parametrize(
    "text",
    [
        f"- Item\n\n```\n\n- Code\n{TOO_DEEP}```",
        f"- Item\n\n<!--\n\n- Comment\n{TOO_DEEP}-->",
        "- Item\n\nWords\n2. More\n3. More\n" + textwrap.indent(TOO_DEEP, "    "),
    ],
    ids=["code", "HTML", "paragraph"],
)
def test_what_only_looks_like_a_deep_list_is_read(text):
    assert text_of(text, ".md").count("x") == 49

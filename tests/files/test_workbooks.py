"""Workbooks as people save them: the same table as their CSV file, or a message that names the cause."""

import datetime as dt
import re
import zipfile

import openpyxl
import pytest
import xlsxwriter
import xlwt

from tests.support.table_files import TABLE, read, refused

pytestmark = pytest.mark.quick

ROWS = [["id", "full name", "score"], ["007", "Núñez, José", "1.10"], ["008", "NA", None]]


@pytest.fixture
def workbook(tmp_path):
    def save(number_format=None, edits=(), styles="styles.xml", **sheets):
        """`edits` changes the XML, to give what other programs write."""
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
            if number_format:
                sheet["A2"].number_format = number_format
        book.save(tmp_path / "plain.xlsx")
        path = tmp_path / "t.xlsx"
        with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain, zipfile.ZipFile(path, "w") as edited:
            for name in plain.namelist():
                xml = plain.read(name).decode()
                for old, new in edits:
                    xml = re.sub(old, new, xml)
                edited.writestr(name.replace("styles.xml", styles), xml)
        return path

    return save


def test_a_sheet_reads_like_its_csv(workbook):
    shifted = [["Scores"], [], *([None, *row] for row in ROWS)]
    assert read(workbook(data=shifted, notes=[["Ask Ann"]])) == TABLE
    assert read(workbook(data=ROWS, edits=[('<dimension ref="A1:C3"', '<dimension ref="A1"')])) == TABLE


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (7, "000", "007"),
        (21345678, "00000\\-0000", "02134-5678"),
        (1.1, "0.00", "1.10"),
        (-1234.567, '"$"#,##0.00', "-1234.567"),
        (0.7999999999999999, "General", "0.8"),
        (1e20, "0.00E+00", "100000000000000000000"),
        (0.15, "0.0%", "15.0%"),
        (True, "General", "TRUE"),
        (dt.date(2024, 2, 1), "mm/dd/yy", "2024-02-01"),
        (dt.datetime(2024, 2, 1), "d/m/yy h:mm", "2024-02-01 00:00:00"),
        (dt.timedelta(hours=26), "[h]:mm", "26:00:00"),
        ("a_x000D_\nb", "General", "a\nb"),
    ],
)
def test_sheet_cells_become_text(workbook, value, number_format, text):
    [cell] = read(workbook(number_format, data=[["a"], [value]]))["a"]
    assert (cell, type(cell)) == (text, str)


@pytest.fixture(params=[".xlsx", ".xls"])
def either_workbook(request, tmp_path):
    def save(rows, merged=()):
        """A cell is a value, or a value and its format. `merged` has top, bottom, left and right, from 0."""
        path = tmp_path / f"t{request.param}"
        is_old = request.param == ".xls"
        book = xlwt.Workbook() if is_old else xlsxwriter.Workbook(path)
        sheet = book.add_sheet("data", cell_overwrite_ok=True) if is_old else book.add_worksheet("data")
        for top, bottom, left, right in merged:
            sheet.merge(top, bottom, left, right) if is_old else sheet.merge_range(
                top, left, bottom, right, ""
            )
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                value, shape = cell if isinstance(cell, tuple) else (cell, "General")
                style = (
                    xlwt.easyxf(num_format_str=shape) if is_old else book.add_format({"num_format": shape})
                )
                sheet.write(row, column, value, style)
        book.save(path) if is_old else book.close()
        return path

    return save


def test_an_old_workbook_reads_like_a_new_one(either_workbook):
    cells = [
        (7, "000"),
        (0.15, "0%"),
        12,
        True,
        (dt.date(2024, 2, 1), "d/m/yy"),
        (26 / 24, "[h]:mm"),
        "Núñez",
    ]
    path = either_workbook([["a"], *([cell] for cell in cells)])
    assert read(path) == {"a": ["007", "15%", "12", "TRUE", "2024-02-01", "26:00:00", "Núñez"]}


def test_each_row_has_the_value_of_a_cell_that_is_merged_over_it(either_workbook):
    rows = [["Stock"], [], ["site", "part", "n"], ["Quay", "Bolt", 1], [None, "Nut", 2], [None, "Pin", 3]]
    path = either_workbook([*rows, ["Yard", "closed"]], merged=[(0, 1, 0, 2), (3, 4, 0, 0), (6, 6, 1, 2)])
    assert read(path) == {
        "site": ["Quay", "Quay", "", "Yard"],
        "part": ["Bolt", "Nut", "Pin", "closed"],
        "n": ["1", "2", "3", ""],
    }
    with refused("row 1: the header seems to have two rows"):
        read(either_workbook([["site", "n"], [None, "kg a day"], ["Quay", "some"]], merged=[(0, 1, 0, 0)]))


def test_amounts_keep_their_currencies_where_a_column_has_several(either_workbook):
    formats = ['"$"#,##0', "[$¥-411]#,##0", '_-* #,##0\\ "zł"_-;\\-#,##0', "#,##0\\ [$€-407]", "[$-409]0"]
    rows = [[(-100 if "€" in shape else 100, shape), (5, formats[0])] for shape in formats]
    path = either_workbook([["mixed", "dollars"], *rows])
    assert read(path) == {"mixed": ["$100", "¥100", "100 zł", "-€100", "100"], "dollars": ["5"] * 5}
    with refused("'$100' in column 'mixed' cannot be read as int"):
        read(path, types={"mixed": int})


def test_a_declared_type_takes_a_sheets_own_number(workbook):
    assert read(workbook("0%", data=[["a"], [0.15], [1.234], ["2,5"]]), types={"a": float}) == {
        "a": [0.15, 1.234, 2.5]
    }


def test_formulas_need_a_saved_result(workbook):
    rows, no_result = [["a", "b"], [1, "=A2+1"]], r"<v ?/>|<v></v>"
    for edits in ([], [(no_result, "<v>0</v>")]):
        with refused("cell B2: the formula has no saved result"):
            read(workbook(data=rows, edits=edits))
    calculated = [(no_result, "<v>0</v>"), ('fullCalcOnLoad="1"', "")]
    assert read(workbook(data=rows, edits=calculated))["b"] == ["0"]
    assert read(workbook(data=rows, edits=[('<c r="B2"', '<c r="B2" t="str"')]))["b"] == [""]


def test_one_of_several_sheets_must_be_named(workbook):
    path = workbook(Old=[["a", "b"], [1, 2]], New=ROWS)
    with refused("Pass sheet= one of 'Old', 'New'"):
        read(path)
    with refused("has no sheet 'Newer'"):
        read(path, sheet="Newer")
    assert read(path, sheet="new") == TABLE


def test_a_zip_bomb_is_refused_unopened(tmp_path):
    path = tmp_path / "t.xlsx"
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w") as part,
    ):
        for _ in range(101):
            part.write(bytes(1024 * 1024))
    with refused("limit of 100 MB"):
        read(path)


def test_a_footnote_in_a_workbook_is_refused_with_the_option_that_leaves_it_out(workbook):
    path = workbook(Sheet=[*ROWS[:2], ["008", "NA", "2"], [], ["* Estimated"]])
    with refused("last_row=4"):
        read(path)
    assert read(path, last_row=4)["id"] == ["007", "008"]


def test_a_workbook_may_hold_the_text_of_an_escape(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet().write_column("A1", ["text", "a_x000D_b", "c\r\nd"])
    assert read(tmp_path / "t.xlsx")["text"] == ["a_x000D_b", "c\nd"]


def test_a_workbook_may_keep_its_styles_under_another_name(workbook):
    rows, moved = [["day", "b"], [dt.date(2024, 1, 31), "x"]], [(r"styles\.xml", "looks.xml")]
    assert read(workbook(Sheet=rows, edits=moved, styles="looks.xml"))["day"] == ["2024-01-31"]


def test_a_small_workbook_that_repeats_one_long_string_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet().write_column("A1", ["text", *["x" * 30_000] * 4_000])
    assert (tmp_path / "t.xlsx").stat().st_size < 100_000
    with refused("over the limit"):
        read(tmp_path / "t.xlsx")

import datetime as dt
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest

from lineage_dagster import LineageError
from lineage_dagster.spec.templates.row_filter import RowFilter
from lineage_dagster.spec.templates.sandbox import Row, for_template
from lineage_dagster.spec.templates.template import Template
from lineage_dagster.spec.templates.variables import reads_by_partition
from lineage_dagster.spec.values.value import Value

pytestmark = pytest.mark.quick


def render(source, **variables):
    loaded = {name: for_template(Value.of(value).plain()) for name, value in variables.items()}
    return Template("prompt", source, Path()).render(loaded)


@pytest.mark.parametrize(
    ("source", "value", "expected"),
    [
        ("{{ x }}", {"b": None, "a": [True, "é"]}, '{"b": null, "a": [true, "é"]}'),
        ("{{ 'is ' ~ x }} {{ x | string }}", None, "is null null"),
        ("{{ x | join('; ') }}", ["a", None, {"k": 1}], 'a; null; {"k": 1}'),
        ("{{ x.items }}", {"items": [1]}, "[1]"),
        ("{{ x | map('upper') }}", ["a"], '["A"]'),
        ("{{ x | map(attribute='n') | trim }}", [{"n": 1}, {"n": "a"}], '[1, "a"]'),
        ("{{ '%s' % x.values() }} {{ '{}'.format(x) }}", {"a": None}, '[null] {"a": null}'),
        ("{{ x }}", pd.DataFrame({"a": [1, 2]}, index=["n", "s"]), "index,a\nn,1\ns,2"),
        ("{{ x }}", pd.DataFrame({"a": [1]}, index=[dt.date(2024, 1, 2)]), "index,a\n2024-01-02,1"),
        ("{{ x }}", pd.DataFrame({"a": [1, 2, 3]}).query("a != 2"), "a\n1\n3"),
        ("{{ x }}", "{{ 7 * 7 }}", "{{ 7 * 7 }}"),
        ("{{ x }}", pd.DataFrame({"a": ["1,2", None], "b": [1, 2]}), 'a,b\n"1,2",1\n,2'),
        ("{% for r in x %}\n{{ r.first_name }}\n{% endfor %}", pd.DataFrame({"First Name": ["A"]}), "A\n"),
    ],
)
def test_values_render_one_way(source, value, expected):
    assert render(source, x=value) == expected


@pytest.mark.parametrize(
    "index",
    [
        [2022, 2023, 2024],
        range(2022, 2025),
        [2020, 1990, 2005],
        [202311, 202312, 202401],
        [20240130, 20240131, 20240201],
        [-1, 0, 1],
        pd.date_range("2024-01-01", periods=3, freq="MS").month,
    ],
)
def test_an_unnamed_index_of_numbers_that_are_no_positions_is_printed(index):
    lines = render("{{ x }}", x=pd.DataFrame({"sales": [5, 6, 7]}, index=index)).splitlines()
    assert lines == ["index,sales", f"{index[0]},5", f"{index[1]},6", f"{index[2]},7"]


def test_years_that_a_column_holds_too_are_printed_once():
    assert render("{{ x }}", x=pd.DataFrame({"year": [2023, 2024]}, index=[2023, 2024])) == "year\n2023\n2024"


@pytest.mark.parametrize(
    "pick",
    [
        lambda frame: frame[frame.n % 7 == 0],
        lambda frame: frame[frame.n > 2000],
        lambda frame: frame.sort_values("n", ascending=False),
        lambda frame: frame.sample(40, random_state=1),
        lambda frame: frame.tail(3),
        lambda frame: frame.head(0),
        lambda frame: pd.concat([frame.head(2), frame.head(2)]),
        lambda frame: frame.head(3).set_axis([202311, 202313, 202401]),
    ],
)
def test_the_positions_that_a_filter_or_a_sort_leaves_are_no_part_of_a_value(pick):
    picked = pick(pd.DataFrame({"n": range(1, 3001)}))
    assert Value.of(picked) == Value.of(picked.reset_index(drop=True))


def test_a_table_renders_whole():
    text = render("{{ x }}", x=pd.DataFrame({"text": ["word " * 100] * 500}))
    assert text.count("word") == 50_000


def test_a_frame_keeps_its_digest_and_types_through_the_store():
    frame = pd.DataFrame(
        {
            "when": pd.to_datetime(["2024-01-02 03:04", None]),
            "day": [dt.date(2024, 1, 2), None],
            "count": pd.array([1, None]),
            "price": [Decimal("1.10"), None],
            "tags": [["a"], []],
        }
    )
    back = Value.of(frame).native()
    assert Value.of(back) == Value.of(frame)
    assert back.iloc[0].tolist() == frame.iloc[0].tolist()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ x.__class__.__mro__ }}", "unsafe"),
        ("{{ x.update(a=1) }}", "unsafe"),
        ("a\n{{ x.nmae }}", "line 2: there is no field `nmae`.*Did you mean `name`"),
        ("{{ x.keys }}", "cannot be printed"),
        ("{{ 'a' * 10000000000 }} {{ x }}", "too large"),
        ("{% for n in range(99999) %}{{ x.name * 99999 }}{% endfor %}", "longer than 4,000,000"),
        ("{{ x | random }}", "No filter named 'random'"),
        ("prompts/memo.md", r'Pass Path\("prompts/memo.md"\)'),
        ("{% include x %}", "another file in quotes"),
        ("  ", "is empty"),
    ],
)
def test_bad_templates_are_refused(source, message):
    with pytest.raises(LineageError, match=message):
        render(source, x={"name": "n"})


def test_includes_bring_their_variables_and_their_text(tmp_path):
    (tmp_path / "main.md").write_text("{% for item in items %}{% include 'line.md' %}{% endfor %}")
    (tmp_path / "line.md").write_text("{{ bullet }}{{ item }}")
    template = Template("prompt", Path("main.md"), tmp_path)
    assert template.variables == {"items", "bullet"}
    assert template.labels == {"prompt": "main.md", "prompt:line.md": "line.md"}
    assert template.render({"items": [1, 2], "bullet": "-"}) == "-1-2"


def test_an_include_cannot_leave_the_project(tmp_path):
    (tmp_path / "secret.md").write_text("secret")
    (tmp_path / "project").mkdir()
    with pytest.raises(LineageError, match="not a file under"):
        Template("prompt", "{% include '../secret.md' %}", tmp_path / "project")


@pytest.mark.parametrize(
    "source",
    [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}"
        "{% for _ in range(999) %}{% endfor %}{% endmacro %}{{ f(60) }}",
        "{{ x | center(900000000) }}",
        "{{ x.ljust(900000000) }}",
        "{{ '%900000000s' % x }}",
        "{{ '{:>900000000}'.format(x) }}",
        "{{ (x * 99999) | replace('a', x * 99999) }}",
        "{% set s = namespace(x=x) %}{% for _ in range(99) %}{% set s.x = s.x ~ s.x %}{% endfor %}",
    ],
)
def test_a_template_that_would_fill_the_memory_or_never_end_is_refused(source):
    with pytest.raises(LineageError, match="in a function_asset"):
        render(source, x="a")


@pytest.mark.parametrize(
    ("source", "are_errors"),
    [
        ("Read { notes }", [True]),
        ('Give {"text": {notes}}', [True]),
        ("It costs ${notes}", [True]),
        ("{notes.strip()} {notes['a']} {notes | upper} {notes!r} {notes:.2f}", [True] * 5),
        ("{% for r in rows %}{r.claim}{% endfor %}", [True]),
        ("{notes: string} {notes, more} {other}", []),
        ("{% for r in rows %}\n{{ r.n }}{% if r.late %} (late) {% endif %}\n{% endfor %}", [True]),
        ("{{ 1 }}{# why #}\n{{ 2 }}", [True]),
        ("{% raw %}a{% endraw %}\nb", [True]),
        ("a{% if x %}b{% endif -%}\nc", []),
        ("a {# why #}\nb", [False]),
        ("a{% if x %}b{% endif %}\n\nc", [False]),
        ("{% if x %}\na{% if y %}b{% endif %}\n{% endif %}", [False]),
    ],
)
def test_a_mistake_is_an_error_where_it_loses_a_value_or_runs_words_together(source, are_errors):
    mistakes = Template("prompt", source, Path()).mistakes(lambda name: name == "notes")
    assert [mistake.is_error for mistake in mistakes] == are_errors


@pytest.mark.parametrize("braces", ["{notes}", "{ notes }", "{notes['a']}", '{notes["a"]}', "{\nnotes\n}"])
def test_the_advice_for_literal_braces_sends_the_same_text(braces):
    [mistake] = Template("prompt", f"Fill {braces}\nin", Path()).mistakes(lambda name: True)
    assert render(f"Fill {mistake.text.split('`')[-2]}\nin") == f"Fill {braces}\nin"


@pytest.mark.parametrize(
    ("main", "part"),
    [
        ("{% macro loud(t) %}{{ t | upper }}{% endmacro %}{% include 'part.md' %}", "{{ loud(x) }}"),
        ("{% from 'macros.md' import loud %}{% include 'part.md' %}", "{{ loud(x) }}"),
        ("{% from 'macros.md' import loud as shout %}{% include 'part.md' %}", "{{ shout(x) }}"),
        ("{% import 'macros.md' as style %}{% include 'part.md' %}", "{{ style.loud(x) }}"),
        ("{% for c in x %}{% include 'part.md' %}{% endfor %}", "{{ x[loop.index0] | upper }}"),
    ],
)
def test_an_included_template_can_use_what_its_includer_defines(tmp_path, main, part):
    (tmp_path / "macros.md").write_text("{% macro loud(t) %}{{ t | upper }}{% endmacro %}")
    (tmp_path / "part.md").write_text(part)
    template = Template("prompt", main, tmp_path)
    assert (template.variables, template.render({"x": "ab"})) == ({"x"}, "AB")


@pytest.mark.parametrize(
    ("source", "value", "expected"),
    [
        ("x | int", " 25 ", "25"),
        ("x | int", "3.7", "3"),
        ("x | int(base=16)", "ff", "255"),
        ("x | float", "1e3", "1000.0"),
        ("x | replace(',', '') | int", "25,000", "25000"),
        ("x | int(0)", "", "0"),
        ("x | float(default=-1)", "n/a", "-1"),
        ("x | int(0)", None, "0"),
    ],
)
def test_a_filter_reads_a_plain_number(source, value, expected):
    assert render(f"{{{{ {source} }}}}", x=value) == expected


@pytest.mark.parametrize(
    ("source", "value", "message"),
    [
        ("x | int", "25,000", "cannot read '25,000'.*types="),
        ("x | int(0)", "25,000", "cannot read '25,000'"),
        ("x | float", "15%", "cannot read '15%'"),
        ("x | map('float') | sum", ["1", "$2"], "cannot read"),
        ("x | int", "n/a", r"no number.*int\(0\)"),
        ("x | float", None, "empty value"),
    ],
)
def test_a_filter_never_gives_zero_for_what_it_cannot_read(source, value, message):
    with pytest.raises(LineageError, match=message):
        render(f"{{{{ {source} }}}}", x=value)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("row.votes > 3 or row.urgent", True),
        ("row.urgent or row.votes > 3", True),
        ("row.votes + 1 > 3 or row.urgent", True),
        ("'a' in row.votes or row.votes | length or row.votes.startswith('a') or row.urgent", True),
        ("row.blank | int > 3 or row.urgent", True),
        ("not (row.votes > 3 and not row.urgent)", True),
        ("row.votes is none and not row.votes and (row.votes or 0) < 3", True),
        ("row.votes > 3 or not row.urgent", False),
        ("row.votes > 3 and row.urgent", False),
        ("row.votes <= 3", False),
        ("not row.votes > 3", False),
        ("row.blank | int < 3", False),
    ],
)
def test_a_test_of_an_empty_cell_is_unknown_and_leaves_the_rest_to_decide(expression, expected):
    assert RowFilter(expression).matches("7", Row(votes=None, blank="", urgent="yes")) is expected


def test_a_filter_names_the_row_whose_number_it_cannot_read():
    with pytest.raises(LineageError, match=r"row 7: .*cannot read '25,000'"):
        RowFilter("row.amount | int > 100").matches("7", Row(amount="25,000"))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ x.values() | first }}", True),
        ("{% for day, text in x | dictsort %}{{ text }}{% endfor %}", True),
        ("{% for day in x | sort %}{{ x[day] }}{% endfor %}", True),
        ("{{ x[partition_key] }}", True),
        ("{{ x.get('north') }}", True),
        ("{{ x.north }}", True),
        ("{{ x }} {{ other.items() | list }}", False),
        ("{{ x | length }} {{ x | tojson }}", False),
        ("{% for item in x %}{{ item }}{% endfor %}", False),
        ("{{ x.get('title') }} {{ x.items }} {{ x[other] }}", False),
    ],
)
def test_only_a_use_by_partition_shows_that_a_template_expects_a_mapping(source, expected):
    [tree] = Template("prompt", source, Path()).trees
    assert reads_by_partition(tree, "x", ["north"]) is expected


@pytest.mark.parametrize(
    "text", ["Hello", "{{ a }} {{ b.c.d }}", "{{ range }} {{ self }} {{ loop }} {{ caller }}"]
)
def test_a_template_that_only_prints_needs_what_any_other_would(text):
    plain, with_a_tag = (
        Template("prompt", source, Path()) for source in (text, text + "{% if 1 %}{% endif %}")
    )
    assert plain.variables == with_a_tag.variables

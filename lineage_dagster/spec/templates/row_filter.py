"""`where=` and `--where`: a Jinja expression that picks rows."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NoReturn, cast

import jinja2
from jinja2 import meta, nodes

from lineage_dagster.errors import DataError, UsageError
from lineage_dagster.files.resaved import truth_in
from lineage_dagster.spec.templates import limits
from lineage_dagster.spec.templates.numbers import EmptyCell
from lineage_dagster.spec.templates.sandbox import Row, TemplateSandbox

_EXAMPLE = "row.topic == 'other'"
_NO_ANSWER = "The cell has no answer."


class Unknown(jinja2.Undefined):
    """A cell that a step has not answered. A condition can only ask whether it is none."""

    def __init__(self) -> None:
        super().__init__(exc=cast(Any, EmptyCell))

    def _refuse(self) -> NoReturn:
        raise EmptyCell(_NO_ANSWER)

    __bool__ = __str__ = __len__ = __iter__ = __hash__ = _refuse

    def __eq__(self, other: Any) -> bool:
        return other is None or self._refuse()


def _of_known_cells(test: Any) -> Callable[..., Any]:
    """Or `is not true` would pick a row that has no answer."""

    @wraps(test)
    def guarded(*arguments: Any, **options: Any) -> Any:
        if any(isinstance(argument, Unknown) for argument in arguments):
            raise EmptyCell(_NO_ANSWER)
        return test(*arguments, **options)

    return guarded


_sandbox = TemplateSandbox()
_sandbox.tests = {name: _of_known_cells(test) for name, test in _sandbox.tests.items()}
_sandbox.tests["none"] = lambda cell: cell is None or isinstance(cell, Unknown)


class RowFilter:
    def __init__(self, expression: str) -> None:
        if not isinstance(expression, str):
            raise UsageError(f'`where` takes an expression as text, such as "{_EXAMPLE}".')
        self.expression = expression.strip()
        try:
            _sandbox.compile_expression(self.expression)  # refuses anything but one expression
            self.tree = _sandbox.parse(f"{{{{ {self.expression} }}}}")
            names = meta.find_undeclared_variables(self.tree)
        except jinja2.TemplateSyntaxError as error:
            raise UsageError(
                f'`{expression}` is no expression: {error.message}. Write one like "{_EXAMPLE}".'
            ) from None
        if unknown := names - {"row"}:
            name = min(unknown)
            raise UsageError(
                f"`{expression}` reads `{name}`. Write a column as row.{name}, and text in quotes."
            )
        self._condition = _condition(next(self.tree.find_all(nodes.Output)).nodes[0])

    def matches(self, row_id: str, row: Row) -> bool:
        return self.truth_for(row_id, row) is True

    def truth_for(self, row_id: str, row: Row) -> bool | None:
        """None where that hangs on a cell that is empty or unknown."""
        cells = Row({name: _Text(cell) if isinstance(cell, str) else cell for name, cell in row.items()})
        limits.begin()
        try:
            return self._condition(cells)
        except Exception as error:
            problem = _AS_TEXT if isinstance(error, TypeError) and "_Text" in str(error) else error
            raise DataError(f"`{self.expression}` fails on row {row_id}: {problem}") from None


Condition = Callable[[Row], bool | None]


def _condition(node: nodes.Node) -> Condition:
    """An expression as a test of a row. As in SQL, a test of an empty cell is unknown, which is None."""
    if isinstance(node, nodes.And | nodes.Or):
        return partial(_either, _condition(node.left), _condition(node.right), isinstance(node, nodes.Or))
    if isinstance(node, nodes.Not):
        return partial(_negated, _condition(node.node))
    if_true = nodes.If(node, [nodes.Output([nodes.TemplateData("yes")])], [], [])
    tree = nodes.Template([if_true])
    tree.set_lineno(1)
    return partial(_tested, _sandbox.from_string(tree))


def _either(left: Condition, right: Condition, decisive: bool, row: Row) -> bool | None:
    """`or` or `and`: one true side decides the first, and one false side the second."""
    first = left(row)
    if first is decisive:
        return decisive
    second = right(row)
    return second if second is decisive or first is not None else None


def _negated(condition: Condition, row: Row) -> bool | None:
    truth = condition(row)
    return None if truth is None else not truth


def _tested(test: jinja2.Template, row: Row) -> bool | None:
    try:
        return bool(test.render(row=row))
    except EmptyCell:
        return None
    except (TypeError, jinja2.UndefinedError) as error:
        if "NoneType" in str(error) or str(error).startswith("'None' has no"):
            return None
        raise


_AS_TEXT = (
    "the cell is text. Compare it with text in quotes, add `| int`, or give its column a type with types=."
)


class _Text(str):
    """A text cell in a condition. As plain text, "false" would be true, and "3" silently unequal to 3."""

    __hash__ = str.__hash__

    def __bool__(self) -> bool:
        return (
            len(self.strip()) > 0 and truth_in(self.strip()) is not False and self.lower() not in ("0", "no")
        )

    def __eq__(self, other: Any) -> bool:
        if isinstance(other, int | float):
            raise DataError(_AS_TEXT)
        return super().__eq__(other)

    def __ne__(self, other: Any) -> bool:
        return not self == other

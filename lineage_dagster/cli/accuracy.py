"""The `accuracy` verb."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from lineage_dagster.cli.common import with_project
from lineage_dagster.console import echo, example, json_option, print_json
from lineage_dagster.spec.address import Address
from lineage_dagster.wording import counted, listed

if TYPE_CHECKING:
    from lineage_dagster.engine.accuracy.figure import Accuracy, RowAddress
    from lineage_dagster.project.project import Project


@click.command(epilog=example("accuracy labels", "accuracy labels --json"))
@click.argument("key")
@click.option("--partition", default="", help="One partition alone. By default, all of them together.")
@json_option
@with_project
def accuracy(project: "Project", key: str, partition: str, as_json: bool) -> None:
    """Show how often a table is right, from people's spot checks, and which rows to check next."""
    from lineage_dagster.project.accuracy import map_step, spot_checks

    figure = spot_checks(project, Address(key, partition)).measure()
    if as_json:
        print_json(figure.to_record())
        return
    if figure.whole.rows:
        print_figure(f"{figure.address} is right on", figure)
    elif not figure.unanswered:
        echo(f"{figure.address} has no spot checks that count yet, of its {counted(figure.rows, 'row')}.")
    step = map_step(project, key)
    if verdict := figure.verdict(step.min_accuracy if step else None):
        echo(verdict)
    if figure.further_on:
        rows = counted(figure.further_on, "row")
        echo(f"Reviewed further on in the order, and counted once the checks get there: {rows}.")
    if figure.next_rows:
        echo(f"Next to check, in `lineage review`: row {_named(figure.next_rows[:4])}.")


def print_figure(title: str, figure: "Accuracy") -> None:
    echo(f"{title} {figure.in_words(figure.whole)}")
    if len(figure.fields) > 1:
        for name, share in figure.fields.items():
            echo(f"  {name}: {figure.in_words(share)}")
    if figure.unseen:
        echo(f"Counted as wrong, with an answer that nobody has seen: row {_named(figure.unseen)}.")


def _named(rows: "Sequence[RowAddress]") -> str:
    return listed(f"{row} in {partition}" if partition else row for partition, row in rows)


VERBS = [accuracy]

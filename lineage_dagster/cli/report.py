"""The `report` verb: one HTML page for a reviewer who has no Dagster."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from lineage_dagster.cli.common import example, select_option, with_project
from lineage_dagster.cli.output import echo
from lineage_dagster.files.text import write_atomically

if TYPE_CHECKING:
    from lineage_dagster.project.project import Project


@click.command(epilog=example("report", "report --select '*memo' --output memo.html"))
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="lineage-report.html",
    show_default=True,
    help="The file to write.",
)
@select_option
@with_project
def report(project: "Project", output: Path, selection: str | None) -> None:
    """Write one self-contained page with every result and its history."""
    from lineage_dagster.cli.pages.report import report_page

    write_atomically(output, report_page(project, selection).encode())
    echo(output)


VERBS = [report]

"""The verbs that read results and their history."""

from typing import TYPE_CHECKING

import click

from lineage_dagster.cli.common import example, json_option, partition_option, print_json, with_project
from lineage_dagster.spec.address import Address

if TYPE_CHECKING:
    from lineage_dagster.project.project import Project


@click.command(epilog=example("show memo", "show memo@2"))
@click.argument("key", metavar="KEY[@VERSION]")
@partition_option
@json_option
@with_project
def show(project: "Project", key: str, partition: str, as_json: bool) -> None:
    """Print a result, a table as CSV."""
    from lineage_dagster.engine import history
    from lineage_dagster.engine.copy_format import to_text

    asset, _, name = key.partition("@")
    address = Address(asset, partition)
    if as_json:
        version = history.find_version(project.store, address, name)
        print_json(
            {**history.summary(version), "value": history.as_json(project.store.content.value(version.value))}
        )
        return
    value = history.find_value(project.store, address, name)
    data = value.data if value.kind == "bytes" else to_text(value).encode()
    click.echo(data, nl=value.kind != "bytes" and not data.endswith(b"\n"))


VERBS = [show]

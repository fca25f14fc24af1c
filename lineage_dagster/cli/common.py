"""What all verbs share: finding the project, output, and errors without tracebacks."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from lineage_dagster.errors import LineageError, UsageError

Verb = Callable[..., None]

partition_option = click.option("--partition", default="", help="The asset's partition.")
row_option = click.option("--row", default="", help="The id of one row of a table.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
select_option = click.option("--select", "selection", help="Assets in Dagster's syntax, such as '*memo'.")


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except LineageError as error:
            note(f"Error: {error}")
            ctx.exit(2 if isinstance(error, UsageError) else 1)
        except KeyboardInterrupt:
            note("\nStopped. Every answer that had arrived is stored; run again to go on.")
            ctx.exit(130)


def example(*commands: str) -> str:
    """A verb's epilog."""
    return "\b\nExample:\n" + "\n".join(f"  lineage {command}" for command in commands)


def with_project(verb: Verb) -> Verb:
    """Add -m and -f, and pass the loaded project first."""

    @click.option("-m", "--module-name", "module", help="The module that holds the definitions.")
    @click.option("-f", "--python-file", type=click.Path(path_type=Path), help="The file that holds them.")
    @functools.wraps(verb)
    def load_and_run(module: str | None, python_file: Path | None, **options: Any) -> None:
        from lineage_dagster.project.project import Project

        with Project.load(module, python_file) as project:
            verb(project, **options)

    return load_and_run


def note(text: str) -> None:
    click.echo(text, err=True)


def print_json(data: Any) -> None:
    click.echo(json.dumps(data, indent=2, ensure_ascii=False))

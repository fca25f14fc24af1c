"""The `init` verb."""

import importlib.util
import shlex
from pathlib import Path

import click

from lineage_dagster.assets.starter import STARTER_MODEL
from lineage_dagster.cli.common import example, note
from lineage_dagster.cli.output import echo


@click.command(epilog=example("init my_project", "init my_project --model llama3.2"))
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--model", default=STARTER_MODEL, show_default=True, help="The model's name at the endpoint.")
def init(folder: Path, model: str) -> None:
    """Write a small working project. Never overwrites a file.

    It uses the endpoint that OPENAI_BASE_URL or OPENAI_API_KEY names, else the local model.
    """
    from lineage_dagster.project.init import create_project, names_an_endpoint

    written, kept = create_project(folder, model)
    for name in written:
        echo(folder / name)
    for name in kept:
        note(f"Kept your {name}." + (" Add .lineage/ to it." if name == ".gitignore" else ""))
    if names_an_endpoint():
        note(f"\nIt uses {model} at the endpoint that the environment names.")
    elif importlib.util.find_spec("xllamacpp"):
        note("\nIt uses the local model, which its first run downloads (about 700 MB).")
    else:
        note("\nSet OPENAI_API_KEY or OPENAI_BASE_URL, or install the `local` extra for the local model.")
    note(f"Next: cd {shlex.quote(str(folder))} && lineage run && lineage show memo")


VERBS = [init]

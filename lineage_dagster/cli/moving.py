"""The verbs that move and audit a store."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lineage_dagster.cli.common import example, json_option, note, print_json, select_option, with_project
from lineage_dagster.spec.spend import counted

if TYPE_CHECKING:
    from lineage_dagster.project.project import Project

folder_argument = click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))


@click.command(epilog=example("export bundle", "export everything --all"))
@folder_argument
@select_option
@click.option("--all", "history", is_flag=True, help="Include earlier versions and unused answers.")
@with_project
def export(project: "Project", folder: Path, selection: str | None, history: bool) -> None:
    """Write a text bundle that is fit to commit, and enough to replay from."""
    from lineage_dagster.store.bundle_files import write_bundle
    from lineage_dagster.store.exporting import gather

    names = None
    if selection:
        keys = project.select(selection)
        names = {key.to_user_string() for key in keys | project.assets.ancestors(keys)}
    bundle = gather(project.store, names, history=history)
    write_bundle(bundle, folder)
    results, answers = counted(len(bundle.heads), "result"), counted(len(bundle.choices), "answer")
    click.echo(f"Exported {results} and {answers} to {folder}")


@click.command("import", epilog=example("import bundle"))
@folder_argument
@click.option("--theirs", is_flag=True, help="Where both sides have changed, make the bundle's side current.")
@with_project
def import_(project: "Project", folder: Path, theirs: bool) -> None:
    """Check a bundle and add it to the store."""
    from lineage_dagster.store.importing import import_bundle

    merge = import_bundle(project.store, folder, prefer_theirs=theirs)
    decisions = sum(map(len, merge.decisions.values()))
    click.echo(
        f"Imported {counted(len(merge.heads), 'version')}, {counted(merge.new_answers, 'answer')} "
        f"and {counted(decisions, 'decision')}"
    )
    for conflict in merge.conflicts:
        click.echo(f"Conflict: {conflict}")
    if merge.conflicts:
        note("Yours stay current. Import again with --theirs to take the bundle's; yours stay in history.")
        raise SystemExit(1)


@click.command(epilog=example("verify", "verify --expect 3f2a..."))
@click.option("--expect", metavar="DIGEST", help="A head digest that you kept elsewhere.")
@json_option
@with_project
def verify(project: "Project", expect: str | None, as_json: bool) -> None:
    """Re-hash every value and link, and print the head digest."""
    from lineage_dagster.store import audit

    found = audit.verify(project.store)
    if expect is not None and expect.strip().lower() != found.head:
        found.problems.append(
            f"the head digest is not {expect}: history was added to, cut or rewritten since"
        )
    if as_json:
        print_json(asdict(found))
    else:
        for line in found.problems + found.blanked:
            click.echo(line[0].upper() + line[1:])
        checked = f"{counted(found.values, 'value')} and {counted(found.records, 'record')}"
        click.echo(f"{checked} are intact; {counted(len(found.problems), 'problem')}\nhead {found.head}")
        if expect is None:
            note(
                "Without --expect, this cannot tell if the latest history was cut off or all of it was "
                "rewritten with new hashes. Keep the head digest outside the store to check that later."
            )
    if found.problems:
        raise SystemExit(1)


VERBS = [export, import_, verify]

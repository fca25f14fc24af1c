"""The verbs that move, audit and prune a store."""

import itertools
from dataclasses import asdict
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lineage_dagster.cli.common import (
    example,
    json_option,
    note,
    print_json,
    select_option,
    with_project,
    with_store,
)
from lineage_dagster.cli.output import echo
from lineage_dagster.cli.run import listener
from lineage_dagster.wording import counted, listed

if TYPE_CHECKING:
    from lineage_dagster.project.project import Project
    from lineage_dagster.project.stored_work import StoredWork
    from lineage_dagster.store.prune import Pruning

folder_argument = click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))


@click.command(epilog=example("export bundle", "export everything --all"))
@folder_argument
@select_option
@click.option("--all", "history", is_flag=True, help="Include earlier versions and unused answers.")
@with_store
def export(work: "StoredWork", folder: Path, history: bool, assets: set[str] | None = None) -> None:
    """Write a text bundle that is fit to commit, and enough to replay from."""
    bundle = work.export(folder, assets, history=history)
    if work.store.claims.open_batches():
        note(
            "Warning: a batch is waiting, and no bundle holds that. Run first, or another "
            "store will send it again."
        )
    results, answers = counted(len(bundle.heads), "result"), counted(len(bundle.choices), "answer")
    echo(f"Exported {_traces(len(bundle.traces))}{results} and {answers} to {folder}")


@click.command("import", epilog=example("import bundle"))
@folder_argument
@click.option("--theirs", is_flag=True, help="Make the bundle's side current, and set aside what it lacks.")
@with_store
def import_(work: "StoredWork", folder: Path, theirs: bool) -> None:
    """Check a bundle and add it to the store."""
    merge = work.import_(folder, theirs=theirs)
    echo(
        f"Imported {_traces(len(merge.traces))}{counted(len(merge.heads), 'version')}, "
        f"{counted(merge.new_answers, 'answer')} and {counted(merge.new_decisions, 'decision')}"
    )
    named = [
        f"{f'row {edit.row} of ' * bool(edit.row)}{address} ({edit.written_by})"
        for address, edit in merge.only_here
    ]
    if named and theirs:
        note(f"Set aside, as the bundle lacks them: {', '.join(named)}. `lineage log KEY` lists their texts.")
    elif named:
        note(
            f"Warning: the bundle lacks these corrections, which still stand here: {', '.join(named)}. "
            "If they belong to another branch, import again with --theirs. If not, export."
        )
    for warning in merge.warnings:
        note(f"Warning: {warning}")
    for conflict in merge.conflicts:
        echo(f"Conflict: {conflict}")
    if merge.conflicts:
        note("Yours stay current. Import again with --theirs to take the bundle's; yours stay in history.")
        raise SystemExit(1)


@click.command(epilog=example("merge bundle"))
@folder_argument
@with_project
def merge(project: "Project", folder: Path) -> None:
    """After `git merge` has stopped, settle the bundle and artifacts/. Makes no call."""
    from lineage_dagster.engine.plan.explainer import reasons

    conflicts, still_to_run = project.merge(folder, listener())
    echo(f"Merged and staged {folder}")
    for title, steps in (("Conflict", conflicts), ("Still to run", still_to_run)):
        for planned in steps:
            echo(f"{title}: {planned.address}: {', '.join(reasons(planned))}")
    if conflicts or still_to_run:
        note(f"When that is done, run `lineage export {folder}` and commit.")
    if conflicts:
        raise SystemExit(1)


@click.command(epilog=example("verify", "verify --expect 3f2a..."))
@click.option("--expect", metavar="DIGEST", help="A head digest that you kept elsewhere.")
@json_option
@with_store
def verify(work: "StoredWork", expect: str | None, as_json: bool) -> None:
    """Re-hash every value and link, and print the head digest."""
    audit = work.verify(expect)
    if as_json:
        print_json(asdict(audit))
    else:
        for line in audit.problems + audit.blanked:
            echo(line[0].upper() + line[1:])
        checked = f"{counted(audit.values, 'value')} and {counted(audit.records, 'record')}"
        if audit.pruned:
            echo(f"Pruned, and so not checked: {counted(audit.pruned, 'value')} of earlier versions")
        echo(f"{checked} are intact; {counted(len(audit.problems), 'problem')}\nhead {audit.head}")
        if expect is None:
            note(
                "Without --expect, this cannot tell if the latest history was cut off or all of it was "
                "rewritten with new hashes. Keep the head digest outside the store to check that later."
            )
    if audit.problems:
        raise SystemExit(1)


@click.command(epilog=example("prune", "prune --keep-versions 5 --older-than 90d --yes"))
@click.option(
    "--keep-versions", type=click.IntRange(1), default=1, metavar="N", help="Keep each result's last N."
)
@click.option("--older-than", metavar="AGE", help="Keep all that is younger, as in 90d.")
@click.option("--answers", is_flag=True, help="Also remove the paid answers that nothing kept rests on.")
@click.option("--find", metavar="TEXT", help="List the values that stay and hold this text.")
@click.option("--yes", is_flag=True, help="Remove it. Without this, nothing changes.")
@with_store
def prune(
    work: "StoredWork", keep_versions: int, older_than: str | None, answers: bool, find: str | None, yes: bool
) -> None:
    """Say what earlier versions hold that nothing needs, and remove it with --yes."""
    if find is not None and not find.strip():
        raise click.UsageError("--find is empty. Give it a word of the text that is to go.")
    pruning = work.prune(
        keep_versions,
        older_than,
        answers=answers,
        remove=yes,
        on_wait=lambda runs: note(f"Waiting for {counted(runs, 'run')} to end."),
    )
    if pruning.spared_answers:
        note("Warning: a batch is waiting, so every answer is kept. Run to collect it, and prune again.")
    _print_pruning(pruning, yes)
    if find:
        holders = work.values_holding(find, pruning)
        echo(
            f"That text stays in {counted(len(holders), 'value')}:"
            if holders
            else "No value keeps that text."
        )
        for digest, what, is_current in holders:
            echo(f"{digest}  {what}" + ", which is current" * is_current)


def _print_pruning(pruning: "Pruning", is_done: bool) -> None:
    if not (pruning.values or pruning.records or pruning.pieces):
        echo("There is nothing to prune.")
        return
    for address, versions in itertools.groupby(
        sorted(pruning.versions, key=attrgetter("address", "number")), lambda one: one.address
    ):
        echo(f"{address}: version {listed(version.number for version in versions)}")
    earlier, bought = len(pruning.versions), pruning.answers
    what = [f"the content of {counted(earlier, 'earlier version')}"] * bool(earlier)
    what += [f"{counted(bought.calls, 'answer')} that cost {bought.cost}"] * bool(bought.calls)
    echo(
        f"{'Removed' if is_done else 'This would remove'} {pruning.size / 1000:,.0f} kB: "
        + (", and ".join(what) or "content that nothing points to")
    )
    if not is_done:
        note("Nothing was changed. Add --yes to remove it for good, in every namespace.")


def _traces(number: int) -> str:
    return f"{counted(number, 'trace')}, " if number else ""


VERBS = [export, import_, merge, verify, prune]

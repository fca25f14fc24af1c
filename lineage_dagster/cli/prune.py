"""The `prune` verb."""

import itertools
from operator import attrgetter
from typing import TYPE_CHECKING

import click

from lineage_dagster.cli.common import example, note, with_store
from lineage_dagster.cli.output import echo
from lineage_dagster.wording import counted, listed

if TYPE_CHECKING:
    from lineage_dagster.project.stored_work import StoredWork
    from lineage_dagster.store.prune import Pruning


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


VERBS = [prune]

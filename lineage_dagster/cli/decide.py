"""The verbs for a person's decisions."""

import shlex
import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lineage_dagster.cli.common import (
    file_option,
    opened_project,
    partition_option,
    row_option,
    select_option,
    where_option,
    with_project,
)
from lineage_dagster.cli.run import finish, listener
from lineage_dagster.console import echo, example, note
from lineage_dagster.engine.instruction import Instruction
from lineage_dagster.errors import UsageError
from lineage_dagster.files.text import read_text
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.hashing import short
from lineage_dagster.wording import counted

if TYPE_CHECKING:
    from lineage_dagster.project.project import Project

message_option = click.option("--message", default="", help="Why, for the history.")


@click.command(epilog=example("edit criteria -m 'Add the cost cap'", "edit criteria --file agreed.md"))
@click.argument("key")
@click.option(
    "--file", type=click.Path(path_type=Path), help="Take the text from this file, not from $EDITOR."
)
@click.option("-m", "--message", "messages", multiple=True, help="Why, for the history.")
@click.option("--base", default="", metavar="VERSION", help="The version that the file was made from.")
@click.option("--strike", is_flag=True, help="Strike out the item that --row names.")
@partition_option
@row_option
@click.option("--module-name", "module", help="The module that holds the definitions.")
@file_option
def edit(messages: tuple[str, ...], module: str | None, python_file: Path | None, **options: Any) -> None:
    """Publish your own version of a result. The edit itself costs no call."""
    from lineage_dagster.project.discover import NoProject

    advice = "For `edit`, -m is the message, and --module-name names the module."
    if len(messages) > 1:
        raise UsageError(f"Give one message. {advice}")
    try:
        with opened_project(module, python_file) as project:
            _edit(project, message="".join(messages), **options)
    except NoProject as error:
        raise UsageError(f"{error} {advice}") from None


def _edit(
    project: "Project",
    key: str,
    file: Path | None,
    message: str,
    base: str,
    partition: str,
    row: str,
    strike: bool,
) -> None:
    from lineage_dagster.project.decide import text_to_edit

    publish = partial(_decide, project, key, partition, row=row, message=message)
    if strike and file:
        raise UsageError("Give --strike or --file, and not both.")
    if strike:
        publish(strike=True, base=base)
        return
    if file:
        publish(edit=read_text(file), base=base)
        return
    before, suffix, base = text_to_edit(project, Address(key, partition), row)
    typed = click.edit(before, extension=suffix, require_save=False) or ""
    if typed.rstrip("\n") == before.rstrip("\n"):
        note("The text is unchanged, so nothing was published.")
        return
    try:
        publish(edit=typed, base=base)
    except BaseException:
        _hand_back(typed, suffix, base)
        raise


def _hand_back(typed: str, suffix: str, base: str) -> None:
    """Save what was typed, as the editor's file is gone and the store may not have taken the text."""
    again = f"To publish it, give the same command `--base {short(base)} --file"
    try:
        with tempfile.NamedTemporaryFile("wb", prefix="lineage-edit-", suffix=suffix, delete=False) as kept:
            kept.write(typed.encode())
    except OSError:
        note(f"{typed}\nThat is what you typed. Save it in a file. {again} FILE`.")
    else:
        note(f"What you typed is kept. {again} {shlex.quote(kept.name)}`.")


@click.command(epilog=example("resolve criteria --keep"))
@click.argument("key")
@click.option("--keep", is_flag=True, help="The edit still holds.")
@click.option("--drop", is_flag=True, help="Let the model answer. The edit stays in history.")
@click.option("--revise", is_flag=True, help="Have the model update your text to the change.")
@partition_option
@row_option
@message_option
@with_project
def resolve(
    project: "Project", key: str, partition: str, keep: bool, drop: bool, revise: bool, **details: str
) -> None:
    """Settle an edit whose request has changed, or that overlaps another."""
    if keep + drop + revise != 1:
        raise UsageError("Give one of --keep, --drop and --revise.")
    _decide(project, key, partition, resolve="keep" if keep else "drop" if drop else "revise", **details)


@click.command(epilog=example("rollback memo 2"))
@click.argument("key")
@click.argument("version")
@partition_option
@message_option
@with_project
def rollback(project: "Project", key: str, version: str, partition: str, message: str) -> None:
    """Publish an earlier version again, until its request changes."""
    _decide(project, key, partition, rollback=version, message=message)


@click.command(epilog=example("reroll memo"))
@click.argument("key")
@partition_option
@row_option
@where_option
@message_option
@with_project
def reroll(project: "Project", key: str, partition: str, **details: str) -> None:
    """Buy a new sample. The old one, or an edit, stays in history."""
    _decide(project, key, partition, reroll=True, **details)


@click.command(
    epilog=example("accept memo@3", "accept labels --row 7 --row 8", "accept labels --where row.urgent")
)
@click.argument("key", metavar="KEY[@VERSION]")
@partition_option
@click.option("--row", "rows", multiple=True, metavar="ID", help="A row to accept. It may be repeated.")
@where_option
@message_option
@with_project
def accept(project: "Project", key: str, partition: str, **details: Any) -> None:
    """Record that you found a result, or some of its rows, right. Costs no call."""
    asset, _, version = key.partition("@")
    _decide(project, asset, partition, accept=True, base=version, **details)


@click.command(epilog=example("approve refund", "approve refund --deny --message 'Too large'"))
@click.argument("key")
@click.option("--deny", is_flag=True, help="Do not run it. The model is told so, with your message.")
@click.option("--done", is_flag=True, help="It has taken effect already: go on without running it.")
@partition_option
@click.option("--request", default="", help="The write that you saw, by the name that the run gave it.")
@click.option("--row", default="", help="The task's node, when several wait.")
@message_option
@with_project
def approve(project: "Project", key: str, partition: str, deny: bool, done: bool, **details: str) -> None:
    """Let a waiting tool write, and go on with its step."""
    if deny and done:
        raise UsageError("Give --deny or --done, not both.")
    _decide(project, key, partition, approval="deny" if deny else "done" if done else "approve", **details)


def _decide(project: "Project", key: str, partition: str, **fields: Any) -> None:
    from lineage_dagster.project.decide import decide

    finish(decide(project, Address(key, partition), Instruction(**fields), listener()))
    note("`lineage run` brings what depends on it up to date.")


@click.command(epilog=example("keep", "keep --select labels --message 'The old model did well'"))
@select_option
@partition_option
@where_option
@message_option
@with_project
def keep(project: "Project", selection: str | None, partition: str, where: str, message: str) -> None:
    """Let the current results stand under a new model, prompt or input. Costs no call."""
    from lineage_dagster.project import decide
    from lineage_dagster.project.run import checked_plan

    run_plan = checked_plan(project, selection, partition or None)
    finish(decide.keep(project, run_plan, Instruction(keep=True, message=message, where=where), listener()))


@click.command(epilog=example("rename risks dangers"))
@click.argument("old")
@click.argument("new")
@with_project
def rename(project: "Project", old: str, new: str) -> None:
    """Move a step's history, corrections and working copy to its new key."""
    from lineage_dagster.project import rename as renaming

    moved = renaming.rename(project, old, new)
    echo(f"Moved {counted(len(moved), 'result')} from {old} to {new}")


VERBS = [edit, accept, resolve, rollback, reroll, approve, keep, rename]

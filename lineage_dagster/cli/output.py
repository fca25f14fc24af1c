"""Printing. A terminal gets no control character from a source or a model, and a pipe gets every byte."""

import re
import secrets
import sys
from typing import TextIO

import click

from lineage_dagster.wording import printable

# Stands for the start of one of our own colours until the text is printed. No source can guess it.
_OWN_ESCAPE = secrets.token_hex(8)
_OWN_COLOUR = re.compile(rf"{_OWN_ESCAPE}\[\d+m")


def coloured(text: str, colour: str | None) -> str:
    return click.style("{}", fg=colour).replace("\x1b", _OWN_ESCAPE).format(text) if colour else text


def echo(message: object = "", file: TextIO | None = None, *, nl: bool = True, err: bool = False) -> None:
    if (file or (sys.stderr if err else sys.stdout)).isatty():
        text = message.decode(errors="replace") if isinstance(message, bytes) else str(message)
        message = printable(text).replace(_OWN_ESCAPE, "\x1b")
    elif not isinstance(message, bytes):
        message = _OWN_COLOUR.sub("", str(message))
    click.echo(message, file, nl=nl, err=err, color=True)

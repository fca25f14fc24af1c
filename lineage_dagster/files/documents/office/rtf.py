"""Rewrites an RTF file so that anydoc reads what a person sees in it."""

import re
from dataclasses import dataclass, replace

from lineage_dagster.files.documents.content import (
    MAX_CHARACTERS,
    MAX_DEPTH,
    MAX_TAGS,
    TOO_DEEP,
    Unreadable,
    check_limit,
)
from lineage_dagster.files.documents.office import marks

_TOKEN = re.compile(
    rb"(?P<text>(?:\\u-?\d+ ?|\\'[0-9a-fA-F]{2}|\\[\\{}~_]|[^\\{}]++)++)"
    rb"|\\(?P<word>[a-zA-Z]+)(?P<number>-?\d+)? ?|\\.?|[{}]",
    re.DOTALL,
)
_CHARACTERS = {b"tab", b"emdash", b"endash", b"lquote", b"rquote", b"ldblquote", b"rdblquote", b"bullet"}
_NOT_TEXT = {b"fonttbl", b"colortbl", b"stylesheet", b"listtable", b"pgdsctbl", b"info", b"fldinst", b"pict"}
_NOT_TEXT |= {b"objdata", b"themedata", b"datastore", b"colorschememapping", b"bkmkstart", b"bkmkend", b"sp"}
_MARGIN = re.compile(rb"(header|footer)[lrf]?")
_PAGE_FIELD = re.compile(
    rb"\{\\field[^{}]*\{\\\*\\fldinst[^}]*?\b(?:NUM)?PAGES?\b[^{}]*\}+\s*\{\\fldrslt(?:[^{}]|\{[^{}]*\})*+\}\s*\}"
    rb"|\\chpgn ?"
)
_FORM_FIELD = re.compile(
    rb"\{\\field(?:(?!\\field|\\fldrslt).){0,3000}?\\fftype([12])((?:(?!\\fldrslt).){0,3000})", re.DOTALL
)
_NO_RESULT = b"25"


@dataclass
class _Group:
    is_hidden: bool = False
    is_deleted: bool = False
    is_raised: bool = False
    holds_text: bool = True
    margin: tuple[bytes, int] | None = None
    """Whether it is a header or a footer, and where in the output its content starts."""


def rewritten(data: bytes) -> bytes:
    check_limit(data.count(b"\\") + data.count(b"{") + data.count(b"}"), MAX_TAGS, "tags")
    data = _FORM_FIELD.sub(_with_its_value, data)
    output: list[bytes] = []
    footers: list[bytes] = []
    groups = [_Group()]
    seen = set()
    at = 0
    characters = 0
    while token := _TOKEN.match(data, at):
        piece = token[0]
        word = token["word"]
        group = groups[-1]
        at = token.end()
        if piece == b"{":
            groups.append(replace(group, margin=None))
            if len(groups) > MAX_DEPTH:
                raise Unreadable(TOO_DEEP)
        elif piece == b"}" and len(groups) > 1:
            if margin := groups.pop().margin:
                content = _PAGE_FIELD.sub(
                    lambda _: _escaped(marks.PAGE_NUMBER), b"".join(output[margin[1] :])
                )
                del output[margin[1] :]
                if content not in seen:
                    seen.add(content)
                    (output if margin[0] == b"header" else footers).append(b"{\\pard " + content + b"\\par}")
            if len(groups) == 1 and footers:
                piece = b"\\par" + b"".join(footers) + piece
        elif group.holds_text and (word in _CHARACTERS or (token["text"] and token["text"].strip(b"\r\n"))):
            characters += 0 if b"\\" in piece else len(piece)  # at least
            check_limit(characters, MAX_CHARACTERS, "characters")
            if group.is_hidden or group.is_deleted:
                piece = b"{}"  # which ends the control word before it
            elif group.is_raised:
                piece = _escaped(marks.RAISE) + piece + _escaped(marks.LOWER)
        elif word == b"bin":
            at += max(int(token["number"] or 0), 0)
            piece = data[token.start() : at]
        elif word and group.holds_text and (kind := _MARGIN.fullmatch(word)):
            group.margin, piece = (kind[1], len(output)), b""
        elif word:
            _apply(word, token["number"], group)
        output.append(piece)
    return b"".join(output)


def _with_its_value(field: re.Match[bytes]) -> bytes:
    """A tick or a choice of a form has no text of its own."""
    settings = dict(re.findall(rb"\\(ffres|ffdefres)(\d+)", field[2]))
    result = settings.get(b"ffres", _NO_RESULT)
    number = int(settings.get(b"ffdefres", 0) if result == _NO_RESULT else result)
    if field[1] == b"1":
        return _escaped("☒" if number else "☐") + field[0]
    choices: list[bytes] = re.findall(rb"\\ffl ([^{}]*)", field[2])
    return b"{%s}%s" % (b"".join(choices[number : number + 1]), field[0])


def _apply(word: bytes, number: bytes | None, group: _Group) -> None:
    if word == b"plain":
        group.is_hidden = group.is_deleted = group.is_raised = False
    elif word == b"v":
        group.is_hidden = number != b"0"
    elif word == b"deleted":
        group.is_deleted = number != b"0"
    elif word in (b"super", b"up", b"sub", b"nosupersub"):
        group.is_raised = word in (b"super", b"up") and number != b"0"
    elif word in _NOT_TEXT:
        group.holds_text = False


def _escaped(character: str) -> bytes:
    return b"{\\uc0\\u%d }" % int.from_bytes(character.encode("utf-16-be"), signed=True)

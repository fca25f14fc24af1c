"""What can be told from a template's text: which names it needs, and what is likely a slip."""

import re
from collections.abc import Callable, Iterable, Iterator

import jinja2
from jinja2 import meta, nodes

_PLACEHOLDER_OR_OTHER_TAG = re.compile(r"\{\{ *([A-Za-z_]\w*)(?:\.[A-Za-z_]\w*)* *\}\}|\{[{%#]", re.ASCII)
_KEYWORDS = {"true", "false", "none", "True", "False", "None", "not", "self"}
_SINGLE_BRACES = re.compile(r"(?<![{$])\{\s*(([^\W\d]\w*)(?:\.\w+|\[[^\]\n]*\])*)\s*\}(?!\})")


def placeholders(environment: jinja2.Environment, source: str) -> set[str] | None:
    """The variables of a template that has only tags like `{{ a.b }}`. None if it has to be parsed."""
    names = set(_PLACEHOLDER_OR_OTHER_TAG.findall(source))
    return names if names.isdisjoint(["", *_KEYWORDS, *environment.globals]) else None


def needed_variables(tree: nodes.Template) -> set[str]:
    """Jinja itself also counts a name that every arm of an `if` sets."""
    unset: set[str] = set()
    _follow(tree.body, set(), unset)
    return meta.find_undeclared_variables(tree) & unset


def _follow(body: Iterable[nodes.Node], before: set[str], unset: set[str]) -> set[str]:
    """Returns the names that are surely set afterwards. Adds to `unset` those that may be read unset."""
    known = set(before)
    for node in body:
        if isinstance(node, nodes.If):
            _follow([arm.test for arm in (node, *node.elif_)], known, unset)
            arms = [node.body, *(arm.body for arm in node.elif_), node.else_]
            known = set.intersection(*(_follow(arm, known, unset) for arm in arms))
        elif isinstance(node, nodes.Name | nodes.NSRef):
            unset |= {node.name} - known if getattr(node, "ctx", "load") == "load" else set()
        else:
            _follow(node.iter_child_nodes(exclude=("body",)), known, unset)
            _follow(getattr(node, "body", ()), known, unset)  # what a loop or macro sets stays inside it
            if isinstance(node, nodes.Assign | nodes.AssignBlock):
                targets = [node.target, *node.target.find_all(nodes.Name)]
                known |= {target.name for target in targets if isinstance(target, nodes.Name)}
    return known


def slips(
    environment: jinja2.Environment, source: str, could_be_read: Callable[[str], bool]
) -> Iterator[tuple[int, str]]:
    """The line of each, and what it does with the fix."""
    if placeholders(environment, source) is not None and not _SINGLE_BRACES.search(source):
        return
    line_has_text = is_raw = False
    for line, kind, text in environment.lex(source):
        if kind == "data":
            line_has_text = bool(text.rpartition("\n")[2].strip()) or (line_has_text and "\n" not in text)
            for braces in () if is_raw else _SINGLE_BRACES.finditer(text):
                if could_be_read(braces[2]):
                    yield (
                        line + text.count("\n", 0, braces.start()),
                        f"`{braces[0]}` is sent as it is. For its value write "
                        f"`{{{{ {braces[1]} }}}}`, which an "
                        "f-string would halve. If the braces are meant, put them between {% "
                        "raw %} and {% endraw %}.",
                    )
        elif kind == "variable_begin":
            line_has_text = True
        elif kind in ("block_end", "comment_end", "raw_end") and text.endswith("\n"):
            end = text.rstrip()[-2:]
            if line_has_text and not text.rstrip().endswith(f"-{end}"):
                yield (
                    line,
                    f"the line break after `{end}` is dropped, so the next line joins this one. "
                    f"Write `+{end}` to keep it, or `-{end}` if that is meant.",
                )
            line_has_text = False
        is_raw = kind == "raw_begin" or (is_raw and kind != "raw_end")

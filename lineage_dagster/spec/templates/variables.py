"""Which names a template needs, which it defines, and how it reads them."""

from collections.abc import Collection, Iterable

from jinja2 import meta, nodes

_OF_PRINTING = (nodes.Output, nodes.TemplateData, nodes.Name, nodes.Getattr)


def printed_variables(tree: nodes.Template, provided: Collection[str]) -> set[str] | None:
    """The variables of a template that only prints them, as most do. None for any other template."""
    parts = list(tree.find_all(nodes.Node))
    if not all(isinstance(part, _OF_PRINTING) for part in parts):
        return None
    return {part.name for part in parts if isinstance(part, nodes.Name)}.difference(provided, ["self"])


def needed_variables(tree: nodes.Template) -> set[str]:
    """The names that it may read unset. Jinja alone would also count one that every arm of an `if` sets."""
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
            if getattr(node, "ctx", "load") == "load" and node.name not in known:
                unset.add(node.name)
        else:
            _follow(node.iter_child_nodes(exclude=("body",)), known, unset)
            _follow(getattr(node, "body", ()), known, unset)  # what a loop or macro sets stays inside it
            if isinstance(node, nodes.Assign | nodes.AssignBlock):
                targets = [node.target, *node.target.find_all(nodes.Name)]
                known |= {target.name for target in targets if isinstance(target, nodes.Name)}
    return known


def defined_names(tree: nodes.Template) -> set[str]:
    """The names that `set`, a loop, a macro or an import gives a value."""
    names = {found.name for found in tree.find_all(nodes.Name) if found.ctx != "load"}
    names |= {macro.name for macro in tree.find_all(nodes.Macro)}
    names |= {imported.target for imported in tree.find_all(nodes.Import)}
    for imported in tree.find_all(nodes.FromImport):
        names |= {name if isinstance(name, str) else name[1] for name in imported.names}
    if tree.find(nodes.For):
        names.add("loop")
    return names


def reads_by_partition(tree: nodes.Template, name: str, partitions: Collection[str]) -> bool:
    """Whether it goes over the items of this variable, or looks a partition up in it."""
    variable = nodes.Name(name, "load")
    keys: list[nodes.Node] = [nodes.Name("partition_key", "load"), *map(nodes.Const, partitions)]
    for loop in tree.find_all(nodes.For):
        if isinstance(loop.target, nodes.Name) and variable in (loop.iter, *loop.iter.find_all(nodes.Name)):
            keys.append(nodes.Name(loop.target.name, "load"))
    for node in tree.find_all((nodes.Call, nodes.Filter, nodes.Getattr, nodes.Getitem)):
        match node:
            case (
                nodes.Call(node=nodes.Getattr(node=owner, attr="items" | "keys" | "values"))
                | nodes.Filter(node=owner, name="items" | "dictsort")
            ) if owner == variable:
                return True
            case (
                nodes.Call(node=nodes.Getattr(node=owner, attr="get"), args=[key, *_])
                | nodes.Getitem(node=owner, arg=key)
            ) if owner == variable and key in keys:
                return True
            case nodes.Getattr(node=owner, attr=attribute) if owner == variable and attribute in partitions:
                return True
    return False

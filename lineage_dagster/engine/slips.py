"""What is likely a slip in how a step is declared: an error if it spoils the result, else a warning."""

from collections.abc import Callable, Collection, Iterable, Iterator

from lineage_dagster.engine.graph import Node
from lineage_dagster.spec.steps.base import Step


def template_errors(asset: str, step: Step, asset_names: Collection[str], is_partitioned: bool) -> str:
    """One line for each. `asset_names` are those by which a template can read the project's assets."""

    def could_be_read(name: str) -> bool:
        if name == "partition_key":
            return is_partitioned
        is_another_asset = name in asset_names and name != asset.rpartition("/")[2]
        return is_another_asset or name in step.variables or name in step.provided

    return "\n".join(dict.fromkeys(_template_slips(asset, step, could_be_read, errors=True)))


def slips_in(nodes: Iterable[Node]) -> list[str]:
    """The warnings, each once, whatever the partition."""
    slips, seen = [], set()
    for node in nodes:
        if (step := node.step) is None:
            continue
        asset = node.address.asset
        slips += [
            f"{_declared(asset, step)} uses `{name}` as one value, which holds only while it reads one "
            f"partition of {edge.asset}. With more it is a mapping by partition, so loop over "
            f"`{name}.items()` now."
            for name, edge in node.inputs.items()
            if edge.is_bare_for_now
        ]
        if asset not in seen:
            slips += _template_slips(asset, step, lambda name: False, errors=False)
        seen.add(asset)
    return list(dict.fromkeys(slips))


def _template_slips(
    asset: str, step: Step, could_be_read: Callable[[str], bool], *, errors: bool
) -> Iterator[str]:
    for template in step.templates:
        for slip in template.slips(could_be_read):
            if slip.is_error == errors:
                place = slip.place if template.path else f"{_declared(asset, step)}, {slip.place}"
                yield f"{place}: {slip.text}"


def _declared(asset: str, step: Step) -> str:
    return f"{asset} ({step.declared_at})" if step.declared_at else asset

"""Plain Dagster: a version on each asset, and only unsynced assets are materialised.

The table is one asset, as Dagster keeps no result smaller than an asset or a partition.
"""

import asyncio
import hashlib
import sys
from typing import Any

import dagster as dg

from benchmarks.speed import workload
from benchmarks.speed.contenders.asking import label_all, text_blocking
from benchmarks.speed.workload import MODEL, ROW_PROMPT, TICKETS


def version_of(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def bring_up_to_date(assets: list[dg.AssetsDefinition], wanted: list[str]) -> list[Any]:
    """What "Materialize unsynced" does in the UI, which has no command. `assets` has parents first."""
    with dg.DagsterInstance.get() as instance:

        def recorded(key: dg.AssetKey) -> str | None:
            event = instance.get_latest_materialization_event(key)
            return event and event.asset_materialization.tags["dagster/code_version"]

        unsynced: set[dg.AssetKey] = set()
        for asset in assets:
            is_changed = recorded(asset.key) != asset.code_versions_by_key[asset.key]
            if is_changed or unsynced & set(asset.dependency_keys):
                unsynced.add(asset.key)
        if unsynced:
            dg.materialize(assets, selection=list(unsynced), instance=instance)
        with dg.Definitions(assets=assets).get_asset_value_loader(instance) as loader:
            return [loader.load_asset_value(name) for name in wanted]


def rows() -> None:
    @dg.asset(code_version=version_of(TICKETS.read_text()))
    def tickets() -> list:
        return workload.read_tickets()

    @dg.asset(code_version=version_of(MODEL, ROW_PROMPT))
    def labels(tickets: list) -> list:
        return asyncio.run(label_all(MODEL, [workload.row_prompt(ticket["body"]) for ticket in tickets]))

    workload.write_labels(*bring_up_to_date([tickets, labels], ["tickets", "labels"]))


def steps() -> None:
    def asset_for(name: str, template: str) -> dg.AssetsDefinition:
        ins = {parent: dg.AssetIn() for parent in workload.variables(template)}

        @dg.asset(name=name, ins=ins, code_version=version_of(MODEL, template))
        def step(**parents: str) -> str:
            return text_blocking(MODEL, workload.render(template, parents))

        return step

    templates = workload.read_steps()
    texts = bring_up_to_date([asset_for(*step) for step in templates.items()], list(templates))
    workload.write_texts(dict(zip(templates, texts, strict=True)))


if __name__ == "__main__":
    {"rows": rows, "steps": steps}[sys.argv[1]]()

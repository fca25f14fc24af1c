"""One of everything that format 2 added. Frozen stores answer exactly this, so it never changes."""

import runpy
from pathlib import Path

from pydantic import BaseModel

import lineage_dagster as ld

first = runpy.run_path(str(Path(__file__).with_name("definitions.py")))
model = first["model"]


class Claims(BaseModel):
    claims: list[str]


@ld.function_asset()
def large():
    return [{"n": n, "filler": "." * 500} for n in range(300)]


assets = [
    ld.document_asset("documents", "documents/*"),
    ld.llm_map_asset(
        "claims",
        over="documents",
        id_column="id",
        prompt="Claims in: {{ row.text }}",
        schema=Claims,
        explode="claims",
        review=True,
        model=model,
    ),
    ld.reviewed_asset("checked", of="claims"),
    ld.llm_reduce_asset(
        "digest", over="claims", id_column="id", prompt="{{ rows }}", combine="{{ parts }}", model=model
    ),
    ld.file_asset("brief", "brief.txt"),
    ld.llm_asset("revised", prompt="Sum up: {{ brief }}", revise=True, model=model),
    ld.llm_asset("kept", prompt="Keep: {{ brief }}", model=model),
    large,
]
defs = ld.definitions([*first["defs"].assets, *assets])

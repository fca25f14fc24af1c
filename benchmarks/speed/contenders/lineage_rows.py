"""Our definitions for the table."""

import os

import lineage_dagster as ld
from benchmarks.speed.contenders.label import Label
from benchmarks.speed.workload import MODEL, ROW_PROMPT, TEMPERATURE, TICKETS

tickets = ld.table_asset("tickets", TICKETS.resolve())
labels = ld.llm_map_asset(
    "labels",
    over="tickets",
    id_column="id",
    prompt=ROW_PROMPT,
    schema=Label,
    model=ld.Model(MODEL, temperature=TEMPERATURE),
    concurrency=int(os.environ["BENCH_CONCURRENCY"]),
)
defs = ld.definitions([tickets, labels])

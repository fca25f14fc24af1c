"""Our definitions for one step with a partition for each prompt."""

import dagster as dg

import lineage_dagster as ld
from benchmarks.speed.workload import MODEL, TEMPERATURE, read_steps

draft = ld.llm_asset(
    "draft",
    prompt="Write about {{ partition_key }}.",
    model=ld.Model(MODEL, temperature=TEMPERATURE),
    partitions_def=dg.StaticPartitionsDefinition([name.removeprefix("draft/") for name in read_steps()]),
)
defs = ld.definitions([draft])

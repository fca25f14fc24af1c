"""Our definitions for a graph of prompts."""

import lineage_dagster as ld
from benchmarks.speed.workload import MODEL, TEMPERATURE, read_steps

model = ld.Model(MODEL, temperature=TEMPERATURE)
defs = ld.definitions(ld.llm_asset(name, prompt=prompt, model=model) for name, prompt in read_steps().items())

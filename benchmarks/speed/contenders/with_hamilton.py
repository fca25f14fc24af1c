"""Hamilton with `with_cache`. Rows run on its thread pool, as its async driver has no cache."""

import sys

from hamilton import driver
from hamilton.caching.stores.sqlite import SQLiteMetadataStore
from hamilton.execution.executors import MultiThreadingExecutor

from benchmarks.speed import workload
from benchmarks.speed.contenders.asking import CONCURRENCY

_CACHE = "hamilton_cache"


def rows() -> None:
    from benchmarks.speed.contenders import hamilton_rows

    # With SQLite's own 5 s, so many threads can fail on a locked database.
    patient_store = SQLiteMetadataStore(_CACHE, connection_kwargs={"timeout": 600})
    flow = (
        driver.Builder()
        .with_modules(hamilton_rows)
        .enable_dynamic_execution(allow_experimental_mode=True)
        .with_remote_executor(MultiThreadingExecutor(max_tasks=CONCURRENCY))
        .with_cache(_CACHE, metadata_store=patient_store)
        .build()
    )
    tickets = workload.read_tickets()
    inputs = {"prompts": [workload.row_prompt(ticket["body"]) for ticket in tickets], "model": workload.MODEL}
    workload.write_labels(tickets, flow.execute(["labels"], inputs=inputs)["labels"])


def steps() -> None:
    from benchmarks.speed.contenders import hamilton_steps

    flow = driver.Builder().with_modules(hamilton_steps).with_cache(_CACHE).build()
    templates = workload.read_steps()
    inputs = {f"{name}_template": template for name, template in templates.items()}
    workload.write_texts(flow.execute(list(templates), inputs=inputs | {"model": workload.MODEL}))


if __name__ == "__main__":
    {"rows": rows, "steps": steps}[sys.argv[1]]()

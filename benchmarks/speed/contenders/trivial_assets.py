"""Plain assets in the shape of a graph of prompts. Each returns its own name: Dagster's cost alone."""

import dagster as dg

from benchmarks.speed.workload import read_steps, variables


def trivial(name: str, parents: list[str]) -> dg.AssetsDefinition:
    @dg.asset(name=name, ins={parent: dg.AssetIn() for parent in parents})
    def step(**inputs: str) -> str:
        return name

    return step


defs = dg.Definitions(
    assets=[trivial(name, variables(prompt)) for name, prompt in read_steps().items()],
    executor=dg.in_process_executor,
)

if __name__ == "__main__":
    dg.Definitions.validate_loadable(defs)

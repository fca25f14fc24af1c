"""Hamilton's dataflow for the table: one cached branch for each row."""

from hamilton.htypes import Collect, Parallelizable

from benchmarks.speed.contenders import asking


def prompt(prompts: list) -> Parallelizable[str]:
    yield from prompts


def label(prompt: str, model: str) -> dict:
    return asking.label_blocking(model, prompt)


def labels(label: Collect[dict]) -> list:
    return list(label)

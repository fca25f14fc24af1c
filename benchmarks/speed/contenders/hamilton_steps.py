"""Hamilton's dataflow for a graph of prompts. Templates and the model are inputs, so they are in its keys."""

from hamilton.function_modifiers import group, parameterize, source

from benchmarks.speed import workload
from benchmarks.speed.contenders import asking


def _wiring(name: str, template: str) -> dict:
    parents = {parent: source(parent) for parent in workload.variables(template)}
    return {"texts": group(template=source(f"{name}_template"), **parents)}


@parameterize(**{name: _wiring(name, template) for name, template in workload.read_steps().items()})
def step(texts: dict[str, str], model: str) -> str:
    return asking.text_blocking(model, workload.render(texts["template"], texts))

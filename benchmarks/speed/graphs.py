"""Graphs of prompts, and the check of a contender's texts for one."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.replies import right_text
from benchmarks.speed.workload import OUTPUTS, STEPS, render

_LANES = 10


@dataclass(frozen=True)
class Graph:
    prompts: dict[str, str]
    """Each step's template, parents first."""

    def edited(self, step: str) -> "Graph":
        return Graph(self.prompts | {step: f"Be brief. {self.prompts[step]}"})

    def lay_out(self, folder: Path) -> None:
        """Write the prompts, and remove the outputs, so that only fresh ones can pass the check."""
        shutil.rmtree(folder / OUTPUTS, ignore_errors=True)
        (folder / STEPS).write_text(json.dumps(self.prompts, indent=1))

    def fault(self, folder: Path) -> str | None:
        texts: dict[str, str] = {}
        for name, template in self.prompts.items():
            texts[name] = right_text(render(template, texts))
            output = OUTPUTS / f"{name}.md"
            if not (folder / output).is_file():
                return f"{output} is missing"
            if (folder / output).read_text().rstrip("\n") != texts[name]:
                return f"{output} does not answer its prompt"
        return None


def fan(width: int) -> Graph:
    """Independent steps, and one that joins them."""
    parts = {f"part_{number}": f"Write part {number} of the report." for number in range(width)}
    return Graph(parts | {"joined": _reading("Join these parts.", *parts)})


def partitions(count: int) -> Graph:
    return Graph({f"draft/region_{number}": f"Write about region_{number}." for number in range(count)})


def lattice(steps: int) -> Graph:
    """Layers of ten steps, each of which reads two of the layer before."""
    prompts = {}
    for number in range(steps):
        layer, lane = divmod(number, _LANES)
        above = [f"step_{(layer - 1) * _LANES + (lane + shift) % _LANES}" for shift in (0, 1) if layer]
        prompts[f"step_{number}"] = _reading(f"Write section {number}.", *above)
    return Graph(prompts)


def memo() -> Graph:
    """Eight steps. `criteria` and the three after it are what an edit to its prompt touches."""
    return Graph(
        {
            "ridership": "Sum up the ridership survey.",
            "finance": "Sum up the budget.",
            "operations": "Sum up the depot's report.",
            "claims": _reading("List the claims.", "ridership", "finance", "operations"),
            "criteria": _reading("Set criteria for a decision.", "claims"),
            "options": _reading("Weigh the options.", "claims", "criteria"),
            "schedule": _reading("Plan the best option.", "options"),
            "memo": _reading("Write the memo.", "options", "schedule"),
        }
    )


def _reading(instruction: str, *parents: str) -> str:
    return "\n".join([instruction, *(f"{{{{ {parent} }}}}" for parent in parents)])

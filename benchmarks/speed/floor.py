"""What Dagster takes by itself: a graph of assets that do no work."""

import pickle
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.speed.bench import Bench, Trial
from benchmarks.speed.graphs import Graph
from benchmarks.speed.lineup import materialize


def floor_trial(bench: Bench, graph: Graph, name: str) -> Trial:
    trivial = materialize("trivial_assets", name)
    trial = Trial(trivial, bench.new_folder("trivial"), _TrivialGraph(graph), calls=0)
    # Our instance has had a run, which made its databases. So must theirs.
    bench.measure(replace(trial, contender=replace(trivial, name=f"{name}, first run")))
    return trial


@dataclass(frozen=True)
class _TrivialGraph:
    """The same graph, for assets that each pickle their own name."""

    graph: Graph

    def lay_out(self, folder: Path) -> None:
        self.graph.lay_out(folder)
        for name in self.graph.prompts:
            self._output(folder, name).unlink(missing_ok=True)

    def fault(self, folder: Path) -> str | None:
        for name in self.graph.prompts:
            output = self._output(folder, name)
            if not output.is_file() or pickle.loads(output.read_bytes()) != name:
                return f"{name} was not materialised"
        return None

    def _output(self, folder: Path, name: str) -> Path:
        return folder / "dagster_home" / "storage" / name

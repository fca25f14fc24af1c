"""Who takes part, and the command that starts each."""

from dataclasses import dataclass

from benchmarks.speed.environments import OURS

_PACKAGE = "benchmarks.speed.contenders"


@dataclass(frozen=True)
class Contender:
    name: str
    environment: str
    command: tuple[str, ...]
    """A program in the environment, and its arguments."""
    reuses_rows: bool = False


def lineage(module: str, *verb: str, name: str = "") -> Contender:
    return Contender(name or f"lineage {verb[0]}", OURS, ("lineage", *verb, "-m", f"{_PACKAGE}.{module}"))


def materialize(module: str, name: str = "lineage, dagster asset materialize") -> Contender:
    """Dagster runs every step that it is given, so none can be skipped as current."""
    command = ("dagster", "asset", "materialize", "--select", "*", "-m", f"{_PACKAGE}.{module}")
    return Contender(name, OURS, command)


def _script(name: str, environment: str, module: str, argument: str, reuses_rows: bool = False) -> Contender:
    return Contender(name, environment, ("python", "-m", f"{_PACKAGE}.{module}", argument), reuses_rows)


BARE_DEFAULT = _script("bare loop, default client", "sdk", "bare_loop", "default")
BARE_AIOHTTP = _script("bare loop, aiohttp client", "sdk", "bare_loop", "aiohttp")

ROW_PEERS = (
    _script("plain Dagster", "dagster", "with_dagster", "rows"),
    _script("CocoIndex, a component per row", "cocoindex", "with_cocoindex", "rows", True),
    _script("CocoIndex, one component", "cocoindex", "with_cocoindex", "rows-in-one-component", True),
    _script("LangGraph", "langgraph", "with_langgraph", "rows", True),
    _script("Hamilton", "hamilton", "with_hamilton", "rows", True),
)
FASTEST_COCOINDEX = ROW_PEERS[2]
LOAD_PLAIN_ASSETS = _script("loading plain Dagster assets", OURS, "trivial_assets", "load")
STEP_PEERS = (
    _script("plain Dagster", "dagster", "with_dagster", "steps"),
    _script("CocoIndex", "cocoindex", "with_cocoindex", "steps"),
    _script("LangGraph", "langgraph", "with_langgraph", "steps"),
    _script("Hamilton", "hamilton", "with_hamilton", "steps"),
)

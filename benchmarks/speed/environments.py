"""One virtual environment for each peer, made on first need."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BENCH_HOME = REPOSITORY / ".lineage" / "bench"

OURS = "lineage"
_PEERS = {
    "sdk": [],
    "dagster": ["dagster>=1.13"],
    "hamilton": ["apache-hamilton>=1.90"],
    "langgraph": ["langgraph>=1.3", "langgraph-checkpoint-sqlite>=3.1"],
    "cocoindex": ["cocoindex>=1.0.26"],
}
# Settings of the person's own that would send a contender to another server, store or instance.
_NOT_INHERITED = re.compile(
    r"(LINEAGE|OPENAI|DAGSTER|HAMILTON|LANGCHAIN|LANGSMITH|LANGGRAPH|COCOINDEX|PYTHON).*|.*_PROXY", re.I
)
_NO_TELEMETRY = {
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "COCOINDEX_DISABLE_USAGE_TRACKING": "1",
    "HAMILTON_TELEMETRY_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
}
_PRINT_VERSIONS = (
    "import importlib.metadata as m, json, sys; print(json.dumps({n: m.version(n) for n in sys.argv[1:]}))"
)


@dataclass(frozen=True)
class Environment:
    programs: Path
    versions: dict[str, str]


@cache
def environment(name: str) -> Environment:
    if name == OURS:
        # A package with no bytecode would be compiled again by every process that may not write it.
        sources = [REPOSITORY / "lineage_dagster", Path(__file__).parent]
        subprocess.run([sys.executable, "-m", "compileall", "-q", *sources], check=True)
        return _described(Path(sys.executable).parent, ["dagster", "openai"])
    # Everyone gets the SDK that we run on, so that no difference comes from there.
    requirements = [*_PEERS[name], f"openai[aiohttp]=={version('openai')}"]
    folder = BENCH_HOME / "environments" / name
    receipt, wanted = folder / "installed.json", json.dumps([sys.version, requirements])
    if not receipt.is_file() or receipt.read_text() != wanted:
        print(f"Installing {' '.join(requirements)}", file=sys.stderr)
        _uv("venv", "--clear", "--python", sys.executable, folder)
        _uv("pip", "install", "--compile-bytecode", "--python", folder / "bin" / "python", *requirements)
        receipt.write_text(wanted)
    return _described(folder / "bin", [re.match(r"[\w-]+", requirement)[0] for requirement in requirements])


def child_variables() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not _NOT_INHERITED.fullmatch(name)}
    return inherited | _NO_TELEMETRY | {"PYTHONPATH": str(REPOSITORY)}


def _described(programs: Path, packages: list[str]) -> Environment:
    printed = subprocess.check_output([programs / "python", "-c", _PRINT_VERSIONS, *packages])
    return Environment(programs, json.loads(printed))


def _uv(*arguments: str | Path) -> None:
    uv = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
    if uv is None:
        raise SystemExit("The peers' environments are made with uv. Install it: pip install uv")
    subprocess.run([uv, "--quiet", *arguments], check=True, stdout=sys.stderr)

"""Programs to trace, and `lineage trace` run on them."""

import functools
import json
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest
import trustme
from click.testing import CliRunner

from lineage_dagster.cli import main
from tests.support.web import Web

PROGRAMS = Path(__file__).with_name("trace_programs")
TRUST_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
LINEAGE = [sys.executable, "-c", "from lineage_dagster.cli import main; main()"]

# Each takes the server's URL as its last argument. The number is of its requests.
WORKLOADS = {
    "one fetch": (["curl", "-sS", "-w", "%{stderr}seconds %{time_total}\n"], 1),
    "REST chain": (["node", str(PROGRAMS / "rest_chain.mjs")], 5),
    "streamed call": ([sys.executable, str(PROGRAMS / "streamed_call.py")], 1),
    "tool agent": ([sys.executable, str(PROGRAMS / "tool_agent.py")], 7),
    "8 threads": ([sys.executable, str(PROGRAMS / "threads.py")], 64),
}


def curl(*arguments):
    return ["curl", "-sS", "--max-time", "60", *arguments]


def python(code):
    return [sys.executable, "-uS", "-c", textwrap.dedent(code)]


@functools.cache
def isolation_options():
    """What a replay needs on this machine."""
    tries = (
        subprocess.run(f"unshare {flags} true", shell=True, capture_output=True) for flags in ("-n", "-rn")
    )
    return () if any(done.returncode == 0 for done in tries) else ("--no-isolate",)


class Done(NamedTuple):
    output: bytes
    """The program's."""
    printed: str
    notes: str


class Tracer:
    """Runs the command in this process. It must end with the given status, and never with a traceback."""

    def __init__(self, capture):
        self._capture = capture

    def lineage(self, *arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        output, errors = self._capture.readouterr()
        assert result.exit_code == status and b"Traceback" not in errors, result.output + errors.decode()
        return Done(output, result.stdout, result.stderr + errors.decode())

    def __call__(self, *arguments, status=0):
        return self.lineage("trace", *arguments, status=status)

    def record(self, command, *options, name="demo", status=0):
        return self("record", "--name", name, *options, "--", *command, status=status)

    def replay(self, command=(), *options, name="demo", status=0):
        return self("replay", name, *isolation_options(), *options, "--", *command, status=status)

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).printed)

    def exchanges(self, name="demo"):
        return self.json("show", name)["exchanges"]


@pytest.fixture
def trace(tmp_path, monkeypatch, capfdbinary):
    """In a folder with no definitions."""
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("LINEAGE_ROOT", str(tmp_path / "here"))
    return Tracer(capfdbinary)


@pytest.fixture
def authority(tmp_path, monkeypatch):
    """The only one that is trusted."""
    issuer = trustme.CA()
    issuer.cert_pem.write_to_path(tmp_path / "authority.pem")
    for name in TRUST_VARIABLES:
        monkeypatch.setenv(name, str(tmp_path / "authority.pem"))
    return issuer


@pytest.fixture
def web(authority):
    with Web(authority) as running:
        yield running


@pytest.fixture
def plain_web(authority):
    with Web() as running:
        yield running

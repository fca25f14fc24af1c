"""Run one command to its end, and say what it used."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

_POLL_SECONDS = 0.005
_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Usage:
    exit_code: int
    was_stopped: bool
    seconds: float
    cpu_seconds: float
    peak_mb: float


def run_process(
    command: Sequence[str | Path],
    folder: Path,
    variables: Mapping[str, str],
    log: Path,
    should_stop: Callable[[float], bool],
) -> Usage:
    """`should_stop` is asked, with the seconds so far, whether to kill the process.

    Linux starts a child's peak memory at its parent's, so the harness must stay smaller than any
    contender: it streams tables, and imports none of the libraries that it measures.
    """
    with log.open("wb") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    ended = 0
    try:
        while not ended and not should_stop(time.perf_counter() - start):
            time.sleep(_POLL_SECONDS)
            ended, status, used = os.wait4(process.pid, os.WNOHANG)
    finally:
        if not ended:
            os.killpg(process.pid, signal.SIGKILL)
            _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Usage(
        exit_code=process.returncode,
        was_stopped=not ended,
        seconds=time.perf_counter() - start,
        cpu_seconds=used.ru_utime + used.ru_stime,
        peak_mb=used.ru_maxrss * _BYTES_PER_RSS_UNIT / 1e6,
    )

"""The harness's handle on the server process."""

import json
import subprocess
import sys
from http.client import HTTPConnection
from typing import Any, Self

from benchmarks.speed.environments import REPOSITORY


class Endpoint:
    def __enter__(self) -> Self:
        command = [sys.executable, "-m", "benchmarks.speed.server"]
        self._process = subprocess.Popen(
            command, cwd=REPOSITORY, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        port = int(self._process.stdout.readline())
        self.url = f"http://127.0.0.1:{port}/v1"
        self._control = HTTPConnection("127.0.0.1", port, timeout=30)
        return self

    def __exit__(self, *raised: object) -> None:
        self._control.close()
        self._process.kill()
        self._process.communicate()

    def reset(self, latency: float) -> None:
        self._post("/reset", {"latency": latency})

    def tally(self) -> dict[str, Any]:
        """Calls, the most in flight, and the server's CPU seconds, since the last reset."""
        return self._post("/tally", {})

    def _post(self, path: str, content: dict[str, Any]) -> dict[str, Any]:
        self._control.request("POST", path, json.dumps(content).encode())
        return json.load(self._control.getresponse())

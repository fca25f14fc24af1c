"""Dagster's real web server on a project, asked over GraphQL."""

import subprocess
from contextlib import contextmanager

import requests

from tests.support.processes import free_port, program, started, wait_until


class Webserver:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def ask(self, query, **variables):
        body = requests.post(
            f"{self.url}/graphql", json={"query": query, "variables": variables}, timeout=120
        ).json()
        assert "errors" not in body, body
        return body["data"]

    def is_up(self):
        try:
            return bool(self.ask("{ assetNodes { id } }")["assetNodes"])
        except requests.ConnectionError:
            return False

    def reload(self):
        self.ask("mutation { reloadWorkspace { __typename } }")

    def unsynced(self):
        nodes = self.ask("{ assetNodes { assetKey { path } staleStatus } }")["assetNodes"]
        return {"/".join(node["assetKey"]["path"]) for node in nodes if node["staleStatus"] != "FRESH"}


@contextmanager
def webserver():
    port = free_port()
    command = (program("dagster-webserver"), "-w", "workspace.yaml", "-h", "127.0.0.1", "-p", str(port))
    with started(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        server = Webserver(port)
        wait_until(server.is_up)
        yield server

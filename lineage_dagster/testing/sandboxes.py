"""A place to run a project's definitions in which they reach no real store and no real model."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import mock

from lineage_dagster.providers.sandbox import VARIABLE, Places
from lineage_dagster.testing.exchanges import Received
from lineage_dagster.testing.server import ModelServer

if TYPE_CHECKING:
    import dagster as dg


class Sandbox(ModelServer):
    """The server behind every model, with the folder `root` that holds the store and `artifacts/`."""

    def __init__(
        self,
        defs: "dg.Definitions",
        root: Path,
        instance: "dg.DagsterInstance",
        respond: Callable[[Received], Any] | None,
    ) -> None:
        super().__init__(respond)
        self.root = root
        self._defs, self._instance = defs, instance

    def materialize(self, selection: str | None = None, **options: Any) -> "dg.ExecuteInProcessResult":
        """Run a selection in Dagster's syntax, or everything. The options go to `execute_in_process`."""
        from lineage_dagster.assets import private_api

        keys = list(private_api.select(private_api.graph_of(self._defs), selection)) if selection else None
        job = private_api.asset_job(self._defs)
        return job.execute_in_process(**{"instance": self._instance, **options}, asset_selection=keys)


@contextmanager
def sandbox(defs: "dg.Definitions", respond: Callable[[Received], Any] | None = None) -> Iterator[Sandbox]:
    """Give these definitions an empty store and a scripted server, whatever they or the environment say.

    Any other run that starts inside the block, in this process or a child, is in the sandbox too.

    Args:
        defs: The project's definitions.
        respond: As for `ModelServer`.

    Example:
        >>> import lineage_dagster as ld
        >>> defs = ld.definitions([ld.llm_asset("joke", prompt="A joke", model=ld.Model("gpt-6-luna"))])
        >>> with sandbox(defs) as box:
        ...     box.script("Knock, knock.")
        ...     box.materialize().output_for_node("joke")
        'Knock, knock.'
    """
    import dagster as dg

    with (
        tempfile.TemporaryDirectory() as folder,
        dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance,
        Sandbox(defs, Path(folder).resolve(), instance, respond) as box,
    ):
        (home := box.root / "dagster").mkdir()
        (home / "dagster.yaml").write_text("telemetry:\n  enabled: false\n")
        direct = ",".join(
            filter(None, ["127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")])
        )
        variables = {
            VARIABLE: json.dumps(Places(str(box.root), box.url)),
            "DAGSTER_HOME": str(home),
            "NO_PROXY": direct,
            "no_proxy": direct,
        }
        with mock.patch.dict(os.environ, variables):
            yield box

"""A project that stays open for hours, while its owner goes on changing the definitions."""

import importlib
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from lineage_dagster.errors import Stop
from lineage_dagster.project.background import BackgroundRun, Job
from lineage_dagster.project.discover import find_target
from lineage_dagster.project.project import Project


class LiveProject:
    def __init__(self, module: str | None, file: Path | None) -> None:
        self._module, self._file, self._target = module, file, find_target(module, file)
        self._opened, self._lock = ExitStack(), threading.Lock()
        self.run: BackgroundRun | None = None
        """The one that was started last."""
        self._load()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.run:
            self.run.stop()
        self._opened.close()

    def current(self) -> Project:
        """Loaded again if a module, a template or the set of partitions has changed."""
        with self._lock:
            project = self.project
            if (
                self._stamps != _stamps_of(self._modules)
                or project.assets.unloaded_files()
                or self._partitions != _dynamic_partitions(project)
            ):
                for name in self._modules:
                    sys.modules.pop(name, None)
                importlib.invalidate_caches()
                self._load()
            return self.project

    def start(self, job: Job) -> None:
        with self._lock:
            if self.run and self.run.is_running:
                raise Stop("A run is under way. Wait for it to end, or stop it.")
            self.run = BackgroundRun(self._module, self._file, job)

    def _load(self) -> None:
        # An earlier project stays open, as a request may still be using it.
        project = self._opened.enter_context(Project.load(self._module, self._file))
        self.project, self._partitions = project, _dynamic_partitions(project)
        folders = {self._target.import_from, project.session.settings.root}
        files = {name: getattr(module, "__file__", None) for name, module in sys.modules.copy().items()}
        self._modules = {
            name: Path(file)
            for name, file in files.items()
            if isinstance(file, str) and _is_theirs(name, Path(file), folders)
        }
        self._stamps = _stamps_of(self._modules)


def _is_theirs(name: str, file: Path, folders: set[Path]) -> bool:
    is_installed = "site-packages" in file.parts or name.partition(".")[0] in ("lineage_dagster", "__main__")
    return not is_installed and not folders.isdisjoint(file.parents)


def _stamps_of(modules: dict[str, Path]) -> list[int]:
    return [file.stat().st_mtime_ns if file.is_file() else 0 for file in modules.values()]


def _dynamic_partitions(project: Project) -> list[list[str]]:
    return [list(project.instance.get_dynamic_partitions(name)) for name in project.assets.dynamic_partitions]

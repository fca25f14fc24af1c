"""A copy of the example project that a test may change."""

import shutil
import sys

from tests.support.processes import REPOSITORY


def copy_example(work, monkeypatch):
    shutil.copytree(REPOSITORY / "example_project", work.root / "example_project")
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(REPOSITORY / name, work.root)
    monkeypatch.setenv("EXAMPLE_MODEL", "gpt-4o-mini")
    for name in ("example_project", "example_project.definitions"):
        sys.modules.pop(name, None)  # another test's copy
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def replace_in(work, name, old, new):
    path = work.root / "example_project" / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def changed(before, after):
    """The assets whose working copies differ."""
    return {
        name.partition(".")[0]
        for name in after
        if "provenance" not in name and after[name] != before.get(name)
    }

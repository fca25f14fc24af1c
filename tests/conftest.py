import functools
import gc
import os
import shutil
import signal
import sys
from contextlib import ExitStack

import dagster as dg
import pytest
from playwright.sync_api import sync_playwright

from lineage_dagster.providers import client
from lineage_dagster.testing import ModelServer
from tests.support import postgres, quick_instance
from tests.support.processes import REPOSITORY
from tests.support.workspace import Workspace


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"In CI a skip is a failure: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the tests import lasts to the end, so the garbage collector need not walk it, now or later."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture, marker in {"new_postgres_database": "postgres", "browser": "browser"}.items():
            if fixture in item.fixturenames:
                item.add_marker(marker)
    # One worker then waits for them in turn while the others work, and none is left for the end.
    items.sort(key=lambda item: item.get_closest_marker("long") is None)


@pytest.fixture(scope="session", autouse=True)
def less_overhead():
    with pytest.MonkeyPatch.context() as monkeypatch:
        quick_instance.install(monkeypatch.setattr)
        yield


@pytest.fixture(scope="session", autouse=True)
def signals_reach_children():
    """A child inherits a signal that `nohup` or `&` has ignored, but not a handler."""
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith(
            ("LINEAGE_", "OPENAI_", "ANTHROPIC_", "DAGSTER_", "EXAMPLE_")
        ) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("DAGSTER_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.002)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # tests rewrite a file within one second
    yield
    quick_instance.close_files()


@pytest.fixture
def server(monkeypatch):
    """Never repeats a reply, so equal text proves reuse. It is also the default endpoint."""
    with ModelServer(repeatable=False) as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        monkeypatch.setenv("LINEAGE_PROVIDER", "test")
        yield running


@pytest.fixture
def model(server):
    return server.model("gpt-4o-mini", seed=7)


@pytest.fixture(scope="session")
def empty_instance(tmp_path_factory):
    home = tmp_path_factory.mktemp("instance")
    shutil.copy(REPOSITORY / "dagster.yaml", home)
    dg.DagsterInstance.from_config(str(home)).dispose()
    return home


@pytest.fixture
def work(tmp_path, monkeypatch, server, empty_instance):
    root = tmp_path / "project"
    shutil.copytree(empty_instance, root / ".lineage" / "dagster")  # quicker than creating one
    monkeypatch.chdir(root)
    monkeypatch.setenv("LINEAGE_ROOT", str(root))
    monkeypatch.setenv("LINEAGE_AUTHOR", "editor")
    return Workspace(root)


@pytest.fixture
def instance(work):
    with dg.DagsterInstance.from_config(str(work.root / ".lineage" / "dagster")) as lasting:
        yield lasting


@pytest.fixture(scope="session")
def new_postgres_database():
    binaries = postgres.find_binaries()
    if binaries is None:
        pytest.skip("Postgres is not installed: no initdb on PATH or under /usr/lib/postgresql")
    with postgres.cluster(binaries) as new_database:
        yield new_database


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def store_url(request, tmp_path, monkeypatch):
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path / 'store.db'}"
    else:
        url = request.getfixturevalue("new_postgres_database")()
    monkeypatch.setenv("LINEAGE_STORE", url)
    return url


@pytest.fixture(scope="module")
def launch_chromium():
    """Once for a file. For longer, Playwright's event loop would be in the way of `asyncio.run`."""

    @functools.cache
    def launch(path):
        offline = ["gpu", "quic", "background-networking", "component-update", "sync"]
        arguments = ["--no-first-run", *(f"--disable-{feature}" for feature in offline)]
        playwright = stack.enter_context(sync_playwright())
        return stack.enter_context(playwright.chromium.launch(executable_path=path, args=arguments))

    with ExitStack() as stack:
        yield launch


@pytest.fixture
def browser(launch_chromium):
    quickest_first = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, quickest_first)), None)
    if path is None:
        pytest.skip("Chromium is not installed: no chromium on PATH")
    launched = launch_chromium(path)
    yield launched
    for context in launched.contexts:
        context.close()

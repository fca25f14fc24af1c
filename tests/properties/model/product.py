"""The product as people and accidents reach it: by commands, by the review page, and by a kill."""

import functools
import itertools
import os
import shutil
import signal
import ssl
import warnings
from contextlib import ExitStack, nullcontext

import dagster as dg
import httpx
import sqlalchemy as sa

from lineage_dagster.assets import private_api
from lineage_dagster.engine.calls import batch_collector
from lineage_dagster.project.live import LiveProject
from lineage_dagster.spec.address import Address
from lineage_dagster.store import lease, prune
from tests.support.review import serving

_one_ssl_context = functools.cache(ssl.create_default_context)  # or each command reads every certificate


class Product:
    """A subclass gives the `key` of the step under test, and `_respond`s as its model."""

    def __init__(self, work, server, monkeypatch, rng):
        self.work, self.rng, self._monkeypatch = work, rng, monkeypatch
        self._page, self._open = None, ExitStack()
        self.forget_runs()
        server.respond = self._respond
        monkeypatch.setattr(private_api, "open_instance", lambda _: nullcontext(self.instance))
        monkeypatch.setattr(ssl, "create_default_context", _one_ssl_context)
        monkeypatch.setattr(prune, "_SILENCE_SECONDS", 0)  # for which it would wait after a kill
        monkeypatch.setattr(batch_collector, "FIRST_POLL_SECONDS", 0.01)

    def forget_runs(self):
        """A new Dagster instance. To save time it is in memory, and logs only what it must know of assets."""
        self.instance = dg.DagsterInstance.ephemeral()
        log, store_event = self.instance.event_log_storage, self.instance.event_log_storage.store_event
        log.store_event = lambda entry: entry.asset_materialization and store_event(entry)

    def sit_down(self):
        """One of two people takes the keyboard."""
        person = self.rng.choice(["ann", "bo"])
        self._monkeypatch.setenv("LINEAGE_AUTHOR", person)
        return person

    def lineage(self, *arguments, status=0):
        result = self.work.lineage(*arguments, status=status)
        print("   $ lineage", *arguments, "\n     " + result.output.strip().replace("\n", "\n     "))
        return result

    def move_to_a_new_store(self, *export_options):
        """By a bundle, as a colleague's clone does."""
        bundle = self.work.root.with_name("bundle")
        self.lineage("export", bundle, *export_options)
        self.close_page()
        shutil.rmtree(self.work.root / ".lineage")
        self.forget_runs()
        self.lineage("import", bundle)
        shutil.rmtree(bundle)

    def killed_run(self, writes):
        """A `kill -9` just before that many commits and replaced files. False if the run ended first."""
        self.close_page()  # an open SQLite connection must not cross a fork
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if not child:
            try:
                _die_after(writes)
                self.work.lineage("run")
                os._exit(0)
            finally:
                os._exit(1)
        status = os.waitpid(child, 0)[1]
        assert status in (0, signal.SIGKILL)
        return status == signal.SIGKILL

    @property
    def project(self):
        """The one behind the review page, which stays open as it does for a reviewer."""
        return self._served()[0].current()

    @property
    def address(self):
        return Address(self.key)

    def head(self):
        return self.project.version(self.address)

    def records(self, key):
        return list(self.project.show(Address(key)).plain().records())

    def page(self, path, **fields):
        return _json_of(self._served()[1].get(path, params={"asset": self.key, **fields}))

    def post(self, path, **fields):
        return _json_of(self._served()[1].post(path, json={"asset": self.key, **fields}))

    def close_page(self):
        self._open.close()
        self._page = None

    def _served(self):
        if not self._page:
            live = LiveProject(None, None)
            server = self._open.enter_context(serving(live=live))
            origin = "/".join(server.link.split("/")[:3])
            client = httpx.Client(base_url=server.link, headers={"Origin": origin}, verify=False, timeout=60)
            self._page = live, self._open.enter_context(client)
        return self._page


def _json_of(response):
    assert response.is_success, response.text
    return response.json()


def _die_after(writes):
    count, replace_file = itertools.count(), os.replace
    lease.LEASE_SECONDS = 0.2  # which the next run would wait for

    def write():
        if next(count) == writes:
            os.kill(os.getpid(), signal.SIGKILL)

    def commit(connection):
        if str(connection.engine.url).endswith("store.db"):
            write()

    sa.event.listen(sa.Engine, "commit", commit)
    os.replace = lambda *paths: write() or replace_file(*paths)

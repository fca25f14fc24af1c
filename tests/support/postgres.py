"""A throwaway Postgres cluster on loopback."""

import glob
import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg2

from tests.support.processes import free_port


def find_binaries():
    candidates = [
        *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True),
        shutil.which("initdb"),
    ]
    return Path(candidates[0]).parent if candidates[0] else None


@contextmanager
def cluster(binaries):
    """Yields a function that makes a new database and returns its URL. It has `stopped()` too."""
    user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="lineage-pg-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [binaries / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL, timeout=120)

        def new_database(options=""):
            name = f"db_{uuid.uuid4().hex}"
            connection = psycopg2.connect(host="127.0.0.1", port=port, user="test", dbname="postgres")
            connection.autocommit = True
            connection.cursor().execute(f"CREATE DATABASE {name} {options}")
            connection.close()
            return f"postgresql://test@127.0.0.1:{port}/{name}"

        def start():
            run(
                "pg_ctl", "-w", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F", "start"
            )

        @contextmanager
        def stopped():
            run("pg_ctl", "-m", "fast", "stop")
            try:
                yield
            finally:
                start()

        run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync")
        start()
        new_database.stopped = stopped
        try:
            yield new_database
        finally:
            run("pg_ctl", "-m", "immediate", "stop")

"""Results go to standard output, and each step's milliseconds to standard error."""

import sys
import time
from contextlib import contextmanager


@contextmanager
def step():
    started = time.perf_counter()
    yield
    sys.stderr.write(f"step {(time.perf_counter() - started) * 1000}\n")

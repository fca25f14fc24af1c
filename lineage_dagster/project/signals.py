"""Notice every signal to stop. Dagster holds one back during a run, and forgets it if the run then ends."""

import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_STOPS = {getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)}


@contextmanager
def never_missing_a_stop() -> Iterator[None]:
    """Raises `KeyboardInterrupt` at the end if such a signal came, whichever handler took it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    heard, wakeup = socket.socketpair()
    with heard, wakeup:
        heard.setblocking(False)
        wakeup.setblocking(False)
        before = signal.set_wakeup_fd(wakeup.fileno(), warn_on_full_buffer=False)
        try:
            yield
        finally:
            signal.set_wakeup_fd(before)
        with suppress(BlockingIOError):
            if _STOPS.intersection(heard.recv(65536)):
                raise KeyboardInterrupt
